#include "engine/outbox/store_calls.h"

#include "engine/outbox/writer/writer.h"

bool akl_store_call_begin(ackline_outbox *outbox, akl_store_call *call)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    const bool is_refused = calls->is_refusing;
    *call = (akl_store_call){.older = calls->newest, .began_ns = akl_monotonic_ns()};
    if (!is_refused)
        calls->newest = call;
    pthread_mutex_unlock(&calls->lock);
    if (is_refused)
        ackline_set_error(ACKLINE_STORE,
                          "the outbox is closing, and has stopped waiting for its store");
    return !is_refused;
}

/* Under the lock. It interrupts afresh each time, as another outbox may have lifted the last. */
static void give_up(ackline_outbox *outbox)
{
    akl_store_calls *calls = &outbox->store_calls;

    if (!outbox->store.interrupt)
        return;
    calls->is_refusing = true;
    if (calls->newest) {
        calls->is_interrupting = true;
        outbox->store.interrupt(true, outbox->store.state);
    }
}

ackline_status akl_store_call_end(ackline_outbox *outbox, akl_store_call *call,
                                  ackline_status status)
{
    akl_store_calls *calls = &outbox->store_calls;
    const bool has_timed_out =
        status == ACKLINE_STORE && akl_deadline_passed(call->began_ns + AKL_STUCK_AFTER_NS);

    pthread_mutex_lock(&calls->lock);
    akl_store_call **link = &calls->newest;
    while (*link != call)
        link = &(*link)->older;
    *link = call->older;
    if (status == ACKLINE_STORE && calls->is_interrupting)
        ackline_set_error(status,
                          "the store did not answer, and the closing outbox interrupted it");
    if (has_timed_out && atomic_load(&outbox->closing) && !akl_writer_runs_elsewhere(outbox))
        give_up(outbox);
    if (!calls->newest) {
        if (calls->is_interrupting)
            outbox->store.interrupt(false, outbox->store.state);
        calls->is_interrupting = false;
        pthread_cond_broadcast(&calls->none_left);
    }
    pthread_mutex_unlock(&calls->lock);
    return status;
}

/* Under the lock. When the oldest call will count as stuck. */
static uint64_t stuck_at_ns(const akl_store_calls *calls)
{
    const akl_store_call *oldest = calls->newest;
    while (oldest && oldest->older)
        oldest = oldest->older;
    return oldest ? oldest->began_ns + AKL_STUCK_AFTER_NS : AKL_NEVER;
}

bool akl_store_give_up_if_stuck(ackline_outbox *outbox)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    const bool gives_up = outbox->store.interrupt && akl_deadline_passed(stuck_at_ns(calls));
    if (gives_up)
        give_up(outbox);
    pthread_mutex_unlock(&calls->lock);
    return gives_up;
}

void akl_store_calls_finish(ackline_outbox *outbox)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    calls->is_refusing = true;
    while (calls->newest && !akl_deadline_passed(stuck_at_ns(calls))) {
        const struct timespec until = akl_timespec(stuck_at_ns(calls));
        pthread_cond_clockwait(&calls->none_left, &calls->lock, CLOCK_MONOTONIC, &until);
    }
    give_up(outbox);
    pthread_mutex_unlock(&calls->lock);
}

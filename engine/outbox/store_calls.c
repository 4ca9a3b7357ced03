#include "engine/outbox/store_calls.h"

#include "engine/outbox/outbox.h"

bool akl_store_call_begin(ackline_outbox *outbox, akl_store_call *call)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    const bool is_refused = calls->is_refusing;
    *call = (akl_store_call){.older = calls->newest,
                             .began_ns = akl_monotonic_ns(),
                             .is_awaited = akl_current_outbox == outbox};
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

    pthread_mutex_lock(&calls->lock);
    akl_store_call **link = &calls->newest;
    while (*link != call)
        link = &(*link)->older;
    *link = call->older;
    if (status == ACKLINE_STORE && calls->is_interrupting)
        ackline_set_error(status,
                          "the store did not answer, and the closing outbox interrupted it");
    if (status == ACKLINE_STORE && atomic_load(&outbox->closing) &&
        akl_deadline_passed(call->began_ns + AKL_STUCK_AFTER_NS))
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
static uint64_t stuck_at_ns(const akl_store_calls *calls, uint64_t since_ns, bool only_awaited)
{
    const akl_store_call *oldest = NULL;
    for (const akl_store_call *call = calls->newest; call; call = call->older)
        if (call->is_awaited || !only_awaited)
            oldest = call;
    if (!oldest)
        return AKL_NEVER;
    return (oldest->began_ns > since_ns ? oldest->began_ns : since_ns) + AKL_STUCK_AFTER_NS;
}

void akl_store_give_up_if_stuck(ackline_outbox *outbox, uint64_t since_ns)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    if (calls->is_refusing || akl_deadline_passed(stuck_at_ns(calls, since_ns, true)))
        give_up(outbox);
    pthread_mutex_unlock(&calls->lock);
}

void akl_store_calls_finish(ackline_outbox *outbox)
{
    akl_store_calls *calls = &outbox->store_calls;

    pthread_mutex_lock(&calls->lock);
    calls->is_refusing = true;
    while (calls->newest && !akl_deadline_passed(stuck_at_ns(calls, 0, false))) {
        const struct timespec until = akl_timespec(stuck_at_ns(calls, 0, false));
        pthread_cond_clockwait(&calls->none_left, &calls->lock, CLOCK_MONOTONIC, &until);
    }
    give_up(outbox);
    pthread_mutex_unlock(&calls->lock);
}

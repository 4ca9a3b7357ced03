#include "engine/outbox/drain.h"

#include <stdio.h>

#include "engine/outbox/relay/relays.h"
#include "engine/outbox/writer/writer.h"

/* Other instances do not say when they have finished their share of a drain. */
#define DRAIN_LOOK_NS (50 * AKL_NS_PER_MS)
/* A drain waits this many times as long as the last check took, or a slow store would never end
 * one. */
#define SLOW_CHECK_FACTOR 3

static void run_checker(void *argument)
{
    ackline_outbox *outbox = argument;
    akl_drain_checker *checker = &outbox->drain_checker;

    pthread_mutex_lock(&checker->lock);
    while (!atomic_load(&outbox->closing)) {
        const uint64_t number = checker->asked, began_ns = akl_monotonic_ns();
        if (number == checker->answered) {
            pthread_cond_wait(&checker->changed, &checker->lock);
            continue;
        }
        pthread_mutex_unlock(&checker->lock);
        bool any = false;
        const ackline_status status = akl_relays_find_unfinished(outbox, &any);

        pthread_mutex_lock(&checker->lock);
        checker->answered = number;
        checker->status = status;
        checker->is_unfinished = any;
        checker->took_ns = status == ACKLINE_OK ? akl_monotonic_ns() - began_ns : 0;
        if (status != ACKLINE_OK)
            snprintf(checker->error, sizeof checker->error, "%s", ackline_last_error());
        pthread_cond_broadcast(&checker->changed);
    }
    pthread_mutex_unlock(&checker->lock);
}

void akl_drain_checker_close(ackline_outbox *outbox)
{
    pthread_mutex_lock(&outbox->drain_checker.lock);
    pthread_cond_broadcast(&outbox->drain_checker.changed);
    pthread_mutex_unlock(&outbox->drain_checker.lock);
}

static ackline_status start_checker(ackline_outbox *outbox)
{
    akl_drain_checker *checker = &outbox->drain_checker;
    ackline_status status = ACKLINE_OK;

    pthread_mutex_lock(&outbox->lock);
    if (!checker->has_thread && !atomic_load(&outbox->closing)) {
        status = akl_outbox_start_thread(outbox, "drain", run_checker, outbox);
        checker->has_thread = status == ACKLINE_OK;
    }
    pthread_mutex_unlock(&outbox->lock);
    return status;
}

/* Under the checker's lock. False once the wait for an answer is over. */
static bool await_answer(akl_drain_checker *checker, uint64_t asked_ns, uint64_t deadline_ns)
{
    const uint64_t slow_ns = SLOW_CHECK_FACTOR * checker->took_ns;
    const uint64_t until_ns =
        akl_greatest(deadline_ns, asked_ns + akl_greatest(slow_ns, AKL_STUCK_AFTER_NS));
    const struct timespec until = akl_timespec(until_ns);

    if (akl_deadline_passed(until_ns))
        return false;
    pthread_cond_clockwait(&checker->changed, &checker->lock, CLOCK_MONOTONIC, &until);
    return true;
}

/* By a check that begins after this call does. */
static ackline_status find_unfinished(ackline_outbox *outbox, uint64_t deadline_ns, bool *any)
{
    akl_drain_checker *checker = &outbox->drain_checker;
    const uint64_t asked_ns = akl_monotonic_ns();
    ackline_status status = ACKLINE_OK;

    pthread_mutex_lock(&checker->lock);
    const uint64_t number = ++checker->asked;
    pthread_cond_broadcast(&checker->changed);
    while (checker->answered < number && status == ACKLINE_OK) {
        if (atomic_load(&outbox->closing))
            status = ackline_set_error(ACKLINE_CLOSED, "the outbox is closed");
        else if (!await_answer(checker, asked_ns, deadline_ns))
            status = ACKLINE_TIMEOUT;
    }
    if (status == ACKLINE_OK && checker->status != ACKLINE_OK)
        status = ackline_set_error(checker->status, "%s", checker->error);
    *any = checker->is_unfinished;
    pthread_mutex_unlock(&checker->lock);
    return status;
}

ackline_status ackline_outbox_drain(ackline_outbox *outbox, uint64_t timeout_ns)
{
    const uint64_t deadline_ns = akl_deadline_after(timeout_ns);
    ackline_status status = akl_outbox_check_may_await_relays(outbox, "drain");
    if (status == ACKLINE_OK)
        status = ackline_outbox_start(outbox);
    if (status == ACKLINE_OK)
        status = akl_writer_flush(outbox, deadline_ns);
    if (status != ACKLINE_OK || !akl_relays_any(outbox))
        return status;

    ackline_outbox_wake(outbox);
    status = start_checker(outbox);
    while (status == ACKLINE_OK) {
        const uint32_t key = akl_event_key(&outbox->progress);
        bool any = false;
        status = find_unfinished(outbox, deadline_ns, &any);
        if (!any || status != ACKLINE_OK)
            break;
        if (akl_deadline_passed(deadline_ns))
            return ACKLINE_TIMEOUT;
        akl_outbox_await_progress(outbox, key,
                                  akl_least(deadline_ns, akl_deadline_after(DRAIN_LOOK_NS)));
    }
    return status;
}

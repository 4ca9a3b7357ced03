/* The loop that drives one relay. */
#include "engine/outbox/relay/attempt.h"

/* A full producer does not say when it has room. */
#define FULL_RETRY_NS AKL_NS_PER_MS
/* A wall clock that goes back by less is only being corrected. */
#define CLOCK_STEP_NS AKL_NS_PER_SECOND

static void abandon_unpermitted(akl_relay *relay, akl_tasks *queue, akl_tasks *abandoned,
                                uint64_t now_ns)
{
    akl_tasks all = akl_tasks_take(queue);

    for (akl_task *task; (task = akl_tasks_pop(&all));) {
        const bool stays = task->attempt || akl_relay_permits(relay, &relay->known, task, now_ns);
        if (!stays)
            task->step = AKL_STEP_ABANDON;
        akl_tasks_push(stays ? queue : abandoned, task);
    }
}

/* Under the lock. Whether there is a partition to release that was not there before. */
static bool mark_drained_partitions(akl_relay *relay)
{
    bool any = false;

    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        /* `known` too, or this turn's fetch would still take the partition's rows. */
        if (relay->leases.states[partition] == AKL_LEASE_DRAINING &&
            relay->known.states[partition] == AKL_LEASE_DRAINING &&
            !relay->tasks.in_partition[partition]) {
            relay->leases.states[partition] = AKL_LEASE_DRAINED;
            any = true;
        }
    }
    return any;
}

/* Takes in what the other threads have left: leases, handlers' results and confirmations. */
static void collect(akl_relay *relay)
{
    const bool is_stopping = akl_relay_is_stopping(relay);
    const uint64_t now_ns = akl_lease_clock_ns(relay->outbox);

    pthread_mutex_lock(&relay->lock);
    akl_tasks confirmed = akl_tasks_take(&relay->confirmed);
    akl_tasks returned = akl_tasks_take(&relay->returned);
    const bool is_renewed = relay->known.heartbeats != relay->leases.heartbeats;
    if (is_renewed)
        relay->known = relay->leases;
    /* Tasks that only wait in line must not hold up a hand-over or a close. */
    if (is_renewed || is_stopping) {
        abandon_unpermitted(relay, &relay->calls, &returned, now_ns);
        abandon_unpermitted(relay, &relay->sends, &returned, now_ns);
        abandon_unpermitted(relay, &relay->suspects, &returned, now_ns);
    }
    pthread_mutex_unlock(&relay->lock);

    for (akl_task *task; (task = akl_tasks_pop(&returned));)
        akl_relay_route(relay, task);
    for (akl_task *task; (task = akl_tasks_pop(&confirmed));)
        akl_relay_confirm(relay, task);
}

static void hand_over(akl_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    const bool has_released = mark_drained_partitions(relay);
    pthread_mutex_unlock(&relay->lock);
    if (has_released)
        akl_unpark(&relay->outbox->relays->heartbeat_parker);
}

/*
 * False while another relay's suspect has its turn. A turn ends, or a handler that hangs would stop
 * them all; it is longer the nearer the row is to being failed. Heartbeats wake those who wait.
 */
static bool take_suspect_turn(akl_relay *relay, const akl_task *suspect)
{
    static const uint64_t seconds_by_crashes[] = {1, 10, 100};
    _Atomic uint64_t *shared = &relay->outbox->relays->suspect_turn_ends_ns;
    const uint64_t now_ns = akl_now(relay->outbox->environment);
    uint64_t ends_ns = atomic_load(shared);

    relay->suspect_turn_ends_ns =
        now_ns + seconds_by_crashes[akl_least(suspect->update.crashes, 2)] * AKL_NS_PER_SECOND;
    return now_ns >= ends_ns &&
           atomic_compare_exchange_strong(shared, &ends_ns, relay->suspect_turn_ends_ns);
}

/* A crash is only counted against a row that ran alone: after the relay's other tasks
 * have ended. */
static void try_next_suspect(akl_relay *relay)
{
    uint32_t waiting = 0;
    for (const akl_task *task = relay->suspects.first; task; task = task->next)
        waiting++;
    if (!waiting || relay->tasks.count != waiting + relay->stalled.sends ||
        !take_suspect_turn(relay, relay->suspects.first))
        return;
    relay->running_suspect = akl_tasks_pop(&relay->suspects);
    akl_relay_route(relay, relay->running_suspect);
}

/* The HELD rows, or the retries that are due later than any delay could have made them. */
static bool resume_all(akl_relay *relay, const ackline_fence *fence, bool retries)
{
    ackline_outbox *outbox = relay->outbox;

    for (uint64_t changed = AKL_BATCH_ROWS;
         changed == AKL_BATCH_ROWS && !akl_relay_is_stopping(relay);) {
        const uint64_t latest =
            akl_outbox_unix_after(outbox, relay->destination->max_retry_delay_ns);
        const ackline_status status =
            retries
                ? AKL_STORE_CALL(outbox, resume_retries, fence, latest, AKL_BATCH_ROWS, &changed)
                : AKL_STORE_CALL(outbox, resume, fence, NULL, AKL_BATCH_ROWS, &changed);
        if (status != ACKLINE_OK) {
            akl_relay_store_failed(relay, "resume waiting rows");
            return false;
        }
    }
    return true;
}

/*
 * A new owner may know what the last did not, so it looks at held rows at once. The clock may also
 * have been set back since they and the retries got their due times.
 */
static bool wake_gained_rows(akl_relay *relay)
{
    const uint64_t now_unix_ns = akl_outbox_unix_ns(relay->outbox);
    uint64_t gained[ACKLINE_OUTBOX_PARTITIONS], any = 0;

    if (now_unix_ns + CLOCK_STEP_NS < relay->swept_unix_ns)
        memset(relay->woken, 0, sizeof relay->woken);
    relay->swept_unix_ns = now_unix_ns;
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        const uint64_t epoch = relay->known.epochs[partition];
        gained[partition] = epoch == relay->woken[partition] ? 0 : epoch;
        any |= gained[partition];
    }
    const ackline_fence fence = akl_relay_fence(relay, gained);
    if (any && !resume_all(relay, &fence, false))
        return false;
    if (any && relay->outbox->store.resume_retries && !resume_all(relay, &fence, true))
        return false;
    memcpy(relay->woken, relay->known.epochs, sizeof relay->woken);
    return true;
}

static bool trusts_leases(akl_relay *relay)
{
    if (akl_lease_clock_ns(relay->outbox) < relay->known.trusted_until_ns)
        return true;
    if (relay->known.heartbeats && relay->renewal_asked_after != relay->known.heartbeats) {
        relay->renewal_asked_after = relay->known.heartbeats;
        akl_unpark(&relay->outbox->relays->heartbeat_parker);
    }
    return false;
}

static void sweep(akl_relay *relay, uint64_t now_ns)
{
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS], any = 0;

    relay->wants_sweep = false;
    relay->sweep_at_ns = akl_add_saturating(now_ns, relay->outbox->options.poll_interval_ns);
    if (!wake_gained_rows(relay))
        return;
    atomic_store(&relay->has_joined, true);
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        const bool is_kept = relay->known.states[partition] == AKL_LEASE_HELD;
        epochs[partition] = is_kept ? relay->known.epochs[partition] : 0;
        any |= epochs[partition];
    }
    if (!any) {
        relay->resume_at_ns = relay->sweep_at_ns;
        return;
    }
    if (now_ns >= relay->resume_at_ns)
        akl_relay_resume_topics(relay, epochs);
    if (akl_relay_fetch(relay, epochs))
        relay->wants_sweep = true;
}

/* When the next sweep may be; AKL_NEVER if it waits for something that will unpark the sweeper. */
static uint64_t next_sweep_ns(akl_relay *relay)
{
    if (!akl_relay_room(relay) || relay->suspects.first || relay->running_suspect ||
        akl_relay_is_stopping(relay) || !trusts_leases(relay))
        return AKL_NEVER;

    const bool has_gained = memcmp(relay->woken, relay->known.epochs, sizeof relay->woken) != 0;
    const bool is_wanted = relay->wants_sweep || has_gained || !relay->resume_at_ns;
    uint64_t at_ns = relay->sweep_at_ns;
    if (!akl_relay_is_crowded(relay))
        at_ns = is_wanted ? 0 : akl_least(at_ns, relay->resume_at_ns);
    return at_ns > relay->paused_until_ns ? at_ns : relay->paused_until_ns;
}

/* AKL_NEVER while unanswered sends are in nobody's way. */
static uint64_t next_search_for_stalled_ns(const akl_relay *relay)
{
    const bool may_matter =
        relay->destination->producer && (akl_relay_is_crowded(relay) || relay->suspects.first);
    return may_matter ? relay->find_stalled_at_ns : AKL_NEVER;
}

static void search_for_stalled(akl_relay *relay)
{
    if (!akl_deadline_passed(next_search_for_stalled_ns(relay)))
        return;
    relay->find_stalled_at_ns = akl_deadline_after(relay->outbox->options.poll_interval_ns);
    akl_stalled_find(&relay->stalled, &relay->tasks, akl_now(relay->outbox->environment));
}

/* Returns when the next turn is due, unless something unparks the sweeper first. */
static uint64_t take_turn(akl_relay *relay)
{
    relay->wants_sweep |= atomic_exchange(&relay->is_sweep_requested, false);
    collect(relay);
    search_for_stalled(relay);
    if (relay->writes.first)
        akl_relay_write(relay);
    hand_over(relay);

    const uint64_t now_ns = akl_monotonic_ns();
    if (next_sweep_ns(relay) <= now_ns)
        sweep(relay, now_ns);
    try_next_suspect(relay);
    akl_relay_send(relay);

    if (atomic_exchange(&relay->in_flight, relay->tasks.count) && !relay->tasks.count)
        akl_event_notify(&relay->outbox->progress);
    if (relay->writes.first)
        return 0;
    const bool is_refused = relay->sends.first || relay->dead_letters.first;
    return akl_least(akl_least(next_sweep_ns(relay), next_search_for_stalled_ns(relay)),
                     is_refused ? akl_deadline_after(FULL_RETRY_NS) : AKL_NEVER);
}

void akl_sweeper_run(void *argument)
{
    akl_relay *relay = argument;

    for (;;) {
        const uint64_t next_turn_ns = take_turn(relay);
        if (!relay->tasks.count && akl_relay_is_stopping(relay))
            break;
        if (next_turn_ns)
            akl_park(&relay->parker, next_turn_ns, NULL);
    }
    akl_relay_finish(relay);
}

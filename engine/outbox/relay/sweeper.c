/* The loop that drives one relay. */
#include "engine/outbox/relay/attempt.h"

/* A full producer does not say when it has room. */
#define FULL_RETRY_NS AKL_NS_PER_MS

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
static bool mark_quiet_partitions(akl_relay *relay)
{
    bool any = false;

    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        /* `known` too, or this turn's fetch would still take the partition's rows. */
        if (relay->leases.tenures[partition] == AKL_YIELDING &&
            relay->known.tenures[partition] == AKL_YIELDING &&
            !relay->flight.in_partition[partition]) {
            relay->leases.tenures[partition] = AKL_QUIET;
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
    const bool has_released = mark_quiet_partitions(relay);
    pthread_mutex_unlock(&relay->lock);
    if (has_released)
        akl_unpark(&relay->outbox->heartbeat_parker);
}

/*
 * A crash is only counted against a row that ran alone: after the relay's other tasks have ended,
 * and while no other relay is trying a suspect.
 */
static void try_next_suspect(akl_relay *relay)
{
    uint32_t waiting = 0;
    for (const akl_task *task = relay->suspects.first; task; task = task->next)
        waiting++;
    if (!waiting || relay->flight.count != waiting + relay->silence.sends ||
        atomic_exchange(&relay->outbox->trying_suspect, true))
        return;
    relay->suspect_on_trial = akl_tasks_pop(&relay->suspects);
    akl_relay_route(relay, relay->suspect_on_trial);
}

/* A new owner may know what the last did not, so it looks at held rows at once. */
static bool wake_held_rows(akl_relay *relay)
{
    const ackline_store *store = &relay->outbox->store;
    uint64_t gained[ACKLINE_OUTBOX_PARTITIONS], changed = 0;

    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        const uint64_t epoch = relay->known.epochs[partition];
        gained[partition] = epoch == relay->woken[partition] ? 0 : epoch;
        changed |= gained[partition] ? AKL_BATCH_ROWS : 0;
    }
    const ackline_fence fence = akl_relay_fence(relay, gained);
    while (changed == AKL_BATCH_ROWS && !akl_relay_is_stopping(relay)) {
        if (store->resume(&fence, NULL, AKL_BATCH_ROWS, &changed, store->state) != ACKLINE_OK) {
            akl_relay_store_failed(relay, "resume held rows");
            return false;
        }
    }
    memcpy(relay->woken, relay->known.epochs, sizeof relay->woken);
    return true;
}

static bool trusts_leases(akl_relay *relay)
{
    if (akl_lease_clock_ns(relay->outbox) < relay->known.trusted_until_ns)
        return true;
    if (relay->known.heartbeats && relay->renewal_asked_after != relay->known.heartbeats) {
        relay->renewal_asked_after = relay->known.heartbeats;
        akl_unpark(&relay->outbox->heartbeat_parker);
    }
    return false;
}

static void sweep(akl_relay *relay, uint64_t now_ns)
{
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS], any = 0;

    relay->wants_sweep = false;
    relay->sweep_at_ns = akl_add_saturating(now_ns, relay->outbox->options.poll_interval_ns);
    if (!wake_held_rows(relay))
        return;
    atomic_store(&relay->has_joined, true);
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        const bool is_kept = relay->known.tenures[partition] == AKL_KEEPING;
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
    if (!akl_relay_room(relay) || relay->suspects.first || relay->suspect_on_trial ||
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
static uint64_t next_search_for_silence_ns(const akl_relay *relay)
{
    const bool may_matter =
        relay->destination->producer && (akl_relay_is_crowded(relay) || relay->suspects.first);
    return may_matter ? relay->find_silence_at_ns : AKL_NEVER;
}

static void search_for_silence(akl_relay *relay)
{
    if (!akl_deadline_passed(next_search_for_silence_ns(relay)))
        return;
    relay->find_silence_at_ns = akl_deadline_after(relay->outbox->options.poll_interval_ns);
    akl_silence_find(&relay->silence, &relay->flight, akl_now(relay->outbox->environment));
}

/* Returns when the next turn is due, unless something unparks the sweeper first. */
static uint64_t take_turn(akl_relay *relay)
{
    relay->wants_sweep |= atomic_exchange(&relay->is_prompted, false);
    collect(relay);
    search_for_silence(relay);
    if (relay->writes.first)
        akl_relay_write(relay);
    hand_over(relay);

    const uint64_t now_ns = akl_monotonic_ns();
    if (next_sweep_ns(relay) <= now_ns)
        sweep(relay, now_ns);
    try_next_suspect(relay);
    akl_relay_send(relay);

    if (atomic_exchange(&relay->in_flight, relay->flight.count) && !relay->flight.count)
        akl_event_notify(&relay->outbox->progress);
    if (relay->writes.first)
        return 0;
    const bool is_refused = relay->sends.first || relay->dead_letters.first;
    return akl_least(akl_least(next_sweep_ns(relay), next_search_for_silence_ns(relay)),
                     is_refused ? akl_deadline_after(FULL_RETRY_NS) : AKL_NEVER);
}

void akl_sweeper_run(void *argument)
{
    akl_relay *relay = argument;

    for (;;) {
        const uint64_t next_turn_ns = take_turn(relay);
        if (!relay->flight.count && akl_relay_is_stopping(relay))
            break;
        if (next_turn_ns)
            akl_park(&relay->parker, next_turn_ns, NULL);
    }
    akl_relay_finish(relay);
}

#include "engine/outbox/relay/relay.h"

#define WINDOW_BYTES (64u << 20)
#define FIRST_PAUSE_NS (10 * AKL_NS_PER_MS)
#define MAX_PAUSE_DOUBLINGS 8

akl_relay *akl_relay_create(ackline_outbox *outbox, const ackline_destination *destination)
{
    const uint32_t capacity = destination->window * (destination->producer ? 2 : 1);
    akl_relay *relay = akl_allocate_zeroed(
        outbox->environment,
        sizeof *relay + capacity * (sizeof(uint64_t) + sizeof(void *) + sizeof(bool)),
        _Alignof(akl_relay));
    if (!relay)
        return NULL;
    if (!akl_task_set_init(&relay->tasks, outbox->engine, capacity)) {
        ackline_engine_release(outbox->engine, relay);
        return NULL;
    }
    relay->outbox = outbox;
    relay->destination = destination;
    relay->sequences = (uint64_t *)(relay + 1);
    relay->updates = (const ackline_row_update **)(relay->sequences + capacity);
    relay->applied = (bool *)(relay->updates + capacity);
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->has_calls, NULL);
    pthread_cond_init(&relay->has_settled, NULL);
    akl_parker_init(&relay->parker, false);
    return relay;
}

void akl_relay_destroy(akl_relay *relay)
{
    if (!relay)
        return;
    akl_parker_destroy(&relay->parker);
    pthread_cond_destroy(&relay->has_calls);
    pthread_cond_destroy(&relay->has_settled);
    pthread_mutex_destroy(&relay->lock);
    akl_task_set_destroy(&relay->tasks, relay->outbox->engine);
    ackline_engine_release(relay->outbox->engine, relay);
}

void akl_relay_finish(akl_relay *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->is_finished = true;
    pthread_cond_broadcast(&relay->has_calls);
    pthread_cond_broadcast(&relay->has_settled);
    pthread_mutex_unlock(&relay->lock);
    akl_unpark(&relay->outbox->relays->heartbeat_parker);
}

bool akl_relay_is_stopping(const akl_relay *relay)
{
    return atomic_load(&relay->outbox->closing) || atomic_load(&relay->has_lost_producer);
}

/* What the other topics may have in flight. stalled.h has the reason. */
static uint64_t left_by_stalled(uint64_t window, uint64_t stalled)
{
    return stalled < 2 * window ? (2 * window - stalled + 1) / 2 : 0;
}

uint32_t akl_relay_room(const akl_relay *relay)
{
    const akl_stalled_topics *stalled = &relay->stalled;
    const uint64_t allowed = left_by_stalled(relay->destination->window, stalled->sends);
    const uint32_t used = relay->tasks.count - stalled->sends;

    if (used >= allowed ||
        relay->tasks.bytes - stalled->bytes >= left_by_stalled(WINDOW_BYTES, stalled->bytes))
        return 0;
    return (uint32_t)(allowed - used);
}

bool akl_relay_is_crowded(const akl_relay *relay)
{
    const uint32_t room = akl_relay_room(relay);
    return !room || room < left_by_stalled(relay->destination->window, relay->stalled.sends) / 4;
}

bool akl_relay_permits(const akl_relay *relay, const akl_leases *leases, const akl_task *task,
                       uint64_t lease_clock_ns)
{
    const uint32_t partition = task->update.partition;

    if (leases->epochs[partition] != task->epoch || lease_clock_ns >= leases->trusted_until_ns)
        return false;
    return task->attempt ||
           (leases->states[partition] == AKL_LEASE_HELD && !akl_relay_is_stopping(relay));
}

ackline_fence akl_relay_fence(const akl_relay *relay, const uint64_t *epochs)
{
    return (ackline_fence){
        .struct_size = sizeof(ackline_fence),
        .flags = relay->destination->flags,
        .destination = relay->destination->id,
        .epochs = akl_destination_is_served(relay->destination) ? epochs : NULL,
        .clock_unix_ns = akl_outbox_store_clock(relay->outbox),
    };
}

/* A deferred row stays a crash suspect. */
static bool is_untried_suspect(const akl_task *task)
{
    return task->is_suspect && !task->is_claimed &&
           (task->update.state == ACKLINE_ROW_HELD || task->update.state == ACKLINE_ROW_TRIPPED);
}

void akl_relay_route(akl_relay *relay, akl_task *task)
{
    switch (task->step) {
    case AKL_STEP_SEND:
        akl_tasks_push(task->is_fallback ? &relay->dead_letters : &relay->sends, task);
        return;
    case AKL_STEP_CALL:
        task->update.claim = task->is_suspect ? AKL_CLAIMED_ALONE : AKL_CLAIMED_IN_BATCH;
        break;
    case AKL_STEP_ABANDON:
        if (!task->is_claimed) {
            akl_relay_drop(relay, task);
            return;
        }
        task->update.claim = task->is_suspect ? AKL_CLAIMED_IN_BATCH : AKL_UNCLAIMED;
        break;
    case AKL_STEP_RECORD:
        if (!is_untried_suspect(task))
            task->update.claim = AKL_UNCLAIMED;
        break;
    }
    akl_tasks_push(&relay->writes, task);
}

void akl_relay_drop(akl_relay *relay, akl_task *task)
{
    ackline_outbox *outbox = relay->outbox;

    if (relay->running_suspect == task) {
        relay->running_suspect = NULL;
        /* If its turn ran out, another relay's may have begun. */
        atomic_compare_exchange_strong(&outbox->relays->suspect_turn_ends_ns,
                                       &relay->suspect_turn_ends_ns, 0);
        for (size_t i = 0; i < outbox->relays->count; i++)
            akl_unpark(&outbox->relays->all[i]->parker);
    }
    akl_task_set_remove(&relay->tasks, task);
    ackline_engine_release(outbox->engine, task);
}

void akl_relay_pause(akl_relay *relay)
{
    relay->paused_until_ns =
        akl_deadline_after(FIRST_PAUSE_NS << akl_least(relay->store_failures, MAX_PAUSE_DOUBLINGS));
}

void akl_relay_store_failed(akl_relay *relay, const char *doing)
{
    akl_outbox_store_failed(relay->outbox, doing);
    relay->store_failures++;
    relay->wants_sweep = true;
    akl_relay_pause(relay);
}

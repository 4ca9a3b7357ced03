#include "engine/outbox/relay/relays.h"

#include "engine/base/heap.h"
#include "engine/outbox/relay/relay.h"

bool akl_relays_create(ackline_outbox *outbox)
{
    akl_relays *relays =
        akl_allocate_zeroed(outbox->environment, sizeof *relays, _Alignof(akl_relays));

    outbox->relays = relays;
    if (!relays)
        return false;
    akl_parker_init(&relays->heartbeat_parker, false);
    /* How its owner orders keys is not known here, so no row is put behind a waiting one. */
    relays->unserved_destination =
        (ackline_destination){.flags = ACKLINE_DESTINATION_LET_PASS, .window = AKL_BATCH_ROWS};
    relays->unserved = akl_relay_create(outbox, &relays->unserved_destination);
    return relays->unserved != NULL;
}

void akl_relays_destroy(ackline_outbox *outbox)
{
    akl_relays *relays = outbox->relays;

    if (!relays)
        return;
    for (size_t i = 0; i < relays->count; i++)
        akl_relay_destroy(relays->all[i]);
    akl_relay_destroy(relays->unserved);
    akl_parker_destroy(&relays->heartbeat_parker);
    ackline_engine_release(outbox->engine, relays);
}

bool akl_relays_add(ackline_outbox *outbox, const ackline_destination *destination)
{
    akl_relay *relay = akl_relay_create(outbox, destination);
    if (relay)
        outbox->relays->all[outbox->relays->count++] = relay;
    return relay != NULL;
}

bool akl_relays_any(const ackline_outbox *outbox)
{
    return outbox->relays->count > 0;
}

static void run_listener(void *argument)
{
    ackline_outbox *outbox = argument;

    while (!atomic_load(&outbox->closing) &&
           outbox->store.await_commit(outbox->closing_fd, outbox->store.state))
        ackline_outbox_wake(outbox);
}

/* The sweeper comes last: until it runs, nothing else will tell the workers to end. */
static ackline_status start_relay(ackline_outbox *outbox, akl_relay *relay)
{
    ackline_status status = ACKLINE_OK;

    for (uint32_t i = 0; i < relay->destination->threads && status == ACKLINE_OK; i++)
        status = akl_outbox_start_thread(outbox, "handler", akl_worker_run, relay);
    if (status == ACKLINE_OK &&
        (relay->destination->producer || relay->destination->dead_letter_producer))
        status = akl_outbox_start_thread(outbox, "confirm", akl_confirmer_run, relay);
    if (status == ACKLINE_OK)
        status = akl_outbox_start_thread(outbox, "sweeper", akl_sweeper_run, relay);
    if (status != ACKLINE_OK)
        akl_relay_finish(relay);
    return status;
}

/* The heartbeat comes last, so that a start that fails has taken no lease. */
ackline_status akl_relays_start(ackline_outbox *outbox)
{
    ackline_status status = ACKLINE_OK;

    if (!akl_relays_any(outbox))
        return ACKLINE_OK;
    for (size_t i = 0; i < outbox->relays->count && status == ACKLINE_OK; i++)
        status = start_relay(outbox, outbox->relays->all[i]);
    if (status == ACKLINE_OK && outbox->store.await_commit)
        status = akl_outbox_start_thread(outbox, "listen", run_listener, outbox);
    if (status == ACKLINE_OK)
        status = akl_outbox_start_thread(outbox, "lease", akl_heartbeat_run, outbox);
    return status;
}

void akl_relays_wake(ackline_outbox *outbox)
{
    for (size_t i = 0; i < outbox->relays->count; i++) {
        akl_relay *relay = outbox->relays->all[i];
        if (!atomic_exchange(&relay->is_sweep_requested, true))
            akl_unpark(&relay->parker);
    }
}

void akl_relays_add_stats(ackline_outbox *outbox, ackline_outbox_stats *stats)
{
    for (size_t i = 0; i < outbox->relays->count; i++) {
        akl_relay *relay = outbox->relays->all[i];
        stats->in_flight += atomic_load(&relay->in_flight);
        pthread_mutex_lock(&relay->lock);
        stats->partitions += akl_leases_count(&relay->leases);
        pthread_mutex_unlock(&relay->lock);
    }
}

static ackline_status find_deliverable(ackline_outbox *outbox, akl_relay *relay, bool *any)
{
    if (akl_relay_is_stopping(relay))
        return ackline_set_error(ACKLINE_CLOSED, "the outbox, or the producer of \"%s\", is closed",
                                 relay->destination->id);
    /* Read first: joining is what turns another owner's held rows into deliverable ones. */
    const bool has_joined = atomic_load(&relay->has_joined);
    const ackline_status status = AKL_STORE_CALL(outbox, deliverable, relay->destination->id,
                                                 akl_outbox_unix_ns(outbox), any);
    *any = *any || !has_joined || atomic_load(&relay->in_flight);
    return status;
}

/* Relaxed: a sweeper counts an attempt before it lowers `in_flight`, which is seq_cst. */
static uint64_t attempts_ended(const ackline_outbox *outbox)
{
    uint64_t total = 0;
    for (size_t outcome = 0; outcome < AKL_ATTEMPT_OUTCOMES; outcome++) {
        if (outcome != AKL_ATTEMPT_COMPATIBILITY_DEFERRED)
            total +=
                atomic_load_explicit(&outbox->counters.attempts[outcome], memory_order_relaxed);
    }
    return total;
}

static ackline_status find_in_any(ackline_outbox *outbox, bool *any)
{
    ackline_status status = ACKLINE_OK;

    for (size_t i = 0; i < outbox->relays->count && !*any && status == ACKLINE_OK; i++)
        status = find_deliverable(outbox, outbox->relays->all[i], any);
    return status;
}

ackline_status akl_relays_find_unfinished(ackline_outbox *outbox, bool *any)
{
    const uint64_t ended_before = attempts_ended(outbox);
    ackline_status status = find_in_any(outbox, any);

    for (size_t i = 0; i < outbox->relays->count && !*any && status == ACKLINE_OK; i++)
        status = akl_relay_release_keys(outbox->relays->all[i], any);
    /* Another thread or instance may have released a key between the two questions. */
    if (status == ACKLINE_OK)
        status = find_in_any(outbox, any);
    /* A handler that ended meanwhile may have scheduled for a destination already found empty. */
    *any = *any || attempts_ended(outbox) != ended_before;
    return status;
}

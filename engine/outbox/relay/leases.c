/* The heartbeat. */
#include "engine/outbox/relay/leases.h"

#include "engine/base/clock.h"
#include "engine/outbox/relay/relay.h"

uint64_t akl_lease_clock_ns(const ackline_outbox *outbox)
{
    if (outbox->options.now_unix_ns)
        return akl_outbox_unix_ns(outbox);
    return akl_clock_ns(CLOCK_BOOTTIME);
}

uint32_t akl_leases_count(const akl_leases *leases)
{
    uint32_t count = 0;
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++)
        count += leases->epochs[partition] != 0;
    return count;
}

static void take_result(akl_leases *leases, const ackline_lease *result, uint64_t began_ns)
{
    uint32_t kept = 0;

    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        if (leases->epochs[partition] != result->epochs[partition])
            leases->states[partition] = AKL_LEASE_HELD;
        leases->epochs[partition] = result->epochs[partition];
        if (leases->epochs[partition] && leases->states[partition] == AKL_LEASE_HELD &&
            ++kept > result->share)
            leases->states[partition] = AKL_LEASE_DRAINING;
    }
    /* The margin is for clocks that run at different rates. */
    leases->trusted_until_ns = began_ns + result->duration_ns - result->duration_ns / 8;
    leases->heartbeats++;
}

/* False once the relay has finished, and has left. */
static bool beat(akl_relay *relay)
{
    ackline_outbox *outbox = relay->outbox;
    bool release[ACKLINE_OUTBOX_PARTITIONS];
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS] = {0};

    pthread_mutex_lock(&relay->lock);
    const bool is_leaving = relay->is_finished;
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++)
        release[partition] = relay->leases.states[partition] == AKL_LEASE_DRAINED;
    pthread_mutex_unlock(&relay->lock);

    const uint64_t began_ns = akl_lease_clock_ns(outbox);
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = relay->destination->id,
                           .instance = outbox->instance,
                           .clock_unix_ns = akl_outbox_store_clock(outbox),
                           .duration_ns = is_leaving ? 0 : outbox->options.lease_ns,
                           .release = release,
                           .epochs = epochs};
    const bool succeeded = AKL_STORE_CALL(outbox, lease, &lease) == ACKLINE_OK;
    if (!succeeded)
        akl_outbox_store_failed(outbox, is_leaving ? "release its leases" : "renew its leases");

    pthread_mutex_lock(&relay->lock);
    if (is_leaving)
        relay->leases = (akl_leases){0};
    else if (succeeded)
        take_result(&relay->leases, &lease, began_ns);
    pthread_mutex_unlock(&relay->lock);
    akl_unpark(&relay->parker);
    return !is_leaving;
}

void akl_heartbeat_run(void *argument)
{
    ackline_outbox *outbox = argument;
    const uint64_t interval_ns =
        akl_least(outbox->options.lease_ns / 4, akl_outbox_upkeep_interval_ns(outbox));
    bool has_left[AKL_MAX_DESTINATIONS] = {0};

    for (;;) {
        size_t remaining = 0;
        for (size_t i = 0; i < outbox->relays->count; i++) {
            has_left[i] = has_left[i] || !beat(outbox->relays->all[i]);
            remaining += !has_left[i];
        }
        if (!remaining)
            return;
        akl_park(&outbox->relays->heartbeat_parker, akl_deadline_after(interval_ns), NULL);
    }
}

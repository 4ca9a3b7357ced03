/* The background work that no delivery waits for. */
#include "engine/outbox/relay/relays.h"

/* Counting a large store may take at most about a tenth of the time. */
#define COUNT_REST_FACTOR 10

/* Returns the earliest time for the next count. */
static uint64_t count_pending(ackline_outbox *outbox)
{
    const uint64_t began_ns = akl_monotonic_ns();
    if (akl_quota_count(outbox) != ACKLINE_OK)
        akl_outbox_store_failed(outbox, "count pending rows");
    return akl_deadline_after((akl_monotonic_ns() - began_ns) * COUNT_REST_FACTOR);
}

void akl_upkeep_run(void *argument)
{
    ackline_outbox *outbox = argument;
    uint64_t count_at_ns = 0;

    for (;;) {
        akl_park(&outbox->upkeep_parker, akl_deadline_after(akl_outbox_upkeep_interval_ns(outbox)),
                 NULL);
        if (atomic_load(&outbox->closing))
            return;
        if (akl_relays_any(outbox) && akl_relays_maintain(outbox))
            akl_unpark(&outbox->upkeep_parker);
        if (akl_deadline_passed(count_at_ns))
            count_at_ns = count_pending(outbox);
    }
}

/* The background work that belongs to no one relay. */
#include <stdio.h>

#include "engine/outbox/relay/relay.h"

/* Each kind of work stops after this many batches, and goes on in the next round. */
#define BATCHES_A_ROUND 64
#define UNSERVED_A_ROUND 32
/* Counting a large store may take at most about a tenth of the time. */
#define COUNT_REST_FACTOR 10

typedef struct unserved_page {
    const ackline_outbox *outbox;
    size_t count;
    char ids[UNSERVED_A_ROUND][256];
} unserved_page;

static void keep_unserved(const char *destination, void *user)
{
    unserved_page *page = user;

    /* Our own are only waiting for their first heartbeat. */
    for (size_t i = 0; i < page->outbox->relay_count; i++) {
        if (strcmp(page->outbox->relays[i]->destination->id, destination) == 0)
            return;
    }
    if (page->count < UNSERVED_A_ROUND && strlen(destination) < sizeof page->ids[0])
        snprintf(page->ids[page->count++], sizeof page->ids[0], "%s", destination);
}

static void defer_unserved(ackline_outbox *outbox)
{
    static const uint64_t no_epochs[ACKLINE_OUTBOX_PARTITIONS];
    akl_relay *relay = outbox->unserved;
    unserved_page page = {.outbox = outbox};

    if (outbox->store.unserved(akl_outbox_unix_ns(outbox), akl_outbox_store_clock(outbox),
                               keep_unserved, &page, outbox->store.state) != ACKLINE_OK) {
        akl_outbox_store_failed(outbox, "look for unserved destinations");
        return;
    }
    for (size_t i = 0; i < page.count; i++) {
        bool has_more = true;
        outbox->unserved_destination.id = page.ids[i];
        relay->store_failures = 0;
        for (unsigned batch = 0; has_more && batch < BATCHES_A_ROUND; batch++) {
            has_more = akl_relay_fetch(relay, no_epochs);
            akl_relay_write(relay);
            has_more = has_more && !relay->store_failures && !atomic_load(&outbox->closing);
        }
    }
    outbox->unserved_destination.id = NULL;
}

static void purge_expired(ackline_outbox *outbox)
{
    const uint64_t keep_ns = outbox->options.keep_completed_ns, now = akl_outbox_unix_ns(outbox);
    uint64_t changed = AKL_BATCH_ROWS;

    if (!keep_ns || keep_ns > now)
        return;
    for (unsigned batch = 0; changed == AKL_BATCH_ROWS && !atomic_load(&outbox->closing); batch++) {
        if (batch == BATCHES_A_ROUND) {
            akl_unpark(&outbox->upkeep_parker);
            return;
        }
        if (akl_outbox_purge_batch(outbox, now - keep_ns, &changed) != ACKLINE_OK) {
            akl_outbox_store_failed(outbox, "purge completed rows");
            return;
        }
    }
}

/* Returns the earliest time for the next count. */
static uint64_t count_pending(ackline_outbox *outbox)
{
    const uint64_t began_ns = akl_monotonic_ns();
    if (akl_quota_count(&outbox->quota, &outbox->store) != ACKLINE_OK)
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
        if (outbox->relay_count)
            defer_unserved(outbox);
        purge_expired(outbox);
        if (akl_deadline_passed(count_at_ns))
            count_at_ns = count_pending(outbox);
    }
}

void akl_listener_run(void *argument)
{
    ackline_outbox *outbox = argument;

    while (!atomic_load(&outbox->closing) &&
           outbox->store.await_commit(outbox->closing_fd, outbox->store.state))
        ackline_outbox_wake(outbox);
}

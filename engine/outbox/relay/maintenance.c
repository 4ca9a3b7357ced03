/* The relays' work on the upkeep thread: unserved destinations, stranded keys and old history. */
#include <stdio.h>
#include <string.h>

#include "engine/outbox/relay/relay.h"
#include "engine/outbox/relay/relays.h"

/* Each kind of work stops after this many batches, and goes on in the next round. */
#define BATCHES_A_ROUND 64
#define UNSERVED_A_ROUND 32
/* The search for stranded keys may take at most about a fiftieth of the time. */
#define SEARCH_REST_FACTOR 50
/* A row's time of completion is taken before its write, which may be this late. */
#define LATE_WRITE_NS (120 * AKL_NS_PER_SECOND)

typedef struct unserved_page {
    const ackline_outbox *outbox;
    size_t count;
    char ids[UNSERVED_A_ROUND][256];
} unserved_page;

static void keep_unserved(const char *destination, void *user)
{
    unserved_page *page = user;

    /* Our own are only waiting for their first heartbeat. */
    for (size_t i = 0; i < page->outbox->relays->count; i++) {
        if (strcmp(page->outbox->relays->all[i]->destination->id, destination) == 0)
            return;
    }
    if (page->count < UNSERVED_A_ROUND && strlen(destination) < sizeof page->ids[0])
        snprintf(page->ids[page->count++], sizeof page->ids[0], "%s", destination);
}

static void defer_unserved(ackline_outbox *outbox)
{
    static const uint64_t no_epochs[ACKLINE_OUTBOX_PARTITIONS];
    akl_relay *relay = outbox->relays->unserved;
    unserved_page page = {.outbox = outbox};

    if (AKL_STORE_CALL(outbox, unserved, akl_outbox_unix_ns(outbox), akl_outbox_store_clock(outbox),
                       keep_unserved, &page) != ACKLINE_OK) {
        akl_outbox_store_failed(outbox, "look for unserved destinations");
        return;
    }
    for (size_t i = 0; i < page.count; i++) {
        bool has_more = true;
        outbox->relays->unserved_destination.id = page.ids[i];
        relay->store_failures = 0;
        for (unsigned batch = 0; has_more && batch < BATCHES_A_ROUND; batch++) {
            has_more = akl_relay_fetch(relay, no_epochs);
            akl_relay_write(relay);
            has_more = has_more && !relay->store_failures && !atomic_load(&outbox->closing);
        }
    }
    outbox->relays->unserved_destination.id = NULL;
}

ackline_status akl_relay_release_keys(akl_relay *relay, bool *any)
{
    ackline_outbox *outbox = relay->outbox;
    const ackline_fence fence = akl_relay_fence(relay, NULL);
    uint64_t changed = 0;

    if (!outbox->store.release_keys)
        return ACKLINE_OK;
    const ackline_status status =
        AKL_STORE_CALL(outbox, release_keys, &fence, AKL_BATCH_ROWS, &changed);
    *any = status == ACKLINE_OK && changed;
    if (*any)
        akl_relays_wake(outbox);
    return status;
}

static void release_keys(ackline_outbox *outbox)
{
    const uint64_t began_ns = akl_monotonic_ns();
    bool may_rest = true;

    if (began_ns < outbox->relays->search_at_ns)
        return;
    for (size_t i = 0; i < outbox->relays->count && !atomic_load(&outbox->closing); i++) {
        bool any = false;
        if (akl_relay_release_keys(outbox->relays->all[i], &any) != ACKLINE_OK) {
            akl_outbox_store_failed(outbox, "look for stranded keys");
            return;
        }
        may_rest = may_rest && !any;
    }
    /* The shorter of two, so that one stall of the store does not put the search off for long. */
    const uint64_t took_ns = akl_monotonic_ns() - began_ns;
    if (may_rest)
        outbox->relays->search_at_ns = akl_deadline_after(
            akl_least(took_ns, outbox->relays->search_took_ns) * SEARCH_REST_FACTOR);
    outbox->relays->search_took_ns = took_ns;
}

static ackline_status purge_batch(akl_relay *relay, uint64_t through_unix_ns, uint64_t *changed)
{
    ackline_outbox *outbox = relay->outbox;

    if (!outbox->store.purge_destination)
        return AKL_STORE_CALL(outbox, purge, through_unix_ns, AKL_BATCH_ROWS, changed);
    return AKL_STORE_CALL(outbox, purge_destination, relay->destination->id,
                          &relay->purge_from_unix_ns, through_unix_ns, AKL_BATCH_ROWS, changed);
}

/* True if some rows are left. */
static bool purge_expired(akl_relay *relay)
{
    ackline_outbox *outbox = relay->outbox;
    const uint64_t keep_ns = outbox->options.keep_completed_ns, now = akl_outbox_unix_ns(outbox);
    uint64_t changed = AKL_BATCH_ROWS;

    if (!keep_ns || keep_ns > now)
        return false;
    const uint64_t through = now - keep_ns;
    relay->purge_from_unix_ns =
        akl_least(relay->purge_from_unix_ns, through - akl_least(through, LATE_WRITE_NS));
    for (unsigned batch = 0; changed == AKL_BATCH_ROWS && !atomic_load(&outbox->closing); batch++) {
        if (batch == BATCHES_A_ROUND)
            return true;
        if (purge_batch(relay, through, &changed) != ACKLINE_OK) {
            akl_outbox_store_failed(outbox, "purge completed rows");
            break;
        }
    }
    return false;
}

bool akl_relays_maintain(ackline_outbox *outbox)
{
    bool is_unfinished = false;

    defer_unserved(outbox);
    release_keys(outbox);
    for (size_t i = 0; i < outbox->relays->count; i++)
        is_unfinished |= purge_expired(outbox->relays->all[i]);
    return is_unfinished;
}

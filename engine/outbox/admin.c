/* The calls that look at the store, or change it on an operator's word. */
#include <string.h>

#include "engine/base/error.h"
#include "engine/outbox/outbox.h"

#define ALL_STATES (ACKLINE_ROWS(ACKLINE_ROW_COMPLETED + 1) - 1)

static ackline_status read_filter(ackline_outbox *outbox, const ackline_row_filter *given,
                                  ackline_row_filter *filter)
{
    ackline_status status = akl_outbox_check(outbox);
    if (status == ACKLINE_OK)
        status = akl_read_struct(filter, sizeof *filter, given, "ackline_row_filter");
    if (status != ACKLINE_OK)
        return status;
    if (filter->states & ~ALL_STATES)
        return ackline_set_error(ACKLINE_INVALID, "the filter names an unknown state");
    if (filter->id.size && !filter->id.data)
        return ackline_set_error(ACKLINE_INVALID, "the filter's id has a size but NULL data");
    filter->struct_size = sizeof *filter;
    if (filter->limit > INT64_MAX)
        filter->limit = 0;
    if (filter->after_sequence > INT64_MAX)
        filter->after_sequence = INT64_MAX;
    return ACKLINE_OK;
}

static ackline_status check_visit(ackline_outbox *outbox, bool has_visitor)
{
    const ackline_status status = akl_outbox_check(outbox);
    if (status != ACKLINE_OK || has_visitor)
        return status;
    ackline_set_error(ACKLINE_INVALID, "`visit` is NULL");
    return ACKLINE_INVALID;
}

ackline_status ackline_outbox_list(ackline_outbox *outbox, const ackline_row_filter *filter,
                                   bool (*visit)(const ackline_row *row, void *user), void *user)
{
    ackline_row_filter ours;
    ackline_status status = check_visit(outbox, visit != NULL);
    if (status == ACKLINE_OK)
        status = read_filter(outbox, filter, &ours);
    if (status != ACKLINE_OK)
        return status;
    return outbox->store.list(&ours, visit, user, outbox->store.state);
}

typedef struct page {
    uint64_t count, last_sequence;
} page;

static bool note_row(const ackline_row *row, void *user)
{
    page *seen = user;
    seen->count++;
    seen->last_sequence = row->sequence;
    return true;
}

/*
 * In batches, so that no transaction is long. Each starts after the last, since a running relay
 * may fail a requeued row again before this ends.
 */
static ackline_status amend_all(ackline_outbox *outbox, ackline_amendment amendment,
                                ackline_row_filter filter, uint64_t *total)
{
    const ackline_store *store = &outbox->store;
    for (uint64_t left = filter.limit ? filter.limit : UINT64_MAX; left;) {
        page seen = {0};
        uint64_t changed = 0;

        filter.limit = left < AKL_BATCH_ROWS ? left : AKL_BATCH_ROWS;
        ackline_status status = store->list(&filter, note_row, &seen, store->state);
        if (status != ACKLINE_OK || !seen.count)
            return status;
        filter.limit = seen.count;
        status = store->amend(amendment, &filter, &changed, store->state);
        if (status != ACKLINE_OK)
            return status;
        *total += changed;
        left -= seen.count;
        filter.after_sequence = seen.last_sequence;
        ackline_outbox_wake(outbox);
    }
    return ACKLINE_OK;
}

static ackline_status amend_failed(ackline_outbox *outbox, ackline_amendment amendment,
                                   const ackline_row_filter *given, uint64_t *changed)
{
    uint64_t unwanted;
    if (!changed)
        changed = &unwanted;
    *changed = 0;

    ackline_row_filter filter;
    const ackline_status status = read_filter(outbox, given, &filter);
    if (status != ACKLINE_OK)
        return status;
    if (!filter.states)
        filter.states = ACKLINE_ROWS(ACKLINE_ROW_FAILED);
    if (filter.states & ~(ACKLINE_ROWS(ACKLINE_ROW_FAILED) | ACKLINE_ROWS(ACKLINE_ROW_HELD)))
        return ackline_set_error(ACKLINE_INVALID,
                                 "only failed and held rows can be requeued or discarded");
    return amend_all(outbox, amendment, filter, changed);
}

ackline_status ackline_outbox_requeue(ackline_outbox *outbox, const ackline_row_filter *filter,
                                      uint64_t *changed)
{
    return amend_failed(outbox, ACKLINE_AMEND_REQUEUE, filter, changed);
}

ackline_status ackline_outbox_discard(ackline_outbox *outbox, const ackline_row_filter *filter,
                                      uint64_t *changed)
{
    return amend_failed(outbox, ACKLINE_AMEND_DISCARD, filter, changed);
}

ackline_status ackline_outbox_make_due(ackline_outbox *outbox, const ackline_bytes *ids,
                                       size_t count)
{
    ackline_status status = akl_outbox_check(outbox);
    if (status != ACKLINE_OK)
        return status;
    for (size_t i = 0; i < count; i++) {
        if (!ids || !ids[i].size || !ids[i].data)
            return ackline_set_error(ACKLINE_INVALID, "id %zu is empty", i);
    }

    ackline_row_filter filter = ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_WAITING) |
                                                             ACKLINE_ROWS(ACKLINE_ROW_HELD),
                                                   .limit = INT64_MAX);
    for (size_t i = 0; i < count && status == ACKLINE_OK; i++) {
        uint64_t changed;
        filter.id = ids[i];
        status =
            outbox->store.amend(ACKLINE_AMEND_MAKE_DUE, &filter, &changed, outbox->store.state);
    }
    ackline_outbox_wake(outbox);
    return status;
}

ackline_status akl_outbox_purge_batch(ackline_outbox *outbox, uint64_t through_unix_ns,
                                      uint64_t *changed)
{
    *changed = 0;
    return outbox->store.purge(through_unix_ns, AKL_BATCH_ROWS, changed, outbox->store.state);
}

ackline_status ackline_outbox_purge(ackline_outbox *outbox, uint64_t age_ns, uint64_t *changed)
{
    uint64_t total = 0, batch = AKL_BATCH_ROWS;
    ackline_status status = akl_outbox_check(outbox);
    const uint64_t now = status == ACKLINE_OK ? akl_outbox_unix_ns(outbox) : 0;

    while (status == ACKLINE_OK && age_ns <= now && batch == AKL_BATCH_ROWS) {
        status = akl_outbox_purge_batch(outbox, now - age_ns, &batch);
        total += batch;
    }
    if (changed)
        *changed = total;
    return status;
}

typedef struct backlog_walk {
    const ackline_outbox *outbox;
    size_t destination_count;
    bool seen[AKL_MAX_DESTINATIONS];
    void (*visit)(const ackline_backlog *backlog, void *user);
    void *user;
} backlog_walk;

static void pass_backlog_on(const ackline_backlog *backlog, void *user)
{
    backlog_walk *walk = user;
    for (size_t i = 0; i < walk->destination_count; i++)
        walk->seen[i] |= strcmp(walk->outbox->destinations[i]->id, backlog->destination) == 0;
    walk->visit(backlog, walk->user);
}

ackline_status
ackline_outbox_read_backlog(ackline_outbox *outbox,
                            void (*visit)(const ackline_backlog *backlog, void *user), void *user)
{
    ackline_status status = check_visit(outbox, visit != NULL);
    if (status != ACKLINE_OK)
        return status;

    backlog_walk walk = {.outbox = outbox, .visit = visit, .user = user};
    walk.destination_count = atomic_load(&outbox->destination_count);

    status = outbox->store.backlog(pass_backlog_on, &walk, outbox->store.state);
    for (size_t i = 0; i < walk.destination_count && status == ACKLINE_OK; i++) {
        const ackline_backlog empty = {.struct_size = sizeof empty,
                                       .destination = outbox->destinations[i]->id};
        if (!walk.seen[i])
            visit(&empty, user);
    }
    return status;
}

ackline_status ackline_outbox_list_owners(ackline_outbox *outbox,
                                          void (*visit)(const ackline_owner *owner, void *user),
                                          void *user)
{
    const ackline_status status = check_visit(outbox, visit != NULL);
    if (status != ACKLINE_OK)
        return status;
    return outbox->store.owners(akl_outbox_store_clock(outbox), visit, user, outbox->store.state);
}

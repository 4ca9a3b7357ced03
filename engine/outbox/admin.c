/* The calls that look at the store, or change it on an operator's word. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/bytes.h"
#include "engine/base/error.h"
#include "engine/outbox/outbox.h"
#include "engine/outbox/row.h"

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

typedef struct listing {
    bool (*visit)(const ackline_row *row, void *user);
    void *user;
    uint32_t store_flags;
} listing;

static bool list_row(const ackline_row *given, void *user)
{
    const listing *self = user;
    const ackline_row row = akl_row_read(given, self->store_flags);
    return self->visit(&row, self->user);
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
    listing self = {visit, user, outbox->store.flags};
    return AKL_STORE_CALL(outbox, list, &ours, list_row, &self);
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
    for (uint64_t left = filter.limit ? filter.limit : UINT64_MAX; left;) {
        page seen = {0};
        uint64_t changed = 0;

        filter.limit = left < AKL_BATCH_ROWS ? left : AKL_BATCH_ROWS;
        ackline_status status = AKL_STORE_CALL(outbox, list, &filter, note_row, &seen);
        if (status != ACKLINE_OK || !seen.count)
            return status;
        filter.limit = seen.count;
        status = AKL_STORE_CALL(outbox, amend, amendment, &filter, &changed);
        if (status != ACKLINE_OK)
            return status;
        *total += changed;
        left -= seen.count;
        filter.after_sequence = seen.last_sequence;
        ackline_outbox_wake(outbox);
    }
    return ACKLINE_OK;
}

#define CHOSEN_ROWS 32

typedef struct chosen_row {
    uint64_t sequence;
    size_t id_size;
    char id[ACKLINE_MAX_ID_BYTES], destination[256];
} chosen_row;

typedef struct choice {
    uint64_t last_sequence, spared;
    size_t count, capacity;
    chosen_row rows[CHOSEN_ROWS];
} choice;

static bool choose_row(const ackline_row *row, void *user)
{
    choice *made = user;

    made->last_sequence = row->sequence;
    if (row->state == ACKLINE_ROW_HELD &&
        akl_bytes_equal(row->reason, ackline_text(AKL_UNSERVED_REASON))) {
        made->spared++;
        return true;
    }
    chosen_row *chosen = &made->rows[made->count++];
    chosen->sequence = row->sequence;
    chosen->id_size = akl_least(row->id.size, sizeof chosen->id);
    if (chosen->id_size)
        memcpy(chosen->id, row->id.data, chosen->id_size);
    snprintf(chosen->destination, sizeof chosen->destination, "%s", row->destination);
    return made->count < made->capacity;
}

/* Each row is named to the store, since a range could take one that was held in the meantime. */
static ackline_status discard_chosen(ackline_outbox *outbox, uint32_t states, const choice *made,
                                     uint64_t *total)
{
    for (const chosen_row *row = made->rows; row < made->rows + made->count; row++) {
        const ackline_row_filter one =
            ACKLINE_ROW_FILTER(.states = states, .destination = row->destination,
                               .id = {row->id, row->id_size}, .after_sequence = row->sequence - 1,
                               .limit = 1);
        uint64_t changed = 0;
        const ackline_status status =
            AKL_STORE_CALL(outbox, amend, ACKLINE_AMEND_DISCARD, &one, &changed);
        if (status != ACKLINE_OK)
            return status;
        *total += changed;
    }
    return ACKLINE_OK;
}

/* Rows that only lack a relay are healthy, and the filter has not named their destination. */
static ackline_status discard_sparing_unserved(ackline_outbox *outbox, ackline_row_filter filter,
                                               uint64_t *total)
{
    choice made = {.last_sequence = filter.after_sequence};
    ackline_status status = ACKLINE_OK;
    uint64_t left = filter.limit ? filter.limit : UINT64_MAX;

    filter.limit = 0;
    while (status == ACKLINE_OK && left && made.count == made.capacity) {
        filter.after_sequence = made.last_sequence;
        made.count = 0;
        made.capacity = akl_least(left, CHOSEN_ROWS);
        status = AKL_STORE_CALL(outbox, list, &filter, choose_row, &made);
        if (status == ACKLINE_OK)
            status = discard_chosen(outbox, filter.states, &made, total);
        left -= made.count;
        ackline_outbox_wake(outbox);
    }
    if (status == ACKLINE_OK && made.spared)
        ackline_engine_log(outbox->engine, ACKLINE_LOG_WARNING,
                           "held rows that only lack a relay were kept (%" PRIu64
                           "); name their destination to discard them",
                           made.spared);
    return status;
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
    if (amendment == ACKLINE_AMEND_DISCARD && filter.states & ACKLINE_ROWS(ACKLINE_ROW_HELD) &&
        !filter.destination)
        return discard_sparing_unserved(outbox, filter, changed);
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

    /* Another program's row is READY until a relay has seen its due time. */
    ackline_row_filter filter = ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_READY) |
                                                             ACKLINE_ROWS(ACKLINE_ROW_WAITING) |
                                                             ACKLINE_ROWS(ACKLINE_ROW_HELD),
                                                   .limit = INT64_MAX);
    for (size_t i = 0; i < count && status == ACKLINE_OK; i++) {
        uint64_t changed;
        filter.id = ids[i];
        status = AKL_STORE_CALL(outbox, amend, ACKLINE_AMEND_MAKE_DUE, &filter, &changed);
    }
    ackline_outbox_wake(outbox);
    return status;
}

ackline_status ackline_outbox_purge(ackline_outbox *outbox, uint64_t age_ns, uint64_t *changed)
{
    uint64_t total = 0, batch = AKL_BATCH_ROWS;
    ackline_status status = akl_outbox_check(outbox);
    const uint64_t now = status == ACKLINE_OK ? akl_outbox_unix_ns(outbox) : 0;

    while (status == ACKLINE_OK && age_ns <= now && batch == AKL_BATCH_ROWS) {
        batch = 0;
        status = AKL_STORE_CALL(outbox, purge, now - age_ns, AKL_BATCH_ROWS, &batch);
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

    status = AKL_STORE_CALL(outbox, backlog, pass_backlog_on, &walk);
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
    return AKL_STORE_CALL(outbox, owners, akl_outbox_store_clock(outbox), visit, user);
}

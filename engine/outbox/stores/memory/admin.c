/* What an operator asks of the memory store. */
#include "engine/outbox/stores/memory/store.h"

#include <ackline/extension.h>
#include <string.h>

static bool matches(const ackline_row_filter *filter, const ackline_row *row)
{
    return (!filter->states || filter->states & ACKLINE_ROWS(row->state)) &&
           (!filter->destination || strcmp(filter->destination, row->destination) == 0);
}

/* An id has a row for each destination at most, so trying them all is cheap. */
static akl_entry *next_with_id(akl_memory_store *store, const ackline_row_filter *filter,
                               uint64_t after)
{
    akl_entry *oldest = NULL;
    for (akl_entry *entry =
             akl_table_after(&store->table, AKL_BY_ID, &(ackline_row){.id = filter->id});
         entry && akl_bytes_compare(entry->row.id, filter->id) == 0;
         entry = akl_table_after(&store->table, AKL_BY_ID, &entry->row))
        if (entry->row.sequence > after && matches(filter, &entry->row) &&
            (!oldest || entry->row.sequence < oldest->row.sequence))
            oldest = entry;
    return oldest;
}

/* Takes the next row that `rest` selects out of that selection. */
static akl_entry *take_match(akl_memory_store *store, ackline_row_filter *rest)
{
    if (rest->limit == 0)
        return NULL;
    akl_entry *entry;
    if (rest->id.size) {
        entry = next_with_id(store, rest, rest->after_sequence);
    } else {
        entry = akl_table_after(&store->table, AKL_BY_SEQUENCE,
                                &(ackline_row){.sequence = rest->after_sequence});
        while (entry && !matches(rest, &entry->row))
            entry = akl_table_after(&store->table, AKL_BY_SEQUENCE, &entry->row);
    }
    if (entry) {
        rest->after_sequence = entry->row.sequence;
        rest->limit--;
    }
    return entry;
}

static ackline_status list(const ackline_row_filter *filter,
                           bool (*visit)(const ackline_row *row, void *user), void *user,
                           void *state)
{
    akl_memory_store *store = state;
    ackline_row_filter rest = *filter;
    if (rest.limit == 0)
        rest.limit = UINT64_MAX;
    /* Visitors get copies, so that a slow one does not stop the heartbeats. */
    for (bool going = true; going;) {
        pthread_mutex_lock(&store->lock);
        const akl_entry *entry = take_match(store, &rest);
        akl_entry *copy = entry ? akl_memory_copy(store, &entry->row) : NULL;
        pthread_mutex_unlock(&store->lock);
        if (entry && !copy)
            return akl_memory_exhausted();
        going = copy && visit(&copy->row, user);
        ackline_engine_release(store->engine, copy);
    }
    return ACKLINE_OK;
}

static ackline_status amend(ackline_amendment amendment, const ackline_row_filter *filter,
                            uint64_t *changed, void *state)
{
    akl_memory_store *store = state;
    ackline_row_filter rest = *filter;
    *changed = 0;
    pthread_mutex_lock(&store->lock);
    for (akl_entry *entry; (entry = take_match(store, &rest)); ++*changed) {
        ackline_row *row = &entry->row;
        switch (amendment) {
        case ACKLINE_AMEND_REQUEUE:
            row->attempts = row->crashes = row->claim = 0;
            akl_table_move(&store->table, entry, ACKLINE_ROW_READY, 0);
            break;
        case ACKLINE_AMEND_DISCARD:
            /* Or a BEHIND row would be the one that its own key advances to. */
            akl_table_move(&store->table, entry, ACKLINE_ROW_COMPLETED, 0);
            akl_memory_advance(store, row);
            akl_memory_delete(store, entry);
            break;
        case ACKLINE_AMEND_MAKE_DUE:
            akl_table_move(&store->table, entry, ACKLINE_ROW_READY, row->due_unix_ns);
            break;
        }
    }
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

/* A NULL `destination` means all. */
static uint64_t purge_rows(akl_memory_store *store, const char *destination,
                           uint64_t through_unix_ns, uint32_t limit)
{
    uint64_t count = 0;
    pthread_mutex_lock(&store->lock);
    for (akl_memory_destination *each = store->destinations; each; each = each->next) {
        if (destination && strcmp(destination, each->name) != 0)
            continue;
        for (; count < limit; count++) {
            akl_entry *oldest = akl_memory_first(store, each->name, ACKLINE_ROW_COMPLETED);
            if (!oldest || oldest->row.due_unix_ns > through_unix_ns)
                break;
            akl_memory_delete(store, oldest);
        }
    }
    pthread_mutex_unlock(&store->lock);
    return count;
}

static ackline_status purge(uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                            void *state)
{
    *changed = purge_rows(state, NULL, through_unix_ns, limit);
    return ACKLINE_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the method's type is fixed. */
static ackline_status purge_destination(const char *destination, uint64_t *from_unix_ns,
                                        uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                                        void *state)
{
    (void)from_unix_ns;
    *changed = purge_rows(state, destination, through_unix_ns, limit);
    return ACKLINE_OK;
}

static void count_row(ackline_backlog *totals, const ackline_row *row)
{
    totals->held += row->state == ACKLINE_ROW_HELD;
    totals->failed += row->state == ACKLINE_ROW_FAILED;
    totals->completed += row->state == ACKLINE_ROW_COMPLETED;
    if (!(ACKLINE_ROWS(row->state) & ACKLINE_ROWS_PENDING))
        return;
    if (totals->pending++ == 0 || row->created_unix_ns < totals->oldest_pending_unix_ns)
        totals->oldest_pending_unix_ns = row->created_unix_ns;
    totals->pending_bytes += row->body.size;
}

static ackline_status backlog(void (*visit)(const ackline_backlog *backlog, void *user), void *user,
                              void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    for (akl_memory_destination *each = store->destinations; each; each = each->next) {
        ackline_backlog totals = {.struct_size = sizeof totals, .destination = each->name};
        ackline_row start = {.destination = each->name};
        for (akl_entry *entry = akl_table_after(&store->table, AKL_BY_STATE, &start);
             entry && entry->row.destination == each->name;
             entry = akl_table_after(&store->table, AKL_BY_STATE, &entry->row))
            count_row(&totals, &entry->row);
        if (totals.pending || totals.failed || totals.completed)
            visit(&totals, user);
    }
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

void akl_memory_install_admin(ackline_store *interface)
{
    interface->list = list;
    interface->amend = amend;
    interface->purge = purge;
    interface->purge_destination = purge_destination;
    interface->backlog = backlog;
}

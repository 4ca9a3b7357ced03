/* Listing and amending rows, a page at a time, so that memory does not grow with the table. */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>

#define PAGE_ROWS 256
#define PAGE_BYTES (4u << 20) /* the last row of a page may take it past this */

typedef struct pager {
    ackline_row_filter rest; /* what has not been visited yet */
    bool with_bodies;
    bool (*visit)(const ackline_row *row, void *user);
    void *user;
} pager;

static bool visit_row(const akl_sql_value *columns, void *user)
{
    pager *self = user;
    ackline_row row = akl_sql_row(columns);
    self->rest.after_sequence = row.sequence;
    self->rest.limit = self->visit(&row, self->user) ? self->rest.limit - 1 : 0;
    return self->rest.limit > 0;
}

/* Returns whether there may be another. */
static bool read_page(const pager *self, akl_transaction *transaction, akl_sql_buffer *rows)
{
    ackline_row_filter page = self->rest;
    uint64_t limit = page.limit < PAGE_ROWS ? page.limit : PAGE_ROWS;
    *rows = (akl_sql_buffer){.store = transaction->store, .width = AKL_SQL_ROW_COLUMN_COUNT};
    akl_sql_buffer_fill(
        rows, transaction,
        (akl_sql_call){page.id.size ? AKL_SQL_LIST_BY_ID : AKL_SQL_LIST,
                       AKL_VALUES(akl_integer(page.states ? page.states : UINT32_MAX),
                                  akl_name(page.destination), akl_integer(page.after_sequence),
                                  akl_integer(limit), akl_integer(self->with_bodies),
                                  akl_string(page.id), akl_integer(PAGE_BYTES))},
        PAGE_BYTES);
    return rows->rows == limit || rows->bytes >= PAGE_BYTES;
}

static ackline_status list(const ackline_row_filter *filter,
                           bool (*visit)(const ackline_row *row, void *user), void *user,
                           void *state)
{
    pager pages = {.rest = *filter, .with_bodies = true, .visit = visit, .user = user};
    if (pages.rest.limit == 0)
        pages.rest.limit = UINT64_MAX;
    /* A snapshot held for the visitor would keep the database from reclaiming space. */
    for (;;) {
        akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_READ);
        akl_sql_buffer rows;
        bool more = read_page(&pages, &transaction, &rows);
        bool is_read = akl_transaction_end(&transaction) == ACKLINE_OK;
        akl_sql_buffer_drain(&rows, is_read ? visit_row : NULL, &pages);
        if (!is_read || !more || pages.rest.limit == 0)
            return transaction.status;
    }
}

typedef struct target {
    uint64_t sequence;
    size_t key_size;
    char destination[256];
    char key[ACKLINE_OUTBOX_MAX_KEY_BYTES];
} target;

typedef struct target_page {
    size_t count;
    target rows[PAGE_ROWS];
} target_page;

static bool keep_target(const ackline_row *row, void *user)
{
    target_page *page = user;
    target *kept = &page->rows[page->count++];
    kept->sequence = row->sequence;
    snprintf(kept->destination, sizeof kept->destination, "%s", row->destination);
    kept->key_size = row->key.size < sizeof kept->key ? row->key.size : sizeof kept->key;
    if (kept->key_size)
        memcpy(kept->key, row->key.data, kept->key_size);
    return true;
}

static size_t describe_sequence(size_t item, akl_sql_value *values, void *user)
{
    values[0] = akl_integer(((const target_page *)user)->rows[item].sequence);
    return 1;
}

static size_t describe_key(size_t item, akl_sql_value *values, void *user)
{
    const target *row = &((const target_page *)user)->rows[item];
    values[0] = akl_name(row->destination);
    values[1] = akl_string((ackline_bytes){row->key, row->key_size});
    return 2;
}

static ackline_status amend(ackline_amendment amendment, const ackline_row_filter *filter,
                            uint64_t *changed, void *state)
{
    akl_sql_store *store = state;
    bool discarding = amendment == ACKLINE_AMEND_DISCARD;
    akl_sql_statement statement = discarding                           ? AKL_SQL_DISCARD
                                  : amendment == ACKLINE_AMEND_REQUEUE ? AKL_SQL_REQUEUE
                                                                       : AKL_SQL_CLEAR;
    akl_transaction transaction = akl_transaction_begin(store, AKL_SQL_WRITE);
    target_page *page = akl_transaction_allocate(&transaction, sizeof *page);
    pager pages = {.rest = *filter, .visit = keep_target, .user = page};
    uint64_t count = 0;
    for (bool more = page != NULL; more; page->count = 0) {
        akl_sql_buffer rows;
        more = read_page(&pages, &transaction, &rows);
        akl_sql_buffer_drain(&rows, visit_row, &pages);
        more = more && pages.rest.limit > 0;
        count += akl_transaction_run(
            &transaction,
            (akl_sql_call){statement, AKL_VALUES(akl_integer(filter->states)),
                           .describe = describe_sequence, .item_count = page->count, .user = page});
        if (discarding)
            akl_transaction_run(&transaction,
                                (akl_sql_call){AKL_SQL_ADVANCE, .describe = describe_key,
                                               .item_count = page->count, .user = page});
    }
    ackline_engine_release(store->engine, page);
    *changed = akl_transaction_end(&transaction) == ACKLINE_OK ? count : 0;
    return transaction.status;
}

/* The index has every destination's rows, so `*from_unix_ns` saves stepping over the others'. */
static ackline_status purge_destination(const char *destination, uint64_t *from_unix_ns,
                                        uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                                        void *state)
{
    akl_sql_value through = akl_time(through_unix_ns), name = akl_name(destination);
    int64_t first[2];
    /* Every relay asks every second, and should not take a write lock to learn there is nothing. */
    akl_transaction reading = akl_transaction_begin(state, AKL_SQL_READ);
    akl_transaction_read_numbers(
        &reading,
        (akl_sql_call){AKL_SQL_FIRST_PURGEABLE, AKL_VALUES(through, akl_time(*from_unix_ns), name)},
        first, 2);
    *changed = 0;
    if (akl_transaction_end(&reading) != ACKLINE_OK)
        return reading.status;
    *from_unix_ns = first[0] ? akl_ns_from_us(first[1]) : through_unix_ns;
    if (!first[0])
        return ACKLINE_OK;
    return akl_sql_run_alone(
        state, AKL_SQL_WRITE,
        (akl_sql_call){AKL_SQL_PURGE,
                       AKL_VALUES(through, akl_time(*from_unix_ns), name, akl_integer(limit))},
        changed);
}

static ackline_status purge(uint64_t through_unix_ns, uint32_t limit, uint64_t *changed,
                            void *state)
{
    return purge_destination(NULL, &(uint64_t){0}, through_unix_ns, limit, changed, state);
}

void akl_sql_install_admin(ackline_store *interface)
{
    interface->list = list;
    interface->amend = amend;
    interface->purge = purge;
    interface->purge_destination = purge_destination;
}

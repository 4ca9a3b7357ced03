/*
 * The store's `append`. It inserts, and compares only the rows that the insert left out. If one
 * differs from the stored row, the insert is undone. So it is if a stored row has gone in between,
 * and then the rows that are not yet known to be repeats are tried again, in their order.
 */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/bytes.h"
#include "engine/outbox/row.h"
#include "engine/outbox/stores/sql/attributes.h"

#define MAX_TRIES 16

/* Bits, so that the outcomes of a batch can be gathered. */
typedef enum outcome {
    UNDECIDED = 1,
    INSERTED = 2,
    REPEATS = 4,
    DIFFERS = 8,
} outcome;

typedef struct appending {
    akl_transaction transaction; /* has no connection when `joined` is the caller's */
    void *joined;
    const ackline_row *rows; /* whose headers begin with their attributes */
    size_t count;
    size_t *picked; /* indexes of the rows that the next statement takes */
    bool *picked_changed;
    uint8_t *outcomes;
} appending;

static size_t pick(appending *self, outcome wanted)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->outcomes[i] == wanted) {
            self->picked_changed[count] = false;
            self->picked[count++] = i;
        }
    }
    return count;
}

static void run(appending *self, akl_sql_call call)
{
    akl_transaction *transaction = &self->transaction;
    call.user = self;
    if (!self->joined)
        akl_transaction_run(transaction, call);
    else if (transaction->status == ACKLINE_OK && call.item_count)
        transaction->status =
            transaction->store->driver->run_joined(transaction->store, self->joined, &call);
}

static const ackline_row *picked_row(const appending *self, size_t item)
{
    return &self->rows[self->picked[item]];
}

static size_t describe_id(size_t item, akl_sql_value *values, void *user)
{
    const ackline_row *row = picked_row(user, item);
    values[0] = akl_name(row->destination);
    values[1] = akl_string(row->id);
    return 2;
}

static size_t describe_message(size_t item, akl_sql_value *values, void *user)
{
    const ackline_row *row = picked_row(user, item);
    size_t count = describe_id(item, values, user);
    values[count++] = akl_string(row->topic);
    values[count++] = akl_string(row->key);
    values[count++] = akl_string(row->type);
    values[count++] = akl_blob(row->body);
    return count;
}

static size_t describe_row(size_t item, akl_sql_value *values, void *user)
{
    const ackline_row *row = picked_row(user, item);
    size_t count = describe_message(item, values, user);
    values[count++] = akl_string(row->headers);
    values[count++] = akl_string(row->context);
    values[count++] = akl_integer(row->partition);
    values[count++] = akl_integer(row->state);
    values[count++] = akl_time(row->created_unix_ns);
    values[count++] = akl_time(row->due_unix_ns);
    return count;
}

static size_t describe_comparison(size_t item, akl_sql_value *values, void *user)
{
    size_t count = describe_message(item, values, user);
    values[count++] = akl_integer(item);
    return count;
}

static bool note_comparison(const akl_sql_value *columns, void *user)
{
    appending *self = user;
    const size_t index = self->picked[columns[0].number];
    ackline_row stored = {.headers = columns[2].bytes};

    akl_sql_take_attributes(&stored);
    const bool differs = columns[1].number || !akl_row_same_attributes(&stored, &self->rows[index]);
    self->outcomes[index] = differs ? DIFFERS : REPEATS;
    return true;
}

/* Returns the union of the rows' outcomes. */
static unsigned insert_and_compare(appending *self)
{
    size_t count = pick(self, UNDECIDED);
    run(self, (akl_sql_call){AKL_SQL_INSERT, .describe = describe_row, .item_count = count,
                             .item_changed = self->picked_changed});
    for (size_t i = 0; i < count; i++)
        self->outcomes[self->picked[i]] = self->picked_changed[i] ? INSERTED : UNDECIDED;
    run(self, (akl_sql_call){AKL_SQL_COMPARE, .describe = describe_comparison,
                             .item_count = pick(self, UNDECIDED), .visit = note_comparison});
    unsigned all = 0;
    for (size_t i = 0; i < self->count; i++)
        all |= self->outcomes[i];
    return all;
}

static void undo(appending *self)
{
    size_t count = pick(self, INSERTED);
    run(self, (akl_sql_call){AKL_SQL_UNDO_INSERT, .describe = describe_id, .item_count = count});
    for (size_t i = 0; i < count; i++)
        self->outcomes[self->picked[i]] = UNDECIDED;
}

/* Returns the union of the rows' outcomes. Nothing is inserted if any is UNDECIDED or DIFFERS. */
static unsigned insert_all(appending *self)
{
    for (unsigned tries = 1;; tries++) {
        unsigned all = insert_and_compare(self);
        if (self->transaction.status != ACKLINE_OK || !(all & (UNDECIDED | DIFFERS)))
            return all;
        undo(self);
        if (all & DIFFERS)
            return DIFFERS;
        if (tries == MAX_TRIES) {
            self->transaction.status =
                ackline_set_error(ACKLINE_STORE, "an id is taken by a row that cannot be read");
            return UNDECIDED;
        }
    }
}

/* The rows as they are to be stored, in one block; or NULL, with the error text set. */
static ackline_row *encode_rows(akl_sql_store *store, const ackline_row *const *given, size_t count)
{
    char attributes[AKL_SQL_ATTRIBUTES_SIZE];
    size_t size = count * sizeof(ackline_row);
    for (size_t i = 0; i < count; i++) {
        const ackline_row row = akl_row_read(given[i], store->interface.flags);
        const size_t length = akl_sql_write_attributes(&row, attributes);
        size += length ? length + row.headers.size : 0;
    }
    ackline_row *rows = akl_sql_allocate(store, size);
    if (!rows)
        return NULL;

    char *cursor = (char *)(rows + count);
    for (size_t i = 0; i < count; i++) {
        rows[i] = akl_row_read(given[i], store->interface.flags);
        const size_t length = akl_sql_write_attributes(&rows[i], attributes);
        if (length) {
            const char *text = akl_bytes_append(&cursor, (ackline_bytes){attributes, length}).data;
            akl_bytes_append(&cursor, rows[i].headers);
            rows[i].headers = (ackline_bytes){text, (size_t)(cursor - text)};
        }
    }
    return rows;
}

static ackline_status append(const ackline_row *const *given, size_t count, bool *duplicate,
                             void *joined, void *state)
{
    akl_sql_store *store = state;
    if (count == 0)
        return ACKLINE_OK;
    size_t *scratch =
        akl_sql_allocate(store, count * (sizeof(size_t) + sizeof(bool) + sizeof(uint8_t)));
    ackline_row *rows = scratch ? encode_rows(store, given, count) : NULL;
    if (!rows) {
        ackline_engine_release(store->engine, scratch);
        return ACKLINE_STORE;
    }
    appending self = {.transaction = joined ? (akl_transaction){.store = store}
                                            : akl_transaction_begin(store, AKL_SQL_WRITE),
                      .joined = joined,
                      .rows = rows,
                      .count = count,
                      .picked = scratch,
                      .picked_changed = (bool *)(scratch + count),
                      .outcomes = (uint8_t *)(scratch + count) + count * sizeof(bool)};
    memset(self.outcomes, UNDECIDED, count);

    unsigned all = insert_all(&self);
    if (self.transaction.status == ACKLINE_OK && all & DIFFERS)
        self.transaction.status = ACKLINE_CONFLICT; /* rolls back, so nothing is synced */
    if (!joined && all & INSERTED && store->interface.await_commit)
        akl_transaction_run(&self.transaction, (akl_sql_call){.statement = AKL_SQL_HINT});
    ackline_status status = akl_transaction_end(&self.transaction);
    for (size_t i = 0; i < count; i++)
        duplicate[i] = (status == ACKLINE_OK && self.outcomes[i] == REPEATS) ||
                       (status == ACKLINE_CONFLICT && self.outcomes[i] == DIFFERS);
    ackline_engine_release(store->engine, rows);
    ackline_engine_release(store->engine, scratch);
    return status;
}

void akl_sql_install_appending(ackline_store *interface)
{
    interface->append = append;
}

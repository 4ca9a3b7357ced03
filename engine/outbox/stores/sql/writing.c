/* The calls that add rows, settle them and resume them. */
#include "engine/outbox/stores/rules.h"
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <string.h>

static size_t describe_row(size_t item, akl_sql_value *values, void *user)
{
    const ackline_row *row = ((const ackline_row *const *)user)[item];
    const akl_sql_value all[] = {akl_name(row->destination),     akl_string(row->id),
                                 akl_string(row->topic),         akl_string(row->key),
                                 akl_string(row->type),          akl_blob(row->body),
                                 akl_string(row->headers),       akl_string(row->context),
                                 akl_integer(row->partition),    akl_integer(row->state),
                                 akl_time(row->created_unix_ns), akl_time(row->due_unix_ns)};
    memcpy(values, all, sizeof all);
    return sizeof all / sizeof *all;
}

static ackline_status append(const ackline_row *const *rows, size_t count, bool *duplicate,
                             void *joined, void *state)
{
    akl_sql_store *store = state;
    if (count == 0)
        return ACKLINE_OK;
    bool *inserted = duplicate; /* until it is inverted below */
    akl_sql_call insert = {AKL_SQL_INSERT, .describe = describe_row, .item_count = count,
                           .item_changed = inserted, .user = (void *)rows};
    ackline_status status;
    if (joined) {
        status = store->driver->run_joined(store, joined, &insert);
    } else {
        akl_transaction transaction = akl_transaction_begin(store, AKL_SQL_WRITE);
        if (akl_transaction_run(&transaction, insert) && store->interface.await_commit)
            akl_transaction_run(&transaction, (akl_sql_call){.statement = AKL_SQL_HINT});
        status = akl_transaction_end(&transaction);
    }
    for (size_t i = 0; i < count; i++)
        duplicate[i] = status == ACKLINE_OK && !inserted[i];
    return status;
}

/* One call of `write`. Each of its statements takes the updates that were last picked. */
typedef struct settlement {
    akl_transaction transaction;
    akl_sql_fence fence;
    const ackline_row_update *const *updates;
    size_t count;
    bool *applied;
    size_t *picked; /* indexes of updates */
    bool *picked_applied;
} settlement;

static size_t describe_parking(size_t item, akl_sql_value *values, void *user)
{
    const settlement *self = user;
    const ackline_row_update *update = self->updates[self->picked[item]];
    values[0] = akl_integer(update->sequence);
    values[1] = akl_integer(update->blocker);
    return 2;
}

static size_t describe_deletion(size_t item, akl_sql_value *values, void *user)
{
    const settlement *self = user;
    values[0] = akl_integer(self->updates[self->picked[item]]->sequence);
    return 1;
}

static size_t describe_update(size_t item, akl_sql_value *values, void *user)
{
    const settlement *self = user;
    const ackline_row_update *update = self->updates[self->picked[item]];
    const akl_sql_value all[] = {akl_integer(update->sequence), akl_integer(update->state),
                                 akl_integer(update->attempts), akl_integer(update->crashes),
                                 akl_integer(update->claim),    akl_time(update->due_unix_ns),
                                 akl_string(update->reason)};
    memcpy(values, all, sizeof all);
    return sizeof all / sizeof *all;
}

static size_t describe_key(size_t item, akl_sql_value *values, void *user)
{
    const settlement *self = user;
    values[0] = akl_name(self->fence.destination);
    values[1] = akl_string(self->updates[self->picked[item]]->key);
    return 2;
}

static akl_sql_statement statement_for(const ackline_row_update *update)
{
    if (update->state == ACKLINE_ROW_BEHIND)
        return AKL_SQL_PARK;
    return akl_update_deletes(update) ? AKL_SQL_DELETE_READY : AKL_SQL_UPDATE_READY;
}

/* Runs the call for the updates that its statement is for. */
static void apply(settlement *self, akl_sql_call call)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++) {
        if (statement_for(self->updates[i]) == call.statement) {
            self->picked_applied[count] = false;
            self->picked[count++] = i;
        }
    }
    call.item_count = count;
    call.item_changed = self->picked_applied;
    call.user = self;
    akl_transaction_run(&self->transaction, call);
    for (size_t i = 0; i < count; i++)
        self->applied[self->picked[i]] = self->picked_applied[i];
}

static void advance_keys(settlement *self, const ackline_fence *fence)
{
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        if (self->applied[i] && akl_update_advances(fence, self->updates[i]))
            self->picked[count++] = i;
    /* Most of the time nothing is blocked, and one probe saves one for each key. */
    if (count && akl_transaction_read_number(
                     &self->transaction,
                     (akl_sql_call){AKL_SQL_ANY_BLOCKER, AKL_VALUES(akl_name(fence->destination))}))
        akl_transaction_run(&self->transaction,
                            (akl_sql_call){AKL_SQL_ADVANCE, .describe = describe_key,
                                           .item_count = count, .user = self});
}

static ackline_status write_rows(const ackline_fence *fence,
                                 const ackline_row_update *const *updates, size_t count,
                                 bool *applied, void *state)
{
    akl_sql_store *store = state;
    size_t *scratch = akl_sql_allocate(store, count * (sizeof(size_t) + sizeof(bool)));
    if (!scratch)
        return ACKLINE_STORE;
    settlement self = {.transaction = akl_transaction_begin(store, AKL_SQL_WRITE),
                       .updates = updates,
                       .count = count,
                       .applied = applied,
                       .picked = scratch,
                       .picked_applied = (bool *)(scratch + count)};
    self.fence = akl_sql_fence_hold(&self.transaction, fence);
    apply(&self, (akl_sql_call){AKL_SQL_PARK,
                                AKL_VALUES(AKL_FENCE_VALUES(self.fence),
                                           akl_integer(akl_awaitable_states(fence))),
                                .describe = describe_parking});
    apply(&self, (akl_sql_call){AKL_SQL_DELETE_READY, AKL_VALUES(AKL_FENCE_VALUES(self.fence)),
                                .describe = describe_deletion});
    apply(&self, (akl_sql_call){AKL_SQL_UPDATE_READY, AKL_VALUES(AKL_FENCE_VALUES(self.fence)),
                                .describe = describe_update});
    advance_keys(&self, fence);
    ackline_engine_release(store->engine, scratch);

    if (akl_transaction_end(&self.transaction) != ACKLINE_OK)
        memset(applied, 0, count * sizeof *applied);
    return self.transaction.status;
}

static ackline_status resume(const ackline_fence *fence, const ackline_bytes *topic, uint32_t limit,
                             uint64_t *changed, void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_WRITE);
    akl_sql_fence held = akl_sql_fence_hold(&transaction, fence);
    uint64_t count = akl_transaction_run(
        &transaction, (akl_sql_call){topic ? AKL_SQL_RESUME_TRIPPED : AKL_SQL_RESUME_HELD,
                                     AKL_VALUES(AKL_FENCE_VALUES(held), akl_integer(limit),
                                                akl_string(topic ? *topic : (ackline_bytes){0}))});
    *changed = akl_transaction_end(&transaction) == ACKLINE_OK ? count : 0;
    return transaction.status;
}

void akl_sql_install_writing(ackline_store *interface)
{
    interface->append = append;
    interface->write = write_rows;
    interface->resume = resume;
}

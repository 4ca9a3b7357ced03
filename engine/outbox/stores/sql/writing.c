/* The calls that settle rows and resume them. */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <string.h>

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
    return ackline_row_update_deletes(update) ? AKL_SQL_DELETE_READY : AKL_SQL_UPDATE_READY;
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
        if (self->applied[i] && ackline_row_update_advances(fence, self->updates[i]))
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
                                           akl_integer(ackline_fence_awaitable_states(fence))),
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

/* `which` is the statement's last parameter. */
static ackline_status resume_rows(akl_sql_store *store, const ackline_fence *fence,
                                  akl_sql_statement statement, akl_sql_value which, uint32_t limit,
                                  uint64_t *changed)
{
    akl_transaction transaction = akl_transaction_begin(store, AKL_SQL_WRITE);
    akl_sql_fence held = akl_sql_fence_hold(&transaction, fence);
    uint64_t count = akl_transaction_run(
        &transaction,
        (akl_sql_call){statement, AKL_VALUES(AKL_FENCE_VALUES(held), akl_integer(limit), which)});
    *changed = akl_transaction_end(&transaction) == ACKLINE_OK ? count : 0;
    return transaction.status;
}

static ackline_status resume(const ackline_fence *fence, const ackline_bytes *topic, uint32_t limit,
                             uint64_t *changed, void *state)
{
    return resume_rows(state, fence, topic ? AKL_SQL_RESUME_TRIPPED : AKL_SQL_RESUME_HELD,
                       akl_string(topic ? *topic : (ackline_bytes){0}), limit, changed);
}

static ackline_status resume_retries(const ackline_fence *fence, uint64_t after_unix_ns,
                                     uint32_t limit, uint64_t *changed, void *state)
{
    return resume_rows(state, fence, AKL_SQL_RESUME_RETRIES, akl_time(after_unix_ns), limit,
                       changed);
}

typedef struct sequence_list {
    uint64_t *sequences;
    size_t count;
} sequence_list;

static bool keep_sequence(const akl_sql_value *columns, void *user)
{
    sequence_list *list = user;
    list->sequences[list->count++] = (uint64_t)columns[0].number;
    return true;
}

static size_t describe_sequence(size_t item, akl_sql_value *values, void *user)
{
    values[0] = akl_integer(((const sequence_list *)user)->sequences[item]);
    return 1;
}

/* The search takes no write lock. If its answer is stale, a fetch only sets the row aside again. */
static ackline_status release_keys(const ackline_fence *fence, uint32_t limit, uint64_t *changed,
                                   void *state)
{
    akl_sql_store *store = state;
    akl_transaction reading = akl_transaction_begin(store, AKL_SQL_READ);
    sequence_list found = {.sequences =
                               akl_transaction_allocate(&reading, limit * sizeof(uint64_t))};
    akl_transaction_run(
        &reading, (akl_sql_call){AKL_SQL_READ_STRANDED,
                                 AKL_VALUES(akl_name(fence->destination),
                                            akl_integer(ackline_fence_awaitable_states(fence)),
                                            akl_integer(limit)),
                                 .visit = keep_sequence, .user = &found});
    ackline_status status = akl_transaction_end(&reading);
    *changed = 0;
    if (status == ACKLINE_OK && found.count)
        status = akl_sql_run_alone(
            store, AKL_SQL_WRITE,
            (akl_sql_call){AKL_SQL_CLEAR, AKL_VALUES(akl_integer(ACKLINE_ROWS(ACKLINE_ROW_BEHIND))),
                           .describe = describe_sequence, .item_count = found.count,
                           .user = &found},
            changed);
    ackline_engine_release(store->engine, found.sequences);
    return status;
}

void akl_sql_install_writing(ackline_store *interface)
{
    interface->write = write_rows;
    interface->resume = resume;
    interface->resume_retries = resume_retries;
    interface->release_keys = release_keys;
}

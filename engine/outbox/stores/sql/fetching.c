/*
 * The store's `fetch`. In the usual case it is one read-only transaction. It writes only when a
 * summary finds rows to adopt from another program or to wake, and when it has met blocked rows.
 *
 * Setting a blocked row aside is a write, so a long run of them would keep the rows after it
 * waiting. When the caller has time, a fetch that is mostly blocked reads on past those keys.
 */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <string.h>

#define MAX_LOOK_AHEAD_READS 16

typedef struct summary {
    uint64_t first_unadopted;  /* a sequence, or zero */
    uint64_t next_due_unix_ns; /* zero if nothing waits for a time */
    bool any_due, any_blocker;
} summary;

typedef struct blocked_row {
    uint64_t sequence, blocker;
} blocked_row;

typedef struct sweep {
    akl_sql_store *store;
    const ackline_fence *claimed;
    ackline_fetch *fetch;
    akl_sql_fence fence;
    summary found;
    uint64_t taken,
        bytes; /* toward the limits: all that was visited, and this read's blocked rows */
    blocked_row *blocked; /* NULL if the destination has no blocker */
    size_t blocked_count;
    uint64_t visited, visited_bytes, last_sequence;
    bool may_look_ahead, may_adopt;
    bool is_full; /* a limit ended the last read */
    /* Blocked keys, each in angle brackets. A false match passes over a key's remaining rows, which
     * keeps its order, since the list only grows. */
    size_t blocked_keys_size;
    char blocked_keys[4 * ACKLINE_OUTBOX_MAX_KEY_BYTES];
} sweep;

static void read_summary(sweep *self, akl_transaction *transaction)
{
    int64_t columns[4];
    akl_transaction_read_numbers(
        transaction,
        (akl_sql_call){AKL_SQL_READ_SUMMARY, AKL_VALUES(AKL_FENCE_VALUES(self->fence))}, columns,
        4);
    uint64_t due = akl_ns_from_us(columns[2]);
    self->found = (summary){.first_unadopted = (uint64_t)columns[0], .any_blocker = columns[3]};
    if (columns[1]) {
        self->found.next_due_unix_ns = due ? due : 1;
        self->found.any_due = due <= self->fetch->now_unix_ns;
    }
}

static ackline_status adopt_and_wake(sweep *self)
{
    akl_transaction transaction = akl_transaction_begin(self->store, AKL_SQL_WRITE);
    self->fence = akl_sql_fence_hold(&transaction, self->claimed);
    if (self->found.first_unadopted)
        self->may_adopt = akl_sql_adopt(&transaction, self->fence.destination, self->fetch);
    uint32_t limit = self->fetch->limit - self->fetch->limit / 2;
    akl_transaction_run(&transaction, (akl_sql_call){AKL_SQL_WAKE_DUE,
                                                     AKL_VALUES(AKL_FENCE_VALUES(self->fence),
                                                                akl_time(self->fetch->now_unix_ns),
                                                                akl_integer(limit))});
    return akl_transaction_end(&transaction);
}

static void note_blocked(sweep *self, const ackline_row *row, uint64_t blocker)
{
    if (self->blocked_count < self->fetch->limit)
        self->blocked[self->blocked_count++] = (blocked_row){row->sequence, blocker};
    size_t size = row->key.size + 2;
    if (!self->may_look_ahead || size > sizeof self->blocked_keys - self->blocked_keys_size)
        return;
    char *entry = self->blocked_keys + self->blocked_keys_size;
    entry[0] = '<';
    entry[size - 1] = '>';
    memcpy(entry + 1, row->key.data, row->key.size);
    if (!memmem(self->blocked_keys, self->blocked_keys_size, entry, size))
        self->blocked_keys_size += size;
}

static bool take_row(const akl_sql_value *columns, void *user)
{
    sweep *self = user;
    ackline_fetch *fetch = self->fetch;
    ackline_row row = akl_sql_row(columns);
    /* The row that has no partition yet may be an earlier one of this row's key. */
    if (self->found.first_unadopted && row.sequence > self->found.first_unadopted)
        return false;
    uint64_t blocker = (uint64_t)columns[AKL_SQL_ROW_COLUMN_COUNT].number;
    if (self->blocked && blocker) {
        note_blocked(self, &row, blocker);
    } else {
        fetch->visit(&row, fetch->user);
        self->visited++;
        self->visited_bytes += row.body.size;
    }
    self->last_sequence = row.sequence;
    self->bytes += row.body.size;
    self->is_full = ++self->taken == fetch->limit || self->bytes >= fetch->limit_bytes;
    fetch->more |= self->is_full;
    return !self->is_full;
}

/* Goes on from the last read. Returns whether a limit ended it, and most of its rows
 * were blocked. */
static bool read_rows(sweep *self, akl_transaction *transaction)
{
    const ackline_fetch *fetch = self->fetch;
    akl_sql_value skip = {.type = AKL_SQL_SEQUENCES,
                          .bytes = {fetch->skip, fetch->skip_count * sizeof *fetch->skip}};
    uint32_t blocking_states = self->blocked ? ackline_fence_blocking_states(self->claimed) : 0;
    uint64_t visited_before = self->visited;

    self->taken = self->visited;
    self->bytes = self->visited_bytes;
    self->is_full = false;
    akl_transaction_run(
        transaction,
        (akl_sql_call){
            AKL_SQL_READ_READY,
            AKL_VALUES(AKL_FENCE_VALUES(self->fence), akl_integer(blocking_states), skip,
                       akl_integer(fetch->limit - self->taken),
                       akl_integer(fetch->limit_bytes - self->bytes),
                       akl_integer(self->last_sequence),
                       akl_blob((ackline_bytes){self->blocked_keys, self->blocked_keys_size})),
            .visit = take_row, .user = self});
    return self->is_full && self->taken - self->visited > self->visited - visited_before;
}

static void read_ready(sweep *self, akl_transaction *transaction)
{
    ackline_fetch *fetch = self->fetch;
    fetch->next_due_unix_ns = self->found.next_due_unix_ns;
    fetch->more = (self->found.first_unadopted && self->may_adopt) || self->found.any_due;
    if (self->found.any_blocker)
        self->blocked = akl_transaction_allocate(transaction, fetch->limit * sizeof(blocked_row));
    for (unsigned reads = 0; reads <= MAX_LOOK_AHEAD_READS; reads++) {
        size_t known_size = self->blocked_keys_size;
        if (!read_rows(self, transaction) || self->blocked_keys_size == known_size ||
            self->visited_bytes >= fetch->limit_bytes)
            return;
    }
}

static size_t describe_blocked(size_t item, akl_sql_value *values, void *user)
{
    const blocked_row *row = &((const sweep *)user)->blocked[item];
    values[0] = akl_integer(row->sequence);
    values[1] = akl_integer(row->blocker);
    return 2;
}

/* The statement tests each row again: one put behind a row that has since gone would never move. */
static ackline_status park(sweep *self)
{
    akl_transaction transaction = akl_transaction_begin(self->store, AKL_SQL_WRITE);
    akl_sql_fence held = akl_sql_fence_hold(&transaction, self->claimed);
    uint64_t parked = akl_transaction_run(
        &transaction,
        (akl_sql_call){AKL_SQL_PARK,
                       AKL_VALUES(AKL_FENCE_VALUES(held),
                                  akl_integer(ackline_fence_awaitable_states(self->claimed))),
                       .describe = describe_blocked, .item_count = self->blocked_count,
                       .user = self});
    /* A row that was left may be free to go. But if none moved, their partitions may be lost or
     * their blockers locked, and asking again at once would spin. */
    if (parked < self->blocked_count)
        self->fetch->more = parked > 0;
    return akl_transaction_end(&transaction);
}

static ackline_status fetch_rows(const ackline_fence *fence, ackline_fetch *fetch, void *state)
{
    sweep self = {.store = state,
                  .claimed = fence,
                  .fetch = fetch,
                  .may_adopt = true,
                  .may_look_ahead = fetch->struct_size > offsetof(ackline_fetch, may_look_ahead) &&
                                    fetch->may_look_ahead};
    akl_transaction reading = akl_transaction_begin(self.store, AKL_SQL_READ);
    self.fence = akl_sql_fence_assume(&reading, fence);
    read_summary(&self, &reading);
    if (self.found.first_unadopted || self.found.any_due) {
        if (akl_transaction_end(&reading) != ACKLINE_OK || adopt_and_wake(&self) != ACKLINE_OK)
            return ACKLINE_STORE;
        reading = akl_transaction_begin(self.store, AKL_SQL_READ);
        read_summary(&self, &reading);
    }
    read_ready(&self, &reading);

    ackline_status status = akl_transaction_end(&reading);
    if (status == ACKLINE_OK && self.blocked_count)
        status = park(&self);
    ackline_engine_release(self.store->engine, self.blocked);
    if (status == ACKLINE_OK && !self.may_adopt && !self.visited && !fetch->skip_count)
        return ackline_set_error(
            ACKLINE_STORE, "no disk space to take in inserted rows until earlier ones have gone");
    return status;
}

void akl_sql_install_fetching(ackline_store *interface)
{
    interface->fetch = fetch_rows;
}

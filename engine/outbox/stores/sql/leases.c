/*
 * Leases and fences.
 *
 * A partition names its holder, and is live while that instance's heartbeat is, so a heartbeat that
 * hands nothing over writes one row. Only one that does must wait for the writes in progress.
 */
#include "engine/outbox/stores/sql/methods.h"

#include <string.h>

uint64_t akl_sql_clock(akl_transaction *transaction, uint64_t clock_unix_ns)
{
    if (clock_unix_ns)
        return clock_unix_ns;
    return akl_ns_from_us(
        akl_transaction_read_number(transaction, (akl_sql_call){.statement = AKL_SQL_READ_CLOCK}));
}

static void lock(akl_transaction *transaction, akl_sql_statement which, const char *destination)
{
    akl_transaction_run(transaction, (akl_sql_call){which, AKL_VALUES(akl_name(destination))});
}

static bool keep_partition(const akl_sql_value *columns, void *user)
{
    ackline_partition_lease *partitions = user;
    partitions[(uint64_t)columns[0].number % ACKLINE_OUTBOX_PARTITIONS] =
        (ackline_partition_lease){.epoch = (uint64_t)columns[1].number,
                                  .flags = (columns[2].number ? ACKLINE_PARTITION_MINE : 0) |
                                           (columns[3].number ? ACKLINE_PARTITION_LIVE : 0)};
    return true;
}

static void read_partitions(akl_transaction *transaction, const char *destination,
                            const char *instance, uint64_t clock,
                            ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS])
{
    memset(partitions, 0, ACKLINE_OUTBOX_PARTITIONS * sizeof *partitions);
    akl_transaction_run(transaction, (akl_sql_call){AKL_SQL_READ_PARTITIONS,
                                                    AKL_VALUES(akl_name(destination),
                                                               akl_name(instance), akl_time(clock)),
                                                    .visit = keep_partition, .user = partitions});
}

static akl_sql_fence read_fence(akl_transaction *transaction, const ackline_fence *fence)
{
    /* Epochs hold whether or not the lease has expired. */
    uint64_t clock = fence->epochs ? 0 : akl_sql_clock(transaction, fence->clock_unix_ns);
    ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS];
    read_partitions(transaction, fence->destination, "", clock, partitions);
    akl_sql_fence read = {.destination = fence->destination};
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        read.inside[i] = ackline_fence_admits(fence, i, &partitions[i]);
    return read;
}

akl_sql_fence akl_sql_fence_assume(akl_transaction *transaction, const ackline_fence *fence)
{
    if (!fence->epochs)
        return read_fence(transaction, fence);
    akl_sql_fence assumed = {.destination = fence->destination};
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        assumed.inside[i] = fence->epochs[i] != 0;
    return assumed;
}

akl_sql_fence akl_sql_fence_hold(akl_transaction *transaction, const ackline_fence *fence)
{
    lock(transaction, AKL_SQL_LOCK_FENCE, fence->destination);
    return read_fence(transaction, fence);
}

typedef struct hand_over {
    const char *instance;
    ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS];
    uint32_t changed[ACKLINE_OUTBOX_PARTITIONS];
} hand_over;

static size_t describe_hand_over(size_t item, akl_sql_value *values, void *user)
{
    const hand_over *moves = user;
    const ackline_partition_lease *partition = &moves->partitions[moves->changed[item]];
    values[0] = akl_integer(moves->changed[item]);
    values[1] = akl_integer(partition->epoch);
    values[2] = akl_name(partition->flags & ACKLINE_PARTITION_MINE ? moves->instance : "");
    return 3;
}

typedef struct heartbeat {
    akl_transaction *transaction;
    const char *destination;
    uint64_t clock;
} heartbeat;

static void set_expiry(const heartbeat *self, const char *instance, uint64_t expiry)
{
    akl_transaction_run(
        self->transaction,
        (akl_sql_call){AKL_SQL_RENEW_INSTANCE, AKL_VALUES(akl_name(self->destination),
                                                          akl_name(instance), akl_time(expiry))});
}

static bool limit_expiry(const akl_sql_value *columns, void *user)
{
    const heartbeat *self = user;
    const char *instance = columns[0].bytes.data;
    uint64_t latest = ackline_lease_latest_expiry(instance, self->clock);
    if (akl_ns_from_us(columns[1].number) > latest)
        set_expiry(self, instance, latest);
    return true;
}

/* Returns how many instances are live. */
static uint32_t beat(akl_transaction *transaction, const ackline_lease *lease, uint64_t clock)
{
    heartbeat self = {transaction, lease->destination, clock};
    akl_sql_value destination = akl_name(lease->destination);
    akl_sql_buffer live = {.store = transaction->store, .width = 2};

    set_expiry(&self, lease->instance, clock + lease->duration_ns);
    akl_transaction_run(transaction, (akl_sql_call){AKL_SQL_FORGET_INSTANCES,
                                                    AKL_VALUES(destination, akl_time(clock))});
    akl_sql_buffer_fill(&live, transaction,
                        (akl_sql_call){AKL_SQL_READ_INSTANCES, AKL_VALUES(destination)}, SIZE_MAX);
    akl_sql_buffer_drain(&live, limit_expiry, &self);
    return (uint32_t)live.rows;
}

static ackline_status renew(ackline_lease *lease, void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_WRITE);
    /* A relay that is running when the schema moves past it must stop too. */
    if (transaction.status == ACKLINE_OK)
        transaction.status = akl_sql_check_version(state, transaction.connection);
    lock(&transaction, AKL_SQL_LOCK_HEARTBEAT, lease->destination);
    uint64_t clock = akl_sql_clock(&transaction, lease->clock_unix_ns);
    uint32_t live_instances = beat(&transaction, lease, clock);

    hand_over moves = {.instance = lease->instance};
    read_partitions(&transaction, lease->destination, lease->instance, clock, moves.partitions);
    /* The caller sees the new epochs only once they are durable. */
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS];
    ackline_lease decided = *lease;
    decided.epochs = epochs;
    ackline_lease_decide(&decided, live_instances, moves.partitions);

    size_t count = 0;
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        if (moves.partitions[i].flags & ACKLINE_PARTITION_CHANGED)
            moves.changed[count++] = i;
    if (count)
        lock(&transaction, AKL_SQL_LOCK_HAND_OVER, lease->destination);
    akl_transaction_run(&transaction,
                        (akl_sql_call){AKL_SQL_HAND_OVER, AKL_VALUES(akl_name(lease->destination)),
                                       .describe = describe_hand_over, .item_count = count,
                                       .user = &moves});
    if (akl_transaction_end(&transaction) != ACKLINE_OK)
        return transaction.status;
    lease->share = decided.share;
    if (lease->epochs)
        memcpy(lease->epochs, epochs, sizeof epochs);
    return ACKLINE_OK;
}

typedef struct owner_visitor {
    void (*visit)(const ackline_owner *owner, void *user);
    void *user;
} owner_visitor;

static bool visit_owner(const akl_sql_value *columns, void *user)
{
    const owner_visitor *visitor = user;
    visitor->visit(&(ackline_owner){.struct_size = sizeof(ackline_owner),
                                    .destination = columns[0].bytes.data,
                                    .partition = (uint32_t)columns[1].number,
                                    .instance = columns[2].bytes.data,
                                    .epoch = (uint64_t)columns[3].number,
                                    .expires_unix_ns = akl_ns_from_us(columns[4].number)},
                   visitor->user);
    return true;
}

static ackline_status owners(uint64_t clock_unix_ns,
                             void (*visit)(const ackline_owner *owner, void *user), void *user,
                             void *state)
{
    akl_transaction transaction = akl_transaction_begin(state, AKL_SQL_READ);
    uint64_t clock = akl_sql_clock(&transaction, clock_unix_ns);
    return akl_sql_end_and_visit(&transaction,
                                 (akl_sql_call){AKL_SQL_READ_OWNERS, AKL_VALUES(akl_time(clock)),
                                                .visit = visit_owner,
                                                .user = &(owner_visitor){visit, user}},
                                 5);
}

void akl_sql_install_leases(ackline_store *interface)
{
    interface->lease = renew;
    interface->owners = owners;
}

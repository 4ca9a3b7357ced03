/* The parts of the store contract that are the same wherever the rows are kept. */
#include <ackline/store.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "engine/base/clock.h"

uint32_t ackline_store_partition(ackline_bytes key, ackline_bytes id)
{
    const ackline_bytes hashed = key.size ? key : id;
    return (uint32_t)(XXH64(hashed.data, hashed.size, 0) % ACKLINE_OUTBOX_PARTITIONS);
}

static bool is_mine(const ackline_partition_lease *partition)
{
    return partition->flags & ACKLINE_PARTITION_MINE;
}

static void hand_over(ackline_partition_lease *partition, bool mine)
{
    partition->epoch++;
    partition->flags =
        ACKLINE_PARTITION_CHANGED | (mine ? ACKLINE_PARTITION_LIVE | ACKLINE_PARTITION_MINE : 0);
}

void ackline_lease_decide(ackline_lease *lease, uint32_t live_instances,
                          ackline_partition_lease partitions[ACKLINE_OUTBOX_PARTITIONS])
{
    bool leaving = lease->duration_ns == 0;
    uint32_t sharers = live_instances ? live_instances : 1;
    lease->share = (ACKLINE_OUTBOX_PARTITIONS + sharers - 1) / sharers;

    uint32_t held = 0;
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        if (is_mine(&partitions[i]) && (leaving || (lease->release && lease->release[i])))
            hand_over(&partitions[i], false);
        held += is_mine(&partitions[i]);
    }
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        ackline_partition_lease *partition = &partitions[i];
        bool vacant = !(partition->flags & (ACKLINE_PARTITION_MINE | ACKLINE_PARTITION_LIVE |
                                            ACKLINE_PARTITION_CHANGED));
        if (vacant && !leaving && held < lease->share) {
            hand_over(partition, true);
            held++;
        }
        if (lease->epochs)
            lease->epochs[i] = is_mine(partition) ? partition->epoch : 0;
    }
}

/* Instances may differ in their lease times, so each name ends in its own, such as "/10000ms". */
uint64_t ackline_lease_latest_expiry(const char *instance, uint64_t clock_unix_ns)
{
    const char *slash = strrchr(instance, '/');
    char *unit = NULL;
    const uint64_t lease_ms = slash ? strtoull(slash + 1, &unit, 10) : 0;

    if (!lease_ms || lease_ms > UINT32_MAX || strcmp(unit, "ms") != 0)
        return INT64_MAX;
    return clock_unix_ns + lease_ms * AKL_NS_PER_MS;
}

bool ackline_fence_admits(const ackline_fence *fence, uint32_t index,
                          const ackline_partition_lease *partition)
{
    if (!fence->epochs)
        return !(partition->flags & ACKLINE_PARTITION_LIVE);
    return fence->epochs[index] != 0 && fence->epochs[index] == partition->epoch;
}

static const uint32_t passable_states =
    ACKLINE_ROWS(ACKLINE_ROW_WAITING) | ACKLINE_ROWS(ACKLINE_ROW_FAILED);

static bool lets_pass(const ackline_fence *fence)
{
    return fence->flags & ACKLINE_DESTINATION_LET_PASS;
}

uint32_t ackline_fence_blocking_states(const ackline_fence *fence)
{
    return ACKLINE_ROWS(ACKLINE_ROW_HELD) | ACKLINE_ROWS(ACKLINE_ROW_TRIPPED) |
           ACKLINE_ROWS(ACKLINE_ROW_BEHIND) | (lets_pass(fence) ? 0 : passable_states);
}

uint32_t ackline_fence_awaitable_states(const ackline_fence *fence)
{
    return ACKLINE_ROWS(ACKLINE_ROW_READY) | ackline_fence_blocking_states(fence);
}

bool ackline_row_update_deletes(const ackline_row_update *update)
{
    return update->state == ACKLINE_ROW_COMPLETED && update->due_unix_ns == 0;
}

bool ackline_row_update_advances(const ackline_fence *fence, const ackline_row_update *update)
{
    return update->key.size &&
           (update->state == ACKLINE_ROW_COMPLETED ||
            (lets_pass(fence) && ACKLINE_ROWS(update->state) & passable_states));
}

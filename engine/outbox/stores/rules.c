#include "engine/outbox/stores/rules.h"

static void hand_over(akl_partition *partition, bool mine)
{
    *partition =
        (akl_partition){.epoch = partition->epoch + 1, .live = mine, .mine = mine, .changed = true};
}

void akl_lease_decide(ackline_lease *lease, uint32_t live_instances,
                      akl_partition partitions[ACKLINE_OUTBOX_PARTITIONS])
{
    bool leaving = lease->duration_ns == 0;
    uint32_t sharers = live_instances ? live_instances : 1;
    lease->share = (ACKLINE_OUTBOX_PARTITIONS + sharers - 1) / sharers;

    uint32_t held = 0;
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        if (partitions[i].mine && (leaving || (lease->release && lease->release[i])))
            hand_over(&partitions[i], false);
        held += partitions[i].mine;
    }
    for (uint32_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++) {
        akl_partition *partition = &partitions[i];
        bool vacant = !partition->mine && !partition->live && !partition->changed;
        if (vacant && !leaving && held < lease->share) {
            hand_over(partition, true);
            held++;
        }
        if (lease->epochs)
            lease->epochs[i] = partition->mine ? partition->epoch : 0;
    }
}

bool akl_fence_admits(const ackline_fence *fence, uint32_t index, const akl_partition *partition)
{
    if (!fence->epochs)
        return !partition->live;
    return fence->epochs[index] != 0 && fence->epochs[index] == partition->epoch;
}

static const uint32_t passable_states =
    ACKLINE_ROWS(ACKLINE_ROW_WAITING) | ACKLINE_ROWS(ACKLINE_ROW_FAILED);

static bool lets_pass(const ackline_fence *fence)
{
    return fence->flags & ACKLINE_DESTINATION_LET_PASS;
}

uint32_t akl_blocking_states(const ackline_fence *fence)
{
    return ACKLINE_ROWS(ACKLINE_ROW_HELD) | ACKLINE_ROWS(ACKLINE_ROW_TRIPPED) |
           ACKLINE_ROWS(ACKLINE_ROW_BEHIND) | (lets_pass(fence) ? 0 : passable_states);
}

uint32_t akl_awaitable_states(const ackline_fence *fence)
{
    return ACKLINE_ROWS(ACKLINE_ROW_READY) | akl_blocking_states(fence);
}

bool akl_update_deletes(const ackline_row_update *update)
{
    return update->state == ACKLINE_ROW_COMPLETED && update->due_unix_ns == 0;
}

bool akl_update_advances(const ackline_fence *fence, const ackline_row_update *update)
{
    return update->key.size &&
           (update->state == ACKLINE_ROW_COMPLETED ||
            (lets_pass(fence) && ACKLINE_ROWS(update->state) & passable_states));
}

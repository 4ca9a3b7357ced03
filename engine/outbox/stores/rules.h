/* The parts of the store contract that are the same wherever the rows are kept. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_RULES_H
#define ACKLINE_ENGINE_OUTBOX_STORES_RULES_H

#include <ackline/store.h>

/** One partition's lease, as the calling instance sees it. */
typedef struct akl_partition {
    uint64_t epoch;
    bool live;    /* its holder's heartbeat has not expired */
    bool mine;    /* it bears the caller's name */
    bool changed; /* taken or freed by akl_lease_decide */
} akl_partition;

/** Free and take partitions for one heartbeat, and fill in the lease's results. */
void akl_lease_decide(ackline_lease *lease, uint32_t live_instances,
                      akl_partition partitions[ACKLINE_OUTBOX_PARTITIONS]);

bool akl_fence_admits(const ackline_fence *fence, uint32_t index, const akl_partition *partition);

/** The states, as ACKLINE_ROWS(), in which a row blocks the later rows of its key. */
uint32_t akl_blocking_states(const ackline_fence *fence);

/** The states in which a row has yet to advance its key, so that another may wait behind it. */
uint32_t akl_awaitable_states(const ackline_fence *fence);

bool akl_update_deletes(const ackline_row_update *update);
bool akl_update_advances(const ackline_fence *fence, const ackline_row_update *update);

#endif

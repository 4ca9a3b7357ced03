/* What is the same for every store. */
#include <ackline/store.h>
#include <xxhash.h>

#include "engine/dispatch/borrowing.h"

uint32_t ackline_store_partition(ackline_bytes key, ackline_bytes id)
{
    const ackline_bytes hashed = key.size ? key : id;
    return (uint32_t)(XXH64(hashed.data, hashed.size, 0) % ACKLINE_OUTBOX_PARTITIONS);
}

void ackline_store_destroy(ackline_store *store)
{
    if (store && !akl_refuse_borrowed(store, "ackline_store_destroy"))
        store->destroy(store->state);
}

const char *ackline_row_state_text(ackline_row_state state)
{
    static const char *const texts[] = {"ready",  "waiting", "held",     "tripped",
                                        "behind", "failed",  "completed"};
    return (size_t)state < sizeof texts / sizeof *texts ? texts[state] : "unknown";
}

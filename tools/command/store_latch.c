#include "command/store_latch.h"

#include <ackline/extension.h>
#include <stdatomic.h>

static ackline_store original;
static atomic_bool has_failed; /* relaxed: it guards no other data */

static ackline_status append(const ackline_row *const *rows, size_t count, bool *duplicate,
                             void *transaction, void *state)
{
    if (atomic_load_explicit(&has_failed, memory_order_relaxed))
        return ackline_set_error(ACKLINE_STORE, "an earlier line could not be stored");
    ackline_status status = original.append(rows, count, duplicate, transaction, state);
    if (status != ACKLINE_OK)
        atomic_store_explicit(&has_failed, true, memory_order_relaxed);
    return status;
}

void akl_store_latch(ackline_store *store)
{
    original = *store;
    store->append = append;
}

#ifndef AKL_COMMAND_STORE_LATCH_H
#define AKL_COMMAND_STORE_LATCH_H

#include <ackline/store.h>

/**
 * Make every append fail once one has. Otherwise lines queued behind a failed commit could still be
 * stored, and would be delivered ahead of the earlier lines of their keys that a second run adds.
 *
 * For one store in a process, before an outbox is made on it.
 */
void akl_store_latch(ackline_store *store);

#endif

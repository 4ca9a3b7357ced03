/* What the rest of the outbox may ask of its relays, one for each destination that it serves. */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_RELAYS_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_RELAYS_H

#include "engine/outbox/outbox.h"

/* Sets `outbox->relays`, for akl_relays_destroy even if it fails for memory. */
bool akl_relays_create(ackline_outbox *outbox);
void akl_relays_destroy(ackline_outbox *outbox);

/* Under the outbox's lock, before it starts. False if there is no memory. */
bool akl_relays_add(ackline_outbox *outbox, const ackline_destination *destination);

/* The rest need the outbox's lock, or an outbox that has started. */

bool akl_relays_any(const ackline_outbox *outbox);
/* Under the lock. The threads end once the outbox is closing and they are woken. */
ackline_status akl_relays_start(ackline_outbox *outbox);
void akl_relays_wake(ackline_outbox *outbox);
void akl_relays_add_stats(ackline_outbox *outbox, ackline_outbox_stats *stats);

/* Whether a drain has anything left to wait for. `*any` arrives false. */
ackline_status akl_relays_find_unfinished(ackline_outbox *outbox, bool *any);

/* One round of maintenance, on the upkeep thread. True if some was left for the next. */
bool akl_relays_maintain(ackline_outbox *outbox);

#endif

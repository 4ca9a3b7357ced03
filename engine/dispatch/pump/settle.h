/* Ending a delivery on the pump. */
#ifndef ACKLINE_ENGINE_DISPATCH_PUMP_SETTLE_H
#define ACKLINE_ENGINE_DISPATCH_PUMP_SETTLE_H

#include "engine/dispatch/producer.h"

/* Keeps a well-formed settlement, or NULL for an ack, and counts it. False if a client took it. */
bool akl_pump_keep_result(ackline_producer *producer, uint32_t slot,
                          const ackline_settlement *settlement);

/* Ends an unsettled delivery. NULL means acked. */
AKL_INLINE void akl_pump_settle(ackline_producer *producer, uint32_t slot,
                                const ackline_settlement *settlement)
{
    const akl_slots *slots = &producer->slots;
    akl_pump *pump = &producer->pump;

    slots->offered[slot].delivery &= ~AKL_DELIVERY_UNSETTLED;
    pump->unsettled--;
    if ((settlement || (slots->all[slot].record.flags & AKL_SLOT_EXTRAS)) &&
        !akl_pump_keep_result(producer, slot, settlement))
        return;
    /* Relaxed: [lane-publish] follows. */
    atomic_store_explicit(&slots->ready[pump->settled++ & slots->ready_mask], slot,
                          memory_order_relaxed);
}

/* Settles a message that the transport did not. */
void akl_pump_fail(ackline_producer *producer, uint32_t slot, ackline_outcome outcome,
                   ackline_cause cause, const char *reason);

#endif

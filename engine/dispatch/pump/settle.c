#include "engine/dispatch/pump/settle.h"

#include "engine/dispatch/confirm/confirm.h"

static void settle_for_client(ackline_producer *producer, uint32_t slot,
                              const ackline_settlement *settlement)
{
    const akl_slots *slots = &producer->slots;
    const akl_slot_extras *extras = &slots->extras[slot];
    ackline_confirmation *confirmation = &extras->completion->confirmation;

    if (settlement) {
        const akl_result result = akl_result_of(settlement, extras->completion->reason);
        akl_set_result(confirmation, &result);
    }
    akl_record_read_context(&slots->all[slot].record, &confirmation->publish_context);
    akl_count_outcome(producer, confirmation->outcome, 1);
    akl_hand_to_client(
        (akl_admission){slots->offered[slot].accepted_ns, extras->probe, extras->completion}, slot);
}

bool akl_pump_keep_result(ackline_producer *producer, uint32_t slot,
                          const ackline_settlement *settlement)
{
    const akl_slots *slots = &producer->slots;
    akl_record *record = &slots->all[slot].record;
    const bool is_acked = !settlement || settlement->outcome == ACKLINE_ACKED;

    /* Relaxed: close reads it after [slot-free] of this message. */
    if (!is_acked && producer->pump.has_given_up)
        atomic_store_explicit(&producer->gave_up, true, memory_order_relaxed);
    if ((record->flags & AKL_SLOT_EXTRAS) && slots->extras[slot].completion) {
        settle_for_client(producer, slot, settlement);
        return false;
    }
    if (!settlement)
        return true;

    char *room = NULL;
    if (!is_acked) {
        producer->pump.not_acked++;
        akl_count_outcome(producer, settlement->outcome, 1);
        room = settlement->reason ? akl_texts_take(&producer->pump.texts, slot) : NULL;
    }
    record->flags |= AKL_SLOT_RESULT;
    slots->results[slot] = akl_result_of(settlement, room);
    return true;
}

void akl_pump_fail(ackline_producer *producer, uint32_t slot, ackline_outcome outcome,
                   ackline_cause cause, const char *reason)
{
    const ackline_settlement settlement =
        ACKLINE_SETTLEMENT(.flags = cause == ACKLINE_CAUSE_CANCELLED
                                        ? 0
                                        : ACKLINE_CONFIRMATION_RETRIABLE,
                           .outcome = outcome, .cause = cause, .reason = reason);
    akl_pump_settle(producer, slot, &settlement);
}

void akl_pump_settle_abandoned(ackline_producer *producer)
{
    for (uint32_t slot = 0; producer->pump.unsettled; slot++)
        if (akl_slot_is_unsettled(&producer->slots, slot))
            akl_pump_fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_CLOSED,
                          "closed before the broker answered");
}

void akl_pump_hand_over(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;

    if (pump->settled == pump->published)
        return;
    akl_count_outcome(producer, ACKLINE_ACKED, pump->settled - pump->published - pump->not_acked);
    pump->not_acked = 0;
    pump->published = pump->settled;
    akl_lane_publish(producer->lane, pump->published);
}

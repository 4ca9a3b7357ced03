/* The pump's work on each message: move it to a slot, offer it, and collect its settlement. */
#include "engine/dispatch/confirm.h"
#include "engine/dispatch/producer.h"
#include "engine/observation/messaging.h"

#define LARGEST_BATCH 256
/* A batch's confirmations wait for its end, so a slow transport gets smaller batches. */
#define LONGEST_BATCH_NS 100000

/* The outcome counts are relaxed: [lane-publish] puts them before the callback. */
static void count_outcome(ackline_producer *producer, ackline_outcome outcome, uint64_t count)
{
    atomic_fetch_add_explicit(&producer->outcomes[outcome], count, memory_order_relaxed);
}

AKL_INLINE void queue_for_lane(ackline_producer *producer, uint32_t slot)
{
    const akl_slots *slots = &producer->slots;
    /* Relaxed: [lane-publish] follows. */
    atomic_store_explicit(&slots->ready[producer->pump.settled++ & slots->ready_mask], slot,
                          memory_order_relaxed);
}

void akl_pump_settle(ackline_producer *producer, uint32_t slot,
                     const ackline_settlement *settlement)
{
    const akl_slots *slots = &producer->slots;
    const ackline_outcome outcome = settlement ? settlement->outcome : ACKLINE_ACKED;
    const bool is_claimed = slots->hot[slot].flags & AKL_SLOT_CLAIMED;

    slots->deliveries[slot] = 0;
    producer->pump.unsettled--;
    if (settlement)
        akl_slot_set_result(slots, slot, settlement);
    /* Relaxed: close reads it after [slot-free] of this message. */
    if (outcome != ACKLINE_ACKED && producer->pump.has_given_up)
        atomic_store_explicit(&producer->gave_up, true, memory_order_relaxed);
    if (outcome == ACKLINE_ACKED && !is_claimed)
        producer->pump.acked++;
    else
        count_outcome(producer, outcome, 1);

    if (is_claimed) {
        akl_claimant *claimant = slots->results[slot].claimant;
        claimant->settled(claimant, producer, slot, slots->hot[slot].token);
    } else {
        queue_for_lane(producer, slot);
    }
}

AKL_COLD static void fail(ackline_producer *producer, uint32_t slot, ackline_outcome outcome,
                          ackline_cause cause, const char *reason)
{
    const ackline_settlement settlement =
        ACKLINE_SETTLEMENT(.flags = cause == ACKLINE_CAUSE_CANCELLED
                                        ? 0
                                        : ACKLINE_CONFIRMATION_RETRIABLE,
                           .outcome = outcome, .cause = cause, .reason = reason);
    akl_pump_settle(producer, slot, &settlement);
}

void akl_pump_hand_over(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;

    if (pump->settled == pump->published)
        return;
    count_outcome(producer, ACKLINE_ACKED, pump->acked);
    pump->acked = 0;
    pump->published = pump->settled;
    akl_lane_publish(producer->lane, pump->published);
}

__attribute__((noinline)) static bool seek_slot(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    const uint64_t known_occupied = pump->unsettled + (pump->settled - pump->published) +
                                    akl_lane_backlog_approx(producer->lane);

    return known_occupied < producer->slots.capacity &&
           akl_slots_seek(&producer->slots, &pump->cursor);
}

AKL_INLINE bool has_slot(ackline_producer *producer)
{
    const akl_slot_cursor *cursor = &producer->pump.cursor;
    return AKL_LIKELY(cursor->next < cursor->window &&
                      !akl_slot_occupant(&producer->slots, cursor->next)) ||
           seek_slot(producer);
}

/* Fills the slot under the cursor, which is now occupied, and counts it as unsettled. */
AKL_INLINE ackline_delivery fill_slot(ackline_producer *producer, akl_record *record)
{
    akl_pump *pump = &producer->pump;
    const akl_slots *slots = &producer->slots;
    const uint32_t index = pump->cursor.next++;
    const size_t names_size = (size_t)record->id_size + record->topic_size;
    akl_slot *slot = &slots->hot[index];

    slot->token = record->token;
    slot->context = record->context;
    slot->id_size = record->id_size;
    slot->topic_size = record->topic_size;
    slot->flags = 0;
    akl_copy(akl_slot_names(slots, index, names_size), record->bytes, names_size);
    if (record->flags)
        akl_slot_set_extras(slots, index, akl_record_extras(record));
    pump->unsettled++;
    return akl_delivery_for(++pump->offers, index);
}

/* True if it has been failed, as too late to send. */
AKL_COLD static bool fail_if_late(ackline_producer *producer, akl_record *record, uint32_t slot)
{
    akl_pump *pump = &producer->pump;

    if (pump->has_given_up) {
        fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_CLOSED, "closed before it was sent");
        return true;
    }
    const akl_extras *extras = akl_record_extras(record);
    if (akl_now(producer->engine) < akl_add_saturating(extras->accepted_ns, extras->timeout_ns))
        return false;
    fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_EXPIRED, "expired before it was sent");
    return true;
}

AKL_COLD static void take_back(ackline_producer *producer, akl_record *record, uint32_t slot)
{
    akl_pump *pump = &producer->pump;

    producer->slots.deliveries[slot] = 0;
    akl_slot_free(&producer->slots, slot);
    pump->cursor.next = slot;
    pump->unsettled--;
    if (pump->message.timeout_ns) {
        const uint64_t expires_ns =
            akl_add_saturating(akl_record_extras(record)->accepted_ns, pump->message.timeout_ns);
        pump->timer_ns = expires_ns < pump->timer_ns ? expires_ns : pump->timer_ns;
    }
}

/* False if the transport is busy. */
AKL_INLINE bool offer(ackline_producer *producer, akl_record *record)
{
    akl_pump *pump = &producer->pump;
    const ackline_delivery delivery = fill_slot(producer, record);
    const uint32_t slot = akl_slot_of(delivery);

    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    if (AKL_UNLIKELY(pump->message.timeout_ns || pump->has_given_up) &&
        fail_if_late(producer, record, slot))
        return true;

    producer->slots.deliveries[slot] = delivery;
    const ackline_offer answer =
        producer->transport.send(producer, &pump->message, delivery, producer->state);
    if (!producer->slots.deliveries[slot])
        return true;
    if (AKL_LIKELY(answer == ACKLINE_OFFER_ACKED && !record->flags)) {
        producer->slots.deliveries[slot] = 0;
        pump->unsettled--;
        pump->acked++;
        queue_for_lane(producer, slot);
    } else if (answer == ACKLINE_OFFER_ACKED) {
        akl_pump_settle(producer, slot, NULL);
    } else if (answer == ACKLINE_OFFER_BUSY) {
        take_back(producer, record, slot);
        return false;
    } else if (answer != ACKLINE_OFFER_TAKEN || producer->is_inline) {
        fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, AKL_NO_ANSWER_REASON);
    }
    return true;
}

static bool must_stop_offering(const ackline_producer *producer)
{
    /* Relaxed: a hint to look at close's deadline now, not at the end of the batch. */
    return AKL_UNLIKELY(atomic_load_explicit(&producer->must_give_up, memory_order_relaxed)) &&
           !producer->pump.has_given_up;
}

static void end_run(ackline_producer *producer)
{
    producer->pump.frame.context = NULL;
    akl_pump_hand_over(producer);
    akl_event_notify(&producer->engine->progress);
}

akl_pump_halt akl_pump_offer_ring(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    akl_pump_halt halt = AKL_HALT_NONE;
    const uint32_t limit = pump->batch_limit;
    uint64_t head = pump->head;
    uint32_t count = 0;

    if (!akl_ring_peek(&producer->ring, head))
        return AKL_HALT_EMPTY;
    const uint64_t began_ns = akl_monotonic_ns();
    pump->frame.context = &pump->message.parent;
    for (; count < limit && !must_stop_offering(producer); count++) {
        akl_record *record = akl_ring_peek(&producer->ring, head);
        if (!record || !has_slot(producer)) {
            halt = record ? AKL_HALT_NO_SLOT : AKL_HALT_EMPTY;
            break;
        }
        /* [slot-free] release: a flush that finds the new occupant, and never the zero before it,
         * must still see all that the last one's callbacks did. */
        atomic_store_explicit(&producer->slots.occupants[pump->cursor.next], head + 1,
                              memory_order_release);
        if (!offer(producer, record)) {
            halt = AKL_HALT_BUSY;
            break;
        }
        akl_ring_scrub(record, record->lines);
        head += record->lines;
    }
    pump->head = head;
    akl_ring_release(&producer->ring, head, count);
    end_run(producer);

    if (akl_monotonic_ns() - began_ns > LONGEST_BATCH_NS)
        pump->batch_limit = count > 4 ? count / 4 : 1;
    else if (count == limit)
        pump->batch_limit = limit * 2 < LARGEST_BATCH ? limit * 2 : LARGEST_BATCH;
    return halt;
}

/* What ackline_send does for other messages, done when a delayed one comes due. */
static ackline_cause admit_delayed(ackline_producer *producer, akl_delayed *entry)
{
    akl_pump *pump = &producer->pump;
    akl_extras *extras = akl_record_extras(entry->record);
    ackline_cause dropped = entry->dropped;

    if (entry->is_published)
        return ACKLINE_CAUSE_NONE;
    akl_record_read(entry->record, producer->topic, &pump->message, pump->headers);
    extras->accepted_ns = akl_now(producer->engine);
    if (!dropped && !akl_breaker_admit(&producer->breaker, pump->message.topic,
                                       producer->is_fail_fast, &extras->probe))
        dropped = ACKLINE_CAUSE_TRIPPED;
    if (producer->engine->tracing.count) {
        entry->record->context = (ackline_span_context){0};
        if (!dropped)
            akl_trace_publish(producer, &pump->message, &entry->record->context);
    }
    entry->is_published = true;
    return dropped;
}

static const char *reason_for_dropping(ackline_cause cause)
{
    return cause == ACKLINE_CAUSE_CANCELLED ? "cancelled before it was due"
           : cause == ACKLINE_CAUSE_CLOSED  ? "closed before it was due"
                                            : "the topic's circuit was open when it came due";
}

static akl_pump_halt offer_delayed(ackline_producer *producer, akl_delayed *entry)
{
    const uint64_t occupant = AKL_OCCUPANT_DELAYED | (entry->dropped ? 0 : entry->due_ns);

    /* A swap, since an inline producer's senders take slots too. */
    do {
        if (!has_slot(producer))
            return AKL_HALT_NO_SLOT;
    } while (!akl_slot_try_take(&producer->slots, producer->pump.cursor.next, occupant));

    const ackline_cause dropped = admit_delayed(producer, entry);
    if (dropped)
        fail(producer, akl_slot_of(fill_slot(producer, entry->record)), ACKLINE_FAILED, dropped,
             reason_for_dropping(dropped));
    else if (!offer(producer, entry->record))
        return AKL_HALT_BUSY;

    if (akl_delays_finish(&producer->delays, producer->engine, entry))
        akl_lane_signal_writable(producer->lane);
    return AKL_HALT_NONE;
}

akl_pump_halt akl_pump_offer_delayed(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    akl_pump_halt halt = AKL_HALT_NONE;

    if (!pump->has_barrier) {
        const uint64_t now = akl_now(producer->engine);
        const uint64_t due = akl_delays_mark_due(&producer->delays, now);
        if (due > now) {
            pump->timer_ns = due;
            return AKL_HALT_EMPTY;
        }
        pump->has_barrier = true;
        pump->barrier = akl_ring_claimed_position(&producer->ring);
    }

    const bool is_at_barrier = pump->head >= pump->barrier;
    pump->frame.context = &pump->message.parent;
    for (uint32_t i = 0; i < pump->batch_limit && !halt && !must_stop_offering(producer); i++) {
        akl_delayed *entry = akl_delays_peek(&producer->delays, is_at_barrier);
        if (!entry && is_at_barrier) {
            pump->has_barrier = false;
            break;
        }
        halt = entry ? offer_delayed(producer, entry) : AKL_HALT_EMPTY;
    }
    end_run(producer);
    return halt;
}

void akl_pump_settle_abandoned(ackline_producer *producer)
{
    for (uint32_t slot = 0; producer->pump.unsettled; slot++)
        if (producer->slots.deliveries[slot])
            fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_CLOSED,
                 "closed before the broker answered");
}

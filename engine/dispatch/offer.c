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
    akl_claimant *claimant = akl_slot_extras(slots, slot)->claimant;

    slots->deliveries[slot] = 0;
    producer->pump.unsettled--;
    if (settlement)
        akl_slot_set_result(slots, slot, settlement);
    /* Relaxed: close reads it after [slot-free] of this message. */
    if (outcome != ACKLINE_ACKED && producer->pump.has_given_up)
        atomic_store_explicit(&producer->gave_up, true, memory_order_relaxed);
    if (outcome == ACKLINE_ACKED && !claimant)
        producer->pump.acked++;
    else
        count_outcome(producer, outcome, 1);

    if (claimant)
        claimant->settled(claimant, producer, slot, slots->hot[slot].token);
    else
        queue_for_lane(producer, slot);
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
           akl_slots_seek(&producer->slots, &pump->cursor, known_occupied);
}

AKL_INLINE bool has_slot(ackline_producer *producer)
{
    const akl_slot_cursor *cursor = &producer->pump.cursor;
    return AKL_LIKELY(cursor->next < cursor->window &&
                      !akl_slot_occupant(&producer->slots, cursor->next)) ||
           seek_slot(producer);
}

/* Fills the slot under the cursor, which is now occupied, and counts it as unsettled. */
AKL_INLINE uint32_t fill_slot(ackline_producer *producer, akl_record *record)
{
    const akl_slots *slots = &producer->slots;
    const uint32_t index = producer->pump.cursor.next++;
    const size_t names_size = akl_record_names_size(record);

    producer->pump.unsettled++;
    slots->hot[index] = *record;
    if (names_size > sizeof record->bytes)
        akl_copy(akl_slot_names_at(slots, index, names_size), akl_record_bytes(record), names_size);
    if (AKL_UNLIKELY(record->flags))
        akl_slot_set_extras(slots, index, &akl_record_extension(record)->extras);
    return index;
}

static uint64_t expiry_of(akl_record *record)
{
    const akl_extension *extension = akl_record_extension(record);
    return akl_add_saturating(extension->extras.accepted_ns, extension->timeout_ns);
}

/* True if it has been failed, as too late to send. */
AKL_COLD static bool fail_if_late(ackline_producer *producer, akl_record *record, uint32_t slot)
{
    akl_pump *pump = &producer->pump;

    if (pump->has_given_up) {
        fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_CLOSED, "closed before it was sent");
        return true;
    }
    if (akl_now(producer->engine) < expiry_of(record))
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
    if (pump->message.timeout_ns && expiry_of(record) < pump->timer_ns)
        pump->timer_ns = expiry_of(record);
}

/* False if the transport is busy. */
static bool act_on_answer(ackline_producer *producer, akl_record *record, uint32_t slot,
                          ackline_offer answer)
{
    if (!producer->slots.deliveries[slot])
        return true;
    if (answer == ACKLINE_OFFER_ACKED)
        akl_pump_settle(producer, slot, NULL);
    else if (answer == ACKLINE_OFFER_BUSY)
        take_back(producer, record, slot);
    else if (answer != ACKLINE_OFFER_TAKEN || producer->is_inline)
        fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, AKL_NO_ANSWER_REASON);
    return answer != ACKLINE_OFFER_BUSY;
}

AKL_INLINE ackline_offer call_transport(ackline_producer *producer, uint32_t slot)
{
    const ackline_delivery delivery = akl_delivery_for(++producer->pump.offers, slot);

    producer->slots.deliveries[slot] = delivery;
    return producer->transport.send(producer, &producer->pump.message, delivery, producer->state);
}

/* Any record. False if the transport is busy. */
__attribute__((noinline)) static bool offer(ackline_producer *producer, akl_record *record)
{
    akl_pump *pump = &producer->pump;
    const uint32_t slot = fill_slot(producer, record);

    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    pump->takes_simple = !record->flags && !pump->has_given_up;
    if ((pump->message.timeout_ns || pump->has_given_up) && fail_if_late(producer, record, slot))
        return true;
    return act_on_answer(producer, record, slot, call_transport(producer, slot));
}

/* The same, for less, when neither this record nor the last is extended. */
AKL_INLINE bool offer_simple(ackline_producer *producer, akl_record *record)
{
    akl_pump *pump = &producer->pump;

    akl_record_read_fields(record, record->key_size, record->sizes >> 32, producer->topic,
                           &pump->message);
    const uint32_t slot = fill_slot(producer, record);
    const ackline_offer answer = call_transport(producer, slot);
    if (AKL_UNLIKELY(answer != ACKLINE_OFFER_ACKED || !producer->slots.deliveries[slot]))
        return act_on_answer(producer, record, slot, answer);

    producer->slots.deliveries[slot] = 0;
    pump->unsettled--;
    pump->acked++;
    queue_for_lane(producer, slot);
    return true;
}

/* A worker wrote or read these last. */
AKL_INLINE void prefetch_slots(const akl_slots *slots, uint32_t next)
{
    akl_prefetch_to_write(&slots->hot[next], 12 * AKL_LINE);
    akl_prefetch_to_write(&slots->occupants[next], 4 * AKL_LINE);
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
    const uint64_t claimed = limit > 16 ? akl_ring_claimed_position(&producer->ring) : 0;
    const uint64_t prefetch_end =
        claimed > 2 * AKL_RING_LOOKAHEAD ? claimed - 2 * AKL_RING_LOOKAHEAD : 0;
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
        const uint32_t lines = akl_record_length(record);
        if (head < prefetch_end)
            akl_ring_prefetch(record, lines);
        prefetch_slots(&producer->slots, pump->cursor.next);
        if (AKL_UNLIKELY(!(AKL_LIKELY(pump->takes_simple && !record->flags)
                               ? offer_simple(producer, record)
                               : offer(producer, record)))) {
            halt = AKL_HALT_BUSY;
            break;
        }
        akl_ring_scrub(&producer->ring, head, lines);
        head += lines;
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
    akl_record *record = entry->record;
    akl_extras *extras = &akl_record_extension(record)->extras;
    ackline_cause dropped = entry->dropped;

    if (entry->is_published)
        return ACKLINE_CAUSE_NONE;
    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    pump->takes_simple = false;
    extras->accepted_ns = akl_now(producer->engine);
    if (!dropped && !akl_breaker_admit(&producer->breaker, pump->message.topic,
                                       producer->is_fail_fast, &extras->probe))
        dropped = ACKLINE_CAUSE_TRIPPED;
    if (producer->engine->tracing.count) {
        ackline_span_context published = {0};
        if (!dropped)
            akl_trace_publish(producer, &pump->message, &published);
        akl_record_replace_context(record, &published);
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
        fail(producer, fill_slot(producer, entry->record), ACKLINE_FAILED, dropped,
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

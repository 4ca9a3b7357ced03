/* The pump's work on each message: move it to a slot, offer it, and collect its settlement. */
#include "engine/dispatch/confirm.h"
#include "engine/dispatch/producer.h"

#define LARGEST_BATCH 512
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

bool akl_pump_has_slot(ackline_producer *producer)
{
    const akl_slot_cursor *cursor = &producer->pump.cursor;
    return AKL_LIKELY(cursor->next < cursor->window &&
                      !akl_slot_occupant(&producer->slots, cursor->next)) ||
           seek_slot(producer);
}

AKL_INLINE void copy_to_slot(const akl_slots *slots, uint32_t index, akl_record *record)
{
    const size_t names_size = akl_record_names_size(record);

    slots->hot[index] = *record;
    if (names_size > sizeof record->bytes)
        akl_copy(akl_slot_names_at(slots, index, names_size), akl_record_bytes(record), names_size);
}

uint32_t akl_pump_fill_slot(ackline_producer *producer, akl_record *record)
{
    const uint32_t index = producer->pump.cursor.next++;

    producer->pump.unsettled++;
    copy_to_slot(&producer->slots, index, record);
    if (record->flags)
        akl_slot_set_extras(&producer->slots, index, &akl_record_extension(record)->extras);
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
        akl_pump_fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_CLOSED,
                      "closed before it was sent");
        return true;
    }
    if (akl_now(producer->engine) < expiry_of(record))
        return false;
    akl_pump_fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_EXPIRED,
                  "expired before it was sent");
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
        akl_pump_fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED,
                      AKL_NO_ANSWER_REASON);
    return answer != ACKLINE_OFFER_BUSY;
}

AKL_INLINE ackline_offer call_transport(ackline_producer *producer, uint32_t slot)
{
    const ackline_delivery delivery = akl_delivery_for(++producer->pump.offers, slot);

    producer->slots.deliveries[slot] = delivery;
    return producer->transport.send(producer, &producer->pump.message, delivery, producer->state);
}

bool akl_pump_offer(ackline_producer *producer, akl_record *record)
{
    akl_pump *pump = &producer->pump;
    const uint32_t slot = akl_pump_fill_slot(producer, record);

    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    if ((pump->message.timeout_ns || pump->has_given_up) && fail_if_late(producer, record, slot))
        return true;
    return act_on_answer(producer, record, slot, call_transport(producer, slot));
}

void akl_pump_end_batch(ackline_producer *producer)
{
    producer->pump.frame.context = NULL;
    akl_pump_hand_over(producer);
    akl_event_notify(&producer->engine->progress);
}

/* One call's worth of the ring. */
typedef struct batch {
    uint32_t count, limit;
    uint64_t prefetch_end;
    akl_pump_halt halt;
} batch;

AKL_INLINE void occupy_slot(const akl_slots *slots, uint32_t slot, uint64_t position)
{
    /* [slot-free] release: a flush that finds the new occupant, and never the zero before it,
     * must still see all that the last one's callbacks did. */
    atomic_store_explicit(&slots->occupants[slot], position + 1, memory_order_release);
    /* A worker touched these last. */
    akl_prefetch_to_write(&slots->hot[slot], 24 * AKL_LINE);
    akl_prefetch_to_write(&slots->occupants[slot], 4 * AKL_LINE);
}

static void pass_record(ackline_producer *producer, batch *self, akl_record *record, bool is_taken)
{
    const uint32_t lines = akl_record_length(record);

    if (!is_taken) {
        self->halt = AKL_HALT_BUSY;
        return;
    }
    if (producer->pump.head < self->prefetch_end)
        akl_ring_prefetch(record, lines);
    akl_ring_scrub(&producer->ring, producer->pump.head, lines);
    producer->pump.head += lines;
    self->count++;
}

/*
 * akl_pump_offer, over and over, for records that are not extended, find the next slot free and are
 * acked at once. It keeps its counts in hand, and stops at the first record that is otherwise.
 */
__attribute__((noinline)) static void offer_streak(ackline_producer *producer, batch *self)
{
    akl_pump *pump = &producer->pump;
    const akl_slots *slots = &producer->slots;
    const akl_ring *ring = &producer->ring;
    const uint32_t first = pump->cursor.next, allowed = self->limit - self->count;
    const uint32_t end =
        pump->cursor.window - first > allowed ? first + allowed : pump->cursor.window;
    uint64_t head = pump->head;
    uint32_t slot = first;
    ackline_offer answer;
    akl_record *record = akl_ring_at(ring, head), *unusual = NULL;

    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    pump->unsettled++;
    do {
        const uint32_t lines = akl_record_length(record);
        if (head < self->prefetch_end)
            akl_ring_prefetch(record, lines);
        akl_record_read_fields(record, record->key_size, record->sizes >> 32, producer->topic,
                               &pump->message);
        copy_to_slot(slots, slot, record);
        occupy_slot(slots, slot, head);
        answer = call_transport(producer, slot);
        if (AKL_UNLIKELY(answer != ACKLINE_OFFER_ACKED || !slots->deliveries[slot])) {
            unusual = record;
            break;
        }
        slots->deliveries[slot] = 0;
        queue_for_lane(producer, slot);
        akl_ring_scrub(ring, head, lines);
        head += lines;
    } while (++slot < end && (record = akl_ring_peek(ring, head)) && !record->flags &&
             !akl_slot_occupant(slots, slot) && !akl_must_stop_offering(producer));

    pump->head = head;
    pump->acked += slot - first;
    self->count += slot - first;
    pump->cursor.next = unusual ? slot + 1 : slot;
    if (unusual)
        pass_record(producer, self, unusual, act_on_answer(producer, unusual, slot, answer));
    else
        pump->unsettled--;
}

akl_pump_halt akl_pump_offer_ring(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    batch self = {.limit = pump->batch_limit};

    if (!akl_ring_peek(&producer->ring, pump->head))
        return AKL_HALT_EMPTY;
    const uint64_t began_ns = akl_monotonic_ns();
    const uint64_t claimed = self.limit > 16 ? akl_ring_claimed_position(&producer->ring) : 0;
    self.prefetch_end = claimed > 2 * AKL_RING_LOOKAHEAD ? claimed - 2 * AKL_RING_LOOKAHEAD : 0;

    pump->frame.context = &pump->message.parent;
    while (!self.halt && self.count < self.limit && !akl_must_stop_offering(producer)) {
        akl_record *record = akl_ring_peek(&producer->ring, pump->head);
        if (!record || !akl_pump_has_slot(producer)) {
            self.halt = record ? AKL_HALT_NO_SLOT : AKL_HALT_EMPTY;
        } else if (record->flags || pump->has_given_up) {
            occupy_slot(&producer->slots, pump->cursor.next, pump->head);
            pass_record(producer, &self, record, akl_pump_offer(producer, record));
        } else {
            offer_streak(producer, &self);
        }
    }
    akl_ring_release(&producer->ring, pump->head, self.count);
    akl_pump_end_batch(producer);

    if (akl_monotonic_ns() - began_ns > LONGEST_BATCH_NS)
        pump->batch_limit = self.count > 4 ? self.count / 4 : 1;
    else if (self.count == self.limit)
        pump->batch_limit = self.limit * 2 < LARGEST_BATCH ? self.limit * 2 : LARGEST_BATCH;
    return self.halt;
}

void akl_pump_settle_abandoned(ackline_producer *producer)
{
    for (uint32_t slot = 0; producer->pump.unsettled; slot++)
        if (producer->slots.deliveries[slot])
            akl_pump_fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_CLOSED,
                          "closed before the broker answered");
}

/*
 * Inline producers, whose senders deliver and confirm on their own threads. A message skips the
 * ring but still takes a slot, so flush and close wait for it as for any other.
 */
#include "engine/dispatch/confirm.h"
#include "engine/dispatch/send.h"
#include "engine/observation/messaging.h"

/* A callback that sends, inline, runs another callback: past this depth the answer is FULL. */
#define DEEPEST_NESTING 32
/* Senders start their search among this many slots, which then stay in cache. */
#define USUAL_SLOTS 256

static bool take_slot(ackline_producer *producer, uint64_t ticket, uint32_t *slot)
{
    const akl_slots *slots = &producer->slots;

    for (uint32_t i = 0; i < slots->capacity; i++) {
        *slot = (uint32_t)((ticket % USUAL_SLOTS + i) % slots->capacity);
        if (!akl_slot_occupant(slots, *slot) && akl_slot_try_take(slots, *slot, ticket))
            return true;
    }
    return false;
}

static void fill_slot(const akl_slots *slots, uint32_t index, const ackline_message *message,
                      const akl_extras *extras)
{
    akl_slot *slot = &slots->hot[index];
    unsigned char *names = akl_slot_names_at(slots, index, message->id.size + message->topic.size);

    slot->sizes = akl_record_write_envelope(slot, message, &message->parent);
    akl_copy(akl_copy(names, message->id.data, message->id.size), message->topic.data,
             message->topic.size);
    akl_slot_set_extras(slots, index, extras);
}

/* False if the transport is busy. */
static bool deliver(ackline_producer *producer, const ackline_message *message, akl_frame *frame,
                    ackline_delivery delivery)
{
    const akl_slots *slots = &producer->slots;
    const uint32_t slot = akl_slot_of(delivery);

    frame->driving = producer;
    frame->inline_delivery = slots->deliveries[slot] = delivery;
    const ackline_offer answer =
        producer->transport.send(producer, message, delivery, producer->state);
    frame->driving = NULL;
    if (!slots->deliveries[slot])
        return true;

    slots->deliveries[slot] = 0;
    if (answer != ACKLINE_OFFER_ACKED && answer != ACKLINE_OFFER_BUSY)
        akl_slot_set_result(
            slots, slot,
            &(ackline_settlement){.outcome = ACKLINE_UNKNOWN, .reason = AKL_NO_ANSWER_REASON});
    return answer != ACKLINE_OFFER_BUSY;
}

static ackline_status deliver_and_confirm(ackline_producer *producer,
                                          const ackline_message *message, const akl_extras *extras,
                                          ackline_delivery delivery)
{
    const akl_slots *slots = &producer->slots;
    const uint32_t slot = akl_slot_of(delivery);
    ackline_message addressed = *message;
    akl_frame frame;

    if (producer->engine->tracing.count)
        akl_trace_publish(producer, message, &addressed.parent);
    fill_slot(slots, slot, &addressed, extras);
    addressed.topic = akl_wire_topic(producer, message);

    akl_frame_enter(&frame, producer->engine, &addressed.parent);
    const bool is_taken = deliver(producer, &addressed, &frame, delivery);
    if (is_taken) {
        const bool has_result = slots->hot[slot].flags & AKL_SLOT_RESULT;
        const int outcome = has_result ? slots->results[slot].outcome : ACKLINE_ACKED;
        /* Relaxed: counts. */
        atomic_fetch_add_explicit(&producer->inline_accepted, 1, memory_order_relaxed);
        atomic_fetch_add_explicit(&producer->outcomes[outcome], 1, memory_order_relaxed);
        if (extras->claimant)
            extras->claimant->settled(extras->claimant, producer, slot, message->token);
        else
            akl_confirm(producer, slot, &frame);
    }
    akl_frame_leave(&frame);
    return is_taken ? ACKLINE_OK : ACKLINE_FULL;
}

ackline_status akl_send_inline(ackline_producer *producer, const ackline_message *message,
                               const akl_extras *extras)
{
    ackline_status status = akl_ensure_open(producer);
    uint32_t slot;

    if (status != ACKLINE_OK)
        return status;
    /* Relaxed: a flush that follows this send's return reads a count that includes it. */
    const uint64_t ticket =
        atomic_fetch_add_explicit(&producer->inline_tickets, 1, memory_order_relaxed) + 1;
    if (akl_callback_depth(producer->engine) >= DEEPEST_NESTING ||
        !take_slot(producer, ticket, &slot))
        return ACKLINE_FULL;

    /* [inline-close] Either close finds this slot occupied, or this send finds it closed. */
    akl_fence_after_rmw();
    status = akl_ring_flags(&producer->ring) & AKL_TAIL_CLOSED
                 ? ACKLINE_CLOSED
                 : deliver_and_confirm(producer, message, extras, akl_delivery_for(ticket, slot));
    if (status != ACKLINE_OK)
        akl_slot_free(&producer->slots, slot);
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    return status;
}

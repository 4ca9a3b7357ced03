/*
 * Inline producers, whose senders deliver and confirm on their own threads. A message skips the
 * ring but still takes a slot, so flush and close wait for it as for any other.
 */
#include "engine/dispatch/confirm/confirm.h"
#include "engine/dispatch/send/send.h"
#include "engine/dispatch/spans.h"

/* A callback that sends, inline, runs another callback: past this depth the answer is FULL. */
#define DEEPEST_NESTING 32
/* Senders start their search among this many slots, which then stay in cache. */
#define USUAL_SLOTS 256

static bool take_slot(ackline_producer *producer, uint64_t ticket, uint32_t *slot)
{
    const akl_slots *slots = &producer->slots;

    for (uint32_t i = 0; i < slots->limit; i++) {
        *slot = (uint32_t)((ticket % USUAL_SLOTS + i) % slots->limit);
        if (!akl_slot_occupant(slots, *slot) && akl_slot_try_take(slots, *slot, ticket))
            return true;
    }
    return false;
}

void akl_settle_inline(akl_inline_delivery *pending, const ackline_settlement *settlement)
{
    pending->delivery = 0;
    if (settlement) {
        const akl_result result = akl_result_of(settlement, pending->reason);
        akl_set_result(pending->confirmation, &result);
    }
}

/* False if the transport is busy. */
static bool deliver(ackline_producer *producer, const ackline_message *message, akl_frame *frame,
                    akl_inline_delivery *pending)
{
    frame->delivery = pending;
    const ackline_offer answer =
        producer->transport.send(producer, message, pending->delivery, producer->state);
    frame->delivery = NULL;
    if (!pending->delivery || answer == ACKLINE_OFFER_ACKED)
        return true;
    if (answer != ACKLINE_OFFER_BUSY)
        akl_settle_inline(pending, &(ackline_settlement){.outcome = ACKLINE_UNKNOWN,
                                                         .reason = AKL_NO_ANSWER_REASON});
    return answer != ACKLINE_OFFER_BUSY;
}

static ackline_status deliver_and_confirm(ackline_producer *producer,
                                          const ackline_message *message, akl_admission admission,
                                          ackline_delivery delivery)
{
    akl_completion *completion = admission.completion;
    ackline_confirmation own = akl_blank_confirmation(producer);
    char reason[AKL_MAX_REASON_BYTES + 1];
    unsigned char names[ACKLINE_MAX_ID_BYTES + ACKLINE_MAX_TOPIC_BYTES];
    akl_inline_delivery pending = {producer, delivery, admission.accepted_ns,
                                   completion ? &completion->confirmation : &own,
                                   completion ? completion->reason : reason};
    ackline_message addressed = *message;
    akl_frame frame;

    if (producer->engine->tracing.count)
        akl_trace_publish(producer, akl_prepared_thread(), message, &addressed.parent);
    addressed.topic = akl_wire_topic(producer, message);
    pending.confirmation->publish_context = addressed.parent;
    /* Copies, since on_confirm may free the caller's bytes before the settle span has ended. */
    unsigned char *topic = akl_copy(names, addressed.id.data, addressed.id.size);
    akl_copy(topic, addressed.topic.data, addressed.topic.size);
    own.id = (ackline_bytes){names, addressed.id.size};
    own.topic = (ackline_bytes){topic, addressed.topic.size};
    own.token = addressed.token;

    akl_frame_enter(&frame, &producer->engine->environment, &addressed.parent);
    const bool is_taken = deliver(producer, &addressed, &frame, &pending);
    if (is_taken) {
        /* Relaxed: a count. */
        atomic_fetch_add_explicit(&producer->inline_accepted, 1, memory_order_relaxed);
        akl_count_outcome(producer, pending.confirmation->outcome, 1);
        if (completion)
            akl_hand_to_client(admission, akl_slot_of(delivery));
        else
            akl_confirm(&own, admission.accepted_ns, admission.probe, &frame);
    }
    akl_frame_leave(&frame);
    return is_taken ? ACKLINE_OK : ACKLINE_FULL;
}

ackline_status akl_send_inline(ackline_producer *producer, const ackline_message *message,
                               akl_admission admission)
{
    ackline_status status = akl_ensure_open(producer);
    uint32_t slot;

    if (status != ACKLINE_OK)
        return status;
    /* Relaxed: a flush that follows this send's return reads a count that includes it. */
    const uint64_t ticket =
        atomic_fetch_add_explicit(&producer->inline_tickets, 1, memory_order_relaxed) + 1;
    if (akl_callback_depth(&producer->engine->environment) >= DEEPEST_NESTING ||
        !take_slot(producer, ticket, &slot))
        return ACKLINE_FULL;

    /* [inline-close] Either close finds this slot occupied, or this send finds it closed. */
    akl_fence_after_rmw();
    status =
        akl_ring_flags(&producer->ring) & AKL_TAIL_CLOSED
            ? ACKLINE_CLOSED
            : deliver_and_confirm(producer, message, admission, akl_delivery_for(ticket, slot));
    if (status != ACKLINE_OK || !admission.completion)
        akl_slot_free(&producer->slots, slot);
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    return status;
}

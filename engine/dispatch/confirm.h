/*
 * The steps of a confirmation. A server runs them back to back. A claimant, such as the outbox,
 * runs them on threads of its own, and puts its work in between.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_H

#include "engine/dispatch/engine.h"
#include "engine/dispatch/slots.h"

struct akl_claimant {
    /*
     * Runs once for each accepted message, on the pump (or, for an inline producer, inside the
     * send), and must not block. Flush, close and destroy wait until the slot's akl_confirm_end.
     */
    void (*settled)(akl_claimant *claimant, ackline_producer *producer, uint32_t slot,
                    uint64_t token);
};

/*
 * ackline_send, with the confirmation going to `claimant`. It is always fail-fast, so it answers
 * ACKLINE_TRIPPED while the topic is open or another probe is out. A refusal is not counted, and
 * ACKLINE_FULL does not arm on_writable.
 */
ackline_status akl_send_claimed(ackline_producer *producer, const ackline_message *message,
                                akl_claimant *claimant);

typedef struct akl_confirming {
    ackline_confirmation confirmation; /* its texts last until akl_confirm_end */
    ackline_span_context context;      /* the settle span's; with no observer, the message's */
    uint32_t slot;
    bool has_span;
    akl_span span;
} akl_confirming;

/* Begins the settle span, logs, and tells the breaker. */
void akl_confirm_begin(akl_confirming *confirming, ackline_producer *producer, uint32_t slot);

/* Calls on_confirm. */
void akl_confirm_notify(akl_confirming *confirming);

/* Ends the span and frees the slot. The producer may be gone as soon as this returns. */
void akl_confirm_end(akl_confirming *confirming);

/*
 * All the steps, for a thread inside `frame` that keeps the producer alive. It must then fence and
 * call akl_announce_free_slots.
 */
void akl_confirm(ackline_producer *producer, uint32_t slot, akl_frame *frame);

/* Whether on_confirm is the only step for a message that was simply acked, and not sampled. */
static inline bool akl_confirms_simply(const ackline_engine *engine)
{
    return !engine->tracing.wants_unsampled && engine->options.log_level > ACKLINE_LOG_INFO;
}

AKL_INLINE ackline_confirmation akl_blank_confirmation(ackline_producer *producer)
{
    return (ackline_confirmation){.struct_size = sizeof(ackline_confirmation),
                                  .outcome = ACKLINE_ACKED,
                                  .producer = producer,
                                  .reason = ""};
}

AKL_INLINE void akl_describe_message(ackline_confirmation *confirmation, const akl_slots *slots,
                                     uint32_t index, ackline_bytes default_topic)
{
    const akl_slot *slot = &slots->hot[index];
    const size_t id_size = akl_record_id_size(slot), topic_size = akl_record_topic_size(slot);
    const unsigned char *names = akl_slot_names_at(slots, index, id_size + topic_size);

    akl_record_read_context(slot, &confirmation->publish_context);
    confirmation->token = slot->token;
    confirmation->id = (ackline_bytes){names, id_size};
    confirmation->topic = topic_size ? (ackline_bytes){names + id_size, topic_size} : default_topic;
}

AKL_INLINE void akl_call_on_confirm(const ackline_engine *engine,
                                    const ackline_confirmation *confirmation,
                                    const ackline_span_context *context, akl_frame *frame)
{
    if (!engine->options.on_confirm)
        return;
    frame->context = context;
    engine->options.on_confirm(confirmation, engine->options.user);
    frame->context = NULL;
}

#endif

#include "engine/dispatch/confirm.h"

#include <inttypes.h>

#include "engine/dispatch/producer.h"
#include "engine/observation/messaging.h"

static void add_result(ackline_confirmation *confirmation, const akl_slots *slots, uint32_t index)
{
    const akl_result *result = &slots->results[index];

    confirmation->flags = result->flags;
    confirmation->outcome = (ackline_outcome)result->outcome;
    confirmation->cause = (ackline_cause)result->cause;
    confirmation->transport_code = result->transport_code;
    confirmation->partition = result->partition;
    confirmation->offset = result->offset;
    if (result->outcome != ACKLINE_ACKED)
        confirmation->reason = slots->texts[index].reason;
}

AKL_COLD static void log_outcome(const akl_confirming *confirming, ackline_log_level level)
{
    const ackline_confirmation *confirmation = &confirming->confirmation;
    const ackline_producer *producer = confirmation->producer;
    char id[AKL_ESCAPED_NAME_SIZE], topic[AKL_ESCAPED_NAME_SIZE];

    akl_escape(id, sizeof id, confirmation->id.size ? confirmation->id : ackline_text("unknown"));
    akl_escape(topic, sizeof topic, confirmation->topic);
    if (confirmation->outcome == ACKLINE_ACKED)
        akl_log_write(producer->engine, level, &confirming->context,
                      "%s: message %s to topic \"%s\" sent", producer->name, id, topic);
    else
        akl_log_write(producer->engine, level, &confirming->context,
                      "%s: message %s to topic \"%s\" %s: %s (%s, code %" PRId64 ")",
                      producer->name, id, topic,
                      confirmation->outcome == ACKLINE_FAILED ? "failed" : "may be lost",
                      confirmation->reason, ackline_cause_text(confirmation->cause),
                      confirmation->transport_code);
}

static bool blames_broker(ackline_cause cause)
{
    return cause != ACKLINE_CAUSE_EXPIRED && cause != ACKLINE_CAUSE_CANCELLED &&
           cause != ACKLINE_CAUSE_CLOSED && cause != ACKLINE_CAUSE_TRIPPED;
}

AKL_COLD static void tell_breaker(const akl_confirming *confirming, uint64_t probe)
{
    const ackline_confirmation *confirmation = &confirming->confirmation;
    ackline_breaker *breaker = &confirmation->producer->breaker;
    akl_frame frame;

    akl_frame_enter(&frame, breaker->engine, &confirming->context);
    if (confirmation->outcome == ACKLINE_ACKED)
        akl_breaker_succeed(breaker, confirmation->topic, probe);
    else if (blames_broker(confirmation->cause))
        akl_breaker_fail(breaker, confirmation->topic, probe);
    else if (probe)
        akl_breaker_withdraw(breaker, confirmation->topic, probe);
    akl_frame_leave(&frame);
}

AKL_INLINE void begin(akl_confirming *confirming, ackline_producer *producer, uint32_t index)
{
    ackline_engine *engine = producer->engine;
    ackline_confirmation *confirmation = &confirming->confirmation;
    const akl_slot *slot = &producer->slots.hot[index];
    const akl_extras *extras = akl_slot_extras(&producer->slots, index);

    *confirmation = akl_blank_confirmation(producer);
    akl_describe_message(confirmation, &producer->slots, index, producer->topic);
    if (slot->flags & AKL_SLOT_RESULT)
        add_result(confirmation, &producer->slots, index);
    if (extras->claimant) {
        confirmation->flags |= ACKLINE_CONFIRMATION_FROM_OUTBOX;
        confirmation->token = 0;
    }
    if (engine->options.flags & ACKLINE_ENGINE_TIMED) {
        const uint64_t now = akl_now(engine);
        akl_latency_record(&producer->latency,
                           now > extras->accepted_ns ? now - extras->accepted_ns : 0);
    }

    const bool is_acked = confirmation->outcome == ACKLINE_ACKED;
    confirming->slot = index;
    confirming->has_span = false;
    if (engine->tracing.count) {
        akl_context_root(!is_acked || (confirmation->publish_context.flags & ACKLINE_TRACE_SAMPLED),
                         &confirming->context);
        confirming->has_span = akl_context_is_wanted(&engine->tracing, &confirming->context);
        if (confirming->has_span)
            akl_begin_settle_span(&confirming->span, confirmation, &confirming->context);
    } else {
        confirming->context = confirmation->publish_context;
    }

    const ackline_log_level level = is_acked ? ACKLINE_LOG_INFO : ACKLINE_LOG_WARNING;
    if (level >= engine->options.log_level && akl_log_admits(engine, level))
        log_outcome(confirming, level);

    if (extras->probe || !is_acked)
        tell_breaker(confirming, extras->probe);
}

void akl_confirm_begin(akl_confirming *confirming, ackline_producer *producer, uint32_t slot)
{
    begin(confirming, producer, slot);
}

void akl_confirm_notify(akl_confirming *confirming)
{
    const ackline_engine *engine = confirming->confirmation.producer->engine;
    akl_frame frame;

    akl_frame_enter(&frame, engine, NULL);
    akl_call_on_confirm(engine, &confirming->confirmation, &confirming->context, &frame);
    akl_frame_leave(&frame);
}

void akl_confirm_end(akl_confirming *confirming)
{
    ackline_producer *producer = confirming->confirmation.producer;
    akl_lane *lane = producer->lane;

    if (confirming->has_span)
        akl_span_end(producer->engine, &confirming->span);
    /* The slot keeps the producer alive until it is freed, and the visit does from then on. */
    akl_lane_visit(lane);
    akl_slot_free(&producer->slots, confirming->slot);
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    /* The host's loop may be waiting for this one alone, to learn that close is over. */
    if (akl_is_polled(producer->engine) &&
        atomic_load_explicit(&producer->is_closing, memory_order_relaxed))
        akl_poll_signal_fenced(producer->engine);
    akl_lane_leave(lane);
}

void akl_confirm(ackline_producer *producer, uint32_t slot, akl_frame *frame)
{
    akl_confirming confirming;

    begin(&confirming, producer, slot);
    akl_call_on_confirm(producer->engine, &confirming.confirmation, &confirming.context, frame);
    if (confirming.has_span)
        akl_span_end(producer->engine, &confirming.span);
    akl_slot_free(&producer->slots, slot);
}

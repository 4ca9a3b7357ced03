#include "engine/dispatch/confirm/confirm.h"

#include <inttypes.h>

#include "engine/dispatch/spans.h"

akl_result akl_result_of(const ackline_settlement *settlement, char *room)
{
    akl_result result = {.outcome = (uint8_t)settlement->outcome,
                         .flags = (uint8_t)settlement->flags,
                         .reason = "",
                         .transport_code = settlement->transport_code,
                         .partition = settlement->partition,
                         .offset = settlement->offset};

    if (settlement->outcome == ACKLINE_ACKED)
        return result;
    result.cause = (uint8_t)(settlement->cause ? settlement->cause : ACKLINE_CAUSE_REJECTED);
    result.reason = ackline_cause_text((ackline_cause)result.cause);
    if (room && settlement->reason && *settlement->reason) {
        const size_t size = akl_cut_text(settlement->reason, AKL_MAX_REASON_BYTES);
        room[size] = '\0';
        result.reason = memcpy(room, settlement->reason, size);
    }
    return result;
}

AKL_COLD static void log_outcome(const ackline_confirmation *confirmation,
                                 const ackline_span_context *context, ackline_log_level level)
{
    const ackline_producer *producer = confirmation->producer;
    char id[AKL_ESCAPED_NAME_SIZE], topic[AKL_ESCAPED_NAME_SIZE];

    akl_escape(id, sizeof id,
               confirmation->id.size ? confirmation->id : ackline_text("without an id"));
    akl_escape(topic, sizeof topic, confirmation->topic);
    if (confirmation->outcome == ACKLINE_ACKED)
        akl_log_write(&producer->engine->log, level, context, "%s: message %s to topic \"%s\" sent",
                      producer->name, id, topic);
    else
        akl_log_write(&producer->engine->log, level, context,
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

static void tell_breaker(const ackline_confirmation *confirmation,
                         const ackline_span_context *context, uint64_t probe)
{
    ackline_breaker *breaker = &confirmation->producer->breaker;
    akl_frame frame;

    akl_frame_enter(&frame, breaker->environment, context);
    if (confirmation->outcome == ACKLINE_ACKED)
        akl_breaker_succeed(breaker, confirmation->topic, probe);
    else if (!blames_broker(confirmation->cause))
        akl_breaker_withdraw(breaker, confirmation->topic, probe);
    else if (confirmation->flags & ACKLINE_CONFIRMATION_ISOLATED ||
             confirmation->cause == ACKLINE_CAUSE_TOO_LARGE)
        akl_breaker_count_isolated(breaker, confirmation->topic, probe);
    else
        akl_breaker_fail(breaker, confirmation->topic, probe);
    akl_frame_leave(&frame);
}

static void report(const ackline_confirmation *confirmation, uint64_t accepted_ns, uint64_t probe,
                   akl_settle_span *settle)
{
    ackline_producer *producer = confirmation->producer;
    ackline_engine *engine = producer->engine;
    const bool is_acked = confirmation->outcome == ACKLINE_ACKED;

    if (producer->has_exact_times) {
        const uint64_t now = akl_now(&engine->environment);
        akl_latency_record(&producer->latency, now > accepted_ns ? now - accepted_ns : 0);
    }

    settle->is_open = false;
    if (engine->tracing.count) {
        akl_context_root(!is_acked || (confirmation->publish_context.flags & ACKLINE_TRACE_SAMPLED),
                         &settle->context);
        settle->is_open = akl_context_is_wanted(&engine->tracing, &settle->context);
        if (settle->is_open)
            akl_begin_settle_span(&settle->span, confirmation, &settle->context);
    } else {
        settle->context = confirmation->publish_context;
    }

    const ackline_log_level level = is_acked ? ACKLINE_LOG_INFO : ACKLINE_LOG_WARNING;
    if (akl_log_admits(&engine->log, level))
        log_outcome(confirmation, &settle->context, level);

    tell_breaker(confirmation, &settle->context, probe);
}

/* `completion` is NULL for a direct send. */
static void call_on_confirm(const ackline_confirmation *confirmation,
                            const akl_completion *completion, const akl_settle_span *settle,
                            akl_frame *frame)
{
    const ackline_producer *producer = confirmation->producer;
    const ackline_span_context *outer = frame->context;

    frame->context = &settle->context;
    if (completion && completion->on_confirm)
        completion->on_confirm(confirmation, completion->confirm_user ? completion->confirm_user
                                                                      : producer->user);
    else if (producer->on_confirm)
        producer->on_confirm(confirmation, producer->user);
    frame->context = outer;
}

static void end_span(const ackline_confirmation *confirmation, akl_settle_span *settle)
{
    if (settle->is_open)
        akl_span_end(&confirmation->producer->engine->tracing, &settle->span);
}

void akl_confirm(const ackline_confirmation *confirmation, uint64_t accepted_ns, uint64_t probe,
                 akl_frame *frame)
{
    akl_settle_span settle;

    report(confirmation, accepted_ns, probe, &settle);
    call_on_confirm(confirmation, NULL, &settle, frame);
    end_span(confirmation, &settle);
}

void akl_hand_to_client(akl_admission admission, uint32_t slot)
{
    akl_completion *completion = admission.completion;

    completion->confirmation.flags |= ACKLINE_CONFIRMATION_FROM_OUTBOX;
    completion->slot = slot;
    completion->accepted_ns = admission.accepted_ns;
    completion->probe = admission.probe;
    completion->on_settled(completion);
}

void akl_completion_confirm(akl_completion *completion)
{
    const ackline_confirmation *confirmation = &completion->confirmation;
    ackline_producer *producer = confirmation->producer;
    akl_frame frame;

    report(confirmation, completion->accepted_ns, completion->probe, &completion->settle);
    akl_frame_enter(&frame, &producer->engine->environment, NULL);
    call_on_confirm(confirmation, completion, &completion->settle, &frame);
    akl_frame_leave(&frame);

    /* The producer outlives its slot, since it cannot be destroyed while a client uses it. */
    akl_slot_free(&producer->slots, completion->slot);
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    /* The host's loop may be waiting for this one alone, to learn that close is over. */
    if (akl_is_polled(producer->engine) &&
        atomic_load_explicit(&producer->is_closing, memory_order_relaxed))
        akl_poll_signal_fenced(producer->engine);
}

void akl_completion_end(akl_completion *completion)
{
    end_span(&completion->confirmation, &completion->settle);
}

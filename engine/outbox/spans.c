#include "engine/outbox/spans.h"

/* Whether any observer wants it. If so, attributes and akl_span_begin follow. */
static bool prepare(ackline_outbox *outbox, akl_outbox_span *span, ackline_operation operation,
                    ackline_span_kind kind, const char *name, const ackline_span_context *parent)
{
    const akl_tracing *tracing = outbox->tracing;

    if (tracing->count)
        akl_context_under(tracing, parent, &span->context);
    else
        span->context = *parent;
    span->is_observed = tracing->count && akl_context_is_wanted(tracing, &span->context);
    if (span->is_observed)
        akl_span_init(&span->span, operation, kind, name, &span->context, parent);
    return span->is_observed;
}

static void describe(akl_span *span, const akl_span_subject *subject)
{
    akl_span_add_text(span, "messaging.message.id", subject->id);
    akl_span_add_text(span, "messaging.destination.name", subject->topic);
    akl_span_add_text(span, "ackline.outbox.destination", ackline_text(subject->destination));
    if (subject->attempt)
        akl_span_add_number(span, "ackline.outbox.attempt", subject->attempt);
}

static void begin_store_span(ackline_outbox *outbox, akl_span *span,
                             const akl_span_subject *subject)
{
    describe(span, subject);
    akl_span_add_text(span, "db.system.name", ackline_text(outbox->store.system));
    akl_span_begin(outbox->tracing, span);
}

void akl_span_begin_schedule(ackline_outbox *outbox, akl_outbox_span *span, ackline_bytes id,
                             ackline_bytes topic, const ackline_span_context *parent)
{
    if (prepare(outbox, span, ACKLINE_OPERATION_OUTBOX_SCHEDULE, ACKLINE_SPAN_PRODUCER,
                "outbox.record.schedule", parent))
        begin_store_span(outbox, &span->span, &(akl_span_subject){.id = id, .topic = topic});
}

void akl_span_begin_poll(ackline_outbox *outbox, akl_outbox_span *span, const char *destination)
{
    if (prepare(outbox, span, ACKLINE_OPERATION_OUTBOX_POLL, ACKLINE_SPAN_INTERNAL, "outbox.poll",
                &(ackline_span_context){0}))
        begin_store_span(outbox, &span->span, &(akl_span_subject){.destination = destination});
}

void akl_span_begin_attempt(ackline_outbox *outbox, akl_outbox_span *span,
                            const akl_span_subject *subject, const ackline_span_context *parent)
{
    if (!prepare(outbox, span, ACKLINE_OPERATION_OUTBOX_ATTEMPT, ACKLINE_SPAN_INTERNAL,
                 "outbox.record.attempt", parent))
        return;
    describe(&span->span, subject);
    akl_span_begin(outbox->tracing, &span->span);
}

void akl_span_begin_process(ackline_outbox *outbox, akl_outbox_span *span,
                            const akl_span_subject *subject, const ackline_span_context *parent,
                            bool is_fallback)
{
    if (!prepare(outbox, span, ACKLINE_OPERATION_OUTBOX_PROCESS, ACKLINE_SPAN_INTERNAL,
                 "outbox.record.process", parent))
        return;
    describe(&span->span, subject);
    akl_span_add_text(&span->span, "ackline.outbox.role",
                      ackline_text(is_fallback ? "fallback" : "primary"));
    akl_span_begin(outbox->tracing, &span->span);
}

void akl_span_begin_mark(ackline_outbox *outbox, akl_outbox_span *span,
                         const akl_span_subject *subject, const ackline_span_context *parent)
{
    if (prepare(outbox, span, ACKLINE_OPERATION_MARK_DISPATCHED, ACKLINE_SPAN_CLIENT,
                "mark_dispatched", parent))
        begin_store_span(outbox, &span->span, subject);
}

void akl_span_note_outcome(akl_outbox_span *span, akl_attempt_outcome outcome)
{
    static const char *const names[AKL_ATTEMPT_OUTCOMES] = {
        [AKL_ATTEMPT_COMPLETED] = "COMPLETED",
        [AKL_ATTEMPT_RETRY_SCHEDULED] = "RETRY_SCHEDULED",
        [AKL_ATTEMPT_FAILED] = "FAILED",
        [AKL_ATTEMPT_COMPATIBILITY_DEFERRED] = "COMPATIBILITY_DEFERRED",
        [AKL_ATTEMPT_ERROR] = "ERROR",
    };
    if (span->is_observed)
        akl_span_add_text(&span->span, "ackline.outbox.outcome", ackline_text(names[outcome]));
}

void akl_span_note_rows(akl_outbox_span *span, size_t rows)
{
    if (span->is_observed)
        akl_span_add_number(&span->span, "messaging.batch.message_count", (int64_t)rows);
}

void akl_outbox_span_end(ackline_outbox *outbox, akl_outbox_span *span, const char *error_type,
                         const char *error_text)
{
    if (!span->is_observed)
        return;
    if (error_type)
        akl_span_fail(&span->span, error_type, error_text);
    akl_span_end(outbox->tracing, &span->span);
}

const char *akl_error_type(ackline_status status)
{
    switch (status) {
    case ACKLINE_OK:
        return NULL;
    case ACKLINE_FULL:
        return "full";
    case ACKLINE_CLOSED:
        return "closed";
    case ACKLINE_TRIPPED:
        return "tripped";
    case ACKLINE_TOO_LARGE:
        return "too_large";
    case ACKLINE_INVALID:
        return "invalid";
    case ACKLINE_NO_MEMORY:
        return "no_memory";
    case ACKLINE_CONFLICT:
        return "conflict";
    case ACKLINE_NOT_FOUND:
        return "no_subscriber";
    default:
        return "store";
    }
}

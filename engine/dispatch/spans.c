#include "engine/dispatch/spans.h"

static void describe(akl_span *span, const ackline_producer *producer, const char *type,
                     ackline_bytes id, ackline_bytes topic)
{
    span->view.target = topic;
    akl_span_add_text(span, "messaging.system", ackline_text(producer->system));
    akl_span_add_text(span, "messaging.client.id", ackline_text(producer->name));
    akl_span_add_text(span, "messaging.operation.name", ackline_text(span->view.name));
    akl_span_add_text(span, "messaging.operation.type", ackline_text(type));
    akl_span_add_text(span, "messaging.destination.name", topic);
    akl_span_add_text(span, "messaging.message.id", id);
}

void akl_show_publish_span(ackline_producer *producer, const ackline_message *message,
                           const ackline_span_context *context)
{
    akl_tracing *tracing = &producer->engine->tracing;
    akl_span span;

    akl_span_init(&span, ACKLINE_OPERATION_PUBLISH, ACKLINE_SPAN_PRODUCER, "publish", context,
                  &message->parent);
    describe(&span, producer, "send", message->id, akl_wire_topic(producer, message));
    akl_span_add_number(&span, "messaging.message.body.size", (int64_t)message->body.size);
    akl_span_begin(tracing, &span);
    akl_span_end(tracing, &span);
}

void akl_begin_settle_span(akl_span *span, const ackline_confirmation *confirmation,
                           const ackline_span_context *context)
{
    akl_span_init(span, ACKLINE_OPERATION_SETTLE, ACKLINE_SPAN_PRODUCER, "settle", context, NULL);
    if (akl_has_context(&confirmation->publish_context))
        span->view.link = confirmation->publish_context;
    describe(span, confirmation->producer, "settle", confirmation->id, confirmation->topic);
    akl_span_add_text(span, "ackline.outcome",
                      ackline_text(ackline_outcome_text(confirmation->outcome)));
    if (confirmation->outcome != ACKLINE_ACKED)
        akl_span_fail(span, ackline_cause_text(confirmation->cause), confirmation->reason);
    akl_span_begin(&confirmation->producer->engine->tracing, span);
}

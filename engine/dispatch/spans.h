/* The publish and settle spans, with OpenTelemetry's messaging attributes. */
#ifndef ACKLINE_ENGINE_DISPATCH_SPANS_H
#define ACKLINE_ENGINE_DISPATCH_SPANS_H

#include <ackline/message.h>

#include "engine/dispatch/producer.h"

void akl_show_publish_span(ackline_producer *producer, const ackline_message *message,
                           const ackline_span_context *context);

/* Begins and ends the publish span of a message, and gives its context. */
AKL_INLINE void akl_trace_publish(ackline_producer *producer, akl_thread *prepared,
                                  const ackline_message *message, ackline_span_context *out)
{
    const akl_tracing *tracing = &producer->engine->tracing;

    akl_context_under_inline(tracing, prepared, &message->parent, out);
    if (akl_context_is_wanted(tracing, out))
        akl_show_publish_span(producer, message, out);
}

void akl_begin_settle_span(akl_span *span, const ackline_confirmation *confirmation,
                           const ackline_span_context *context);

#endif

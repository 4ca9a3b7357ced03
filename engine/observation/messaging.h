/* The publish and settle spans, with OpenTelemetry's messaging attributes. */
#ifndef ACKLINE_ENGINE_OBSERVATION_MESSAGING_H
#define ACKLINE_ENGINE_OBSERVATION_MESSAGING_H

#include <ackline/message.h>

#include "engine/observation/span.h"

/* Begins and ends the publish span of a message, and gives its context. */
void akl_trace_publish(ackline_producer *producer, const ackline_message *message,
                       ackline_span_context *out);

void akl_begin_settle_span(akl_span *span, const ackline_confirmation *confirmation,
                           const ackline_span_context *context);

#endif

/* The outbox's spans. One that no observer wants still has a context, and costs little else. */
#ifndef ACKLINE_ENGINE_OUTBOX_SPANS_H
#define ACKLINE_ENGINE_OUTBOX_SPANS_H

#include "engine/outbox/outbox.h"
#include "engine/telemetry/span.h"

typedef struct akl_outbox_span {
    ackline_span_context context; /* with no observer, the parent's */
    bool is_observed;
    akl_span span;
} akl_outbox_span;

/* What a record's spans say about it. The texts must last until they end. */
typedef struct akl_span_subject {
    const char *destination;
    ackline_bytes id, topic;
    uint32_t attempt;
} akl_span_subject;

void akl_span_begin_schedule(ackline_outbox *outbox, akl_outbox_span *span, ackline_bytes id,
                             ackline_bytes topic, const ackline_span_context *parent);
void akl_span_begin_poll(ackline_outbox *outbox, akl_outbox_span *span, const char *destination);
void akl_span_begin_attempt(ackline_outbox *outbox, akl_outbox_span *span,
                            const akl_span_subject *subject, const ackline_span_context *parent);
void akl_span_begin_process(ackline_outbox *outbox, akl_outbox_span *span,
                            const akl_span_subject *subject, const ackline_span_context *parent,
                            bool is_fallback);
void akl_span_begin_mark(ackline_outbox *outbox, akl_outbox_span *span,
                         const akl_span_subject *subject, const ackline_span_context *parent);

void akl_span_note_outcome(akl_outbox_span *span, akl_attempt_outcome outcome);
void akl_span_note_rows(akl_outbox_span *span, size_t rows);

/* An `error_type` of NULL means success. */
void akl_outbox_span_end(ackline_outbox *outbox, akl_outbox_span *span, const char *error_type,
                         const char *error_text);

/* NULL for ACKLINE_OK. */
const char *akl_error_type(ackline_status status);

#endif

/* Span contexts, W3C trace context, and observers. */
#ifndef ACKLINE_TRACE_H
#define ACKLINE_TRACE_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_TRACE_SAMPLED 1u

/** A plain value: copy it, compare it, keep it after its span has ended. All zero means none. */
typedef struct ackline_span_context {
    uint8_t trace_id[16];
    uint8_t span_id[8];
    uint8_t flags; /* W3C trace flags */
    uint8_t reserved[7];
} ackline_span_context;

/**
 * Read a W3C `traceparent` value. Spaces and tabs around it are ignored.
 *
 * @retval ACKLINE_INVALID The text is not one; `*out` is zeroed.
 */
ACKLINE_API ackline_status ackline_traceparent_parse(ackline_bytes text, ackline_span_context *out);

/** Write 55 characters and a NUL, or the empty string if there is no context. */
ACKLINE_API void ackline_traceparent_format(const ackline_span_context *context, char out[56]);

/** The active context inside any of the library's callbacks; elsewhere, none. */
ACKLINE_API ackline_span_context ackline_span_current(void);

typedef enum ackline_operation {
    ACKLINE_OPERATION_PUBLISH = 1,
    ACKLINE_OPERATION_SETTLE,
    ACKLINE_OPERATION_MARK_DISPATCHED,
    ACKLINE_OPERATION_OUTBOX_SCHEDULE,
    ACKLINE_OPERATION_OUTBOX_ATTEMPT,
    ACKLINE_OPERATION_OUTBOX_PROCESS,
    ACKLINE_OPERATION_OUTBOX_POLL,
} ackline_operation;

/** The values are OpenTelemetry's. */
typedef enum ackline_span_kind {
    ACKLINE_SPAN_INTERNAL = 1,
    ACKLINE_SPAN_CLIENT = 3,
    ACKLINE_SPAN_PRODUCER = 4,
} ackline_span_kind;

/** The value is `text`, or `number` when `text.data` is NULL. Text need not be valid UTF-8. */
typedef struct ackline_attribute {
    const char *name;
    ackline_bytes text;
    int64_t number;
} ackline_attribute;

/** Valid until the observer's callback returns. It never holds a body. */
typedef struct ackline_span {
    uint32_t struct_size;
    ackline_operation operation;
    ackline_span_kind kind;
    uint32_t attribute_count; /* may grow between begin and end */
    const ackline_attribute *attributes;
    const char *name;     /* "publish"; the full name is this, a space and any target */
    ackline_bytes target; /* the wire topic, or empty */
    ackline_span_context context, parent, link;
    uint64_t start_unix_ns;
    uint64_t end_unix_ns;   /* zero in begin */
    const char *error_type; /* NULL unless the span's status is error */
    const char *error_text; /* the same */
} ackline_span;

/** Skip unsampled spans, which then cost almost nothing. */
#define ACKLINE_OBSERVER_SAMPLED_ONLY 1u

/**
 * Callbacks around each span; any may be NULL. They run on many threads at once, spans may
 * interleave, and a span may end on another thread, so each span has a `state` slot per observer,
 * NULL at first. `end` runs for every span that began, even if `begin` failed. A result other than
 * ACKLINE_OK is counted, logged once, and changes nothing else.
 *
 * The publish span's callbacks run inside the send, and the pump waits for them.
 */
typedef struct ackline_observer {
    uint32_t struct_size;
    uint32_t flags;
    ackline_status (*begin)(const ackline_span *span, void **state, void *user);
    ackline_status (*end)(const ackline_span *span, void *state, void *user);
    void (*destroy)(void *user); /* from ackline_engine_destroy, after the last span */
    void *user;
    uint64_t (*dropped)(void *user); /* how many spans it has lost, for the metrics; any thread */
} ackline_observer;

#define ACKLINE_OBSERVER(...) ACKLINE_INIT(ackline_observer, __VA_ARGS__)

/**
 * Add an observer, inside those already added. An engine takes up to 8.
 *
 * @retval ACKLINE_INVALID The engine has started, or has 8. `destroy` will not run.
 */
ACKLINE_API ackline_status ackline_engine_observe(ackline_engine *engine,
                                                  const ackline_observer *observer);

#define ACKLINE_SAMPLE_IGNORE_PARENT 1u /* apply the ratio to spans that have a parent, too */

/**
 * Sample this share (0 to 1) of new traces; a span with a parent follows it. The default is 1.
 *
 * @retval ACKLINE_INVALID The engine has started, or the ratio is out of range.
 */
ACKLINE_API ackline_status ackline_engine_sample(ackline_engine *engine, double ratio,
                                                 uint32_t flags);

ACKLINE_END_DECLS

#endif

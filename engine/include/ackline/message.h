/* What goes in, and what comes back. */
#ifndef ACKLINE_MESSAGE_H
#define ACKLINE_MESSAGE_H

#include <ackline/trace.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_MAX_ID_BYTES 255
#define ACKLINE_MAX_TOPIC_BYTES 255
#define ACKLINE_MAX_HEADERS 128

typedef struct ackline_header {
    ackline_bytes name, value;
} ackline_header;

#define ACKLINE_MESSAGE_PARTITION 1u /* `partition` is set */
#define ACKLINE_MESSAGE_TOMBSTONE 2u /* it has no body, which is not the same as an empty one */

typedef struct ackline_message {
    uint32_t struct_size;
    uint32_t flags;
    ackline_bytes id;    /* may be empty; then the id header, by default MessageId, gives it */
    ackline_bytes topic; /* the wire topic, without NUL bytes; empty takes the producer's */
    ackline_bytes key;   /* empty means none */
    ackline_bytes body;
    const ackline_header *headers;
    size_t header_count;
    ackline_span_context parent; /* if none, a `traceparent` header gives it */
    uint64_t token;              /* the caller's own; comes back in the confirmation */
    uint64_t timeout_ns; /* from acceptance; past it, a message still in the ring is not sent */
    int64_t partition;   /* for brokers that have partitions */
    /* From acceptance; by then, plus a few milliseconds, it is confirmed: as failed if the
     * transport never took it, and otherwise as unknown. */
    uint64_t confirm_timeout_ns;
    uint64_t timestamp_unix_ns; /* for the broker to keep; zero leaves it to the transport */
} ackline_message;

#define ACKLINE_MESSAGE(...) ACKLINE_INIT(ackline_message, __VA_ARGS__)

/** Write a new UUIDv7, as 36 characters and a NUL, for use as an id. Any thread. */
ACKLINE_API void ackline_uuid7(char out[37]);

typedef enum ackline_outcome {
    ACKLINE_ACKED = 1,
    ACKLINE_FAILED,  /* certainly not delivered */
    ACKLINE_UNKNOWN, /* may have been delivered */
} ackline_outcome;

/* Append only: a cause's position is its value. */
#define ACKLINE_CAUSE_TABLE(X)                                                                     \
    X(NONE, "none")                                                                                \
    X(REJECTED, "rejected")                                                                        \
    X(UNROUTABLE, "unroutable")                                                                    \
    X(TOO_LARGE, "too_large")                                                                      \
    X(DENIED, "denied")                                                                            \
    X(DISCONNECTED, "disconnected")                                                                \
    X(TIMED_OUT, "timed_out")                                                                      \
    X(EXPIRED, "expired")                                                                          \
    X(CANCELLED, "cancelled")                                                                      \
    X(CLOSED, "closed")                                                                            \
    X(TRIPPED, "tripped")

/**
 * Why a message was not acked, the same for every transport. EXPIRED, CANCELLED, CLOSED and
 * TRIPPED (a delayed send came due on an open topic) never involved the broker, so they do not trip
 * the breaker.
 */
typedef enum ackline_cause {
#define ACKLINE_CAUSE_ENUMERATOR(name, text) ACKLINE_CAUSE_##name,
    ACKLINE_CAUSE_TABLE(ACKLINE_CAUSE_ENUMERATOR)
#undef ACKLINE_CAUSE_ENUMERATOR
} ackline_cause;

/** Lower-case words, fit for a metric label. Never NULL. */
ACKLINE_API const char *ackline_outcome_text(ackline_outcome outcome);
ACKLINE_API const char *ackline_cause_text(ackline_cause cause);

#define ACKLINE_CONFIRMATION_RETRIABLE 1u   /* sending again may succeed */
#define ACKLINE_CONFIRMATION_FROM_OUTBOX 2u /* token is zero */
#define ACKLINE_CONFIRMATION_OFFSET 4u      /* `partition` and `offset` are set */
/** The failure was this message's own fault, or a neighbour's, so it moves no circuit. */
#define ACKLINE_CONFIRMATION_ISOLATED 8u

/** Valid until the callback returns. */
typedef struct ackline_confirmation {
    uint32_t struct_size;
    uint32_t flags;
    ackline_outcome outcome;
    ackline_cause cause;
    ackline_producer *producer;
    ackline_bytes id, topic;
    ackline_span_context publish_context; /* the publish span, or `parent` with no observer */
    uint64_t token;
    const char *reason;     /* never NULL; empty when acked; at most 255 bytes */
    int64_t transport_code; /* the broker's or its client library's own code, or zero */
    int64_t partition, offset;
} ackline_confirmation;

ACKLINE_END_DECLS

#endif

/*
 * Writing a transport. The memory, Kafka and RabbitMQ producers use only this and extension.h.
 *
 * A transport is a state machine that its producer's pump thread drives:
 *
 *     start, then any number of { send ... send, poll, sleep }, then stop; later destroy
 *
 * It owns its sockets, takes messages in order, and settles them in any order. Its callbacks
 * should not block: one that does stalls its own producer, and destroy waits for it.
 */
#ifndef ACKLINE_TRANSPORT_H
#define ACKLINE_TRANSPORT_H

#include <ackline/producer.h>

ACKLINE_BEGIN_DECLS

/** Names one message from when `send` takes it until it is settled. Never zero. */
typedef uint64_t ackline_delivery;

typedef enum ackline_offer {
    ACKLINE_OFFER_ACKED = 1, /* delivered; nothing more to do */
    ACKLINE_OFFER_TAKEN,     /* it is, or will be, settled with ackline_transport_settle */
    ACKLINE_OFFER_BUSY,      /* not now: it stays in the ring, and is offered again after a sleep */
} ackline_offer;

/** What the pump's next sleep should watch. Arrives as "nothing, for ever". */
typedef struct ackline_watch {
    uint32_t struct_size;
    uint32_t events; /* POLLIN, POLLOUT */
    int64_t fd;      /* -1 for none; use an epoll descriptor for several */
    uint64_t timeout_ns;
} ackline_watch;

/** Run `send` and the confirmation on the sender's thread; `send` must settle before it returns. */
#define ACKLINE_TRANSPORT_INLINE 1u
/** Note when each message is accepted, for ackline_transport_age_ns. */
#define ACKLINE_TRANSPORT_TIMED 2u
/** The producer begins as connecting, not ready, until ackline_transport_set_health. */
#define ACKLINE_TRANSPORT_CONNECTS 4u
/** It can carry these. Otherwise a message that has one is refused at the call. */
#define ACKLINE_TRANSPORT_TOMBSTONES 8u
#define ACKLINE_TRANSPORT_TIMESTAMPS 16u

/** Totals for the metrics. Arrives zeroed; write only the fields that `struct_size` covers. */
typedef struct ackline_transport_stats {
    uint32_t struct_size;
    uint32_t reserved;
    uint64_t requests;      /* that carried messages, and were answered */
    uint64_t round_trip_ns; /* of those requests */
    uint64_t throttle_ns;   /* that the broker imposed for a quota */
} ackline_transport_stats;

#define ACKLINE_TRANSPORT_STATS(...) ACKLINE_INIT(ackline_transport_stats, __VA_ARGS__)

/** Only `system` and `send` are required. Callbacks run on the pump unless they say otherwise. */
typedef struct ackline_transport {
    uint32_t struct_size;
    uint32_t flags;
    const char *system; /* OpenTelemetry's messaging.system, such as "kafka" */
    /* On senders' threads, at once, without locks: refuse what the broker could never take, with
     * ackline_set_error and ACKLINE_INVALID or ACKLINE_TOO_LARGE. The topic is the wire topic. */
    ackline_status (*check)(const ackline_message *message, void *state);
    /* Begin to connect. Threads made here inherit the pump's CPUs and blocked signals. */
    void (*start)(ackline_producer *producer, void *state);
    /* The message is valid during the call. Its topic is the wire topic, its parent is the context
     * to put on the wire (no header is a `traceparent`), and its timeouts are the sender's. */
    ackline_offer (*send)(ackline_producer *producer, const ackline_message *message,
                          ackline_delivery delivery, void *state);
    /* Write, read and settle without waiting, then fill in `watch`. Runs after each run of sends
     * and each sleep. If it has made room after a BUSY, it sets a timeout of zero. */
    void (*poll)(ackline_producer *producer, ackline_watch *watch, void *state);
    /* Close has drained everything, or has reached its deadline. Settle what is known and hang up.
     * Whatever is left is confirmed as unknown. Runs if and only if `start` did. */
    void (*stop)(ackline_producer *producer, void *state);
    /* On the destroying thread, and never in a forked child. */
    void (*destroy)(void *state);
    /* On a thread that renders metrics, at any time before `destroy`. */
    void (*read_stats)(ackline_transport_stats *stats, void *state);
    /* The header that gives a message with no id its id; default "MessageId". It stays among the
     * headers. The text is not copied, and must last until `destroy`. */
    const char *id_header;
} ackline_transport;

#define ACKLINE_TRANSPORT(...) ACKLINE_INIT(ackline_transport, __VA_ARGS__)

/**
 * Add a producer to an engine, running or not; it takes up to 1,024. On success the producer owns
 * `state`. On failure `*out` is NULL and no callback has run.
 */
ACKLINE_API ackline_status ackline_producer_create(ackline_engine *engine,
                                                   const ackline_producer_options *options,
                                                   const ackline_transport *transport, void *state,
                                                   ackline_producer **out);

typedef struct ackline_settlement {
    uint32_t struct_size;
    uint32_t
        flags; /* ACKLINE_CONFIRMATION_RETRIABLE, _OFFSET, _ISOLATED (which TOO_LARGE implies) */
    ackline_outcome outcome;
    ackline_cause cause; /* unless acked; default REJECTED */
    const char *reason;  /* copied, and cut to 255 bytes; default: the cause's text */
    int64_t transport_code;
    int64_t partition, offset;
} ackline_settlement;

#define ACKLINE_SETTLEMENT(...) ACKLINE_INIT(ackline_settlement, __VA_ARGS__)

/**
 * Say what became of a delivery. NULL means acked.
 *
 * Threads: only inside this producer's `send`, `poll` or `stop`.
 *
 * @retval ACKLINE_NOT_FOUND It is already settled, perhaps by its `confirm_timeout_ns`. The first
 * settlement stands.
 * @retval ACKLINE_INVALID   The wrong thread, or a malformed settlement. It is still unsettled.
 */
ACKLINE_API ackline_status ackline_transport_settle(ackline_producer *producer,
                                                    ackline_delivery delivery,
                                                    const ackline_settlement *settlement);

/**
 * How long ago an offered or unsettled delivery was accepted; zero once it is settled. Unless the
 * message has a timeout, it may be off by a tick of the kernel, 1 to 10 ms.
 *
 * Threads: as settle. Needs TIMED.
 */
ACKLINE_API uint64_t ackline_transport_age_ns(ackline_producer *producer,
                                              ackline_delivery delivery);

/** Whether `first` was offered before `second`, by the same pump. Either may be settled. */
ACKLINE_API bool ackline_transport_precedes(ackline_delivery first, ackline_delivery second);

/**
 * Say how the connection is, for ackline_producer_health. `reason` is copied, and may be NULL. A
 * change of state calls `on_health`.
 *
 * Threads: any, one at a time, until `stop` returns.
 */
ACKLINE_API ackline_status ackline_transport_set_health(ackline_producer *producer,
                                                        ackline_health_state state,
                                                        const char *reason);

/** End the pump's current or next sleep. Any thread, until `stop` returns. */
ACKLINE_API void ackline_transport_wake(ackline_producer *producer);

ACKLINE_END_DECLS

#endif

/* Producers and sending. Each transport's header has the call that creates its producers. */
#ifndef ACKLINE_PRODUCER_H
#define ACKLINE_PRODUCER_H

#include <ackline/engine.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_PRODUCER_FAIL_FAST 1u /* refuse sends to an open topic, or while down */

typedef struct ackline_producer_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *name;     /* for logs, spans and metrics; default: the transport's */
    const char *topic;    /* for messages that name none */
    size_t ring_bytes;    /* default 4 MiB; rounded up to a power of two, from 256 B to 1 GiB */
    size_t max_in_flight; /* out of the ring and not yet confirmed; default 65,536, at most 2^24 */
    uint64_t breaker_cooldown_ns;     /* the first open period; default 1 s */
    uint64_t breaker_max_cooldown_ns; /* the longest; default 30 s, or the first if that is more */
    /* Failures that open a closed circuit; default 1. The count starts again after a gap of more
     * than the longest open period. */
    uint32_t breaker_threshold;
    uint32_t breaker_max_topics; /* default and at most 65,536 */
    size_t max_message_bytes;    /* id, topic, key, body and headers; default 1 MiB */
    size_t max_delayed;          /* default 65,536, holding up to `ring_bytes` in all */
    ackline_cpus cpus;           /* where its pump runs; default: the engine's */
    /* A closed circuit opens only if failures are also this share of its topic's last 100 outcomes,
     * which are forgotten after the longest open period without an ack. Default 50; with 1, acks
     * make no difference. */
    uint64_t breaker_failure_percent;
    /* For this producer's confirmations. Each defaults to the engine's. */
    void (*on_confirm)(const ackline_confirmation *confirmation, void *user);
    void *user;
} ackline_producer_options;

#define ACKLINE_PRODUCER_OPTIONS(...) ACKLINE_INIT(ackline_producer_options, __VA_ARGS__)

/**
 * Queue one message. Does not wait for room, for the broker or for another sender. After start-up
 * and a thread's first call it takes no lock, allocates nothing, and makes no system call except
 * to wake a parked pump.
 *
 * Threads:   any, including a callback.
 * Ownership: the bytes are copied, and are not read once the confirmation can run.
 * Order:     if one send returns before another begins, the transport sees them in that order.
 *
 * @retval ACKLINE_OK        Exactly one confirmation follows, maybe before this returns. After any
 *                           other answer none does, and nothing was kept.
 * @retval ACKLINE_FULL      No room now. `on_writable` will run when there is.
 * @retval ACKLINE_TRIPPED   The producer is fail-fast, and is down, or the topic is open or being
 * probed.
 * @retval ACKLINE_CLOSED    Close has begun.
 * @retval ACKLINE_TOO_LARGE Past a limit, or could never fit the ring; see ackline_last_error.
 * @retval ACKLINE_INVALID   Malformed, or refused by the transport; see ackline_last_error.
 */
ACKLINE_API ackline_status ackline_send(ackline_producer *producer, const ackline_message *message);

/**
 * Accept a prefix of the array, in order, and always set `*accepted`; the status says why it
 * stopped short. The array's stride is `messages[0].struct_size`. Other threads' messages may come
 * between these.
 */
ACKLINE_API ackline_status ackline_send_batch(ackline_producer *producer,
                                              const ackline_message *messages, size_t count,
                                              size_t *accepted);

/**
 * ackline_send, but wait for room. In poll mode it serves confirmations while it waits. Inside a
 * callback it never waits, and answers ACKLINE_FULL.
 *
 * @retval ACKLINE_TIMEOUT No room came in time. Nothing was kept.
 */
ACKLINE_API ackline_status ackline_send_wait(ackline_producer *producer,
                                             const ackline_message *message, uint64_t timeout_ns);

/**
 * Accept a message now, and send it after `delay_ns`, behind what was sent before then. Its
 * publish span, its `timeout_ns` and a fail-fast producer's check of the breaker start when it is
 * due. If close comes first, it is confirmed as failed with ACKLINE_CAUSE_CLOSED. Unlike
 * ackline_send, this takes a lock and allocates. `ticket` may be NULL.
 *
 * @retval ACKLINE_FULL The timer queue is full. `on_writable` will run when it has room.
 */
ACKLINE_API ackline_status ackline_send_after(ackline_producer *producer,
                                              const ackline_message *message, uint64_t delay_ns,
                                              uint64_t *ticket);

/**
 * Cancel a delayed send. It is confirmed as failed with ACKLINE_CAUSE_CANCELLED.
 *
 * @retval ACKLINE_NOT_FOUND It has already left the timer queue, or was already cancelled.
 */
ACKLINE_API ackline_status ackline_send_cancel(ackline_producer *producer, uint64_t ticket);

/** ackline_engine_close for one producer. The others keep running. */
ACKLINE_API ackline_status ackline_producer_close(ackline_producer *producer, uint64_t timeout_ns);

/** The same without waiting, so a callback or an event loop may call it. */
ACKLINE_API ackline_status ackline_producer_close_begin(ackline_producer *producer,
                                                        uint64_t timeout_ns);

/**
 * Whether its close is over: the transport has stopped and every confirmation has run, so destroy
 * has none to wait for. Never waits. In poll mode, ask after each ackline_engine_poll.
 */
ACKLINE_API bool ackline_producer_is_closed(ackline_producer *producer);

/**
 * Close if needed (10 s), wait for its confirmations, and free it. Optional: the engine frees
 * those that remain.
 *
 * Threads: must overlap no other call on this producer, except those its callbacks make; calls on
 * the engine may overlap. Inside a callback, or while an outbox uses it, it logs an error and does
 * nothing. NULL is ignored.
 */
ACKLINE_API void ackline_producer_destroy(ackline_producer *producer);

/** The same, with a status, as ackline_engine_try_destroy has. */
ACKLINE_API ackline_status ackline_producer_try_destroy(ackline_producer *producer);

/** The `user` that its on_confirm gets, for the engine's other callbacks to find. */
ACKLINE_API void *ackline_producer_user(const ackline_producer *producer);

/** Valid as long as the producer. */
ACKLINE_API const char *ackline_producer_name(const ackline_producer *producer);

/** Each figure is read on its own, so they add up exactly only while the producer is quiet. */
typedef struct ackline_producer_stats {
    uint32_t struct_size;       /* set by the caller */
    uint32_t topics_not_closed; /* open or half-open now */
    uint64_t accepted;
    uint64_t refused_full, refused_closed, refused_tripped, refused_too_large, refused_invalid;
    uint64_t acked, failed, unknown; /* counted before the callback runs */
    uint64_t trips;                  /* of all topics, evicted ones too */
    uint64_t ring_bytes, ring_used_bytes;
    uint64_t in_flight;
    uint64_t delayed;
} ackline_producer_stats;

#define ACKLINE_PRODUCER_STATS(...) ACKLINE_INIT(ackline_producer_stats, __VA_ARGS__)

/** Any thread. */
ACKLINE_API ackline_status ackline_producer_read_stats(ackline_producer *producer,
                                                       ackline_producer_stats *stats);

ACKLINE_END_DECLS

#endif

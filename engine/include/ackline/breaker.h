/*
 * Each producer's circuit breaker, which keeps one circuit per wire topic.
 *
 * Threads: any call here may overlap any other, and may be made from a callback.
 * An empty or over-long topic is ignored, and reads as closed.
 */
#ifndef ACKLINE_BREAKER_H
#define ACKLINE_BREAKER_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

typedef enum ackline_circuit {
    ACKLINE_CIRCUIT_CLOSED = 0,
    ACKLINE_CIRCUIT_OPEN,
    ACKLINE_CIRCUIT_HALF_OPEN,
} ackline_circuit;

/** Lives as long as the producer. */
ACKLINE_API ackline_breaker *ackline_producer_breaker(ackline_producer *producer);

/** Count a failure that no ack outweighs. While half-open it counts as a failed probe. */
ACKLINE_API void ackline_breaker_trip(ackline_breaker *breaker, ackline_bytes topic);

/** Close the circuit now. Its count of trips stays. */
ACKLINE_API void ackline_breaker_reset(ackline_breaker *breaker, ackline_bytes topic);

/** Takes no lock, and is one load while every circuit is closed. */
ACKLINE_API ackline_circuit ackline_breaker_state(ackline_breaker *breaker, ackline_bytes topic);

/** How much longer the circuit stays open; zero if it is not open. */
ACKLINE_API uint64_t ackline_breaker_open_ns(ackline_breaker *breaker, ackline_bytes topic);

/** Failures counted since the topic entered the table; zero once it has been evicted. */
ACKLINE_API uint64_t ackline_breaker_trips(ackline_breaker *breaker, ackline_bytes topic);

/** Valid until the callback returns. */
typedef struct ackline_tripped_topic {
    uint32_t struct_size;
    ackline_circuit state; /* closed, if it has recovered or is under the threshold */
    ackline_bytes topic;
    uint64_t trips;
    uint64_t open_ns;
} ackline_tripped_topic;

/**
 * Call `visit` for a snapshot of every topic in the table, in no order, until it returns false.
 * No lock is held during the calls.
 */
ACKLINE_API ackline_status ackline_breaker_list(ackline_breaker *breaker,
                                                bool (*visit)(const ackline_tripped_topic *topic,
                                                              void *user),
                                                void *user);

ACKLINE_END_DECLS

#endif

/*
 * Which messages may have been in a request that librdkafka retried.
 *
 * A broker can answer "not the leader" or "disk error" after it has stored a message. librdkafka
 * retries, and its report tells only of the last thing that happened: a timeout, a missing topic or
 * a refusal. Nor does it say which messages a request held.
 *
 * But a Produce request holds one batch, and the thread that ends the request either reports that
 * batch at once or queues it for a retry. So a request that ends without a report is a retried one,
 * and may hold any message that was given before it was written. Requests that are acked or refused
 * outright, on any topic, leave other messages' outcomes certain.
 *
 * With idempotence, the batches behind one that is too large or invalid are retried, for the gap in
 * their sequence numbers. That says nothing of the bad batch, or of other bad ones that were
 * waiting with it, so those are judged by the retries that came before.
 */
#ifndef AKL_KAFKA_RETRIES_H
#define AKL_KAFKA_RETRIES_H

#include "progress.h"

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

/* Brokers that share a slot can only turn a failed outcome into an unknown one. */
#define AKL_KAFKA_BROKER_SLOTS 64

/* A request that has ended, and whose batch has not been reported. */
typedef struct akl_kafka_ended_request {
    const void *thread;
    uint64_t number;         /* in the order of ending */
    ackline_delivery newest; /* the newest message that it can hold; zero: there is no request */
} akl_kafka_ended_request;

typedef struct akl_kafka_retries {
    /* Relaxed: the lock of a partition's queue orders the store before the request is written. */
    _Atomic ackline_delivery last_given;
    /* Relaxed: the same lock orders a request's end before its retry is written. */
    _Atomic uint64_t ended_count;
    pthread_mutex_t lock; /* guards the rest; taken for each request, not for each message */
    akl_kafka_ended_request ended[AKL_KAFKA_BROKER_SLOTS];
    ackline_delivery newest_retried;
    size_t bad_batches;                  /* since the last time that all before one were reported */
    ackline_delivery before_bad_batches; /* the newest retried when the first of them was refused */
    /* For the pump alone: the bad batches that it has read, and what was unreported at the last. */
    size_t bad_batches_read, waiting;
    ackline_delivery newest_waiting;
} akl_kafka_retries;

/* The newest message that a retried request can have held, or zero. */
typedef struct akl_kafka_retried {
    ackline_delivery now, before_bad_batches;
} akl_kafka_retried;

#define AKL_KAFKA_RETRIES_INIT {.lock = PTHREAD_MUTEX_INITIALIZER}

/* On a broker's thread, for Produce requests and their records. */
void akl_kafka_retries_note_written(akl_kafka_retries *retries);
void akl_kafka_retries_note_ended(akl_kafka_retries *retries, int32_t broker_id);
void akl_kafka_retries_note_reported(akl_kafka_retries *retries, const rd_kafka_message_t *report);
void akl_kafka_retries_note_bad_batch(akl_kafka_retries *retries);

/** Call before librdkafka has the message. */
static inline void akl_kafka_retries_give(akl_kafka_retries *retries, ackline_delivery delivery)
{
    atomic_store_explicit(&retries->last_given, delivery, memory_order_relaxed);
}

akl_kafka_retried akl_kafka_retries_newest(akl_kafka_retries *retries);

/** The pump has served `count` reports, which began with `first` and had this error. */
void akl_kafka_retries_note_served(akl_kafka_retries *retries, const akl_kafka_progress *progress,
                                   rd_kafka_resp_err_t error, ackline_delivery first, size_t count);

/** The handle has been destroyed. */
void akl_kafka_retries_forget(akl_kafka_retries *retries);

#endif

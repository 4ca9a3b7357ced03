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
 */
#ifndef AKL_KAFKA_RETRIES_H
#define AKL_KAFKA_RETRIES_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>

/* Brokers that share a slot can only turn a failed outcome into an unknown one. */
#define AKL_KAFKA_BROKER_SLOTS 64

/* A request that has ended, and whose batch has not been reported. */
typedef struct akl_kafka_ended_request {
    const void *thread;
    ackline_delivery newest; /* the newest message that it can hold; zero: there is no request */
} akl_kafka_ended_request;

typedef struct akl_kafka_retries {
    /* Relaxed: the lock of a partition's queue orders the store before the request is written. */
    _Atomic ackline_delivery last_given;
    pthread_mutex_t lock; /* guards the rest; taken for each request, not for each message */
    akl_kafka_ended_request ended[AKL_KAFKA_BROKER_SLOTS];
    ackline_delivery newest_retried;
} akl_kafka_retries;

#define AKL_KAFKA_RETRIES_INIT {.lock = PTHREAD_MUTEX_INITIALIZER}

/** Follow the Produce requests of the handle that is made from `conf`. */
void akl_kafka_retries_watch(akl_kafka_retries *retries, rd_kafka_conf_t *conf);

/** Call before librdkafka has the message. */
static inline void akl_kafka_retries_give(akl_kafka_retries *retries, ackline_delivery delivery)
{
    atomic_store_explicit(&retries->last_given, delivery, memory_order_relaxed);
}

/** The newest message that a retried request can have held, or zero. */
ackline_delivery akl_kafka_retries_newest(akl_kafka_retries *retries);

#endif

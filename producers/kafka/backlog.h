/*
 * Copies of messages that have left the ring and are not inside librdkafka: those that wait for a
 * broker, and those that were taken back to go in smaller batches. They go before any in the ring.
 */
#ifndef AKL_KAFKA_BACKLOG_H
#define AKL_KAFKA_BACKLOG_H

#include <ackline/transport.h>

typedef struct akl_kafka_copy {
    struct akl_kafka_copy *next;
    ackline_delivery delivery;
    size_t bytes;
    ackline_message message;
    ackline_header headers[]; /* and then all that the message points to */
} akl_kafka_copy;

typedef struct akl_kafka_backlog {
    ackline_engine *engine;
    akl_kafka_copy *first, *last;
    size_t count, bytes;
} akl_kafka_backlog;

/** Add a copy at the end. False if there is no memory. */
bool akl_kafka_backlog_add(akl_kafka_backlog *backlog, const ackline_message *message,
                           ackline_delivery delivery);

/** Free the copy that follows `previous`, or the first if that is NULL. */
void akl_kafka_backlog_remove(akl_kafka_backlog *backlog, akl_kafka_copy *previous);

/** Restore the order in which they were offered. */
void akl_kafka_backlog_sort(akl_kafka_backlog *backlog);

#endif

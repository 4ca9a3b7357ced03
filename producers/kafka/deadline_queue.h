/*
 * Messages that spent much of their time in the ring, oldest first.
 *
 * librdkafka counts its timeout from when it is handed a message, and has no way to shorten it for
 * one. So those that reach it late are listed here, and given up on at their true deadline.
 */
#ifndef AKL_KAFKA_DEADLINE_QUEUE_H
#define AKL_KAFKA_DEADLINE_QUEUE_H

#include <ackline/transport.h>

typedef struct akl_kafka_deadline_queue {
    ackline_delivery *deliveries;
    size_t first, end, capacity;
} akl_kafka_deadline_queue;

/** Without memory it is left out, and librdkafka's timeout still ends it. */
void akl_kafka_deadline_queue_add(akl_kafka_deadline_queue *queue, ackline_engine *engine,
                                  ackline_delivery delivery);

/** Find the oldest that is still unsettled, and its age; or answer false. */
bool akl_kafka_deadline_queue_oldest(akl_kafka_deadline_queue *queue, ackline_producer *producer,
                                     ackline_delivery *delivery, uint64_t *age_ns);

#endif

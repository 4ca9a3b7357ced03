/* Messages that have left the ring and whose age is watched, oldest first. */
#ifndef AKL_KAFKA_DEADLINE_QUEUE_H
#define AKL_KAFKA_DEADLINE_QUEUE_H

#include <ackline/transport.h>

typedef struct akl_kafka_deadline_queue {
    ackline_delivery *deliveries;
    size_t first, end, capacity;
} akl_kafka_deadline_queue;

/** Without memory it is left out, and still ends if the broker stops answering. */
void akl_kafka_deadline_queue_add(akl_kafka_deadline_queue *queue, ackline_engine *engine,
                                  ackline_delivery delivery);

/** The oldest that is still unsettled, or zero. */
ackline_delivery akl_kafka_deadline_queue_oldest(akl_kafka_deadline_queue *queue,
                                                 ackline_producer *producer);

#endif

#include "deadline_queue.h"

#include <ackline/extension.h>
#include <string.h>

static bool make_room(akl_kafka_deadline_queue *queue, ackline_engine *engine)
{
    const size_t count = queue->end - queue->first;
    const size_t capacity = 2 * count + 16;
    ackline_delivery *deliveries = ackline_engine_allocate(engine, capacity * sizeof *deliveries);
    if (!deliveries)
        return false;
    if (count)
        memcpy(deliveries, queue->deliveries + queue->first, count * sizeof *deliveries);
    ackline_engine_release(engine, queue->deliveries);
    *queue =
        (akl_kafka_deadline_queue){.deliveries = deliveries, .end = count, .capacity = capacity};
    return true;
}

void akl_kafka_deadline_queue_add(akl_kafka_deadline_queue *queue, ackline_engine *engine,
                                  ackline_delivery delivery)
{
    if (queue->end < queue->capacity || make_room(queue, engine))
        queue->deliveries[queue->end++] = delivery;
}

ackline_delivery akl_kafka_deadline_queue_oldest(akl_kafka_deadline_queue *queue,
                                                 ackline_producer *producer)
{
    for (; queue->first < queue->end; queue->first++)
        if (ackline_transport_age_ns(producer, queue->deliveries[queue->first]))
            return queue->deliveries[queue->first];
    return 0;
}

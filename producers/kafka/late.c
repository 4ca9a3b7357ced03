#include "late.h"

#include <ackline/extension.h>
#include <string.h>

static bool make_room(akl_kafka_late *late, ackline_engine *engine)
{
    const size_t count = late->end - late->first;
    const size_t capacity = 2 * count + 16;
    ackline_delivery *queue = ackline_engine_allocate(engine, capacity * sizeof *queue);
    if (!queue)
        return false;
    if (count)
        memcpy(queue, late->queue + late->first, count * sizeof *queue);
    ackline_engine_release(engine, late->queue);
    *late = (akl_kafka_late){.queue = queue, .end = count, .capacity = capacity};
    return true;
}

void akl_kafka_late_add(akl_kafka_late *late, ackline_engine *engine, ackline_delivery delivery)
{
    if (late->end < late->capacity || make_room(late, engine))
        late->queue[late->end++] = delivery;
}

bool akl_kafka_late_oldest(akl_kafka_late *late, ackline_producer *producer,
                           ackline_delivery *delivery, uint64_t *age_ns)
{
    for (; late->first < late->end; late->first++) {
        *delivery = late->queue[late->first];
        *age_ns = ackline_transport_age_ns(producer, *delivery); /* zero once it is settled */
        if (*age_ns)
            return true;
    }
    return false;
}

#include "topics.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/bytes.h"

static int compare(const void *key, const void *element)
{
    const ackline_bytes *name = key;
    const akl_kafka_topic *topic = *(akl_kafka_topic *const *)element;
    return akl_bytes_compare(*name, (ackline_bytes){topic->name, topic->name_size});
}

akl_kafka_topic *akl_kafka_topics_find(const akl_kafka_topics *topics, ackline_bytes name)
{
    akl_kafka_topic **found =
        bsearch(&name, topics->sorted, topics->count, sizeof(akl_kafka_topic *), compare);
    return found ? *found : NULL;
}

akl_kafka_topic *akl_kafka_topics_add(akl_kafka_topics *topics, ackline_engine *engine,
                                      rd_kafka_t *handle, ackline_bytes name)
{
    akl_kafka_topic *topic = ackline_engine_allocate(engine, sizeof *topic + name.size + 1);
    if (!topic)
        return NULL;
    *topic = (akl_kafka_topic){.name_size = name.size};
    memcpy(topic->name, name.data, name.size);
    topic->name[name.size] = '\0';
    topic->handle = rd_kafka_topic_new(handle, topic->name, NULL);
    if (!topic->handle) {
        ackline_engine_release(engine, topic);
        return NULL;
    }

    size_t place = topics->count++;
    for (; place > 0 && compare(&name, &topics->sorted[place - 1]) < 0; place--)
        topics->sorted[place] = topics->sorted[place - 1];
    topics->sorted[place] = topic;
    return topic;
}

akl_kafka_partition *akl_kafka_topic_acked_partition(const akl_kafka_topic *topic, int32_t number)
{
    return (size_t)number < topic->partition_count && topic->partitions[number].has_acked
               ? &topic->partitions[number]
               : NULL;
}

void akl_kafka_topic_note_ack(akl_kafka_topic *topic, ackline_engine *engine, int32_t number)
{
    if ((size_t)number >= topic->partition_count) {
        const size_t count = 2 * (size_t)number + 1;
        akl_kafka_partition *partitions =
            ackline_engine_allocate(engine, count * sizeof *partitions);
        if (!partitions)
            return;
        for (size_t i = 0; i < count; i++)
            partitions[i] =
                i < topic->partition_count ? topic->partitions[i] : (akl_kafka_partition){0};
        ackline_engine_release(engine, topic->partitions);
        topic->partitions = partitions;
        topic->partition_count = count;
    }
    topic->partitions[number].has_acked = true;
}

void akl_kafka_topics_clear(akl_kafka_topics *topics, ackline_engine *engine)
{
    for (size_t i = 0; i < topics->count; i++) {
        rd_kafka_topic_destroy(topics->sorted[i]->handle);
        ackline_engine_release(engine, topics->sorted[i]->partitions);
        ackline_engine_release(engine, topics->sorted[i]);
    }
    topics->count = 0;
}

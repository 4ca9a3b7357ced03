/* The topics that one librdkafka handle has met. Its own look-up is a list under a write lock. */
#ifndef AKL_KAFKA_TOPICS_H
#define AKL_KAFKA_TOPICS_H

#include <ackline/engine.h>
#include <librdkafka/rdkafka.h>

typedef struct akl_kafka_topic {
    rd_kafka_topic_t *handle;
    bool is_being_created;
    uint64_t next_creation_ns; /* the soonest that it may be asked for again */
    size_t name_size;
    char name[];
} akl_kafka_topic;

typedef struct akl_kafka_topics {
    akl_kafka_topic **sorted; /* the owner's array */
    size_t count;
} akl_kafka_topics;

/** NULL if it is not there. */
akl_kafka_topic *akl_kafka_topics_find(const akl_kafka_topics *topics, ackline_bytes name);

/** The name must be new, and the array must have room. NULL if there is no memory. */
akl_kafka_topic *akl_kafka_topics_add(akl_kafka_topics *topics, ackline_engine *engine,
                                      rd_kafka_t *handle, ackline_bytes name);

void akl_kafka_topics_clear(akl_kafka_topics *topics, ackline_engine *engine);

#endif

/* The topics that one librdkafka handle has met. Its own look-up is a list under a write lock. */
#ifndef AKL_KAFKA_TOPICS_H
#define AKL_KAFKA_TOPICS_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>

typedef enum akl_kafka_limit_state {
    AKL_KAFKA_LIMIT_ASKED,         /* nothing more is to be learnt by asking or waiting */
    AKL_KAFKA_LIMIT_WANTED,        /* the answer is still to come */
    AKL_KAFKA_LIMIT_UNTOLD,        /* the broker will not tell it, so the topic starts slowly */
    AKL_KAFKA_LIMIT_TOPIC_MISSING, /* ask again after an ack */
} akl_kafka_limit_state;

/* On this handle. See resend.h. */
typedef struct akl_kafka_partition {
    bool has_acked;
    ackline_delivery gap; /* the broker can store neither this nor any later one; or zero */
} akl_kafka_partition;

typedef struct akl_kafka_topic {
    rd_kafka_topic_t *handle;
    akl_kafka_limit_state limit_state;
    struct akl_kafka_topic *next_to_ask;
    size_t early_bytes, early_count; /* sent while the limit was wanted or untold */
    size_t reported;
    akl_kafka_partition *partitions;
    size_t partition_count;       /* in that array; any beyond it has not acked */
    bool is_new;                  /* its first message has not been reported */
    uint64_t met_ns, answered_ns; /* when its first message was sent, and reported */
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

/** NULL unless it has acked. */
akl_kafka_partition *akl_kafka_topic_acked_partition(const akl_kafka_topic *topic, int32_t number);

/** Without memory it is not noted, which can only make an outcome unknown. */
void akl_kafka_topic_note_ack(akl_kafka_topic *topic, ackline_engine *engine, int32_t number);

void akl_kafka_topics_clear(akl_kafka_topics *topics, ackline_engine *engine);

#endif

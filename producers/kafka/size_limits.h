/*
 * The topics that are known to refuse large records, so that such a send is refused at the call.
 *
 * The pump appends to a list that senders read. Only a message over the least limit reads it at
 * all. An entry lapses, since a limit can be raised; the next refusal renews it.
 */
#ifndef AKL_KAFKA_SIZE_LIMITS_H
#define AKL_KAFKA_SIZE_LIMITS_H

#include <ackline/engine.h>
#include <stdatomic.h>

typedef struct akl_kafka_size_limits {
    ackline_engine *engine;
    /* Relaxed: a send that misses a new limit is refused by the broker. SIZE_MAX if none. */
    _Atomic size_t least;
    struct akl_kafka_size_limit *_Atomic first;
    size_t count;
} akl_kafka_size_limits;

/** The topic takes at most this many bytes of key, body and headers. For the pump. */
void akl_kafka_size_limits_set(akl_kafka_size_limits *limits, ackline_bytes topic, size_t bytes);

/** SIZE_MAX if none is known. Any thread. */
size_t akl_kafka_size_limits_get(const akl_kafka_size_limits *limits, ackline_bytes topic);

void akl_kafka_size_limits_release(akl_kafka_size_limits *limits);

#endif

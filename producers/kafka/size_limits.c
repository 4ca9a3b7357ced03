#include "size_limits.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/bytes.h"
#include "engine/base/clock.h"

#define LIFETIME_NS (30 * AKL_NS_PER_SECOND)
/* Past this many, a large record goes to the broker, and fails there alone. */
#define MOST_LIMITS 1024

typedef struct akl_kafka_size_limit {
    struct akl_kafka_size_limit *next;
    /* Relaxed: either value was true a moment ago. */
    _Atomic size_t bytes;
    _Atomic uint64_t lapses_ns;
    size_t topic_size;
    char topic[];
} size_limit;

static size_limit *find(const akl_kafka_size_limits *limits, ackline_bytes topic)
{
    /* [size-limit] acquire: an entry's topic and its link are visible. */
    size_limit *limit = atomic_load_explicit(&limits->first, memory_order_acquire);
    while (limit && !akl_bytes_equal(topic, (ackline_bytes){limit->topic, limit->topic_size}))
        limit = limit->next;
    return limit;
}

static size_limit *add(akl_kafka_size_limits *limits, ackline_bytes topic)
{
    size_limit *limit = limits->count < MOST_LIMITS
                            ? ackline_engine_allocate(limits->engine, sizeof *limit + topic.size)
                            : NULL;
    if (!limit)
        return NULL;
    *limit = (size_limit){.next = atomic_load_explicit(&limits->first, memory_order_relaxed),
                          .bytes = SIZE_MAX,
                          .topic_size = topic.size};
    memcpy(limit->topic, topic.data, topic.size);
    /* [size-limit] release. */
    atomic_store_explicit(&limits->first, limit, memory_order_release);
    limits->count++;
    return limit;
}

void akl_kafka_size_limits_set(akl_kafka_size_limits *limits, ackline_bytes topic, size_t bytes)
{
    size_limit *limit = find(limits, topic);
    if (!limit && (bytes == SIZE_MAX || !(limit = add(limits, topic))))
        return;
    atomic_store_explicit(&limit->bytes, bytes, memory_order_relaxed);
    atomic_store_explicit(&limit->lapses_ns, ackline_engine_now_ns(limits->engine) + LIFETIME_NS,
                          memory_order_relaxed);
    if (bytes < atomic_load_explicit(&limits->least, memory_order_relaxed))
        atomic_store_explicit(&limits->least, bytes, memory_order_relaxed);
}

size_t akl_kafka_size_limits_get(const akl_kafka_size_limits *limits, ackline_bytes topic)
{
    const size_limit *limit = find(limits, topic);
    return limit && ackline_engine_now_ns(limits->engine) <
                        atomic_load_explicit(&limit->lapses_ns, memory_order_relaxed)
               ? atomic_load_explicit(&limit->bytes, memory_order_relaxed)
               : SIZE_MAX;
}

void akl_kafka_size_limits_release(akl_kafka_size_limits *limits)
{
    for (size_limit *limit = limits->first, *next; limit; limit = next) {
        next = limit->next;
        ackline_engine_release(limits->engine, limit);
    }
}

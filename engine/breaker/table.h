/*
 * A bounded table of topics. Readers walk its chains under RCU and take no lock; writers hold the
 * mutex. An evicted entry is freed after a grace period, in batches.
 */
#ifndef ACKLINE_ENGINE_BREAKER_TABLE_H
#define ACKLINE_ENGINE_BREAKER_TABLE_H

#include <ackline/breaker.h>
#include <pthread.h>
#include <urcu/urcu-bp.h>

#include "engine/base/environment.h"
#include "engine/base/heap.h"
#include "engine/breaker/tally.h"

#ifdef AKL_TSAN
#include <sanitizer/tsan_interface.h>
#endif

#define AKL_MAX_TOPICS 65536

/* A topic's word: a generation, above whether a probe has the turn, above an ackline_circuit. */
#define AKL_CIRCUIT_MASK UINT64_C(3)
#define AKL_CIRCUIT_PROBING UINT64_C(4)
#define AKL_CIRCUIT_GENERATION_SHIFT 3

typedef struct akl_topic {
    /* Under the mutex. */
    akl_heap_node eviction;
    uint64_t period_ns;
    uint32_t failures; /* towards the threshold */
    struct akl_topic *next_retired;

    _Atomic uint64_t last_trip_ns;
    akl_tally trips;
    _Atomic(struct akl_topic *) next;
    _Atomic uint64_t word;
    _Atomic uint64_t open_until_ns;
    uint32_t hash;
    uint8_t size;
    unsigned char name[];
} akl_topic;

typedef struct akl_topic_table {
    _Atomic(_Atomic(akl_topic *) *) buckets; /* NULL until the first trip */
    uint32_t bucket_mask, capacity;
    unsigned char hash_key[192];

    AKL_APART pthread_mutex_t mutex;
    akl_heap by_eviction;
    uint64_t trips_of_absent; /* evicted topics, and those there was no memory for */
    akl_topic *retired;
    uint32_t retired_count;
    uint32_t spread_count; /* topics whose trips are counted by processor */
} akl_topic_table;

void akl_topics_init(akl_topic_table *table, uint32_t capacity);
void akl_topics_destroy(akl_topic_table *table, const akl_environment *environment);

#ifdef AKL_TSAN
/* ThreadSanitizer cannot see liburcu's grace periods, so they are announced through this. */
extern char akl_grace_period;
#endif

/* No user code may run between these. */
AKL_INLINE void akl_topics_read_begin(void)
{
    urcu_bp_read_lock();
}

AKL_INLINE void akl_topics_read_end(void)
{
#ifdef AKL_TSAN
    __tsan_release(&akl_grace_period);
#endif
    urcu_bp_read_unlock();
}

/* In a read section, or under the mutex. */
akl_topic *akl_topics_find(const akl_topic_table *table, ackline_bytes name);

/* Under the mutex: a new, closed entry, or NULL without memory. It may evict another. */
akl_topic *akl_topics_add(akl_topic_table *table, const akl_environment *environment,
                          ackline_bytes name, uint64_t now_ns, akl_topic **evicted);

/* Under the mutex, for a topic that trips all the time. Only so many get the memory it takes. */
void akl_topics_spread_trips(akl_topic_table *table, const akl_environment *environment,
                             akl_topic *topic);

/* Under the mutex, after a change of state. */
void akl_topics_rerank(akl_topic_table *table, akl_topic *topic);

/* Releases the mutex, then frees the evicted entries if there are enough to be worth the wait. */
void akl_topics_unlock(akl_topic_table *table, const akl_environment *environment);

uint64_t akl_topics_total_trips(akl_topic_table *table);

static inline akl_topic *akl_topics_at(const akl_topic_table *table, size_t index)
{
    return AKL_CONTAINER_OF(table->by_eviction.nodes[index], akl_topic, eviction);
}

static inline ackline_circuit akl_circuit_of(uint64_t word)
{
    return (ackline_circuit)(word & AKL_CIRCUIT_MASK);
}

static inline uint64_t akl_time_left_open(uint64_t word, uint64_t open_until_ns, uint64_t now_ns)
{
    return akl_circuit_of(word) == ACKLINE_CIRCUIT_OPEN && open_until_ns > now_ns
               ? open_until_ns - now_ns
               : 0;
}

#endif

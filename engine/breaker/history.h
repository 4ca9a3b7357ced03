/*
 * Each busy topic's last hundred outcomes, which tell noise from an outage.
 *
 * Every ack comes here, so it is a fixed cache that takes no lock, and an ack of a healthy topic
 * writes only when the coarse clock has moved. A topic that the cache has dropped has no history,
 * and so opens on its next failure, as a new one does.
 *
 * All of it is relaxed: threads that race may lose an outcome, which moves a share by a hundredth.
 */
#ifndef ACKLINE_ENGINE_BREAKER_HISTORY_H
#define ACKLINE_ENGINE_BREAKER_HISTORY_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/base/environment.h"

#define AKL_HISTORY_OUTCOMES 100
#define AKL_HISTORY_WAYS 4

/* A bit for each outcome, set for a failure, with the newest lowest; and above them a leading one.
 */
__extension__ typedef unsigned __int128 akl_outcome_bits;

#define AKL_HISTORY_FULL ((akl_outcome_bits)1 << AKL_HISTORY_OUTCOMES)

typedef struct akl_topic_history {
    _Atomic uint64_t hash; /* zero while the entry is unused */
    _Atomic uint64_t last_ack_ns;
    _Atomic uint64_t low, high; /* its akl_outcome_bits */
} akl_topic_history;

typedef struct akl_histories {
    akl_topic_history *entries;
    uint64_t set_mask, seed;
    uint64_t memory_ns; /* a topic's history is forgotten this long after its last ack */
} akl_histories;

bool akl_histories_init(akl_histories *histories, const akl_environment *environment,
                        uint32_t max_topics, uint64_t memory_ns);
void akl_histories_destroy(akl_histories *histories, const akl_environment *environment);

/* Adds an outcome, and returns the percentage of failures, rounded down. */
uint32_t akl_history_add(const akl_histories *histories, uint64_t hash, bool is_failure,
                         uint64_t now_ns);

/* For a topic that has recovered, whose old failures must not count against it. */
void akl_history_forget(const akl_histories *histories, uint64_t hash);

AKL_INLINE uint64_t akl_history_hash(const akl_histories *histories, ackline_bytes topic)
{
    return XXH3_64bits_withSeed(topic.data, topic.size, histories->seed) | 1;
}

AKL_INLINE akl_topic_history *akl_history_set(const akl_histories *histories, uint64_t hash)
{
    return &histories->entries[(hash >> 32 & histories->set_mask) * AKL_HISTORY_WAYS];
}

AKL_INLINE akl_topic_history *akl_history_find(const akl_histories *histories, uint64_t hash)
{
    akl_topic_history *set = akl_history_set(histories, hash);

    for (int way = 0; way < AKL_HISTORY_WAYS; way++)
        if (atomic_load_explicit(&set[way].hash, memory_order_relaxed) == hash)
            return &set[way];
    return NULL;
}

AKL_INLINE akl_outcome_bits akl_history_bits(const akl_topic_history *entry)
{
    return (akl_outcome_bits)atomic_load_explicit(&entry->high, memory_order_relaxed) << 64 |
           atomic_load_explicit(&entry->low, memory_order_relaxed);
}

AKL_INLINE void akl_history_add_ack(const akl_histories *histories, ackline_bytes topic,
                                    uint64_t now_ns)
{
    const uint64_t hash = akl_history_hash(histories, topic);
    const akl_topic_history *entry = akl_history_find(histories, hash);

    if (AKL_UNLIKELY(!entry || akl_history_bits(entry) != AKL_HISTORY_FULL ||
                     atomic_load_explicit(&entry->last_ack_ns, memory_order_relaxed) < now_ns))
        akl_history_add(histories, hash, false, now_ns);
}

#endif

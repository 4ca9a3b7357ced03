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

#include <ackline/message.h>

#include "engine/base/bytes.h"
#include "engine/base/environment.h"

#define AKL_HISTORY_OUTCOMES 100
#define AKL_HISTORY_WAYS 4

/* A leading one, then a bit for each outcome, set for a failure, with the newest lowest. */
__extension__ typedef unsigned __int128 akl_outcome_bits;

#define AKL_HISTORY_FULL ((akl_outcome_bits)1 << AKL_HISTORY_OUTCOMES)

typedef struct akl_topic_history {
    _Atomic uint64_t hash; /* zero while the entry is unused */
    _Atomic uint64_t last_ack_ns;
    _Atomic uint64_t low, high; /* its akl_outcome_bits */
} akl_topic_history;

typedef struct akl_histories {
    akl_topic_history *entries;
    uint64_t set_mask, multiplier;
    uint64_t memory_ns; /* a topic's history is forgotten this long after its last ack */
} akl_histories;

bool akl_histories_init(akl_histories *histories, const akl_environment *environment,
                        uint32_t max_topics, uint64_t memory_ns);
void akl_histories_destroy(akl_histories *histories, const akl_environment *environment);

/* Adds an outcome, and returns the percentage of failures, rounded down. */
uint32_t akl_history_add(const akl_histories *histories, ackline_bytes topic, bool is_failure,
                         uint64_t now_ns);

/* For a topic that has recovered, whose old failures must not count against it. */
void akl_history_forget(const akl_histories *histories, ackline_bytes topic);

/* One thread's acks at one time. Acks come in runs of a topic, which then share a look-up. */
typedef struct akl_ack_run {
    uint64_t now_ns;
    const akl_topic_history *entry; /* the last topic's; NULL before the first */
    size_t topic_size;
    unsigned char topic[ACKLINE_MAX_TOPIC_BYTES];
} akl_ack_run;

static inline void akl_ack_run_begin(akl_ack_run *run, uint64_t now_ns)
{
    run->now_ns = now_ns;
    run->entry = NULL;
}

AKL_INLINE akl_outcome_bits akl_history_bits(const akl_topic_history *entry)
{
    return (akl_outcome_bits)atomic_load_explicit(&entry->high, memory_order_relaxed) << 64 |
           atomic_load_explicit(&entry->low, memory_order_relaxed);
}

void akl_ack_run_restart(const akl_histories *histories, akl_ack_run *run, ackline_bytes topic);

AKL_INLINE void akl_ack_run_add(const akl_histories *histories, akl_ack_run *run,
                                ackline_bytes topic)
{
    /* One more ack changes nothing in a history that is all acks. */
    if (!run->entry || topic.size != run->topic_size ||
        !akl_same_bytes(topic.data, run->topic, topic.size) ||
        akl_history_bits(run->entry) != AKL_HISTORY_FULL)
        akl_ack_run_restart(histories, run, topic);
}

#endif

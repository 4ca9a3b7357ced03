#include "engine/breaker/history.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/base/thread.h"

#define MOST_SETS 2048

bool akl_histories_init(akl_histories *histories, const akl_environment *environment,
                        uint32_t max_topics, uint64_t memory_ns)
{
    size_t sets = 1;

    while (sets < max_topics && sets < MOST_SETS)
        sets *= 2;
    *histories = (akl_histories){
        .entries = akl_allocate_zeroed(
            environment, sets * AKL_HISTORY_WAYS * sizeof(akl_topic_history), 2 * AKL_LINE),
        .set_mask = sets - 1,
        /* Topics may come from outside, and must not be able to pick whom they displace. */
        .multiplier = akl_random(akl_prepared_thread()) | 1,
        .memory_ns = memory_ns,
    };
    return histories->entries != NULL;
}

void akl_histories_destroy(akl_histories *histories, const akl_environment *environment)
{
    akl_release(environment, histories->entries);
}

/* A seed would slow each hash down. The multiplier hides which topics share a set instead. */
AKL_INLINE uint64_t hash_of(const akl_histories *histories, ackline_bytes topic)
{
    return (XXH3_64bits(topic.data, topic.size) | 1) * histories->multiplier;
}

AKL_INLINE akl_topic_history *set_of(const akl_histories *histories, uint64_t hash)
{
    return &histories->entries[(hash >> 32 & histories->set_mask) * AKL_HISTORY_WAYS];
}

AKL_INLINE akl_topic_history *find(const akl_histories *histories, uint64_t hash)
{
    akl_topic_history *set = set_of(histories, hash);

    for (int way = 0; way < AKL_HISTORY_WAYS; way++)
        if (atomic_load_explicit(&set[way].hash, memory_order_relaxed) == hash)
            return &set[way];
    return NULL;
}

static uint64_t last_ack_of(const akl_topic_history *entry)
{
    return atomic_load_explicit(&entry->last_ack_ns, memory_order_relaxed);
}

static void set_bits(akl_topic_history *entry, akl_outcome_bits bits)
{
    atomic_store_explicit(&entry->high, (uint64_t)(bits >> 64), memory_order_relaxed);
    atomic_store_explicit(&entry->low, (uint64_t)bits, memory_order_relaxed);
}

/* The stale go first, then the shortest, so one-off reply topics do not displace a busy one. */
static akl_topic_history *displace(const akl_histories *histories, uint64_t hash, uint64_t now_ns)
{
    akl_topic_history *set = set_of(histories, hash), *chosen = set;

    for (akl_topic_history *entry = set; entry < set + AKL_HISTORY_WAYS; entry++) {
        if (now_ns > akl_add_saturating(last_ack_of(entry), histories->memory_ns)) {
            chosen = entry;
            break;
        }
        if (akl_history_bits(entry) < akl_history_bits(chosen))
            chosen = entry;
    }
    atomic_store_explicit(&chosen->hash, hash, memory_order_relaxed);
    atomic_store_explicit(&chosen->last_ack_ns, now_ns, memory_order_relaxed);
    set_bits(chosen, 1);
    return chosen;
}

static uint32_t failure_percent(akl_outcome_bits bits)
{
    const uint64_t high = (uint64_t)(bits >> 64), low = (uint64_t)bits;
    const int outcomes = high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll(low);
    const int failures = __builtin_popcountll(high) + __builtin_popcountll(low) - 1;

    return (uint32_t)(100 * failures / outcomes);
}

static akl_outcome_bits add_outcome(const akl_histories *histories, akl_topic_history *entry,
                                    bool is_failure, uint64_t now_ns)
{
    akl_outcome_bits bits = akl_history_bits(entry);

    /* A race may have left it without its leading one. */
    if (!bits || now_ns > akl_add_saturating(last_ack_of(entry), histories->memory_ns))
        bits = 1;
    bits = bits << 1 | is_failure;
    if (bits >= AKL_HISTORY_FULL)
        bits = (bits & (AKL_HISTORY_FULL - 1)) | AKL_HISTORY_FULL;
    if (bits != akl_history_bits(entry))
        set_bits(entry, bits);
    if (!is_failure && now_ns > last_ack_of(entry))
        atomic_store_explicit(&entry->last_ack_ns, now_ns, memory_order_relaxed);
    return bits;
}

AKL_INLINE akl_topic_history *entry_for(const akl_histories *histories, ackline_bytes topic,
                                        uint64_t now_ns)
{
    const uint64_t hash = hash_of(histories, topic);
    akl_topic_history *entry = find(histories, hash);

    return entry ? entry : displace(histories, hash, now_ns);
}

uint32_t akl_history_add(const akl_histories *histories, ackline_bytes topic, bool is_failure,
                         uint64_t now_ns)
{
    return failure_percent(
        add_outcome(histories, entry_for(histories, topic, now_ns), is_failure, now_ns));
}

void akl_ack_run_restart(const akl_histories *histories, akl_ack_run *run, ackline_bytes topic)
{
    akl_topic_history *entry = entry_for(histories, topic, run->now_ns);

    if (akl_history_bits(entry) != AKL_HISTORY_FULL || last_ack_of(entry) < run->now_ns)
        add_outcome(histories, entry, false, run->now_ns);
    run->entry = entry;
    run->topic_size = topic.size;
    memcpy(run->topic, topic.data, topic.size);
}

void akl_history_forget(const akl_histories *histories, ackline_bytes topic)
{
    akl_topic_history *entry = find(histories, hash_of(histories, topic));

    if (entry)
        set_bits(entry, 1);
}

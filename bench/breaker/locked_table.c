/* It hashes and reads the clock, a coarse one, outside the lock, and never grows or evicts. */
#include "bench/breaker/locked_table.h"
#include "bench/harness/harness.h"
#include "bench/harness/threads.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct entry {
    uint64_t trips; /* zero in a free slot */
    uint64_t hash, open_until_ns;
    size_t topic_size;
    char topic[LOCKED_TABLE_MAX_TOPIC_BYTES];
} entry;

struct locked_table {
    entry *entries;
    size_t mask;
    uint64_t seed, cooldown_ns;
    bool shared_reads;
    alignas(BENCH_APART) pthread_rwlock_t rwlock;
    alignas(BENCH_APART) pthread_mutex_t mutex;
};

locked_table *locked_table_create(size_t max_topics, uint64_t cooldown_ns, bool shared_reads)
{
    size_t slots = 2;
    while (slots < 2 * max_topics)
        slots *= 2;
    locked_table *table = bench_allocate(sizeof *table);
    table->entries = bench_allocate(slots * sizeof *table->entries);
    table->mask = slots - 1;
    table->seed = bench_now_ns();
    table->cooldown_ns = cooldown_ns;
    table->shared_reads = shared_reads;
    pthread_rwlock_init(&table->rwlock, NULL);
    pthread_mutex_init(&table->mutex, NULL);
    return table;
}

void locked_table_destroy(locked_table *table)
{
    pthread_rwlock_destroy(&table->rwlock);
    pthread_mutex_destroy(&table->mutex);
    free(table->entries);
    free(table);
}

/* Take the lock, and find the topic's entry or the free slot for it. */
static inline entry *lock_entry(locked_table *table, ackline_bytes topic, bool writing)
{
    const uint64_t hash = XXH3_64bits_withSeed(topic.data, topic.size, table->seed);
    if (!table->shared_reads)
        pthread_mutex_lock(&table->mutex);
    else if (writing)
        pthread_rwlock_wrlock(&table->rwlock);
    else
        pthread_rwlock_rdlock(&table->rwlock);
    for (uint64_t slot = hash;; slot++) {
        entry *found = &table->entries[slot & table->mask];
        if (found->trips == 0 && writing)
            found->hash = hash;
        if (found->trips == 0 || (found->hash == hash && found->topic_size == topic.size &&
                                  memcmp(found->topic, topic.data, topic.size) == 0))
            return found;
    }
}

static inline void unlock(locked_table *table)
{
    if (table->shared_reads)
        pthread_rwlock_unlock(&table->rwlock);
    else
        pthread_mutex_unlock(&table->mutex);
}

void locked_table_trip(locked_table *table, ackline_bytes topic)
{
    const uint64_t now_ns = bench_clock_ns(CLOCK_MONOTONIC_COARSE);
    entry *found = lock_entry(table, topic, true);
    if (found->trips++ == 0) {
        found->topic_size = topic.size;
        memcpy(found->topic, topic.data, topic.size);
    }
    if (found->open_until_ns <= now_ns)
        found->open_until_ns = now_ns + table->cooldown_ns;
    unlock(table);
}

ackline_circuit locked_table_state(locked_table *table, ackline_bytes topic)
{
    const uint64_t open_until_ns = lock_entry(table, topic, false)->open_until_ns;
    unlock(table);
    if (open_until_ns == 0)
        return ACKLINE_CIRCUIT_CLOSED;
    return bench_clock_ns(CLOCK_MONOTONIC_COARSE) < open_until_ns ? ACKLINE_CIRCUIT_OPEN
                                                                  : ACKLINE_CIRCUIT_HALF_OPEN;
}

uint64_t locked_table_trips(locked_table *table, ackline_bytes topic)
{
    const uint64_t trips = lock_entry(table, topic, false)->trips;
    unlock(table);
    return trips;
}

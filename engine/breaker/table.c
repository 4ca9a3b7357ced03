#include "engine/breaker/table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "engine/base/bytes.h"
#include "engine/base/thread.h"

/* A grace period can take milliseconds, so one serves this many evictions. */
#define RETIRED_PER_GRACE_PERIOD 1024

#define MOST_SPREAD_TOPICS 64

#ifdef AKL_TSAN
char akl_grace_period;
#endif

typedef _Atomic(akl_topic *) topic_link;

void akl_topics_init(akl_topic_table *table, uint32_t capacity)
{
    akl_thread *thread = akl_prepared_thread();
    uint32_t buckets = 1;

    while (buckets < capacity)
        buckets *= 2;
    table->bucket_mask = buckets - 1;
    table->capacity = capacity;
    /* Topics may come from outside, and must not be able to pick their chain. */
    for (size_t i = 0; i < sizeof table->hash_key; i += sizeof(uint64_t))
        memcpy(table->hash_key + i, &(uint64_t){akl_random(thread)}, sizeof(uint64_t));
    pthread_mutex_init(&table->mutex, NULL);
}

static void free_topic(akl_topic *topic, const akl_environment *environment)
{
    akl_release(environment, akl_tally_stripes(&topic->trips));
    akl_release(environment, topic);
}

static void free_retired(akl_topic *topic, const akl_environment *environment)
{
    while (topic) {
        akl_topic *next = topic->next_retired;
        free_topic(topic, environment);
        topic = next;
    }
}

void akl_topics_destroy(akl_topic_table *table, const akl_environment *environment)
{
    for (size_t i = 0; i < table->by_eviction.count; i++)
        free_topic(akl_topics_at(table, i), environment);
    free_retired(table->retired, environment);
    akl_release(environment, (void *)atomic_load_explicit(&table->buckets, memory_order_relaxed));
    pthread_mutex_destroy(&table->mutex);
}

AKL_INLINE uint32_t hash_of(const akl_topic_table *table, ackline_bytes name)
{
    return (uint32_t)XXH3_64bits_withSecret(name.data, name.size, table->hash_key,
                                            sizeof table->hash_key);
}

static akl_topic *follow(const topic_link *link)
{
    /* [topic-link] acquire: a linked entry is whole. */
    return atomic_load_explicit(link, memory_order_acquire);
}

static void point(topic_link *link, akl_topic *topic)
{
    /* [topic-link] release. */
    atomic_store_explicit(link, topic, memory_order_release);
}

__attribute__((flatten)) akl_topic *akl_topics_find(const akl_topic_table *table,
                                                    ackline_bytes name)
{
    /* [topic-buckets] acquire: they have been cleared. */
    const topic_link *buckets = atomic_load_explicit(&table->buckets, memory_order_acquire);
    if (!buckets)
        return NULL;

    const uint32_t hash = hash_of(table, name);
    akl_topic *topic = follow(&buckets[hash & table->bucket_mask]);
    while (topic && (topic->hash != hash || topic->size != name.size ||
                     !akl_same_bytes(topic->name, name.data, name.size)))
        topic = follow(&topic->next);
    return topic;
}

/* Lowest goes first: closed entries, then the longest quiet. Relaxed: a ranking may lag. */
static uint64_t rank_of(const akl_topic *topic)
{
    const uint64_t word = atomic_load_explicit(&topic->word, memory_order_relaxed);
    return (uint64_t)(akl_circuit_of(word) != ACKLINE_CIRCUIT_CLOSED) << 63 |
           (atomic_load_explicit(&topic->last_trip_ns, memory_order_relaxed) & INT64_MAX);
}

void akl_topics_rerank(akl_topic_table *table, akl_topic *topic)
{
    akl_heap_remove(&table->by_eviction, &topic->eviction);
    akl_heap_push(&table->by_eviction, &topic->eviction, rank_of(topic));
}

static akl_topic *evict(akl_topic_table *table, topic_link *buckets)
{
    /* Repeated trips take no lock and so leave the heap stale. Mend it as it is met. */
    akl_topic *topic = akl_topics_at(table, 0);
    for (size_t left = table->by_eviction.count; left && topic->eviction.key != rank_of(topic);
         left--) {
        akl_topics_rerank(table, topic);
        topic = akl_topics_at(table, 0);
    }

    topic_link *link = &buckets[topic->hash & table->bucket_mask];
    while (follow(link) != topic)
        link = &follow(link)->next;
    point(link, follow(&topic->next));
    akl_heap_remove(&table->by_eviction, &topic->eviction);

    table->trips_of_absent += akl_tally_seal(&topic->trips);
    table->spread_count -= akl_tally_stripes(&topic->trips) != NULL;
    topic->next_retired = table->retired;
    table->retired = topic;
    table->retired_count++;
    return topic;
}

/* The buckets and the heap's array, in one block. */
static topic_link *ensure_buckets(akl_topic_table *table, const akl_environment *environment)
{
    const size_t count = (size_t)table->bucket_mask + 1;
    topic_link *buckets = atomic_load_explicit(&table->buckets, memory_order_relaxed);

    if (buckets)
        return buckets;
    buckets = akl_allocate(environment, (count + table->capacity) * sizeof(void *), AKL_LINE);
    if (!buckets)
        return NULL;
    memset((void *)buckets, 0, count * sizeof *buckets);
    table->by_eviction.nodes = (akl_heap_node **)(void *)(buckets + count);
    /* [topic-buckets] release. */
    atomic_store_explicit(&table->buckets, buckets, memory_order_release);
    return buckets;
}

akl_topic *akl_topics_add(akl_topic_table *table, const akl_environment *environment,
                          ackline_bytes name, uint64_t now_ns, akl_topic **evicted)
{
    topic_link *buckets = ensure_buckets(table, environment);
    akl_topic *topic =
        buckets ? akl_allocate_zeroed(environment, sizeof *topic + name.size, AKL_LINE) : NULL;

    if (!topic)
        return NULL;
    if (table->by_eviction.count == table->capacity)
        *evicted = evict(table, buckets);

    topic->hash = hash_of(table, name);
    topic->size = (uint8_t)name.size;
    memcpy(topic->name, name.data, name.size);
    atomic_init(&topic->last_trip_ns, now_ns);
    akl_heap_push(&table->by_eviction, &topic->eviction, rank_of(topic));

    topic_link *bucket = &buckets[topic->hash & table->bucket_mask];
    atomic_init(&topic->next, follow(bucket));
    point(bucket, topic);
    return topic;
}

void akl_topics_spread_trips(akl_topic_table *table, const akl_environment *environment,
                             akl_topic *topic)
{
    if (akl_tally_stripes(&topic->trips) || table->spread_count == MOST_SPREAD_TOPICS)
        return;
    akl_tally_stripe *stripes = akl_allocate_zeroed(
        environment, AKL_TALLY_STRIPES * sizeof *stripes, _Alignof(akl_tally_stripe));
    if (stripes) {
        akl_tally_spread(&topic->trips, stripes);
        table->spread_count++;
    }
}

void akl_topics_unlock(akl_topic_table *table, const akl_environment *environment)
{
    akl_topic *retired = table->retired_count >= RETIRED_PER_GRACE_PERIOD ? table->retired : NULL;

    if (retired) {
        table->retired = NULL;
        table->retired_count = 0;
    }
    pthread_mutex_unlock(&table->mutex);
    if (retired) {
        urcu_bp_synchronize_rcu();
#ifdef AKL_TSAN
        __tsan_acquire(&akl_grace_period);
#endif
        free_retired(retired, environment);
    }
}

uint64_t akl_topics_total_trips(akl_topic_table *table)
{
    pthread_mutex_lock(&table->mutex);
    uint64_t total = table->trips_of_absent;
    for (size_t i = 0; i < table->by_eviction.count; i++)
        total += akl_tally_read(&akl_topics_at(table, i)->trips);
    pthread_mutex_unlock(&table->mutex);
    return total;
}

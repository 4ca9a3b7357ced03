/* Listing a breaker's topics from a copy, so that the visitor runs under no lock. */
#include <ackline/extension.h>
#include <string.h>

#include "engine/breaker/breaker.h"

/* Relaxed: the mutex is held, and what changes without it is only a sample. */
static ackline_tripped_topic describe(const akl_topic *topic, uint64_t now_ns)
{
    const uint64_t word = atomic_load_explicit(&topic->word, memory_order_relaxed);
    const uint64_t open_ns = akl_time_left_open(
        word, atomic_load_explicit(&topic->open_until_ns, memory_order_relaxed), now_ns);
    const bool has_cooled = akl_circuit_of(word) == ACKLINE_CIRCUIT_OPEN && !open_ns;

    return (ackline_tripped_topic){
        .struct_size = sizeof(ackline_tripped_topic),
        .state = has_cooled ? ACKLINE_CIRCUIT_HALF_OPEN : akl_circuit_of(word),
        .trips = akl_tally_read(&topic->trips),
        .open_ns = open_ns,
    };
}

/* Under the mutex. The names follow the array in the same block. */
static ackline_tripped_topic *copy_topics(ackline_breaker *breaker, size_t count, uint64_t now_ns)
{
    size_t size = count * sizeof(ackline_tripped_topic);
    for (size_t i = 0; i < count; i++)
        size += akl_topics_at(&breaker->table, i)->size;

    ackline_tripped_topic *copies =
        akl_allocate(breaker->environment, size, _Alignof(ackline_tripped_topic));
    if (!copies)
        return NULL;
    unsigned char *name = (unsigned char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        const akl_topic *topic = akl_topics_at(&breaker->table, i);
        copies[i] = describe(topic, now_ns);
        copies[i].topic = (ackline_bytes){memcpy(name, topic->name, topic->size), topic->size};
        name += topic->size;
    }
    return copies;
}

ackline_status ackline_breaker_list(ackline_breaker *breaker,
                                    bool (*visit)(const ackline_tripped_topic *topic, void *user),
                                    void *user)
{
    if (!breaker || !visit)
        return ackline_set_error(ACKLINE_INVALID, "%s is NULL", breaker ? "visit" : "breaker");
    if (akl_is_forked(breaker->environment))
        return ACKLINE_FORKED;

    const uint64_t now_ns = akl_now(breaker->environment);
    pthread_mutex_lock(&breaker->table.mutex);
    const size_t count = breaker->table.by_eviction.count;
    ackline_tripped_topic *copies = count ? copy_topics(breaker, count, now_ns) : NULL;
    pthread_mutex_unlock(&breaker->table.mutex);

    if (count && !copies)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory to list %zu topics", count);
    for (size_t i = 0; i < count && visit(&copies[i], user); i++)
        continue;
    akl_release(breaker->environment, copies);
    return ACKLINE_OK;
}

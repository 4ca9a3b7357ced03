/*
 * The bus: a hash table of queues, split into shards that each have a lock.
 *
 * Finding a topic's queue, making it and changing it all happen under its shard's lock, so writers
 * and readers that meet on a new topic make one queue. A queue exists only while it has a message
 * or a waiting reader, so an endless run of reply topics costs nothing once they are read.
 * Messages are copied and freed outside the lock, and a waiting reader does not hold it.
 */
#include "bus.h"

#include <ackline/extension.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <xxhash.h>

#include "engine/base/deadline.h"
#include "engine/base/structs.h"
#include "owned_message.h"

enum {
    SHARDS = 64,
    SHARD_BUCKETS = 256
};

typedef struct queue {
    struct queue *next; /* in its bucket */
    uint64_t hash;
    akl_owned_message *oldest, *newest;
    size_t bytes;
    uint32_t messages, readers;
    pthread_cond_t changed;
    size_t topic_size;
    char topic[ACKLINE_MAX_TOPIC_BYTES];
} queue;

typedef struct shard {
    pthread_mutex_t lock;
    bool closed;
    queue *spare; /* a reader that keeps up empties its queue after every message */
    queue *buckets[SHARD_BUCKETS];
} shard;

struct ackline_bus {
    ackline_bus_options options;
    uint64_t seed;
    unsigned forks;
    shard shards[SHARDS];
    _Atomic size_t bytes; /* relaxed: a budget, which guards no data */
    _Atomic size_t holders;
};

#define FAILURE(flag_bits, why, text)                                                              \
    ACKLINE_SETTLEMENT(.flags = (flag_bits), .outcome = ACKLINE_FAILED,                            \
                       .cause = ACKLINE_CAUSE_##why, .reason = (text))

static const ackline_settlement topic_full =
    FAILURE(ACKLINE_CONFIRMATION_RETRIABLE, REJECTED, "the bus topic is full");
static const ackline_settlement bus_full =
    FAILURE(ACKLINE_CONFIRMATION_RETRIABLE, REJECTED, "the bus is full");
static const ackline_settlement no_memory =
    FAILURE(ACKLINE_CONFIRMATION_RETRIABLE, REJECTED, "the bus is out of memory");
static const ackline_settlement bus_closed = FAILURE(0, CLOSED, "the bus is closed");

/* Written only in a new child, while it has one thread. */
static unsigned forks;
static bool counting_forks;

static void count_fork(void)
{
    forks++;
}

static void start_counting_forks(void)
{
    counting_forks = pthread_atfork(NULL, NULL, count_fork) == 0;
}

ackline_status akl_bus_check(const ackline_bus *bus)
{
    if (!bus)
        return ackline_set_error(ACKLINE_INVALID, "bus is NULL");
    if (bus->forks != forks)
        return ackline_set_error(ACKLINE_FORKED, "the bus was made before this process forked");
    return ACKLINE_OK;
}

static queue *queue_create(const ackline_allocator *allocator)
{
    queue *self = allocator->allocate(sizeof *self, alignof(queue), allocator->user);
    if (!self)
        return NULL;
    *self = (queue){.changed = PTHREAD_COND_INITIALIZER};
    return self;
}

static void queue_append(queue *self, akl_owned_message *owned)
{
    *(self->oldest ? &self->newest->next : &self->oldest) = owned;
    self->newest = owned;
    self->messages++;
    self->bytes += owned->size;
    if (self->readers)
        pthread_cond_signal(&self->changed);
}

static akl_owned_message *queue_take(queue *self)
{
    akl_owned_message *owned = self->oldest;
    self->oldest = owned->next;
    self->messages--;
    self->bytes -= owned->size;
    return owned;
}

static void queue_destroy(queue *self, const ackline_allocator *allocator)
{
    while (self->oldest)
        ackline_bus_release(&queue_take(self)->message);
    pthread_cond_destroy(&self->changed);
    allocator->release(self, allocator->user);
}

/* A topic whose shard is locked. */
typedef struct place {
    ackline_bus *bus;
    shard *shard;
    queue **bucket;
    queue *queue; /* NULL while the topic has none */
    ackline_bytes topic;
    uint64_t hash;
} place;

static bool is_queue_of(const queue *candidate, const place *at)
{
    return candidate->hash == at->hash && candidate->topic_size == at->topic.size &&
           memcmp(candidate->topic, at->topic.data, at->topic.size) == 0;
}

static place place_enter(ackline_bus *bus, ackline_bytes topic)
{
    place at = {.bus = bus, .topic = topic.size ? topic : ackline_text("")};
    at.hash = XXH3_64bits_withSeed(at.topic.data, at.topic.size, bus->seed);
    at.shard = &bus->shards[at.hash % SHARDS];
    at.bucket = &at.shard->buckets[at.hash / SHARDS % SHARD_BUCKETS];

    pthread_mutex_lock(&at.shard->lock);
    at.queue = *at.bucket;
    while (at.queue && !is_queue_of(at.queue, &at))
        at.queue = at.queue->next;
    return at;
}

static bool place_ensure_queue(place *at)
{
    if (at->queue)
        return true;
    at->queue = at->shard->spare ? at->shard->spare : queue_create(&at->bus->options.allocator);
    if (!at->queue)
        return false;
    at->shard->spare = NULL;
    at->queue->hash = at->hash;
    at->queue->topic_size = at->topic.size;
    memcpy(at->queue->topic, at->topic.data, at->topic.size);
    at->queue->next = *at->bucket;
    *at->bucket = at->queue;
    return true;
}

static void place_leave(place *at)
{
    queue *surplus = NULL;
    if (at->queue && !at->queue->oldest && !at->queue->readers) {
        queue **link = at->bucket;
        while (*link != at->queue)
            link = &(*link)->next;
        *link = at->queue->next;
        surplus = at->shard->spare;
        at->shard->spare = at->queue;
    }
    pthread_mutex_unlock(&at->shard->lock);
    if (surplus)
        queue_destroy(surplus, &at->bus->options.allocator);
}

ackline_status akl_bus_check_size(const ackline_bus *bus, const ackline_message *message)
{
    const size_t size = akl_owned_message_size(message);
    if (size > bus->options.max_topic_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the message needs %zu bytes on the bus, and a topic holds %zu",
                                 size, bus->options.max_topic_bytes);
    return ACKLINE_OK;
}

static bool reserve_bytes(ackline_bus *bus, size_t size)
{
    size_t used = atomic_load_explicit(&bus->bytes, memory_order_relaxed);
    do {
        if (size > bus->options.max_bytes - used)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&bus->bytes, &used, used + size,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

static const ackline_settlement *put(place *at, akl_owned_message *owned)
{
    const ackline_bus_options *limits = &at->bus->options;
    if (at->shard->closed)
        return &bus_closed;
    if (!place_ensure_queue(at))
        return &no_memory;
    if (at->queue->messages == limits->max_topic_messages ||
        owned->size > limits->max_topic_bytes - at->queue->bytes)
        return &topic_full;
    if (!reserve_bytes(at->bus, owned->size))
        return &bus_full;
    queue_append(at->queue, owned);
    return NULL;
}

const ackline_settlement *akl_bus_deliver(ackline_bus *bus, const ackline_message *message)
{
    akl_owned_message *owned = akl_owned_message_create(message, &bus->options.allocator);
    if (!owned)
        return &no_memory;

    place at = place_enter(bus, message->topic);
    const ackline_settlement *failure = put(&at, owned);
    place_leave(&at);
    if (failure)
        ackline_bus_release(&owned->message);
    return failure;
}

static void await_message(place *at, uint64_t timeout_ns)
{
    const struct timespec deadline = akl_timespec(akl_deadline_after(timeout_ns));
    /* A reader cancelled in the wait would die holding the lock. */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

    at->queue->readers++;
    int error = 0;
    while (!at->queue->oldest && !at->shard->closed && !error)
        error = pthread_cond_clockwait(&at->queue->changed, &at->shard->lock, CLOCK_MONOTONIC,
                                       &deadline);
    at->queue->readers--;

    pthread_setcancelstate(cancel_state, NULL);
}

static bool has_message(const place *at)
{
    return at->queue && at->queue->oldest;
}

static ackline_status get(place *at, uint64_t timeout_ns, const ackline_message **out)
{
    if (!has_message(at) && !at->shard->closed && timeout_ns) {
        if (!place_ensure_queue(at))
            return ackline_set_error(ACKLINE_NO_MEMORY, "no memory to wait on a bus topic");
        await_message(at, timeout_ns);
    }
    if (!has_message(at))
        return at->shard->closed ? ACKLINE_CLOSED : ACKLINE_TIMEOUT;

    const akl_owned_message *owned = queue_take(at->queue);
    atomic_fetch_sub_explicit(&at->bus->bytes, owned->size, memory_order_relaxed);
    *out = &owned->message;
    return ACKLINE_OK;
}

static ackline_status check_topic(ackline_bytes topic)
{
    if (topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the topic has %zu bytes; the limit is %d",
                                 topic.size, ACKLINE_MAX_TOPIC_BYTES);
    if (topic.size && !topic.data)
        return ackline_set_error(ACKLINE_INVALID, "the topic has a size but NULL data");
    if (topic.size && memchr(topic.data, '\0', topic.size))
        return ackline_set_error(ACKLINE_INVALID, "the topic contains a NUL byte");
    return ACKLINE_OK;
}

ackline_status ackline_bus_receive(ackline_bus *bus, ackline_bytes topic, uint64_t timeout_ns,
                                   const ackline_message **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = akl_bus_check(bus);
    if (status == ACKLINE_OK)
        status = check_topic(topic);
    if (status != ACKLINE_OK)
        return status;

    place at = place_enter(bus, topic);
    status = get(&at, timeout_ns, out);
    place_leave(&at);
    return status;
}

/* The bus asks for no alignment beyond malloc's. */
static void *libc_allocate(size_t size, size_t alignment, void *user)
{
    (void)alignment;
    (void)user;
    return malloc(size);
}

static void libc_release(void *memory, void *user)
{
    (void)user;
    free(memory);
}

static ackline_status read_options(ackline_bus_options *ours, const ackline_bus_options *theirs)
{
    const ackline_status status =
        akl_read_struct(ours, sizeof *ours, theirs, "ackline_bus_options");
    if (status != ACKLINE_OK)
        return status;
    if (!ours->allocator.allocate != !ours->allocator.release)
        return ackline_set_error(ACKLINE_INVALID, "an allocator needs both allocate and release");

    if (!ours->allocator.allocate)
        ours->allocator = (ackline_allocator){.allocate = libc_allocate, .release = libc_release};
    if (!ours->max_topic_messages)
        ours->max_topic_messages = 65536;
    if (!ours->max_topic_bytes)
        ours->max_topic_bytes = (size_t)16 << 20;
    if (!ours->max_bytes)
        ours->max_bytes = (size_t)256 << 20;
    if (ours->max_topic_bytes > ours->max_bytes)
        ours->max_topic_bytes = ours->max_bytes;
    return ACKLINE_OK;
}

ackline_status ackline_bus_create(const ackline_bus_options *options, ackline_bus **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_bus_options settings;
    const ackline_status status = read_options(&settings, options);
    if (status != ACKLINE_OK)
        return status;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_counting_forks);
    if (!counting_forks)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the bus's fork handler");

    /* Topics may come from clients, who must not be able to choose their buckets. */
    uint64_t seed;
    if (getentropy(&seed, sizeof seed) != 0)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no random key for the bus: %m");

    const ackline_allocator *allocator = &settings.allocator;
    ackline_bus *bus = allocator->allocate(sizeof *bus, alignof(ackline_bus), allocator->user);
    if (!bus)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a bus");
    memset(bus, 0, sizeof *bus);
    bus->options = settings;
    bus->seed = seed;
    bus->forks = forks;
    atomic_init(&bus->holders, 1);
    for (size_t i = 0; i < SHARDS; i++)
        pthread_mutex_init(&bus->shards[i].lock, NULL);
    *out = bus;
    return ACKLINE_OK;
}

static void shard_close(shard *self)
{
    pthread_mutex_lock(&self->lock);
    self->closed = true;
    for (size_t i = 0; i < SHARD_BUCKETS; i++)
        for (queue *each = self->buckets[i]; each; each = each->next)
            pthread_cond_broadcast(&each->changed);
    pthread_mutex_unlock(&self->lock);
}

static void shard_destroy(shard *self, const ackline_allocator *allocator)
{
    for (size_t i = 0; i < SHARD_BUCKETS; i++)
        for (queue *each = self->buckets[i], *next; each; each = next) {
            next = each->next;
            queue_destroy(each, allocator);
        }
    if (self->spare)
        queue_destroy(self->spare, allocator);
    pthread_mutex_destroy(&self->lock);
}

ackline_status ackline_bus_close(ackline_bus *bus)
{
    const ackline_status status = akl_bus_check(bus);
    for (size_t i = 0; status == ACKLINE_OK && i < SHARDS; i++)
        shard_close(&bus->shards[i]);
    return status;
}

void akl_bus_hold(ackline_bus *bus)
{
    /* Relaxed: the caller's own hold keeps the bus alive. */
    atomic_fetch_add_explicit(&bus->holders, 1, memory_order_relaxed);
}

void akl_bus_drop(ackline_bus *bus)
{
    /* [bus-holders] at both ends: the last holder must see all that the others did. */
    if (atomic_fetch_sub_explicit(&bus->holders, 1, memory_order_acq_rel) != 1)
        return;
    const ackline_allocator allocator = bus->options.allocator;
    for (size_t i = 0; i < SHARDS; i++)
        shard_destroy(&bus->shards[i], &allocator);
    allocator.release(bus, allocator.user);
}

void ackline_bus_destroy(ackline_bus *bus)
{
    if (bus && ackline_bus_close(bus) == ACKLINE_OK)
        akl_bus_drop(bus);
}

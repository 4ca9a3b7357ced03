/* A producer's timer queue: delayed sends that wait, as records, for the pump to take them. */
#ifndef ACKLINE_ENGINE_DISPATCH_SEND_DELAYS_H
#define ACKLINE_ENGINE_DISPATCH_SEND_DELAYS_H

#include <pthread.h>

#include "engine/base/heap.h"
#include "engine/dispatch/record.h"

typedef struct akl_delayed {
    akl_heap_node node;
    uint64_t due_ns, expiry_ns;
    uint64_t ticket;
    ackline_cause dropped; /* why it will not be sent, if it will not */
    bool is_admitted;
    ackline_cause refused; /* once admitted: `dropped`, or the breaker's refusal */
    akl_record *record;    /* in the same allocation */
} akl_delayed;

typedef struct akl_delays {
    pthread_mutex_t mutex;
    akl_heap waiting; /* by due time; dropped entries come first */
    akl_delayed **by_ticket;
    uint32_t *free_tickets;
    uint32_t free_count, ticket_count;
    uint32_t capacity;
    size_t bytes, max_bytes;
    akl_delayed *taken;          /* with the pump, and not yet in a slot */
    uint64_t earliest_expiry_ns; /* no entry expires sooner */
    uint64_t marked_ns, marked_arrivals;
    bool is_closed, has_refused;
    uint64_t accepted;
    _Atomic uint32_t count; /* waiting or taken */
} akl_delays;

void akl_delays_init(akl_delays *delays, uint32_t capacity, size_t max_bytes);
void akl_delays_destroy(akl_delays *delays, ackline_engine *engine);

/* Refuses new entries, and drops those that are not due by `now_ns`. */
void akl_delays_close(akl_delays *delays, uint64_t now_ns);

/* Whether an entry that is dropped, or due by `now_ns`, has yet to reach a slot. */
bool akl_delays_owe(akl_delays *delays, uint64_t now_ns);

/* Whether an entry that will not be sent has yet to reach a slot. */
bool akl_delays_has_dropped(akl_delays *delays);

static inline uint32_t akl_delays_count(const akl_delays *delays)
{
    /* [delays-count] acquire: an entry that has left shows in its slot. */
    return atomic_load_explicit(&delays->count, memory_order_acquire);
}

/* The pump. Drops the entries whose time is up, and returns when to call again. */
uint64_t akl_delays_expire(akl_delays *delays, uint64_t now_ns);

/* The pump. Marks the entries due by `now_ns`. Returns the first due time, or UINT64_MAX. */
uint64_t akl_delays_mark_due(akl_delays *delays, uint64_t now_ns);

/* The pump. A dropped entry, else the one it took before, else a marked one, else NULL. */
akl_delayed *akl_delays_peek(akl_delays *delays, bool may_take_marked);

/* The pump, once the entry is in a slot. True if a refused sender should now be told of room. */
bool akl_delays_finish(akl_delays *delays, ackline_engine *engine, akl_delayed *entry);

#endif

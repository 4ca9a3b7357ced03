/*
 * A lane carries one producer's settled messages from its pump to whoever confirms them.
 *
 * The pump publishes a batch by raising one counter. Consumers take one message at a time from a
 * shared cursor, so a callback that blocks keeps nothing from the others.
 *
 * Lanes belong to the engine and outlive their producers. Anyone may read a lane's counters, and
 * pins it to touch its producer: destroying a producer waits until there is no pin.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_LANE_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_LANE_H

#include <ackline/base.h>

#include "ring/cpu.h"

#define AKL_MAX_PRODUCERS 1024

#define AKL_WRITABLE_DUE 1u
#define AKL_WRITABLE_CALL 2u

typedef struct akl_lane {
    /* Written by the pump. */
    AKL_APART _Atomic uint64_t published;
    _Atomic uint32_t writable; /* whether on_writable is due, and the calls under way */

    /* Written by the consumers. */
    AKL_APART _Atomic uint64_t cursor; /* the next entry to take */

    AKL_APART _Atomic uint32_t pins;
    _Atomic(ackline_producer *) producer;
    ackline_engine *engine;
    bool in_use; /* under the engine's control mutex */
} akl_lane;

/* A thread that runs confirmations: a worker of the pool, or one of the host's in poll mode. */
typedef struct akl_consumer {
    bool is_searching; /* a worker that the pool counts as looking for work */
    bool is_worker;
    bool stood_aside; /* set when a worker left a lane to another that is making short work of it */
} akl_consumer;

/* NULL, with nothing to unpin, if the lane has no producer. */
ackline_producer *akl_lane_pin(akl_lane *lane);
void akl_lane_unpin(akl_lane *lane);

/* Instead of a pin, under the engine's control mutex, which guards every change to it. */
static inline ackline_producer *akl_lane_producer_locked(const akl_lane *lane)
{
    return atomic_load_explicit(&lane->producer, memory_order_relaxed);
}

/* Parts the lane from its producer, and waits until it has no pin. */
void akl_lane_vacate(akl_lane *lane);

/* Relaxed: callers that must not miss work fence first. Consuming does its own acquire. */
static inline uint64_t akl_lane_backlog_approx(const akl_lane *lane)
{
    const uint64_t cursor = atomic_load_explicit(&lane->cursor, memory_order_relaxed);
    const uint64_t published = atomic_load_explicit(&lane->published, memory_order_relaxed);
    return published > cursor ? published - cursor : 0;
}

static inline bool akl_lane_has_work_approx(const akl_lane *lane)
{
    return akl_lane_backlog_approx(lane) ||
           (atomic_load_explicit(&lane->writable, memory_order_relaxed) & AKL_WRITABLE_DUE);
}

/* The pump. Each wakes a worker or the host's loop. */
void akl_lane_publish(akl_lane *lane, uint64_t published);
void akl_lane_signal_writable(akl_lane *lane);

/* Runs a due on_writable, and up to `limit` confirmations before `end`. Returns their number. */
size_t akl_lane_consume(akl_lane *lane, uint64_t end, size_t limit, akl_consumer *consumer);

#endif

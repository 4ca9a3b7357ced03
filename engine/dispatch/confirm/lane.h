/*
 * A lane carries one producer's settled messages from its pump to whoever confirms them.
 *
 * The pump publishes a batch by raising one counter. Consumers take one message at a time from a
 * shared cursor, so a callback that blocks keeps nothing from the others.
 *
 * Lanes belong to the engine and outlive their producers. Anyone may read a lane's counters, and
 * needs a visit to touch its producer: destroying a producer waits for its pins.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_LANE_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_LANE_H

#include <ackline/base.h>

#include "engine/dispatch/confirm/cursor.h"

#define AKL_MAX_PRODUCERS 1024

#define AKL_WRITABLE_DUE 1u
#define AKL_WRITABLE_CALL 2u

typedef struct akl_lane {
    /* Written by the pump. */
    AKL_APART _Atomic uint64_t published;
    _Atomic uint32_t writable; /* whether on_writable is due, and the calls under way */

    /* Written by the consumers. */
    AKL_APART akl_cursor cursor;

    AKL_APART _Atomic uint32_t pins;
    _Atomic(ackline_producer *) producer;
    ackline_engine *engine;
    bool in_use; /* under the engine's control mutex */
} akl_lane;

/* Who is serving. */
typedef struct akl_consumer {
    bool is_searching; /* a worker that the pool counts as looking for work */
    bool is_worker;
    bool may_run;     /* see cursor.h */
    bool is_quick;    /* the callbacks that it last timed were short */
    bool stood_aside; /* set when a worker left a lane to another that is making short work of it */
} akl_consumer;

/* NULL, with nothing to leave, if the lane has no producer. */
ackline_producer *akl_lane_pin(akl_lane *lane);
void akl_lane_unpin(akl_lane *lane);

/* Instead of a visit, under the engine's control mutex, which guards every change to it. */
static inline ackline_producer *akl_lane_producer_locked(const akl_lane *lane)
{
    return atomic_load_explicit(&lane->producer, memory_order_relaxed);
}

/* Parts the lane from its producer, and waits for the pins to leave. */
void akl_lane_vacate(akl_lane *lane);

/* Relaxed: callers that must not miss work fence first. Serving does its own acquire. */
static inline uint64_t akl_lane_backlog_approx(const akl_lane *lane)
{
    const uint64_t cursor = akl_cursor_next_approx(&lane->cursor);
    const uint64_t published = atomic_load_explicit(&lane->published, memory_order_relaxed);
    return published > cursor ? published - cursor : 0;
}

static inline bool akl_lane_has_work_approx(const akl_lane *lane)
{
    return akl_lane_backlog_approx(lane) ||
           (atomic_load_explicit(&lane->writable, memory_order_relaxed) & AKL_WRITABLE_DUE);
}

/*
 * For one who has asked to hear of a freed slot and fenced, before it looks for one. A run
 * announces slots without a fence, so it may have missed the request, and the wait must then be
 * short.
 */
uint64_t akl_lane_bound_wait(const akl_lane *lane, uint64_t deadline_ns);

/* The pump. Each wakes a worker or the host's loop. */
void akl_lane_publish(akl_lane *lane, uint64_t published);
void akl_lane_signal_writable(akl_lane *lane);

/* Runs a due on_writable, and up to `limit` confirmations before `end`. Returns their number. */
size_t akl_lane_consume(akl_lane *lane, uint64_t end, size_t limit, akl_consumer *consumer);

#endif

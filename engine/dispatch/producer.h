/* A producer's insides. */
#ifndef ACKLINE_ENGINE_DISPATCH_PRODUCER_H
#define ACKLINE_ENGINE_DISPATCH_PRODUCER_H

#include "engine/breaker/breaker.h"
#include "engine/dispatch/engine.h"
#include "engine/dispatch/health.h"
#include "engine/dispatch/pump/pump.h"
#include "engine/dispatch/send/delays.h"
#include "engine/dispatch/slots.h"
#include "engine/telemetry/latency.h"

#define AKL_MAX_NAME_BYTES 255

/* The room that refused senders wait for: the fewest lines any needs, above who they are. */
#define AKL_WANTED_BY_HOST 1u   /* through on_writable */
#define AKL_WANTED_BY_WAITER 2u /* inside ackline_send_wait */
#define AKL_WANTED_LINES_SHIFT 2

struct ackline_producer {
    /* Read-only, or nearly. */
    ackline_engine *engine;
    uint32_t fork_generation;
    bool is_inline, is_fail_fast, is_timed;
    bool has_exact_times; /* for the latency metric; a transport makes do with the coarse clock */
    akl_layout empty_record; /* of a message with nothing in it */
    size_t max_bytes;        /* the option, or less if the ring is small */
    size_t max_stored_bytes; /* the same with the headers' sizes, for the ring's sake alone */
    size_t max_message_bytes;
    ackline_bytes topic, id_header;
    ackline_transport transport;
    void *state;
    void (*on_confirm)(const ackline_confirmation *confirmation, void *user); /* or the engine's */
    void *user;
    akl_lane *lane;
    akl_slots slots;
    _Atomic bool is_closing; /* set after the ring and the timer queue are closed */
    _Atomic bool must_give_up;
    _Atomic bool refuses_all;      /* it is fail-fast, and down */
    _Atomic bool has_new_timeouts; /* in records that the pump may not have seen */
    _Atomic bool needs_slot;       /* the pump sleeps until one is freed */
    _Atomic uint64_t close_deadline_ns;
    _Atomic(pthread_t) pump_thread; /* zero unless the pump is running */

    ackline_breaker breaker;
    akl_ring ring;

    AKL_APART akl_parker parker;
    _Atomic uint32_t wanted;
    akl_event room;

    AKL_APART _Atomic uint64_t refused[ACKLINE_INVALID + 1]; /* by status */
    AKL_APART _Atomic uint64_t outcomes[ACKLINE_UNKNOWN + 1];
    _Atomic uint64_t inline_tickets, inline_accepted;
    AKL_APART akl_latency latency; /* empty unless the engine is TIMED */

    AKL_APART akl_pump pump;
    _Atomic bool gave_up;     /* close's deadline cost a message its chance */
    _Atomic bool is_finished; /* the pump has ended, or will never start */

    akl_delays delays;
    akl_health health;
    bool has_thread; /* under the engine's control mutex */
    pthread_t thread;
    cpu_set_t cpus;
    uint64_t serial; /* unique in the engine */
    char name[AKL_MAX_NAME_BYTES + 1];
    char system[AKL_MAX_NAME_BYTES + 1];
    char topic_text[ACKLINE_MAX_TOPIC_BYTES + 1];
};

AKL_INLINE ackline_status akl_check_producer(const ackline_producer *producer)
{
    if (AKL_UNLIKELY(!producer)) {
        ackline_set_error(ACKLINE_INVALID, "producer is NULL");
        return ACKLINE_INVALID;
    }
    return AKL_UNLIKELY(producer->fork_generation != akl_fork_generation) ? ACKLINE_FORKED
                                                                          : ACKLINE_OK;
}

AKL_INLINE ackline_bytes akl_wire_topic(const ackline_producer *producer,
                                        const ackline_message *message)
{
    return message->topic.size ? message->topic : producer->topic;
}

/* Relaxed: [lane-publish], or the thread's own order, puts the count before the callback. */
static inline void akl_count_outcome(ackline_producer *producer, ackline_outcome outcome,
                                     uint64_t count)
{
    atomic_fetch_add_explicit(&producer->outcomes[outcome], count, memory_order_relaxed);
}

AKL_INLINE bool akl_refuses_all(const ackline_producer *producer)
{
    /* Relaxed: a change that overlaps the caller may count as before it or after. */
    return AKL_UNLIKELY(atomic_load_explicit(&producer->refuses_all, memory_order_relaxed));
}

/* Where ackline_send_wait sleeps. In poll mode it must also wake to serve confirmations. */
static inline akl_event *akl_room_event(ackline_producer *producer)
{
    return akl_is_polled(producer->engine) ? &producer->engine->progress : &producer->room;
}

/* The pump. Relaxed: a hint to look at close's deadline now, not at the end of the batch. */
AKL_INLINE bool akl_must_stop_offering(const ackline_producer *producer)
{
    return AKL_UNLIKELY(atomic_load_explicit(&producer->must_give_up, memory_order_relaxed)) &&
           !producer->pump.has_given_up;
}

/* After freeing slots, and a fence. */
AKL_INLINE void akl_announce_free_slots(ackline_producer *producer)
{
    akl_event_notify_fenced(&producer->engine->progress);
    /* [needs-slot] relaxed: the caller's fence and the pump's order it. */
    if (AKL_UNLIKELY(atomic_load_explicit(&producer->needs_slot, memory_order_relaxed)) &&
        atomic_exchange_explicit(&producer->needs_slot, false, memory_order_relaxed))
        akl_unpark(&producer->parker);
}

/* Under the engine's control mutex. */
ackline_status akl_producer_start(ackline_producer *producer);

/* Says that the pump has ended, or will never start. */
void akl_producer_finish(ackline_producer *producer);

/* Once it is finished and drained. */
void akl_producer_free(ackline_producer *producer);

#endif

/*
 * Flush and close.
 *
 * Both wait for a watermark. An accepted message moves from the ring or the timer queue into a
 * slot, and is in the slot before it is out of the other. So once the pump is past the watermark,
 * one pass over the slots meets every message that is still owed, and nothing can appear behind
 * the pass. No count has to reach zero, so later sends cannot hold a flush up.
 */
#include "engine/dispatch/producer.h"

typedef struct watermark {
    uint64_t serial; /* of the producer, in case its lane has changed hands */
    uint64_t position;
} watermark;

typedef struct awaited {
    ackline_producer *producer;
    uint64_t position, due_ns;
    bool is_past_pump;
    uint32_t next_slot;
} awaited;

static bool wait_until(bool (*is_done)(awaited *), awaited *what, uint64_t deadline_ns)
{
    enum {
        EAGER_WAITS = 4,
        DOZE_NS = 50000
    };
    ackline_engine *engine = what->producer->engine;

    for (unsigned waits = 0; !is_done(what);) {
        if (akl_deadline_passed(deadline_ns))
            return false;
        if (akl_is_polled(engine) && akl_poll_serve(engine, 1))
            continue;
        const uint32_t key = akl_event_key(&engine->progress);
        if (is_done(what))
            break;
        if (akl_is_polled(engine) && akl_engine_has_work_approx(engine))
            continue;
        akl_event_wait(&engine->progress, key, deadline_ns);
        /* Every confirmation wakes a waiter, so one that keeps being woken looks less often. */
        if (!akl_is_polled(engine) && ++waits > EAGER_WAITS)
            akl_nap(DOZE_NS);
    }
    return true;
}

static bool is_confirmed(awaited *what)
{
    ackline_producer *producer = what->producer;
    const akl_slots *slots = &producer->slots;

    if (!what->is_past_pump) {
        if (!producer->is_inline && akl_ring_head(&producer->ring) < what->position)
            return false;
        if (akl_delays_count(&producer->delays) && akl_delays_owe(&producer->delays, what->due_ns))
            return false;
        what->is_past_pump = true;
    }
    what->next_slot = akl_slots_find_owed(slots, what->next_slot, what->position, what->due_ns);
    return what->next_slot == slots->capacity;
}

static uint64_t accepted_so_far(const ackline_producer *producer)
{
    /* Relaxed: it includes every send that returned before the caller began. */
    return producer->is_inline
               ? atomic_load_explicit(&producer->inline_tickets, memory_order_relaxed)
               : akl_ring_claimed_position(&producer->ring);
}

ackline_status ackline_engine_flush(ackline_engine *engine, uint64_t timeout_ns)
{
    const ackline_status status = akl_check_may_wait(engine, "ackline_engine_flush");
    if (status != ACKLINE_OK)
        return status;

    const uint64_t deadline_ns = akl_deadline_after(timeout_ns),
                   now_ns = akl_now(&engine->environment);
    const uint32_t count = akl_lane_count(engine);
    watermark marks[AKL_MAX_PRODUCERS];

    for (uint32_t i = 0; i < count; i++) {
        ackline_producer *producer = akl_lane_pin(engine->lanes[i]);
        marks[i] = (watermark){0};
        if (!producer)
            continue;
        marks[i] = (watermark){producer->serial, accepted_so_far(producer)};
        /* An injected clock may have jumped without the pump's knowing. */
        if (akl_delays_count(&producer->delays))
            akl_unpark(&producer->parker);
        akl_lane_unpin(engine->lanes[i]);
    }

    bool is_done = true;
    for (uint32_t i = 0; i < count && is_done; i++) {
        awaited what = {akl_lane_pin(engine->lanes[i]), marks[i].position, now_ns, false, 0};
        if (!what.producer)
            continue;
        if (what.producer->serial == marks[i].serial)
            is_done = wait_until(is_confirmed, &what, deadline_ns);
        akl_lane_unpin(engine->lanes[i]);
    }
    return is_done ? ACKLINE_OK : ACKLINE_TIMEOUT;
}

void akl_producer_finish(ackline_producer *producer)
{
    akl_health_close(&producer->health);
    /* [finished] release: the transport has stopped, and all it settled is in a slot. */
    atomic_store_explicit(&producer->is_finished, true, memory_order_release);
    akl_fence(); /* [event] [poll-signal] */
    if (akl_is_polled(producer->engine))
        akl_poll_signal_fenced(producer->engine);
    else
        akl_event_notify_fenced(&producer->engine->progress);
}

/* Under the control mutex. */
static void begin_close(ackline_producer *producer, uint64_t deadline_ns, uint64_t now_ns)
{
    /* Relaxed: only written under the mutex, and [unpark] tells the pump. */
    if (deadline_ns < atomic_load_explicit(&producer->close_deadline_ns, memory_order_relaxed))
        atomic_store_explicit(&producer->close_deadline_ns, deadline_ns, memory_order_relaxed);
    akl_ring_close(&producer->ring);
    akl_delays_close(&producer->delays, now_ns);
    /* [closing] release. */
    atomic_store_explicit(&producer->is_closing, true, memory_order_release);
    akl_fence(); /* [inline-close] [event] */
    akl_event_notify_fenced(akl_room_event(producer));
    if (producer->has_thread)
        akl_unpark(&producer->parker);
    else
        akl_producer_finish(producer);
}

/* Close has begun. */
static awaited everything(ackline_producer *producer)
{
    return (awaited){.producer = producer,
                     .position = producer->is_inline ? AKL_OCCUPANT_DELAYED - 1
                                                     : akl_ring_claimed_position(&producer->ring),
                     .due_ns = UINT64_MAX};
}

static bool owes_nothing(awaited *what)
{
    /* [writable-done] acquire. */
    return is_confirmed(what) &&
           !atomic_load_explicit(&what->producer->lane->writable, memory_order_acquire);
}

static bool has_ended(awaited *what)
{
    /* [finished] acquire. */
    return atomic_load_explicit(&what->producer->is_finished, memory_order_acquire) &&
           owes_nothing(what);
}

static bool is_closed_and(bool (*holds)(awaited *), ackline_producer *producer)
{
    /* [closing] acquire. */
    if (!atomic_load_explicit(&producer->is_closing, memory_order_acquire))
        return false;
    awaited what = everything(producer);
    return holds(&what);
}

static bool every_producer_is_closed_and(bool (*holds)(awaited *), ackline_engine *engine)
{
    bool is_so = true;

    for (uint32_t i = 0; is_so && i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_pin(engine->lanes[i]);
        if (producer) {
            is_so = is_closed_and(holds, producer);
            akl_lane_unpin(engine->lanes[i]);
        }
    }
    return is_so;
}

bool akl_engine_is_finished(ackline_engine *engine)
{
    /* Relaxed: each producer's own flag carries the ordering. */
    return atomic_load_explicit(&engine->is_closing, memory_order_relaxed) &&
           every_producer_is_closed_and(has_ended, engine);
}

static ackline_status await_close(ackline_producer *producer, uint64_t deadline_ns)
{
    awaited what = everything(producer);

    if (!wait_until(has_ended, &what, deadline_ns) && !owes_nothing(&what)) {
        /* Relaxed: a hint. The pump then reads the deadline for itself. */
        atomic_store_explicit(&producer->must_give_up, true, memory_order_relaxed);
        return ACKLINE_TIMEOUT;
    }
    /* The pump met the same deadline, and what it gave up on may be confirmed already. */
    return atomic_load_explicit(&producer->gave_up, memory_order_relaxed) &&
                   akl_deadline_passed(deadline_ns)
               ? ACKLINE_TIMEOUT
               : ACKLINE_OK;
}

static void begin_producer_close(ackline_producer *producer, uint64_t deadline_ns)
{
    ackline_engine *engine = producer->engine;
    const uint64_t now_ns = akl_now(&engine->environment);

    pthread_mutex_lock(&engine->control);
    begin_close(producer, deadline_ns, now_ns);
    pthread_mutex_unlock(&engine->control);
}

ackline_status ackline_producer_close_begin(ackline_producer *producer, uint64_t timeout_ns)
{
    const ackline_status status = akl_check_producer(producer);

    if (status == ACKLINE_OK)
        begin_producer_close(producer, akl_deadline_after(timeout_ns));
    return status;
}

bool ackline_producer_is_closed(ackline_producer *producer)
{
    return akl_check_producer(producer) == ACKLINE_OK && is_closed_and(has_ended, producer);
}

ackline_status ackline_producer_close(ackline_producer *producer, uint64_t timeout_ns)
{
    ackline_status status = akl_check_producer(producer);

    if (status == ACKLINE_OK)
        status = akl_check_may_wait(producer->engine, "ackline_producer_close");
    if (status != ACKLINE_OK)
        return status;

    const uint64_t deadline_ns = akl_deadline_after(timeout_ns);
    const bool owed_nothing = is_closed_and(owes_nothing, producer);

    begin_producer_close(producer, deadline_ns);
    status = await_close(producer, deadline_ns);
    return owed_nothing ? ACKLINE_OK : status;
}

static void begin_engine_close(ackline_engine *engine, uint64_t deadline_ns)
{
    const uint64_t now_ns = akl_now(&engine->environment);

    pthread_mutex_lock(&engine->control);
    atomic_store_explicit(&engine->is_closing, true, memory_order_relaxed);
    for (uint32_t i = 0; i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_producer_locked(engine->lanes[i]);
        if (producer)
            begin_close(producer, deadline_ns, now_ns);
    }
    pthread_mutex_unlock(&engine->control);

    akl_fence(); /* [poll-signal] */
    if (akl_is_polled(engine))
        akl_poll_signal_fenced(engine);
}

ackline_status ackline_engine_close_begin(ackline_engine *engine, uint64_t timeout_ns)
{
    const ackline_status status = ackline_engine_check(engine);

    if (status == ACKLINE_OK)
        begin_engine_close(engine, akl_deadline_after(timeout_ns));
    return status;
}

ackline_status ackline_engine_close(ackline_engine *engine, uint64_t timeout_ns)
{
    ackline_status status = akl_check_may_wait(engine, "ackline_engine_close");
    if (status != ACKLINE_OK)
        return status;

    const uint64_t deadline_ns = akl_deadline_after(timeout_ns);
    const bool owed_nothing = every_producer_is_closed_and(owes_nothing, engine);

    begin_engine_close(engine, deadline_ns);
    for (uint32_t i = 0; i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_pin(engine->lanes[i]);
        if (!producer)
            continue;
        if (await_close(producer, deadline_ns) != ACKLINE_OK && !owed_nothing)
            status = ACKLINE_TIMEOUT;
        akl_lane_unpin(engine->lanes[i]);
    }
    return status;
}

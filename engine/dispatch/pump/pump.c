/* The pump's loop: when it works, whom it tells of room, how it sleeps, and how it ends. */
#include "engine/dispatch/pump/pump.h"

#include <sys/prctl.h>

#include "engine/dispatch/producer.h"

/* For waits that nobody will end: the next of a steady stream, a commit, an injected clock. */
#define STEADY_NAP_NS 20000
#define SHORT_NAP_NS 100000
#define LONG_NAP_NS 2000000

static uint64_t close_deadline(const ackline_producer *producer)
{
    /* Relaxed: [unpark] follows each change. */
    return atomic_load_explicit(&producer->close_deadline_ns, memory_order_relaxed);
}

static akl_pump_halt offer_messages(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    akl_pump_halt delayed = AKL_HALT_EMPTY;

    pump->timer_ns = UINT64_MAX;
    pump->recheck_ns = AKL_NEVER;
    if (pump->has_barrier || akl_delays_count(&producer->delays))
        delayed = akl_pump_offer_delayed(producer);
    if (delayed == AKL_HALT_BUSY || delayed == AKL_HALT_NO_SLOT)
        return delayed;

    const akl_pump_halt ring = akl_pump_offer_ring(producer);
    const bool reached_barrier = pump->has_barrier && pump->head >= pump->barrier;
    return delayed == AKL_HALT_NONE || reached_barrier ? AKL_HALT_NONE : ring;
}

static ackline_watch poll_transport(ackline_producer *producer)
{
    ackline_watch watch = {.struct_size = sizeof watch, .fd = -1, .timeout_ns = ACKLINE_FOREVER};

    if (producer->transport.poll && !producer->pump.has_given_up) {
        producer->transport.poll(producer, &watch, producer->state);
        akl_pump_hand_over(producer);
    }
    return watch;
}

/* True if a slot is free. If not, whoever frees one will unpark the pump. */
static bool find_or_await_slot(ackline_producer *producer)
{
    /* [needs-slot] Either this search sees the free slot, or its freer sees the flag. */
    atomic_store_explicit(&producer->needs_slot, true, memory_order_relaxed);
    akl_fence();
    /* A dropped delayed send may be waiting for a spare slot, which the search leaves out. */
    if (akl_delays_has_dropped(&producer->delays))
        producer->pump.recheck_ns =
            akl_least(producer->pump.recheck_ns, akl_deadline_after(LONG_NAP_NS));
    return akl_slots_seek(&producer->slots, &producer->pump.cursor, 0);
}

static bool has_room_for(ackline_producer *producer, uint64_t lines, bool is_about_to_idle)
{
    const akl_ring *ring = &producer->ring;
    const uint64_t capacity = ring->mask + 1;
    const uint64_t room = capacity - (akl_ring_claimed_position(ring) - producer->pump.head);

    if (producer->is_inline)
        return find_or_await_slot(producer);
    /* While more room is on its way, wait for enough to be worth waking a sender for. */
    return room >= lines && (is_about_to_idle || room >= capacity / 4);
}

static void announce_room(ackline_producer *producer, bool is_about_to_idle)
{
    /* [wanted] relaxed: a sender that changes it then unparks the pump. */
    uint32_t wanted = atomic_load_explicit(&producer->wanted, memory_order_relaxed);
    if (!wanted || !has_room_for(producer, wanted >> AKL_WANTED_LINES_SHIFT, is_about_to_idle))
        return;

    wanted = atomic_exchange_explicit(&producer->wanted, 0, memory_order_relaxed);
    if (wanted & AKL_WANTED_BY_HOST)
        akl_lane_signal_writable(producer->lane);
    if (wanted & AKL_WANTED_BY_WAITER)
        akl_event_notify(akl_room_event(producer));
}

static uint64_t sleep_deadline(ackline_producer *producer, const ackline_watch *watch)
{
    const ackline_engine *engine = producer->engine;
    const uint64_t timer_ns = producer->pump.timer_ns;
    uint64_t timeout_ns = watch->timeout_ns;

    if (timer_ns != UINT64_MAX) {
        const uint64_t now = akl_now(&engine->environment);
        timeout_ns = akl_least(timeout_ns, timer_ns > now ? timer_ns - now : 0);
        if (engine->environment.now_ns)
            timeout_ns = akl_least(timeout_ns, LONG_NAP_NS);
    }
    return akl_least(akl_deadline_after(timeout_ns),
                     producer->pump.has_given_up ? AKL_NEVER : close_deadline(producer));
}

/* The host chooses how long this lasts, so it watches all that a sleep would. */
static bool spin_for_work(ackline_producer *producer, uint64_t deadline_ns, struct pollfd watched)
{
    akl_spin *spin = &producer->pump.spin;

    akl_spin_reset(spin);
    while (!akl_parker_was_unparked_approx(&producer->parker) && akl_spin_again(spin)) {
        if (akl_ring_peek(&producer->ring, producer->pump.head))
            return true;
        if (spin->is_yielding &&
            (akl_deadline_passed(deadline_ns) || (watched.fd >= 0 && poll(&watched, 1, 0) > 0)))
            return true;
    }
    return false;
}

static void park(ackline_producer *producer, uint64_t deadline_ns, const struct pollfd *watched)
{
    akl_park(&producer->parker, akl_least(deadline_ns, producer->pump.recheck_ns),
             watched->fd >= 0 ? watched : NULL);
}

/* The napping pumps share one rate of wake-ups, or many of them would take all the CPUs. */
static uint64_t steady_nap_ns(const ackline_engine *engine)
{
    /* Relaxed: a count. */
    const uint64_t others = atomic_load_explicit(&engine->napping_pumps, memory_order_relaxed);

    return akl_least((others + 1) * STEADY_NAP_NS, LONG_NAP_NS);
}

/* In place of a spin: it too spares the senders of a steady stream the cost of waking the pump. */
static void nap_for_record(ackline_producer *producer, uint64_t deadline_ns,
                           const struct pollfd *watched)
{
    akl_pump *pump = &producer->pump;
    _Atomic uint32_t *napping = &producer->engine->napping_pumps;
    const uint64_t end_ns = akl_deadline_after(steady_nap_ns(producer->engine));

    /* Relaxed: a count. */
    atomic_fetch_add_explicit(napping, 1, memory_order_relaxed);
    park(producer, akl_least(deadline_ns, end_ns), watched);
    atomic_fetch_sub_explicit(napping, 1, memory_order_relaxed);
    pump->is_steady = akl_ring_peek(&producer->ring, pump->head) != NULL;
}

static void sleep_for_record(ackline_producer *producer, uint64_t deadline_ns,
                             const struct pollfd *watched)
{
    akl_pump *pump = &producer->pump;

    if (!akl_ring_begin_sleep(&producer->ring, pump->head)) {
        /* A claim without a commit: its sender is descheduled, and has no reason to wake us. */
        if (!akl_ring_peek(&producer->ring, pump->head))
            park(producer, akl_least(deadline_ns, akl_deadline_after(SHORT_NAP_NS)), watched);
        return;
    }
    const uint64_t steady_until_ns =
        akl_deadline_after(steady_nap_ns(producer->engine) + SHORT_NAP_NS / 2);
    pump->batch_limit = 1;
    park(producer, deadline_ns, watched);
    akl_ring_end_sleep(&producer->ring);
    pump->is_steady = !akl_deadline_passed(steady_until_ns);
}

static void idle(ackline_producer *producer, akl_pump_halt halt, const ackline_watch *watch)
{
    const struct pollfd watched = {.fd = (int)watch->fd, .events = (short)watch->events};
    const uint64_t deadline_ns = sleep_deadline(producer, watch);

    if (halt != AKL_HALT_EMPTY) {
        if (halt == AKL_HALT_BUSY || !find_or_await_slot(producer))
            park(producer, deadline_ns, &watched);
    } else if (!producer->pump.spin.budget_ns && producer->pump.is_steady) {
        /* At once: a pump close behind a sender takes away the lines that it is about to fill. */
        nap_for_record(producer, deadline_ns, &watched);
    } else if (!spin_for_work(producer, akl_least(deadline_ns, producer->pump.recheck_ns),
                              watched)) {
        sleep_for_record(producer, deadline_ns, &watched);
    }
}

static void stop_transport(ackline_producer *producer)
{
    producer->pump.has_given_up = true;
    if (producer->transport.stop)
        producer->transport.stop(producer, producer->state);
    akl_pump_settle_abandoned(producer);
    akl_pump_hand_over(producer);
}

static bool has_handled_everything(const ackline_producer *producer)
{
    return !producer->pump.unsettled && !akl_delays_count(&producer->delays) &&
           producer->pump.head == akl_ring_claimed_position(&producer->ring);
}

static void pump_until_closed(ackline_producer *producer)
{
    const bool never_parks = producer->engine->options.flags & ACKLINE_ENGINE_SPIN;
    akl_spin *spin = &producer->pump.spin;

    for (;;) {
        /* [closing] acquire: the ring and the timer queue have had their last entries. */
        const bool is_closing = atomic_load_explicit(&producer->is_closing, memory_order_acquire);
        if (is_closing && !producer->pump.has_given_up &&
            akl_deadline_passed(close_deadline(producer)))
            stop_transport(producer);

        const uint64_t offers = producer->pump.offers;
        const akl_pump_halt halt = offer_messages(producer);
        const ackline_watch watch = poll_transport(producer);
        /* After the poll, so that an answer that has arrived counts. */
        akl_pump_expire(producer, halt);
        announce_room(producer, halt != AKL_HALT_NONE);
        if (is_closing && has_handled_everything(producer))
            return;

        if (offers != producer->pump.offers)
            akl_spin_reset(spin);
        if (halt == AKL_HALT_NONE)
            continue;
        if (never_parks)
            akl_spin_again(spin);
        else if (watch.timeout_ns)
            idle(producer, halt, &watch);
    }
}

void *akl_pump_run(void *argument)
{
    ackline_producer *producer = argument;
    akl_pump *pump = &producer->pump;

    pump->batch_limit = 1;
    pump->spin = akl_engine_spin(producer->engine);
    akl_frame_enter(&pump->frame, &producer->engine->environment, NULL);
    akl_message_reset(&pump->message, pump->headers);
    /* Relaxed, here and below: another thread only needs to find that it is not this one. */
    atomic_store_explicit(&producer->pump_thread, pthread_self(), memory_order_relaxed);
    if (producer->transport.start)
        producer->transport.start(producer, producer->state);
    /* The default of 50 microseconds would be most of a nap. The transport's threads keep it. */
    prctl(PR_SET_TIMERSLACK, 1000);
    pump_until_closed(producer);
    if (!pump->has_given_up)
        stop_transport(producer);
    atomic_store_explicit(&producer->pump_thread, 0, memory_order_relaxed);
    akl_frame_leave(&pump->frame);
    akl_producer_finish(producer);
    return NULL;
}

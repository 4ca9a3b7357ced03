/* Poll mode: the host's loop serves the lanes, and an eventfd tells it when. */
#include <sys/eventfd.h>

#include "engine/dispatch/engine.h"

/*
 * [poll-signal] The flag spares a pump the system call while the host has yet to poll. A pump
 * publishes, fences and sets it; a poll clears it, fences and looks. Relaxed, given the fences.
 */
void akl_poll_signal_fenced(ackline_engine *engine)
{
    if (!atomic_load_explicit(&engine->poll_fd_is_signalled, memory_order_relaxed) &&
        !atomic_exchange_explicit(&engine->poll_fd_is_signalled, true, memory_order_relaxed))
        eventfd_write(engine->poll_fd, 1);
    akl_event_notify_fenced(&engine->progress);
}

static void clear_signal(ackline_engine *engine)
{
    eventfd_t count;
    /* Read even if the flag is clear: a write may land after the poll that cleared it. */
    eventfd_read(engine->poll_fd, &count);
    atomic_store_explicit(&engine->poll_fd_is_signalled, false, memory_order_relaxed);
    akl_fence(); /* [poll-signal] */
}

/* The host's loop may be waiting to hear that close is over, while another thread did the serving.
 * [poll-signal] Serving ends with a fence, so of two that end together, one sees the other's work.
 */
static void signal_if_finished(ackline_engine *engine)
{
    if (!akl_engine_has_work_approx(engine) && akl_engine_is_finished(engine))
        akl_poll_signal_fenced(engine);
}

size_t akl_poll_serve(ackline_engine *engine, size_t limit)
{
    const uint32_t count = akl_lane_count(engine);
    /* Each call starts a lane further on, so that a small limit starves none. Relaxed: a hint. */
    const uint32_t first = atomic_fetch_add_explicit(&engine->poll_turn, 1, memory_order_relaxed);
    uint64_t ends[AKL_MAX_PRODUCERS];
    size_t served = 0;
    bool had_work = false;

    /* Relaxed: only a bound. Serving does the acquire of [lane-publish]. */
    for (uint32_t i = 0; i < count; i++)
        ends[i] = atomic_load_explicit(&engine->lanes[i]->published, memory_order_relaxed);

    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = (uint32_t)(((uint64_t)first + i) % count);
        if (!akl_lane_has_work_approx(engine->lanes[index]))
            continue;
        had_work = true;
        served +=
            akl_lane_consume(engine->lanes[index], ends[index], limit - served, &(akl_consumer){0});
    }
    if (had_work)
        signal_if_finished(engine);
    return served;
}

int ackline_engine_fd(ackline_engine *engine)
{
    return ackline_engine_check(engine) == ACKLINE_OK ? engine->poll_fd : -1;
}

ackline_status ackline_engine_poll(ackline_engine *engine, size_t limit, size_t *served)
{
    const ackline_status status = akl_check_may_wait(engine, "ackline_engine_poll");

    if (served)
        *served = 0;
    if (status != ACKLINE_OK)
        return status;
    if (!akl_is_polled(engine))
        return ackline_set_error(ACKLINE_INVALID, "the engine is not in poll mode");

    clear_signal(engine);
    const size_t count = akl_poll_serve(engine, limit ? limit : SIZE_MAX);
    if (served)
        *served = count;
    if (akl_engine_has_work_approx(engine)) {
        akl_poll_signal_fenced(engine);
        return ACKLINE_OK;
    }
    return akl_engine_is_finished(engine) ? ACKLINE_CLOSED : ACKLINE_OK;
}

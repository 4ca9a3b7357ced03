/* The engine's insides. */
#ifndef ACKLINE_ENGINE_DISPATCH_ENGINE_H
#define ACKLINE_ENGINE_DISPATCH_ENGINE_H

#include "engine/base/error.h"
#include "engine/base/park.h"
#include "engine/base/spin.h"
#include "engine/base/thread.h"
#include "engine/dispatch/pool.h"
#include "engine/metrics/outboxes.h"
#include "engine/observation/log.h"
#include "engine/observation/span.h"

/* How long a destroy lets a close that it has to begin itself run. */
#define AKL_DESTROY_TIMEOUT_NS UINT64_C(10000000000)

struct ackline_engine {
    /* Read-only while the engine runs. */
    ackline_engine_options options; /* with the defaults filled in */
    uint32_t fork_generation;
    int poll_fd;
    char thread_name[8];
    cpu_set_t cpus;
    akl_tracing tracing;

    /* Notified whenever something that flush, close or destroy waits for may have happened. */
    AKL_APART akl_event progress;

    /* Only ever appended to. */
    AKL_APART _Atomic uint32_t lane_count;
    akl_lane *lanes[AKL_MAX_PRODUCERS];

    akl_pool pool;
    AKL_APART _Atomic bool poll_fd_is_signalled;
    _Atomic uint32_t poll_turn;
    AKL_APART akl_weather weather;
    AKL_APART akl_log_limit log_limit;

    /* Guards set-up and start. No callback of the host's but its allocator runs under it. */
    pthread_mutex_t control;
    bool has_threads, is_started;
    uint64_t producers_made;
    _Atomic bool is_closing;

    akl_outbox_watches outboxes;
};

static inline bool akl_is_forked(const ackline_engine *engine)
{
    return engine->fork_generation != akl_fork_generation;
}

static inline bool akl_is_polled(const ackline_engine *engine)
{
    return engine->options.flags & ACKLINE_ENGINE_POLL;
}

static inline uint64_t akl_now(const ackline_engine *engine)
{
    return engine->options.now_ns ? engine->options.now_ns(engine->options.user)
                                  : akl_monotonic_ns();
}

static inline uint32_t akl_lane_count(const ackline_engine *engine)
{
    /* [lane-count] acquire: the lanes below the count are there to read. */
    return atomic_load_explicit(&engine->lane_count, memory_order_acquire);
}

static inline akl_spin akl_engine_spin(ackline_engine *engine)
{
    const bool never_sleeps = engine->options.flags & ACKLINE_ENGINE_SPIN;
    return (akl_spin){.weather = &engine->weather,
                      .budget_ns = never_sleeps ? AKL_NEVER : engine->options.idle_spin_ns};
}

bool akl_engine_has_work_approx(const ackline_engine *engine);

/* Uninitialised, or NULL. Free it with ackline_engine_release. */
void *akl_allocate(const ackline_engine *engine, size_t size, size_t alignment);
void *akl_allocate_zeroed(const ackline_engine *engine, size_t size, size_t alignment);

/* As ackline_engine_check, and ACKLINE_INVALID inside one of the engine's callbacks. */
ackline_status akl_check_may_wait(const ackline_engine *engine, const char *call);

/* For a destroy call: false in a forked child and, with an error logged, inside a callback. */
bool akl_may_destroy(ackline_engine *engine, const char *call);

/* Poll mode: make the descriptor readable and wake those who wait. After a fence. */
void akl_poll_signal_fenced(ackline_engine *engine);

/* Poll mode: serve up to `limit` of the confirmations now waiting. */
size_t akl_poll_serve(ackline_engine *engine, size_t limit);

/* Whether close has begun, every pump has ended and nothing is owed. */
bool akl_engine_is_finished(ackline_engine *engine);

#endif

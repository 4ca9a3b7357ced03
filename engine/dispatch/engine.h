/* The engine's insides. */
#ifndef ACKLINE_ENGINE_DISPATCH_ENGINE_H
#define ACKLINE_ENGINE_DISPATCH_ENGINE_H

#include "engine/base/error.h"
#include "engine/base/event.h"
#include "engine/base/park.h"
#include "engine/base/spin.h"
#include "engine/dispatch/client.h"
#include "engine/dispatch/confirm/pool.h"

/* How long a destroy lets a close that it has to begin itself run. */
#define AKL_DESTROY_TIMEOUT_NS UINT64_C(10000000000)

struct ackline_engine {
    /* Read-only while the engine runs. */
    akl_environment environment;
    ackline_engine_options
        options; /* for what dispatch itself reads, with the defaults filled in */
    int poll_fd;
    akl_tracing tracing;

    /* Notified whenever something that flush, close or destroy waits for may have happened. */
    AKL_APART _Atomic uint32_t napping_pumps;
    AKL_APART akl_event progress;

    /* Only ever appended to. */
    AKL_APART _Atomic uint32_t lane_count;
    akl_lane *lanes[AKL_MAX_PRODUCERS];

    akl_pool pool;
    AKL_APART _Atomic bool poll_fd_is_signalled;
    _Atomic uint32_t poll_turn;
    akl_log log;

    /* Guards set-up and start. No callback of the host's but its allocator runs under it. */
    pthread_mutex_t control;
    bool has_threads, is_started;
    uint64_t producers_made;
    _Atomic bool is_closing;

    pthread_mutex_t clients_mutex;
    pthread_cond_t client_unpinned;
    akl_client *clients;
};

static inline bool akl_is_polled(const ackline_engine *engine)
{
    return engine->options.flags & ACKLINE_ENGINE_POLL;
}

static inline uint32_t akl_lane_count(const ackline_engine *engine)
{
    /* [lane-count] acquire: the lanes below the count are there to read. */
    return atomic_load_explicit(&engine->lane_count, memory_order_acquire);
}

static inline akl_spin akl_engine_spin(ackline_engine *engine)
{
    const bool never_sleeps = engine->options.flags & ACKLINE_ENGINE_SPIN;
    return (akl_spin){.budget_ns = never_sleeps ? AKL_NEVER : engine->options.idle_spin_ns};
}

bool akl_engine_has_work_approx(const ackline_engine *engine);

/* As ackline_engine_check, and ACKLINE_INVALID inside one of the engine's callbacks. */
ackline_status akl_check_may_wait(const ackline_engine *engine, const char *call);

/* Whether `producer`, or for NULL the engine, may be destroyed now. A refusal is logged. */
ackline_status akl_check_destroy(ackline_engine *engine, const ackline_producer *producer,
                                 const char *call);

/* Steps through the clients from NULL to NULL. The one returned stays attached until the
 * next step. */
akl_client *akl_pin_next_client(ackline_engine *engine, akl_client *pinned);

/* Poll mode: make the descriptor readable and wake those who wait. After a fence. */
void akl_poll_signal_fenced(ackline_engine *engine);

/* Whether close has begun, every pump has ended and nothing is owed. */
bool akl_engine_is_finished(ackline_engine *engine);

#endif

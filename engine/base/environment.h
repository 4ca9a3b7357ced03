/* What an engine lends to each of its parts: the host's allocator, clock and thread settings. */
#ifndef ACKLINE_ENGINE_BASE_ENVIRONMENT_H
#define ACKLINE_ENGINE_BASE_ENVIRONMENT_H

#include <ackline/engine.h>
#include <sched.h>

#include "engine/base/deadline.h"
#include "ring/cpu.h"

/* Read-only once it is made. */
typedef struct akl_environment {
    uint64_t (*now_ns)(void *user); /* NULL for the system's clock */
    void *user;
    uint64_t tick_ns; /* the step of the kernel's coarse clock */
    uint32_t fork_generation;
    ackline_allocator allocator;
    char thread_name[8];
    cpu_set_t cpus;
} akl_environment;

/* Starts at one, and is higher in each forked child. A handle remembers the one it was made in. */
extern __attribute__((visibility("hidden"))) uint32_t akl_fork_generation;

ackline_status akl_environment_init(akl_environment *environment,
                                    const ackline_engine_options *options);

static inline bool akl_is_forked(const akl_environment *environment)
{
    return environment->fork_generation != akl_fork_generation;
}

static inline uint64_t akl_now(const akl_environment *environment)
{
    return environment->now_ns ? environment->now_ns(environment->user) : akl_monotonic_ns();
}

/* akl_now to within about a tick of the kernel, either way, at a fraction of the cost. */
AKL_INLINE uint64_t akl_coarse_now(const akl_environment *environment)
{
    /* The coarse clock only lags, so a tick is added: what counts from it is then seldom early. */
    return AKL_UNLIKELY(environment->now_ns)
               ? environment->now_ns(environment->user)
               : akl_clock_ns(CLOCK_MONOTONIC_COARSE) + environment->tick_ns;
}

/* Far more than akl_coarse_now can be behind akl_now. */
#define AKL_COARSE_LAG_NS (AKL_NS_PER_SECOND / 20)

/* By akl_now, which is not read while the time is still far off. */
AKL_INLINE bool akl_time_has_come(const akl_environment *environment, uint64_t time_ns)
{
    return akl_add_saturating(akl_coarse_now(environment), AKL_COARSE_LAG_NS) >= time_ns &&
           akl_now(environment) >= time_ns;
}

/* Uninitialised, or NULL. */
void *akl_allocate(const akl_environment *environment, size_t size, size_t alignment);
void *akl_allocate_zeroed(const akl_environment *environment, size_t size, size_t alignment);

/* NULL is ignored. */
void akl_release(const akl_environment *environment, void *memory);

#endif

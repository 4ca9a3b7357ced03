/* Deadlines in real time, for code outside the core, which cannot link to ring/park.h's. */
#ifndef ACKLINE_ENGINE_BASE_DEADLINE_H
#define ACKLINE_ENGINE_BASE_DEADLINE_H

#include "engine/base/clock.h"

static inline uint64_t akl_monotonic_ns(void)
{
    return akl_clock_ns(CLOCK_MONOTONIC);
}

/* It saturates, so ACKLINE_FOREVER gives ACKLINE_FOREVER. */
static inline uint64_t akl_deadline_after(uint64_t timeout_ns)
{
    const uint64_t now_ns = akl_monotonic_ns();
    return timeout_ns > UINT64_MAX - now_ns ? UINT64_MAX : now_ns + timeout_ns;
}

/* From half of it to all of it, so that clients that failed together do not return together. */
static inline uint64_t akl_jittered(uint64_t backoff_ns)
{
    const uint64_t noise = akl_monotonic_ns() * UINT64_C(0x9E3779B97F4A7C15) >> 16;
    return backoff_ns / 2 + noise % (backoff_ns / 2 + 1);
}

#endif

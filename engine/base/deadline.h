/* Deadlines in real monotonic time. It is all inline, so every library and program shares it. */
#ifndef ACKLINE_ENGINE_BASE_DEADLINE_H
#define ACKLINE_ENGINE_BASE_DEADLINE_H

#include <stdbool.h>

#include "engine/base/clock.h"

#define AKL_NEVER UINT64_MAX

static inline uint64_t akl_monotonic_ns(void)
{
    return akl_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t akl_least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t akl_greatest(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t akl_add_saturating(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t akl_deadline_after(uint64_t timeout_ns)
{
    return timeout_ns == AKL_NEVER ? AKL_NEVER : akl_add_saturating(akl_monotonic_ns(), timeout_ns);
}

static inline bool akl_deadline_passed(uint64_t deadline_ns)
{
    return deadline_ns != AKL_NEVER && akl_monotonic_ns() >= deadline_ns;
}

/* From half of it to all of it, so that clients that failed together do not return together. */
static inline uint64_t akl_jittered(uint64_t backoff_ns)
{
    const uint64_t noise = akl_monotonic_ns() * UINT64_C(0x9E3779B97F4A7C15) >> 16;
    return backoff_ns / 2 + noise % (backoff_ns / 2 + 1);
}

#endif

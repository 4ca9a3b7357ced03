/* The system's clocks, in nanoseconds. It is all inline, so every library and program shares it. */
#ifndef ACKLINE_ENGINE_BASE_CLOCK_H
#define ACKLINE_ENGINE_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define AKL_NS_PER_MS UINT64_C(1000000)
#define AKL_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t akl_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * AKL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t akl_unix_ns(void)
{
    return akl_clock_ns(CLOCK_REALTIME);
}

static inline struct timespec akl_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / AKL_NS_PER_SECOND), (long)(ns % AKL_NS_PER_SECOND)};
}

#endif

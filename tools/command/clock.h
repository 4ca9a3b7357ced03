#ifndef AKL_COMMAND_CLOCK_H
#define AKL_COMMAND_CLOCK_H

#include <stdint.h>
#include <time.h>

#define AKL_NS_PER_MS UINT64_C(1000000)
#define AKL_NS_PER_SECOND UINT64_C(1000000000)

/** The monotonic clock. */
static inline uint64_t akl_command_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * AKL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/** The time since `unix_ns`, to a millisecond; zero if another machine's clock puts it ahead. */
static inline double akl_age_seconds(uint64_t unix_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * AKL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
    uint64_t age_ms = now_ns > unix_ns ? (now_ns - unix_ns) / AKL_NS_PER_MS : 0;
    return (double)age_ms / 1e3;
}

static inline struct timespec akl_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / AKL_NS_PER_SECOND), (long)(ns % AKL_NS_PER_SECOND)};
}

#endif

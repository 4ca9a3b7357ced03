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

static inline struct timespec akl_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / AKL_NS_PER_SECOND), (long)(ns % AKL_NS_PER_SECOND)};
}

#endif

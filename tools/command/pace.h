/* Sending at a fixed rate, on a schedule that never slips. */
#ifndef AKL_COMMAND_PACE_H
#define AKL_COMMAND_PACE_H

#include "engine/base/deadline.h"

#include <stdatomic.h>
#include <sys/prctl.h>

#define AKL_MAX_RATE 1000000000

static inline uint64_t akl_ns_of_seconds(double seconds)
{
    return (uint64_t)(seconds * (double)AKL_NS_PER_SECOND + 0.5);
}

static inline double akl_seconds_of_ns(uint64_t ns)
{
    return (double)ns / (double)AKL_NS_PER_SECOND;
}

static inline double akl_per_second(uint64_t count, uint64_t ns)
{
    return ns ? (double)count / akl_seconds_of_ns(ns) : 0;
}

/** When a message is due, counted from the start. `rate` is from 1 to AKL_MAX_RATE. */
static inline uint64_t akl_pace_due_ns(uint64_t number, uint64_t rate)
{
    return number / rate * AKL_NS_PER_SECOND + number % rate * AKL_NS_PER_SECOND / rate;
}

/** How many are due before `ns`. */
static inline uint64_t akl_pace_count(uint64_t ns, uint64_t rate)
{
    return ns / AKL_NS_PER_SECOND * rate +
           (ns % AKL_NS_PER_SECOND * rate + AKL_NS_PER_SECOND - 1) / AKL_NS_PER_SECOND;
}

/** Call on each sending thread, or its sleeps overshoot by 50 us. */
static inline void akl_pace_begin(void)
{
    prctl(PR_SET_TIMERSLACK, 1UL);
}

/** Sleep until a monotonic time. False, within 50 ms, once `*is_over`, which is read relaxed. */
static inline bool akl_pace_sleep(uint64_t due_ns, atomic_bool *is_over)
{
    while (!atomic_load_explicit(is_over, memory_order_relaxed)) {
        const uint64_t now_ns = akl_monotonic_ns();
        if (now_ns >= due_ns)
            return true;
        const struct timespec pause = akl_timespec(akl_least(due_ns - now_ns, 50 * AKL_NS_PER_MS));
        nanosleep(&pause, NULL);
    }
    return false;
}

#endif

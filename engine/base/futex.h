/* The kernel's wait on a word, until a deadline in real monotonic time. */
#ifndef ACKLINE_ENGINE_BASE_FUTEX_H
#define ACKLINE_ENGINE_BASE_FUTEX_H

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/base/deadline.h"

/* The time left as the kernel wants it: NULL for no limit. */
static inline const struct timespec *akl_time_until(uint64_t deadline_ns, struct timespec *out)
{
    if (deadline_ns == AKL_NEVER)
        return NULL;
    const uint64_t now = akl_monotonic_ns();
    *out = akl_timespec(deadline_ns > now ? deadline_ns - now : 0);
    return out;
}

static inline void akl_futex_wait(const void *word, uint32_t expected, uint64_t deadline_ns)
{
    struct timespec left;
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, akl_time_until(deadline_ns, &left), NULL,
            0);
}

static inline void akl_futex_wake_all(const void *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

#endif

/*
 * Looking for work for a spell before going to sleep.
 *
 * A spinner yields its core, since the thread that would bring it work may need that core. But a
 * thread that has yielded is not woken: beside a busy one it waits out a whole time slice. Under a
 * flood that makes for large batches, and otherwise it is pure delay. So when a spinner gets its
 * core back late, to find little work, all that share its weather turn shy for a while: outside a
 * flood they sleep instead, and the kernel wakes them promptly, on a core that now looks idle.
 */
#ifndef ACKLINE_ENGINE_BASE_SPIN_H
#define ACKLINE_ENGINE_BASE_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Relaxed: it only steers a choice between two correct ways to wait. */
typedef struct akl_weather {
    _Atomic uint64_t shy_until_ns; /* AKL_NEVER where there is no core to spare */
    _Atomic uint64_t shy_ns;
    _Atomic uint64_t flood_until_ns;
} akl_weather;

/* One thread's own; starts as zero but for the first two. */
typedef struct akl_spin {
    akl_weather *weather;
    uint64_t budget_ns; /* AKL_NEVER for a thread that never sleeps */

    uint32_t rounds;
    uint64_t deadline_ns;
    uint64_t work; /* items done since the last spell that got as far as yielding */
    bool was_late; /* the last yield */
    bool is_shy;   /* the spell ended early for that reason */
} akl_spin;

/* Ends the spell, after `work` items were found and done. */
static inline void akl_spin_reset(akl_spin *spin, uint64_t work)
{
    spin->rounds = 0;
    spin->deadline_ns = 0;
    spin->is_shy = false;
    spin->work += work;
}

/* Lets a moment pass. False when it is time to sleep. */
bool akl_spin_again(akl_spin *spin);

/* Whether the spell is past its first moments, and each round already costs a system call. */
static inline bool akl_spin_is_yielding(const akl_spin *spin)
{
    return spin->deadline_ns != 0;
}

#endif

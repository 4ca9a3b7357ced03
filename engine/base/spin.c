#include "engine/base/spin.h"

#include <sched.h>

#include "engine/base/deadline.h"
#include "ring/cpu.h"

#define UNTIMED_ROUNDS 4
#define PAUSES_PER_ROUND 8

/*
 * A thread that has yielded is not woken, and beside a busy one it waits out a whole time slice. So
 * only a spin much longer than the default yields, lest it starve the thread that would bring work.
 */
#define YIELD_AFTER_NS 50000

bool akl_spin_again(akl_spin *spin)
{
    if (spin->rounds < UNTIMED_ROUNDS) {
        spin->rounds++;
    } else {
        if (!spin->budget_ns)
            return false;
        const uint64_t now_ns = akl_monotonic_ns();
        if (!spin->began_ns)
            spin->began_ns = now_ns;
        if (now_ns - spin->began_ns >= spin->budget_ns)
            return false;
        spin->is_yielding = now_ns - spin->began_ns >= YIELD_AFTER_NS;
    }
    if (spin->is_yielding)
        sched_yield();
    else
        for (int i = 0; i < PAUSES_PER_ROUND; i++)
            akl_pause();
    return true;
}

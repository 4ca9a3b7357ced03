#include "engine/base/spin.h"

#include <sched.h>

#include "engine/base/deadline.h"
#include "ring/cpu.h"

#define PAUSING_ROUNDS 4
#define PAUSES_PER_ROUND 8
#define SHORTEST_YIELDING_BUDGET_NS 2000

#define LATE_NS 500000
#define FLOOD_ITEMS 64
#define LATE_FLOOD_ITEMS 2048
#define FLOOD_NS 1000000
#define SHORTEST_SHY_NS (16 * AKL_NS_PER_MS)
#define LONGEST_SHY_NS (4 * AKL_NS_PER_SECOND)

/* For four times as long as the last time, unless there has been a long calm since. */
static void turn_shy(akl_weather *weather, uint64_t ended_ns, uint64_t now_ns)
{
    const uint64_t last_ns = atomic_load_explicit(&weather->shy_ns, memory_order_relaxed);
    const bool is_relapse = last_ns && now_ns - ended_ns < last_ns + AKL_NS_PER_SECOND;
    const uint64_t shy_ns = !is_relapse                ? SHORTEST_SHY_NS
                            : last_ns < LONGEST_SHY_NS ? 4 * last_ns
                                                       : last_ns;

    atomic_store_explicit(&weather->shy_ns, shy_ns, memory_order_relaxed);
    atomic_store_explicit(&weather->shy_until_ns, now_ns + shy_ns, memory_order_relaxed);
}

static bool should_be_shy(akl_spin *spin, uint64_t now_ns)
{
    _Atomic uint64_t *flood_until_ns = &spin->weather->flood_until_ns;
    const uint64_t until_ns =
        atomic_load_explicit(&spin->weather->shy_until_ns, memory_order_relaxed);

    if (spin->work >= (spin->was_late ? LATE_FLOOD_ITEMS : FLOOD_ITEMS))
        atomic_store_explicit(flood_until_ns, now_ns + FLOOD_NS, memory_order_relaxed);
    const bool is_shy = now_ns >= atomic_load_explicit(flood_until_ns, memory_order_relaxed) &&
                        (spin->was_late || now_ns < until_ns);
    if (is_shy && now_ns >= until_ns)
        turn_shy(spin->weather, until_ns, now_ns);
    spin->work = 0;
    spin->was_late = false;
    return is_shy;
}

bool akl_spin_again(akl_spin *spin)
{
    if (spin->rounds < PAUSING_ROUNDS) {
        spin->rounds++;
        for (int i = 0; i < PAUSES_PER_ROUND; i++)
            akl_pause();
        return true;
    }
    if (spin->budget_ns < SHORTEST_YIELDING_BUDGET_NS)
        return false;

    const uint64_t now_ns = akl_monotonic_ns();
    if (!spin->deadline_ns) {
        spin->is_shy = spin->budget_ns != AKL_NEVER && should_be_shy(spin, now_ns);
        if (spin->is_shy)
            return false;
        spin->deadline_ns = akl_add_saturating(now_ns, spin->budget_ns);
    } else if (now_ns >= spin->deadline_ns) {
        return false;
    }
    sched_yield();
    spin->was_late = akl_monotonic_ns() - now_ns > LATE_NS;
    return true;
}

#include "clock.h"

#include <stdatomic.h>
#include <time.h>

static _Atomic uint64_t now_ns = 1000 * SECOND_NS;

uint64_t test_clock_now(void *user)
{
    (void)user;
    return atomic_load(&now_ns);
}

void test_clock_advance(uint64_t ns)
{
    atomic_fetch_add(&now_ns, ns);
}

uint64_t real_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

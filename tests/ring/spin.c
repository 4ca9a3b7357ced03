/* How long an idle thread looks for work, on a clock that moves a microsecond at each reading. */
#include "engine/base/spin.h"

#include <criterion/criterion.h>

#include "engine/base/deadline.h"

static uint64_t now_ns = AKL_NS_PER_SECOND, yields;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = akl_timespec(now_ns += 1000);
    return 0;
}

int __wrap_sched_yield(void)
{
    yields++;
    return 0;
}

/* How long it looked before it chose to sleep. */
static uint64_t spin_out(akl_spin *spin)
{
    const uint64_t began_ns = now_ns;

    akl_spin_reset(spin);
    while (akl_spin_again(spin))
        continue;
    return now_ns - began_ns;
}

Test(spin, with_no_budget_it_only_pauses)
{
    cr_assert_eq(spin_out(&(akl_spin){0}), 0);
    cr_assert_eq(yields, 0);
}

Test(spin, each_default_spin_lasts_its_budget_and_keeps_its_core)
{
    akl_spin spin = {.budget_ns = 20000};

    cr_assert_eq(spin_out(&spin), 21000);
    cr_assert_eq(spin_out(&spin), 21000);
    cr_assert_eq(yields, 0);
}

Test(spin, a_long_spin_yields_after_its_first_fifty_microseconds)
{
    cr_assert_eq(spin_out(&(akl_spin){.budget_ns = 80000}), 81000);
    cr_assert_eq(yields, 30);
}

Test(spin, a_thread_that_never_sleeps_outlasts_any_clock)
{
    akl_spin spin = {.budget_ns = AKL_NEVER};

    for (int i = 0; i < 10; i++, now_ns += UINT64_MAX / 16)
        cr_assert(akl_spin_again(&spin));
    cr_assert(spin.is_yielding);
}

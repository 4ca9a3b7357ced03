/* The clock and sched_yield are wrapped at link time, so time passes only as each test says. */
#include "engine/base/spin.h"

#include <criterion/criterion.h>

#include "engine/base/deadline.h"

#define BUDGET_NS 20000
#define PROMPT_NS 1000
#define LATE_NS AKL_NS_PER_MS

TestSuite(spin, .timeout = 120);

static uint64_t now_ns = 100 * AKL_NS_PER_SECOND, yield_ns = PROMPT_NS;
static unsigned yields;
static akl_weather weather;
static akl_spin spinner = {.weather = &weather, .budget_ns = BUDGET_NS};
static akl_spin neighbour = {.weather = &weather, .budget_ns = BUDGET_NS};

int fake_clock_gettime(clockid_t clock, struct timespec *out) __asm__("__wrap_clock_gettime");
int fake_sched_yield(void) __asm__("__wrap_sched_yield");

int fake_clock_gettime(clockid_t clock, struct timespec *out)
{
    (void)clock;
    *out = akl_timespec(now_ns);
    return 0;
}

int fake_sched_yield(void)
{
    yields++;
    now_ns += yield_ns;
    return 0;
}

/* Begins a spell after `work` items. True if it gets as far as a yield, which takes `takes_ns`. */
static bool yields_after(akl_spin *spin, uint64_t work, uint64_t takes_ns)
{
    const unsigned before = yields;

    yield_ns = takes_ns;
    akl_spin_reset(spin, work);
    for (int round = 0; yields == before && akl_spin_again(spin); round++)
        cr_assert_lt(round, 100);
    return yields != before;
}

static void turn_shy(void)
{
    cr_assert(yields_after(&spinner, 1, LATE_NS));
    cr_assert_not(yields_after(&spinner, 1, PROMPT_NS));
    cr_assert(spinner.is_shy);
}

/* Lets time pass until the neighbour yields again. */
static uint64_t shy_ms(void)
{
    uint64_t ms = 0;

    for (; ms < 10000 && !yields_after(&neighbour, 1, PROMPT_NS); ms++)
        now_ns += AKL_NS_PER_MS;
    return ms;
}

Test(spin, each_spell_yields_for_its_budget_and_then_ends)
{
    for (unsigned spell = 1; spell <= 2; spell++) {
        akl_spin_reset(&spinner, 1);
        cr_assert(akl_spin_again(&spinner));
        cr_assert_not(akl_spin_is_yielding(&spinner));
        for (int round = 0; akl_spin_again(&spinner); round++)
            cr_assert_lt(round, 100);
        cr_assert_eq(yields, spell * BUDGET_NS / PROMPT_NS);
        cr_assert(akl_spin_is_yielding(&spinner));
        cr_assert_not(spinner.is_shy);
    }
}

Test(spin, a_very_short_budget_never_yields)
{
    spinner.budget_ns = 1;
    cr_assert_not(yields_after(&spinner, 1, PROMPT_NS));
    cr_assert_not(spinner.is_shy);
}

Test(spin, a_thread_that_never_sleeps_is_never_shy)
{
    turn_shy();
    neighbour.budget_ns = AKL_NEVER;
    cr_assert(yields_after(&neighbour, 1, LATE_NS));
    cr_assert(yields_after(&neighbour, 1, 3600 * AKL_NS_PER_SECOND));
    cr_assert(akl_spin_again(&neighbour));
}

Test(spin, shyness_is_shared_and_grows_with_each_relapse_up_to_a_cap)
{
    const uint64_t expected_ms[] = {16, 64, 256, 1024, 4096, 4096};

    for (size_t i = 0; i < sizeof expected_ms / sizeof *expected_ms; i++) {
        turn_shy();
        cr_assert_eq(shy_ms(), expected_ms[i], "relapse %zu", i);
    }
}

Test(spin, a_long_calm_makes_shyness_short_again)
{
    turn_shy();
    cr_assert_eq(shy_ms(), 16);
    now_ns += 2 * AKL_NS_PER_SECOND;
    turn_shy();
    cr_assert_eq(shy_ms(), 16);
}

Test(spin, a_flood_suspends_shyness_for_all_while_it_lasts)
{
    atomic_store(&weather.shy_until_ns, AKL_NEVER);
    cr_assert_not(yields_after(&spinner, 63, PROMPT_NS));
    cr_assert_not(yields_after(&spinner, 63, PROMPT_NS));

    akl_spin_reset(&spinner, 32);
    cr_assert(yields_after(&spinner, 32, PROMPT_NS));
    cr_assert(yields_after(&neighbour, 0, PROMPT_NS));

    now_ns += AKL_NS_PER_MS;
    cr_assert_not(yields_after(&neighbour, 0, PROMPT_NS));
    cr_assert_eq(atomic_load(&weather.shy_until_ns), AKL_NEVER);
}

Test(spin, only_a_large_batch_excuses_a_late_yield)
{
    cr_assert(yields_after(&spinner, 1, LATE_NS));
    cr_assert(yields_after(&spinner, 2048, LATE_NS));
    cr_assert_not(yields_after(&spinner, 2047, PROMPT_NS));
}

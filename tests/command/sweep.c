#include "command/bench/sweep.h"

#include "command/command.h"
#include "command/pace.h"

#include <criterion/criterion.h>
#include <string.h>

#define LIMIT_NS 100

typedef enum overload {
    SLOW,
    BEHIND,
    FAILING
} overload;

/* Sweep a broker that copes with up to `capacity`. */
static akl_sweep sweep_from(uint64_t rate, uint64_t capacity, overload how)
{
    static akl_bench_result result;
    akl_sweep sweep = {.p99_ns = LIMIT_NS, .max_rate = AKL_MAX_RATE};
    while (rate) {
        cr_assert_lt(sweep.step_count, AKL_SWEEP_MAX_STEPS);
        const bool is_over = rate > capacity;
        memset(&result, 0, sizeof result);
        result.rate = rate;
        result.unsent = is_over && how == BEHIND;
        result.sent = rate - result.unsent; /* each step lasts a second */
        result.exit_status = is_over && how == FAILING ? AKL_EXIT_FAILED : AKL_EXIT_OK;
        akl_histogram_add(&result.summary.latency_ns, LIMIT_NS + (is_over && how == SLOW));
        rate = akl_sweep_add(&sweep, &result);
    }
    return sweep;
}

Test(sweep, doubles_and_then_narrows)
{
    const uint64_t rates[] = {1000, 2000, 4000, 8000, 6000, 5000, 5500};
    for (overload how = SLOW; how <= BEHIND; how++) {
        const akl_sweep sweep = sweep_from(1000, 5300, how);
        cr_assert_eq(sweep.step_count, sizeof rates / sizeof *rates);
        for (size_t i = 0; i < sweep.step_count; i++)
            cr_expect_eq(sweep.steps[i].rate, rates[i]);
        cr_expect_eq(sweep.best_rate, 5000);
        cr_expect_eq(sweep.missed_rate, 5500);
    }
}

Test(sweep, ends_at_a_message_that_is_not_acked)
{
    const akl_sweep sweep = sweep_from(1000, 3000, FAILING);
    cr_expect_eq(sweep.step_count, 3);
    cr_expect_eq(sweep.best_rate, 2000);
    cr_expect_not(sweep.steps[2].holds);
}

Test(sweep, comes_down_from_a_start_that_is_too_high)
{
    const akl_sweep sweep = sweep_from(8000, 1300, SLOW);
    cr_expect_eq(sweep.best_rate, 1250);
    cr_expect_eq(sweep.missed_rate, 1375);
}

Test(sweep, has_no_best_if_a_step_of_a_hundred_messages_misses)
{
    const akl_sweep sweep = sweep_from(1000, 100, SLOW);
    cr_expect_eq(sweep.steps[sweep.step_count - 1].rate, 125);
    cr_expect_eq(sweep.best_rate, 0);
}

Test(sweep, fits_at_both_extremes)
{
    cr_expect_eq(sweep_from(1, 1, SLOW).step_count, 2);
    cr_expect_eq(sweep_from(AKL_MAX_RATE, 0, SLOW).best_rate, 0);
    cr_expect_gt(sweep_from(1, AKL_MAX_RATE - 1, SLOW).best_rate, AKL_MAX_RATE * 0.9);
}

Test(pace, counts_exactly_the_messages_that_are_due)
{
    const uint64_t rates[] = {1, 3, 1000, 999983, AKL_MAX_RATE};
    const uint64_t times_ns[] = {1, 333333333, 333333334, 1000000000, UINT64_C(999999500000000)};
    for (size_t r = 0; r < sizeof rates / sizeof *rates; r++) {
        for (size_t t = 0; t < sizeof times_ns / sizeof *times_ns; t++) {
            const uint64_t count = akl_pace_count(times_ns[t], rates[r]);
            cr_expect_lt(akl_pace_due_ns(count - 1, rates[r]), times_ns[t]);
            cr_expect_geq(akl_pace_due_ns(count, rates[r]), times_ns[t]);
        }
    }
}

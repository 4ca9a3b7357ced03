#include "command/stress.h"

#include "command/command.h"
#include "command/console.h"
#include "command/options.h"
#include "command/signals.h"
#include "engine/base/deadline.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

static const char about[] =
    "Force overlapping failures on one topic while cooldowns end and close races with senders.\n"
    "Check that each accepted message is delivered in order and confirmed once, that no trip or\n"
    "warning is lost, and that an outage opens a circuit but noise does not. Exits with 1 on any\n"
    "breach.";

static uint64_t count_breaches(const uint64_t *figures)
{
    uint64_t breaches = 0;
    for (size_t i = AKL_STRESS_FIRST_BREACH; i < AKL_STRESS_FIGURE_COUNT; i++)
        breaches += figures[i];
    return breaches;
}

static void print_figure(const char *name, uint64_t value)
{
    printf("%-24s %" PRIu64 "\n", name, value);
}

static void report(const akl_stress_plan *plan, const uint64_t *figures, uint64_t elapsed_ns)
{
#define NAME(name, text) text,
    static const char *const names[] = {AKL_STRESS_FIGURE_TABLE(NAME)};
#undef NAME
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);

    akl_progress_clear();
    print_figure("seed", plan->seed);
    print_figure("milliseconds", elapsed_ns / AKL_NS_PER_MS);
    print_figure("peak memory in KiB", (uint64_t)usage.ru_maxrss);
    for (size_t i = 0; i < AKL_STRESS_FIGURE_COUNT; i++)
        print_figure(names[i], figures[i]);
    print_figure("breaches", count_breaches(figures));
}

static int run(const akl_stress_plan *plan, double seconds)
{
    uint64_t figures[AKL_STRESS_FIGURE_COUNT] = {0};
    uint64_t start_ns = akl_monotonic_ns();
    uint64_t end_ns = start_ns + (uint64_t)(seconds * (double)AKL_NS_PER_SECOND);
    bool is_sound = true;
    akl_signals_catch();
    do {
        is_sound = akl_stress_round(plan, figures) && akl_stress_circuits(figures) &&
                   count_breaches(figures) == 0;
        if (akl_progress_is_due())
            akl_progress("%" PRIu64 " rounds, %" PRIu64 " messages", figures[AKL_STRESS_ROUNDS],
                         figures[AKL_STRESS_ACCEPTED]);
    } while (is_sound && !akl_stop_is_requested() && akl_monotonic_ns() < end_ns);

    report(plan, figures, akl_monotonic_ns() - start_ns);
    return is_sound ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

int akl_command_stress(int argc, char **argv)
{
    akl_stress_plan plan = {
        .threads = 8, .topics = 16, .fail_rate = 0.1, .seed = (uint32_t)akl_monotonic_ns()};
    double seconds = 5;
    const akl_option options[] = {
        {"threads", "N", "sending threads; default 8", .whole = &plan.threads, .least = 1,
         .most = AKL_STRESS_MAX_THREADS},
        {"topics", "N", "default 16", .whole = &plan.topics, .least = 1,
         .most = AKL_STRESS_MAX_TOPICS},
        {"seconds", "S", "default 5; 0 runs one round", .real = &seconds, .most = 1e6},
        {"fail-rate", "P", "the share of messages that fail; default 0.1", .real = &plan.fail_rate,
         .most = 1},
        {"seed", "N", "picks topics, failures and when to close; default: from the clock",
         .whole = &plan.seed, .most = 0x1p63},
        {0},
    };
    const akl_syntax syntax = {"ackline stress", NULL, about, options};

    int status = AKL_EXIT_OK;
    return akl_options_parse(&syntax, argc, argv, NULL, &status) ? run(&plan, seconds) : status;
}

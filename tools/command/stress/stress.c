/* `ackline stress`: check the engine's guarantees in rounds, or rehearse a configuration. */
#include "command/command.h"
#include "command/console.h"
#include "command/options.h"
#include "command/pace.h"
#include "command/signals.h"
#include "command/stress/modes.h"
#include "command/stress/report.h"
#include "command/target.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NOT_GIVEN UINT64_MAX
/* A refusal is far quicker than a send, so flat out the share refused would read far too high. */
#define DEFAULT_RATE 20000
#define DEFAULT_FAULT_EVERY 1.5

static const char about[] =
    "Force overlapping failures on one topic while cooldowns end and close races with senders.\n"
    "Check that each accepted message is delivered in order and confirmed once, that no trip or\n"
    "warning is lost, and that an outage opens a circuit but noise does not. Exits with 1 on any\n"
    "breach.\n"
    "With --pattern, -X, --fail-fast or --rate, run one engine with your settings instead, and\n"
    "show how its circuits behave.";

typedef struct pattern {
    const char *name;
    uint64_t fault_count;
    double fault_seconds;
} pattern;

static const pattern patterns[] = {
    {"steady", 0, 0}, {"bursts", UINT64_MAX, 0.1}, {"outage", 1, 1.5}};

/* The options that the plan holds in another form. A zero was not given. */
typedef struct request {
    akl_target settings;
    const pattern *pattern;
    bool fails_fast;
    double seconds, fault_every, fault_seconds;
} request;

static ackline_status take_pattern(char *name, void *user)
{
    request *asked = user;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strcmp(name, patterns[i].name) == 0) {
            asked->pattern = &patterns[i];
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "--pattern must be steady, bursts or outage");
}

static ackline_status plan_faults(akl_stress_plan *plan, const request *asked)
{
    akl_faults *faults = &plan->faults;
    faults->count = asked->pattern ? asked->pattern->fault_count : 0;
    if (!faults->count)
        return faults->topics || asked->fault_every > 0 || asked->fault_seconds > 0
                   ? ackline_set_error(ACKLINE_INVALID,
                                       "the --fault options need --pattern bursts or outage")
                   : ACKLINE_OK;

    faults->topics = akl_greatest(faults->topics, 1);
    faults->every_ns =
        akl_ns_of_seconds(asked->fault_every > 0 ? asked->fault_every : DEFAULT_FAULT_EVERY);
    faults->length_ns = akl_ns_of_seconds(asked->fault_seconds > 0 ? asked->fault_seconds
                                                                   : asked->pattern->fault_seconds);
    if (faults->topics > plan->topics)
        return ackline_set_error(ACKLINE_INVALID, "--fault-topics is more than --topics");
    if (faults->every_ns >= plan->duration_ns)
        return ackline_set_error(ACKLINE_INVALID, "the run would end before the first fault; "
                                                  "raise --seconds, or lower --fault-every");
    if (faults->count > 1 && faults->length_ns >= faults->every_ns)
        return ackline_set_error(ACKLINE_INVALID,
                                 "bursts need --fault-seconds to be less than --fault-every");
    return ACKLINE_OK;
}

static ackline_status complete(akl_stress_plan *plan, const request *asked)
{
    plan->duration_ns = akl_ns_of_seconds(asked->seconds);
    if (asked->pattern || asked->settings.count || asked->fails_fast || plan->rate != NOT_GIVEN)
        plan->pattern = asked->pattern ? asked->pattern->name : patterns[0].name;
    if (plan->rate == NOT_GIVEN)
        plan->rate = DEFAULT_RATE;
    if (plan->pattern && asked->seconds < 0.01)
        return ackline_set_error(ACKLINE_INVALID, "one engine needs --seconds of at least 0.01");

    const ackline_property *unknown = akl_scheme_property(asked->settings.properties);
    if (unknown)
        return ackline_set_error(ACKLINE_INVALID,
                                 "stress has no broker, and no producer property \"%s\"",
                                 unknown->name);
    const ackline_status status = akl_target_read_options(&asked->settings, &plan->producer);
    if (asked->fails_fast)
        plan->producer.flags |= ACKLINE_PRODUCER_FAIL_FAST;
    return status == ACKLINE_OK ? plan_faults(plan, asked) : status;
}

static int run_rounds(const akl_stress_plan *plan)
{
    uint64_t figures[AKL_STRESS_FIGURE_COUNT] = {0};
    const uint64_t start_ns = akl_monotonic_ns();
    bool is_sound = true;
    do {
        is_sound = akl_stress_round(plan, figures) && akl_stress_circuits(plan, figures) &&
                   akl_stress_breaches(figures) == 0;
        if (akl_progress_is_due())
            akl_progress("%" PRIu64 " rounds, %" PRIu64 " messages", figures[AKL_STRESS_ROUNDS],
                         figures[AKL_STRESS_ACCEPTED]);
    } while (is_sound && !akl_stop_is_requested() &&
             !akl_deadline_passed(start_ns + plan->duration_ns));

    akl_stress_report(plan, figures, akl_monotonic_ns() - start_ns, NULL);
    return is_sound ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

static int rehearse(const akl_stress_plan *plan)
{
    uint64_t figures[AKL_STRESS_FIGURE_COUNT] = {0};
    akl_timeline *timeline = akl_timeline_create(plan);
    const int status = akl_stress_rehearse(plan, figures, timeline);
    if (status == AKL_EXIT_OK)
        akl_stress_report(plan, figures, timeline->end_ns, timeline);
    free(timeline);
    return status == AKL_EXIT_OK && akl_stress_breaches(figures) ? AKL_EXIT_FAILED : status;
}

int akl_command_stress(int argc, char **argv)
{
    akl_stress_plan plan = {.threads = 8,
                            .workers = 4,
                            .topics = 16,
                            .fail_rate = 0.1,
                            .seed = (uint32_t)akl_monotonic_ns(),
                            .rate = NOT_GIVEN};
    request asked = {.seconds = 5};
    const akl_option options[] = {
        {"threads", "N", "sending threads; default 8", .whole = &plan.threads, .least = 1,
         .most = AKL_STRESS_MAX_THREADS},
        {"workers", "N", "confirming threads, which do the trips; default 4",
         .whole = &plan.workers, .least = 1, .most = AKL_STRESS_MAX_WORKERS},
        {"topics", "N", "default 16", .whole = &plan.topics, .least = 1,
         .most = AKL_STRESS_MAX_TOPICS},
        {"seconds", "S", "default 5; 0 runs one round", .real = &asked.seconds, .most = 1e6},
        {"fail-rate", "P", "the share of messages that fail; default 0.1", .real = &plan.fail_rate,
         .most = 1},
        {"seed", "N", "picks topics, failures and when to close; default: the clock",
         .whole = &plan.seed, .most = 0x1p63},
        {"pattern", "steady|bursts|outage", "of failures; default steady", .call = take_pattern,
         .user = &asked},
        {"property", "NAME=VALUE", "set a property of the producer or its breaker; may be repeated",
         .letter = 'X', .call = akl_target_take_property, .user = &asked.settings},
        {"fail-fast", NULL, "refuse sends while their topic's circuit is open",
         .flag = &asked.fails_fast},
        {"rate", "N", "messages a second in all; default 20000; 0 for no limit",
         .whole = &plan.rate, .most = AKL_MAX_RATE},
        {"fault-every", "S", "until the first fault, and from burst to burst; default 1.5",
         .real = &asked.fault_every, .least = 0.001, .most = 1e6},
        {"fault-seconds", "S", "a fault's length; default 0.1 for bursts, 1.5 for an outage",
         .real = &asked.fault_seconds, .least = 0.0001, .most = 1e6},
        {"fault-topics", "N", "how many topics a fault takes down; default 1",
         .whole = &plan.faults.topics, .least = 1, .most = AKL_STRESS_MAX_TOPICS},
        {"json", NULL, "print the figures as one object", .flag = &plan.json},
        {0},
    };
    const akl_syntax syntax = {"ackline stress", NULL, about, options};

    int status = AKL_EXIT_OK;
    if (akl_options_parse(&syntax, argc, argv, NULL, &status)) {
        akl_signals_catch();
        status = akl_exit_status(complete(&plan, &asked));
        if (status == AKL_EXIT_OK)
            status = plan.pattern ? rehearse(&plan) : run_rounds(&plan);
    }
    akl_target_release(&asked.settings);
    return status;
}

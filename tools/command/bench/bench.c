/* `ackline bench`: confirmed messages a second, and the time from send to confirmation. */
#include "command/bench/plot.h"
#include "command/bench/queue.h"
#include "command/bench/report.h"
#include "command/command.h"
#include "command/console.h"
#include "command/options.h"
#include "command/pace.h"
#include "command/signals.h"

#include <ackline/extension.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NOT_GIVEN UINT64_MAX
#define OUTBOX_IN_FLIGHT 16384        /* storing outruns delivery, so the backlog needs a bound */
#define GRACE_NS (20 * AKL_NS_PER_MS) /* so that a late wake-up does not cost the last messages */
#define SWEEP_FIRST_RATE 1000

static const char about[] =
    "Send generated messages for a while, and report how many were confirmed, and how soon.\n"
    "The messages are real: choose a topic that nothing depends on.";

static ackline_status take_payload(char *path, void *user)
{
    akl_bench_plan *plan = user;
    plan->payload_paths = akl_must(
        realloc(plan->payload_paths, (plan->payload_count + 1) * sizeof *plan->payload_paths));
    plan->payload_paths[plan->payload_count++] = path;
    return ACKLINE_OK;
}

static ackline_status take_format(char *format, void *user)
{
    akl_bench_plan *plan = user;
    plan->payloads_are_raw = strcmp(format, "raw") == 0;
    if (plan->payloads_are_raw || strcmp(format, "lines") == 0)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID, "--format must be lines or raw");
}

/* Returns why the options contradict each other, or NULL. */
static const char *find_conflict(const akl_bench_plan *plan)
{
    if (plan->payload_count && plan->size != NOT_GIVEN)
        return "--payload sets the size, so leave --size out";
    if (plan->payloads_are_raw && !plan->payload_count)
        return "--format needs --payload";
    if (!plan->sweeps)
        return plan->p99_ms > 0 || plan->max_rate ? "--p99 and --max-rate need --sweep" : NULL;
    if (plan->p99_ms <= 0)
        return "--sweep needs --p99, the latency to hold";
    if (plan->count)
        return "each step of --sweep lasts --seconds, so leave --count out";
    return plan->max_rate && plan->rate > plan->max_rate ? "--rate is above --max-rate" : NULL;
}

static void fill_defaults(akl_bench_plan *plan)
{
    if (plan->size == NOT_GIVEN)
        plan->size = 64;
    if (!plan->count && plan->seconds <= 0)
        plan->seconds = 3;
    /* A cold first step would pay for creating topics and connecting to their leaders. */
    if (plan->warmup_seconds < 0)
        plan->warmup_seconds = plan->sweeps ? fmin(plan->seconds, 1) : 0;
    if (plan->outbox_url && !plan->in_flight)
        plan->in_flight = OUTBOX_IN_FLIGHT;
    if (!plan->max_rate)
        plan->max_rate = AKL_MAX_RATE;
    if (plan->sweeps && !plan->rate)
        plan->rate = akl_least(SWEEP_FIRST_RATE, plan->max_rate);
}

/* Returns the best step's result, or else the last one's. A failed step is always the last. */
static akl_bench_result *run_sweep(akl_bench *self, akl_sweep *sweep, int *status)
{
    akl_bench_load load = {.rate = self->plan.rate,
                           .duration_ns = akl_ns_of_seconds(self->plan.seconds),
                           .grace_ns = akl_greatest(sweep->p99_ns, GRACE_NS)};
    akl_bench_result *kept = NULL;
    do {
        akl_bench_result *result = akl_bench_run(self, &load);
        *status = result->exit_status;
        load.rate = 0;
        if (result->sent && !akl_stop_is_requested()) { /* part of a step proves nothing */
            load.rate = akl_sweep_add(sweep, result);
            akl_bench_print_step(&sweep->steps[sweep->step_count - 1]);
        }
        const bool is_kept = !sweep->best_rate || sweep->best_rate == result->rate;
        akl_bench_result_free(is_kept ? kept : result);
        kept = is_kept ? result : kept;
    } while (load.rate);
    if (*status == AKL_EXIT_OK && !sweep->best_rate)
        *status = AKL_EXIT_FAILED;
    return kept;
}

static int measure(akl_bench *self, FILE *plot)
{
    const akl_bench_plan *plan = &self->plan;
    akl_bench_result *result = NULL;
    int status = AKL_EXIT_OK;
    if (plan->warmup_seconds > 0) {
        const akl_bench_load load = {.rate = plan->rate,
                                     .duration_ns =
                                         akl_greatest(akl_ns_of_seconds(plan->warmup_seconds), 1)};
        result = akl_bench_run(self, &load);
        status = result->exit_status;
        akl_bench_result_free(result);
        if (status != AKL_EXIT_OK || akl_stop_is_requested()) {
            akl_say("the warm-up %s, so nothing was measured", status ? "failed" : "was stopped");
            return status ? status : AKL_EXIT_FAILED;
        }
    }

    akl_sweep sweep = {.p99_ns = akl_ns_of_seconds(plan->p99_ms / 1000),
                       .max_rate = plan->max_rate};
    if (plan->sweeps) {
        result = run_sweep(self, &sweep, &status);
    } else {
        const akl_bench_load load = {plan->rate, plan->count, akl_ns_of_seconds(plan->seconds),
                                     .grace_ns = plan->rate ? GRACE_NS : 0,
                                     .on_point = akl_bench_print_point};
        result = akl_bench_run(self, &load);
        status = result->exit_status;
    }
    if (result->sent || status == AKL_EXIT_OK) {
        akl_bench_report(self, result, plan->sweeps ? &sweep : NULL);
        if (plot)
            akl_bench_plot(plot, self, result, plan->sweeps ? &sweep : NULL);
    }
    akl_bench_result_free(result);
    return status;
}

/* The file is opened first, so that a wrong path does not cost a run. */
static int measure_and_plot(akl_bench *self)
{
    const char *path = self->plan.plot_path;
    if (!path)
        return measure(self, NULL);
    FILE *plot = fopen(path, "we");
    int status = plot ? measure(self, plot) : akl_exit_status_of(akl_status_of_errno(errno));
    if (!plot || (ferror(plot) | fclose(plot))) {
        akl_say("cannot write %s: %s", path, strerror(errno));
        status = status ? status : AKL_EXIT_FAILED;
    }
    return status;
}

static int run(akl_bench *self)
{
    akl_bench_plan *plan = &self->plan;
    const char *conflict = find_conflict(plan);
    if (conflict)
        return akl_exit_status(ackline_set_error(ACKLINE_INVALID, "%s", conflict));
    if (!akl_succeeded(akl_kafka_options_apply(&plan->kafka, &plan->target)))
        return AKL_EXIT_USAGE;
    fill_defaults(plan);

    akl_bench_queue queue = {0};
    if (!plan->topic)
        plan->topic = akl_bench_queue_choose(&queue, plan) ? queue.name : AKL_BENCH_NAME;
    int status = akl_exit_status(akl_bench_messages_make(&self->messages, plan));
    if (status != AKL_EXIT_OK)
        return status;

    akl_signals_catch();
    status = akl_bench_sink_open(&self->sink, plan);
    if (status == AKL_EXIT_OK)
        status = akl_bench_queue_declare(&queue, plan, &self->messages.topics)
                     ? measure_and_plot(self)
                     : AKL_EXIT_FAILED;
    akl_bench_sink_release(&self->sink);
    const bool is_tidy = akl_bench_queue_delete(&queue, plan, &self->messages.topics);
    return status == AKL_EXIT_OK && !is_tidy ? AKL_EXIT_FAILED : status;
}

int akl_command_bench(int argc, char **argv)
{
    akl_bench *self = akl_must(calloc(1, sizeof *self));
    akl_bench_plan *plan = &self->plan;
    *plan = (akl_bench_plan){
        .topics = 1, .size = NOT_GIVEN, .senders = 1, .warmup_seconds = -1, .interval_seconds = 1};
    const akl_option options[] = {
        AKL_TARGET_OPTIONS(&plan->target),
        AKL_KAFKA_OPTIONS(&plan->kafka, &plan->target),
        AKL_OUTBOX_OPTION(&plan->outbox_url),
        {"topic", "TOPIC", "default ackline.bench; on RabbitMQ, a queue made for the run",
         .letter = 't', .text = &plan->topic},
        {"topics", "N", "send to TOPIC.0, TOPIC.1... in turn", .whole = &plan->topics, .least = 1,
         .most = 65536},
        {"keys", "N", "use this many keys in turn; default 0, for none", .whole = &plan->keys,
         .most = 1 << 20},
        AKL_HEADER_OPTION(&plan->extras),
        {"size", "BYTES", "of each body; default 64", .whole = &plan->size, .most = 1 << 28},
        {"payload", "FILE", "take the bodies from this file, in turn; may be repeated",
         .call = take_payload, .user = plan},
        {"format", "lines|raw", "default lines; with raw, each payload file is one body",
         .call = take_format, .user = plan},
        {"senders", "N", "sending threads; default 1", .whole = &plan->senders, .least = 1,
         .most = AKL_BENCH_MAX_SENDERS},
        {"rate", "N", "messages a second in all; default 0, for no limit", .whole = &plan->rate,
         .most = AKL_MAX_RATE},
        {"in-flight", "N", "keep at most this many unconfirmed: a closed loop",
         .whole = &plan->in_flight, .least = 1, .most = 1 << 24},
        {"seconds", "S", "how long to send; default 3, or with --count no limit",
         .real = &plan->seconds, .least = 0.01, .most = 1e6},
        {"count", "N", "stop after this many messages", .whole = &plan->count, .least = 1,
         .most = 1e15},
        {"warmup", "S", "first send this long without measuring; with --sweep, default 1",
         .real = &plan->warmup_seconds, .most = 1e6},
        {"sweep", NULL, "raise the rate in steps, to the highest that holds --p99",
         .flag = &plan->sweeps},
        {"p99", "MS", "the latency that a sweep must hold, in milliseconds", .real = &plan->p99_ms,
         .least = 1e-6, .most = 1e6},
        {"max-rate", "N", "the highest rate that a sweep may try", .whole = &plan->max_rate,
         .least = 1, .most = AKL_MAX_RATE},
        {"interval", "S", "between the lines and points of a run; default 1",
         .real = &plan->interval_seconds, .least = 0.01, .most = 1e6},
        {"plot", "FILE", "draw the run, or the sweep, as SVG", .text = &plan->plot_path},
        {"json", NULL, "print the figures as one object", .flag = &plan->json},
        {0},
    };
    const akl_syntax syntax = {"ackline bench", NULL, about, options};

    int status = AKL_EXIT_OK;
    if (akl_options_parse(&syntax, argc, argv, NULL, &status))
        status = run(self);
    akl_bench_messages_release(&self->messages);
    akl_target_release(&plan->target);
    free(plan->kafka.url);
    free(plan->payload_paths);
    free(self);
    return status;
}

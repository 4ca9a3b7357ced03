/* What tracing costs: the gateway job with 1% exported against none, and one sampled span. */
#include "bench/harness/threads.h"
#include "bench/pipelines/flat_out.h"
#include "bench/tracing/collector.h"

#include <ackline/ackline.h>
#include <ackline/otlp.h>

#include <stdlib.h>

#define SAMPLED "% sampled"
#define DROPPED "% of spans dropped"
#define SENDER_COST "sender ns/span"
#define TOTAL_COST "CPU ns/span, with export and collector"

/* A dropped span is cheap, so the queue holds what ends while the exporter waits for a core. */
#define QUEUE_SPANS 16384
#define SPANS_PER_MESSAGE 2
#define BURST 512

static const char *endpoint;
static ackline_otlp *exporter; /* of the one engine that is running */

static void export_share(ackline_engine *engine, double ratio)
{
    const ackline_otlp_options options =
        ACKLINE_OTLP_OPTIONS(.flags = ACKLINE_OTLP_NO_ENVIRONMENT, .endpoint = endpoint,
                             .queue_spans = QUEUE_SPANS);
    bench_require_ok(ackline_otlp_create(engine, &options, &exporter), "create the exporter");
    bench_require_ok(ackline_engine_sample(engine, ratio, 0), "set the sampling");
}

static ackline_otlp_stats flushed_stats(void)
{
    ackline_otlp_stats stats = {.struct_size = sizeof stats};
    bench_require_ok(ackline_otlp_flush(exporter, ACKLINE_FOREVER), "flush the exporter");
    bench_require_ok(ackline_otlp_read_stats(exporter, &stats), "read the exporter's figures");
    return stats;
}

static void export_one_percent(ackline_engine *engine)
{
    export_share(engine, 0.01);
}

static void report_shares(bench_run *run, uint64_t sent)
{
    const ackline_otlp_stats stats = flushed_stats();
    const uint64_t ended = stats.exported + stats.dropped_full;
    bench_expect_total(run, "spans that the collector refused", stats.dropped_failed, 0);
    bench_report(run, SAMPLED, 100.0 * (double)ended / (double)(sent * SPANS_PER_MESSAGE));
    bench_report(run, DROPPED, ended ? 100.0 * (double)stats.dropped_full / (double)ended : 0);
}

typedef struct cost {
    uint64_t sender_ns, process_ns;
} cost;

/* Inline, so that both spans of a message begin and end on the thread whose time is read. */
static ackline_producer *inline_producer(ackline_engine *engine)
{
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.flags = ACKLINE_MEMORY_INLINE);
    ackline_producer *producer = NULL;
    bench_require_ok(ackline_memory_producer_create(engine, NULL, &memory, &producer),
                     "create a producer");
    bench_require_ok(ackline_engine_start(engine), "start the engine");
    return producer;
}

static void send_burst(ackline_producer *producer, ackline_otlp *flushed, cost *total)
{
    const ackline_message message = job_message(&job_gateway);
    const uint64_t process_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const uint64_t sender_ns = bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < BURST; i++)
        bench_require_ok(ackline_send(producer, &message), "send");
    total->sender_ns += bench_clock_ns(CLOCK_THREAD_CPUTIME_ID) - sender_ns;
    bench_require_ok(ackline_otlp_flush(flushed, ACKLINE_FOREVER), "flush the exporter");
    total->process_ns += bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - process_ns;
}

static void run_span_cost(bench_run *run, const void *setup)
{
    (void)setup;
    ackline_engine *traced = NULL, *untraced = NULL;
    bench_require_ok(ackline_engine_create(NULL, &traced), "create an engine");
    bench_require_ok(ackline_engine_create(NULL, &untraced), "create an engine");
    export_share(traced, 1);
    ackline_producer *with = inline_producer(traced), *without = inline_producer(untraced);

    cost cost_with = {0}, cost_without = {0};
    uint64_t spans = 0;
    const uint64_t deadline_ns = bench_now_ns() + bench_duration_ns(run);
    do {
        send_burst(with, exporter, &cost_with);
        send_burst(without, NULL, &cost_without);
        spans += BURST * SPANS_PER_MESSAGE;
    } while (bench_now_ns() < deadline_ns);

    bench_expect_total(run, "spans exported", flushed_stats().exported, spans);
    bench_report(run, SENDER_COST,
                 ((double)cost_with.sender_ns - (double)cost_without.sender_ns) / (double)spans);
    bench_report(run, TOTAL_COST,
                 ((double)cost_with.process_ns - (double)cost_without.process_ns) / (double)spans);
    ackline_engine_destroy(traced);
    ackline_engine_destroy(untraced);
}

int main(int argc, char **argv)
{
    static pipeline_kind traced, untraced;
    traced = untraced = pipeline_ackline;
    traced.name = "1% exported";
    untraced.name = "untraced";

    for (size_t senders = 1; senders <= 16; senders *= 4) {
        const char *row = bench_text("senders:%zu", senders);
        const pipeline_setup with = {.kind = &traced,
                                     .senders = senders,
                                     .shape = job_gateway,
                                     .has_no_parent = true,
                                     .before_start = export_one_percent,
                                     .before_destroy = report_shares};
        const pipeline_setup without = {
            .kind = &untraced, .senders = senders, .shape = job_gateway, .has_no_parent = true};
        flat_out_add("tracing", row, (flat_out_load){with, 1});
        flat_out_add("tracing", row, (flat_out_load){without, 1});
    }
    bench_add_table(&(bench_table){.job = "tracing",
                                   .title = "Gateway job, with 1% of traces exported",
                                   .metrics = {FLAT_OUT_RATE, FLAT_OUT_CPU, SAMPLED, DROPPED},
                                   .compared = FLAT_OUT_RATE});

    bench_add_case(
        &(bench_case){.job = "span", .row = "sampled", .subject = "ackline", .run = run_span_cost});
    bench_add_table(&(bench_table){
        .job = "span", .title = "One sampled span", .metrics = {SENDER_COST, TOTAL_COST}});

    /* libcurl would take loopback traffic to a proxy too. */
    setenv("no_proxy", "*", 1);
    endpoint = collector_start();
    int status = bench_main(argc, argv);
    collector_stop();
    return status;
}

#include "bench/pipelines/flat_out.h"
#include "bench/harness/threads.h"

#include <stdatomic.h>

#define SECONDS 0.2

typedef struct sending {
    const pipeline *pipeline;
    ackline_message message;
    size_t batch;
    _Atomic uint64_t sent, token_sum; /* relaxed: read after the senders are joined */
} sending;

static void send_until(size_t sender, uint64_t deadline_ns, void *user)
{
    sending *shared = user;
    const pipeline to = *shared->pipeline;
    const size_t batch = shared->batch;
    ackline_message messages[FLAT_OUT_MAX_BATCH] = {0};
    for (size_t i = 0; i < batch; i++)
        messages[i] = shared->message;

    const size_t topic_step = to.setup.alternates_topics;
    const uint64_t first_token = (uint64_t)sender << 40;
    uint64_t sent = 0;
    do {
        for (size_t unclocked = 0; unclocked < FLAT_OUT_MAX_BATCH; unclocked += batch) {
            for (size_t i = 0; i < batch; i++)
                messages[i].token = first_token + sent++;
            messages->topic.size ^= topic_step;
            pipeline_send(&to, sender, messages, batch);
        }
    } while (bench_now_ns() < deadline_ns);
    atomic_fetch_add_explicit(&shared->sent, sent, memory_order_relaxed);
    atomic_fetch_add_explicit(&shared->token_sum, first_token * sent + job_token_sum(sent),
                              memory_order_relaxed);
}

static void run_flat_out(bench_run *run, const void *setup)
{
    const flat_out_load *load = setup;
    pipeline *opened = job_open(&load->pipeline, NULL);
    sending shared = {
        .pipeline = opened, .message = job_message_for(&load->pipeline), .batch = load->batch};

    uint64_t start_cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    uint64_t start_ns =
        bench_run_threads(load->pipeline.senders, bench_duration_ns(run), send_until, &shared);
    uint64_t sent = atomic_load_explicit(&shared.sent, memory_order_relaxed);
    opened->drain(opened, sent);
    uint64_t elapsed_ns = bench_now_ns() - start_ns;
    uint64_t cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;

    job_close(run, opened, sent, atomic_load_explicit(&shared.token_sum, memory_order_relaxed));
    bench_report(run, FLAT_OUT_RATE, bench_millions_per_second(sent, elapsed_ns));
    bench_report(run, FLAT_OUT_COST, (double)elapsed_ns / (double)sent);
    bench_report(run, FLAT_OUT_CPU, (double)cpu_ns / (double)sent);
}

void flat_out_add(const char *job, const char *row, flat_out_load load)
{
    static const char *const variants[] = {
        [PIPELINE_YIELD] = "yield", [PIPELINE_NAP] = "nap", [PIPELINE_BLOCK] = "block"};
    const pipeline_kind *kind = load.pipeline.kind;
    const pipeline_waiting last = kind->can_block ? PIPELINE_BLOCK : PIPELINE_NAP;
    for (pipeline_waiting waiting = PIPELINE_YIELD; waiting <= last; waiting++) {
        load.pipeline.waiting = waiting;
        bench_add_case(&(bench_case){.job = job,
                                     .row = row,
                                     .subject = kind->name,
                                     .run = run_flat_out,
                                     .setup = &load,
                                     .setup_size = sizeof load,
                                     .seconds = SECONDS,
                                     .variant = variants[waiting],
                                     .best_by = FLAT_OUT_RATE});
    }
}

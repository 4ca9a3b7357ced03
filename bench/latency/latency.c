/* The time inside a send and the time to its confirmation, at a steady pace. */
#include "bench/pipelines/job.h"

typedef struct paced_load {
    pipeline_setup pipeline;
    uint64_t per_second;
} paced_load;

typedef struct paced_senders {
    const pipeline *pipeline;
    ackline_message message;
} paced_senders;

static void send_one(uint64_t number, void *user)
{
    const paced_senders *senders = user;
    ackline_message message = senders->message;
    message.token = number;
    pipeline_send(senders->pipeline, number % senders->pipeline->setup.senders, &message, 1);
}

static void run_paced(bench_run *run, const void *setup)
{
    const paced_load *load = setup;
    bench_pace *pace = bench_pace_create(run, load->per_second);
    pipeline *opened = job_open(&load->pipeline, pace);
    paced_senders senders = {opened, job_message_for(&load->pipeline)};
    bench_pace_send_together(pace, load->pipeline.senders, send_one, &senders);
    opened->drain(opened, bench_pace_count(pace));
    const uint64_t sent = bench_pace_finish(pace);
    job_close(run, opened, sent, job_token_sum(sent));
}

static void add_subject(const char *name, const pipeline_kind *kind, paced_load load)
{
    const size_t senders = load.pipeline.senders;
    const char *rate = bench_text("rate:%ju", (uintmax_t)load.per_second);

    load.pipeline.kind = kind;
    bench_add_case(
        &(bench_case){.job = "paced",
                      .row = senders > 1 ? bench_text("%s,senders:%zu", rate, senders) : rate,
                      .subject = name,
                      .run = run_paced,
                      .setup = &load,
                      .setup_size = sizeof load,
                      .seconds = load.per_second > 1000 ? 0.4 : 2});
}

static void add_row(uint64_t per_second, size_t senders)
{
    paced_load load = {{.waiting = PIPELINE_BLOCK, .senders = senders, .shape = job_gateway},
                       per_second};

    add_subject("ackline", &pipeline_ackline, load);
    for (const pipeline_kind *const *other = pipeline_other_builds(); *other; other++)
        add_subject((*other)->name, *other, load);
    add_subject("mutex", &pipeline_mutex, load);
    add_subject("moodycamel", &pipeline_moodycamel, load);
    load.pipeline.spins = true;
    if (senders == 1)
        add_subject("ackline-spinning", &pipeline_ackline, load);
}

int main(int argc, char **argv)
{
    add_row(1000, 1);
    for (size_t senders = 1; senders <= 4; senders *= 2)
        add_row(100000, senders);
    bench_pace_add_tables("paced", "Paced sends");
    return bench_main(argc, argv);
}

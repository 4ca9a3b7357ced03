/* The time inside a send and the time to its confirmation, at a steady pace. */
#include "bench/pipelines/job.h"

typedef struct paced_load {
    pipeline_setup pipeline;
    uint64_t per_second;
} paced_load;

typedef struct paced_sender {
    const pipeline *pipeline;
    ackline_message message;
    uint64_t sent;
} paced_sender;

static void send_one(uint64_t number, void *user)
{
    paced_sender *sender = user;
    sender->message.token = number;
    pipeline_send(sender->pipeline, 0, &sender->message, 1);
    sender->sent++;
}

static void run_paced(bench_run *run, const void *setup)
{
    const paced_load *load = setup;
    bench_pace *pace = bench_pace_create(run, load->per_second);
    pipeline *opened = job_open(&load->pipeline, pace);
    paced_sender sender = {opened, job_message(JOB_BODY_BYTES), 0};
    bench_pace_send(pace, send_one, &sender);
    opened->drain(opened, sender.sent);
    bench_pace_finish(pace);
    job_close(run, opened, sender.sent, job_token_sum(sender.sent));
}

static void add_rate(uint64_t per_second, double seconds, int repetitions)
{
    static const struct {
        const char *name;
        const pipeline_kind *kind;
        bool spins;
    } subjects[] = {{"ackline", &pipeline_ackline, false},
                    {"condvar", &pipeline_mutex, false},
                    {"moodycamel-blocking", &pipeline_moodycamel, false},
                    {"ackline-spinning", &pipeline_ackline, true}};
    for (size_t i = 0; i < BENCH_COUNT(subjects); i++) {
        paced_load load = {{.kind = subjects[i].kind,
                            .waiting = PIPELINE_BLOCK,
                            .senders = 1,
                            .spins = subjects[i].spins},
                           per_second};
        bench_add_case(&(bench_case){.job = "paced",
                                     .row = bench_text("rate:%ju", (uintmax_t)per_second),
                                     .subject = subjects[i].name,
                                     .run = run_paced,
                                     .setup = &load,
                                     .setup_size = sizeof load,
                                     .seconds = seconds,
                                     .repetitions = repetitions});
    }
}

int main(int argc, char **argv)
{
    add_rate(1000, 2, 3);
    add_rate(100000, 0.4, 5);
    bench_pace_add_tables("paced", "Paced sends");
    return bench_main(argc, argv);
}

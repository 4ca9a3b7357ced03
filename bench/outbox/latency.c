/*
 * From another connection's commit to delivery by an idle relay, which only the commit hint wakes.
 * Ackline's 99th percentile is compared with the median of a bare commit at the same pace.
 */
#include "bench/harness/pace.h"
#include "bench/outbox/outbox.h"

#include <semaphore.h>
#include <stdlib.h>

#define IDLE_NS 5000000
#define METRIC "compared µs"

typedef enum writer {
    SCHEDULE,
    PLAIN_INSERT,
    BARE_COMMIT
} writer;

typedef struct setup {
    const database *where;
    writer how;
} setup;

typedef struct arrival {
    sem_t signal;
    uint64_t at_ns;
} arrival;

static void note_arrival(const ackline_message *message, void *user)
{
    (void)message;
    arrival *last = user;
    last->at_ns = bench_now_ns();
    sem_post(&last->signal);
}

static uint64_t measure_one(const setup *self, const relay *sender, arrival *last, uint64_t number)
{
    sample row;
    sample_make(&row, number, 'k');
    ackline_message message = sample_message(&row);
    uint64_t began_ns = bench_now_ns();
    if (self->how == SCHEDULE)
        bench_require_ok(ackline_outbox_schedule(sender->outbox, &message, NULL, NULL),
                         "scheduling");
    else if (self->how == PLAIN_INSERT)
        self->where->insert_plainly(&row);
    else
        self->where->insert(&row, 1);
    uint64_t committed_ns = bench_now_ns();
    if (self->how == BARE_COMMIT)
        return committed_ns - began_ns;
    sem_wait(&last->signal);
    return last->at_ns > committed_ns ? last->at_ns - committed_ns : 0;
}

static void run_case(bench_run *run, const void *argument)
{
    const setup *self = argument;
    self->where->create();
    arrival last;
    sem_init(&last.signal, 0, 0);
    relay sender = relay_open(self->where, NULL, NULL, (ackline_allocator){0});
    relay receiver = relay_open(self->where, note_arrival, &last, (ackline_allocator){0});
    self->where->use_table("ackline_outbox");
    if (self->how != BARE_COMMIT)
        relay_drain(&receiver);

    size_t count = bench_duration_ns(run) / IDLE_NS + 1;
    uint64_t *samples_ns = bench_allocate(count * sizeof *samples_ns);
    measure_one(self, &sender, &last, 0); /* opens the connections */
    for (size_t i = 0; i < count; i++) {
        bench_sleep_until(bench_now_ns() + IDLE_NS);
        samples_ns[i] = measure_one(self, &sender, &last, i);
    }
    bench_report_percentiles(run, "latency", samples_ns, count);
    size_t compared = self->how == BARE_COMMIT ? count / 2 : count * 99 / 100;
    bench_report(run, METRIC, (double)samples_ns[compared] / 1000);

    relay_close(&sender);
    relay_close(&receiver);
    bench_expect_total(run, "extra deliveries", sem_trywait(&last.signal) == 0, 0);
    sem_destroy(&last.signal);
    free(samples_ns);
    self->where->drop();
}

static void add_row(const database *where, writer how, const char *row)
{
    const setup setups[] = {{where, how}, {where, BARE_COMMIT}};
    for (size_t i = 0; i < BENCH_COUNT(setups); i++)
        bench_add_case(&(bench_case){.job = "latency",
                                     .row = bench_text("%s, %s", where->name, row),
                                     .subject = i ? "one bare commit" : "ackline",
                                     .run = run_case,
                                     .setup = &setups[i],
                                     .setup_size = sizeof setups[i],
                                     .seconds = i ? 0.6 : 2.5,
                                     .repetitions = 3});
}

void add_latency_cases(const database *const *databases)
{
    for (; *databases; databases++) {
        add_row(*databases, SCHEDULE, "schedule");
        add_row(*databases, PLAIN_INSERT, "plain INSERT");
    }
    bench_add_table(&(bench_table){
        .job = "latency",
        .title = "Outbox: commit to delivery, its p99 compared with a bare commit's p50",
        .metrics = {"latency p50 µs", "latency p99 µs", METRIC},
        .compared = METRIC});
}

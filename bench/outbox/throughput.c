/* From schedule to completed, against loops that only insert, select and delete the same rows. */
#include "bench/outbox/outbox.h"

#include <stdlib.h>

#define ROWS 100000
#define METRIC "rows/s"

typedef struct setup {
    const database *where;
    const char *table;
    size_t batch;
} setup;

static uint64_t rows_for(const bench_run *run)
{
    return bench_is_smoke(run) ? 2 * BATCH : ROWS;
}

static void run_ackline(bench_run *run, const void *argument)
{
    const database *where = ((const setup *)argument)->where;
    where->create();
    _Atomic uint64_t delivered = 0;
    relay both = relay_open(where, count_message, (void *)&delivered, (ackline_allocator){0});
    relay_drain(&both);

    uint64_t rows = rows_for(run), began_ns = bench_now_ns();
    for (uint64_t i = 0; i < rows; i++)
        relay_submit(&both, i);
    relay_drain(&both);
    bench_report(run, METRIC, per_second(rows, bench_now_ns() - began_ns));

    relay_close(&both);
    bench_expect_total(run, "delivered", delivered, rows);
    where->use_table("ackline_outbox");
    bench_expect_total(run, "left", where->take(1), 0);
    where->drop();
}

static void run_bare(bench_run *run, const void *argument)
{
    const setup *loop = argument;
    database_create(loop->where);
    loop->where->use_table(loop->table);
    sample *batch = bench_allocate(loop->batch * sizeof *batch);

    /* A commit for each row would take minutes over them all. */
    uint64_t began_ns = bench_now_ns(), inserted = 0, taken = 0;
    while (loop->batch > 1 ? inserted < rows_for(run)
                           : bench_now_ns() - began_ns < bench_duration_ns(run)) {
        for (size_t i = 0; i < loop->batch; i++)
            sample_make(&batch[i], inserted++, 'k');
        loop->where->insert(batch, loop->batch);
        taken += loop->where->take(loop->batch);
    }
    bench_report(run, METRIC, per_second(taken, bench_now_ns() - began_ns));
    bench_expect_total(run, "taken", taken, inserted);
    free(batch);
    loop->where->drop();
}

void add_throughput_cases(const database *const *databases)
{
    static const struct {
        const char *name, *table;
        size_t batch;
    } subjects[] = {{"ackline", NULL, 0},
                    {"bare batches", "ackline_outbox", BATCH},
                    {"bare batches, unindexed table", PLAIN_TABLE, BATCH},
                    {"bare, a commit each", "ackline_outbox", 1}};
    for (; *databases; databases++) {
        for (size_t i = 0; i < BENCH_COUNT(subjects); i++) {
            setup loop = {*databases, subjects[i].table, subjects[i].batch};
            bench_add_case(&(bench_case){.job = "throughput",
                                         .row = loop.where->name,
                                         .subject = subjects[i].name,
                                         .run = loop.table ? run_bare : run_ackline,
                                         .setup = &loop,
                                         .setup_size = sizeof loop,
                                         .repetitions = 3});
        }
    }
    bench_add_table(&(bench_table){.job = "throughput",
                                   .title = "Outbox: schedule through to completed",
                                   .metrics = {METRIC},
                                   .compared = METRIC});
}

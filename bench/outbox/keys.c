/*
 * Whether a backlog on few keys slows those keys, or the others.
 *
 * "keys" times the first rows of a backlog that is spread over 1, 10 or 10,000 keys. A key moves
 * one row for each commit. "behind" times one row of another key, which comes after a backlog of
 * one key or of none.
 */
#include "bench/outbox/outbox.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LAST_KEY "last"

typedef struct setup {
    const database *where;
    unsigned keys; /* zero: the rows have none */
    uint64_t rows, timed_rows;
} setup;

static void make_keyed(sample *row, const char *key)
{
    sample_make(row, 0, 'k');
    snprintf(row->key, sizeof row->key, "%s", key);
    row->partition = ackline_store_partition(ackline_text(row->key), ackline_text(row->id));
}

static void load(const bench_run *run, const setup *self)
{
    sample *batch = bench_allocate(BATCH * sizeof *batch);
    uint64_t rows = bench_is_smoke(run) ? 2 * BATCH : self->rows;

    database_create(self->where);
    self->where->use_table("ackline_outbox");
    for (uint64_t loaded = 0; loaded < rows; loaded += BATCH) {
        for (size_t i = 0; i < BATCH; i++) {
            if (self->keys)
                sample_make(&batch[i], (loaded + i) % self->keys, 'k');
            else
                make_keyed(&batch[i], "");
        }
        self->where->insert(batch, BATCH);
    }
    free(batch);
    self->where->execute(self->where->settle);
}

static void run_keys(bench_run *run, const void *argument)
{
    const setup *self = argument;
    load(run, self);
    bench_report(run, "rows/s",
                 time_drain(self->where, bench_is_smoke(run) ? 20 : self->timed_rows,
                            (ackline_allocator){0}));
    self->where->drop();
}

static void await_last(const ackline_message *message, void *user)
{
    if (message->key.size == strlen(LAST_KEY) &&
        memcmp(message->key.data, LAST_KEY, message->key.size) == 0)
        sem_post(user);
}

static void run_behind(bench_run *run, const void *argument)
{
    const setup *self = argument;
    sample last;
    sem_t arrived;

    load(run, self);
    make_keyed(&last, LAST_KEY);
    self->where->insert(&last, 1);
    sem_init(&arrived, 0, 0);
    relay drainer = relay_open(self->where, await_last, &arrived, (ackline_allocator){0});
    uint64_t began_ns = bench_now_ns();
    bench_require_ok(ackline_outbox_start(drainer.outbox), "starting");
    sem_wait(&arrived);
    bench_report(run, "wait ms", (double)(bench_now_ns() - began_ns) / 1e6);
    relay_close(&drainer);
    sem_destroy(&arrived);
    self->where->drop();
}

static void add_case(setup self, const char *subject)
{
    bench_add_case(&(bench_case){.job = self.timed_rows ? "keys" : "behind",
                                 .row = self.where->name,
                                 .subject = subject,
                                 .run = self.timed_rows ? run_keys : run_behind,
                                 .setup = &self,
                                 .setup_size = sizeof self,
                                 .repetitions = 3});
}

void add_key_cases(const database *const *databases)
{
    for (; *databases; databases++) {
        add_case((setup){*databases, 1, 100000, 4000}, "1 key");
        add_case((setup){*databases, 10, 100000, 40000}, "10 keys");
        add_case((setup){*databases, KEYS, 100000, 80000}, "10,000 keys");
        add_case((setup){*databases, 1, 200000, 0}, "of one key");
        add_case((setup){*databases, 0, 200000, 0}, "of no key");
    }
    bench_add_table(&(bench_table){.job = "keys",
                                   .title = "Outbox: draining 100,000 rows, by their keys",
                                   .metrics = {"rows/s"}});
    bench_add_table(&(bench_table){.job = "behind",
                                   .title = "Outbox: another key's row behind 200,000 rows",
                                   .metrics = {"wait ms"}});
}

/*
 * Whether the size of the backlog slows the drain, or costs memory.
 *
 * "pending" times the first rows of a backlog. "blocked" fails a row of each key and piles the
 * backlog behind them; it times the relay setting those aside, which it does once, and then the
 * drain of other keys' rows: at once, and again after the vacuum that PostgreSQL would soon run.
 * The heap is the engine's and SQLite's.
 */
#include "bench/outbox/outbox.h"

#include <malloc.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdlib.h>

#define TIMED_ROWS 80000
#define METRIC "rows/s"

typedef struct setup {
    const database *where;
    uint64_t rows;
    bool blocked;
} setup;

/* The engine's allocations. Relaxed throughout: they are statistics that guard nothing. */
typedef struct heap {
    _Atomic size_t bytes, peak_bytes;
} heap;

static void *allocate(size_t size, size_t alignment, void *user)
{
    heap *counted = user;
    void *memory = memalign(alignment, size);
    size_t added = malloc_usable_size(memory);
    size_t bytes = atomic_fetch_add_explicit(&counted->bytes, added, memory_order_relaxed) + added;
    if (bytes > atomic_load_explicit(&counted->peak_bytes, memory_order_relaxed))
        atomic_store_explicit(&counted->peak_bytes, bytes, memory_order_relaxed);
    return memory;
}

static void release(void *memory, void *user)
{
    atomic_fetch_sub_explicit(&((heap *)user)->bytes, malloc_usable_size(memory),
                              memory_order_relaxed);
    free(memory);
}

static void load(const database *where, uint64_t rows, char key_prefix)
{
    sample *batch = bench_allocate(BATCH * sizeof *batch);
    for (uint64_t loaded = 0; loaded < rows; loaded += BATCH) {
        for (size_t i = 0; i < BATCH; i++)
            sample_make(&batch[i], loaded + i, key_prefix);
        where->insert(batch, BATCH);
    }
    free(batch);
    where->execute(where->settle);
}

static void pile_up_blocked(bench_run *run, const database *where, uint64_t rows,
                            ackline_allocator allocator)
{
    load(where, rows < KEYS ? rows : KEYS, 'b');
    where->execute("UPDATE ackline_outbox SET state = 5");
    load(where, rows, 'b');

    _Atomic uint64_t delivered = 0;
    relay parker = relay_open(where, count_message, (void *)&delivered, allocator);
    uint64_t began_ns = bench_now_ns();
    relay_drain(&parker);
    bench_report(run, "set aside/s", per_second(rows, bench_now_ns() - began_ns));
    relay_close(&parker);
    bench_expect_total(run, "blocked rows delivered", delivered, 0);
}

static void run_case(bench_run *run, const void *argument)
{
    const setup *self = argument;
    const database *where = self->where;
    uint64_t rows = bench_is_smoke(run) ? 2 * BATCH : self->rows;
    uint64_t goal = bench_is_smoke(run) ? BATCH : TIMED_ROWS;
    heap counted = {0};
    ackline_allocator allocator = {allocate, release, &counted};

    database_create(where);
    where->use_table("ackline_outbox");
    if (self->blocked) {
        pile_up_blocked(run, where, rows, allocator);
        load(where, goal, 'k');
        bench_report(run, "rows/s at once", time_drain(where, goal, allocator));
        if (where->vacuum)
            where->execute(where->vacuum);
    }
    load(where, self->blocked ? goal : rows, 'k');

    sqlite3_int64 sqlite_before = sqlite3_memory_used();
    sqlite3_memory_highwater(true);
    bench_report(run, METRIC, time_drain(where, goal, allocator));
    double sqlite_bytes = (double)(sqlite3_memory_highwater(false) - sqlite_before);
    bench_report(run, "peak heap MB", ((double)counted.peak_bytes + sqlite_bytes) / 1e6);
    where->drop();
}

void add_backlog_cases(const database *const *databases)
{
    for (; *databases; databases++) {
        const char *job = bench_text("backlog-%s", (*databases)->name);
        for (unsigned i = 0; i < 4; i++) {
            setup pile = {*databases, i / 2 ? 1000000 : 100000, i % 2};
            bench_add_case(&(bench_case){.job = job,
                                         .row = bench_text("rows:%u", (unsigned)pile.rows),
                                         .subject = pile.blocked ? "blocked" : "pending",
                                         .run = run_case,
                                         .setup = &pile,
                                         .setup_size = sizeof pile,
                                         .repetitions = i == 3 ? 1 : 3});
        }
        bench_add_table(&(bench_table){
            .job = job,
            .title = bench_text("Outbox on %s: draining beside a backlog", (*databases)->name),
            .metrics = {METRIC, "rows/s at once", "set aside/s", "peak heap MB"},
            .compared = METRIC,
            .base_row = "rows:100000"});
    }
}

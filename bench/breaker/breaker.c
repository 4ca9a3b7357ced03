/* Lookups and trips of open circuits, beside tables behind a lock. */
#include "bench/breaker/locked_table.h"
#include "bench/harness/harness.h"
#include "bench/harness/threads.h"

#include <ackline/ackline.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define COOLDOWN_NS (86400 * BENCH_NS_PER_SECOND)
#define CALLS_PER_CLOCK_READ 256
#define TOPIC_BYTES (sizeof "reply.0000000000" - 1)

#define LOOKUPS "M lookups/s"
#define TRIPS "M trips/s"

typedef enum subject {
    SUBJECT_ACKLINE,
    SUBJECT_RWLOCK,
    SUBJECT_MUTEX
} subject;

typedef struct load {
    size_t readers, trippers;
    size_t topics; /* all open; every thread goes round them */
    subject subject;
} load;

typedef struct contest {
    load load;
    ackline_engine *engine;
    ackline_breaker *breaker; /* or else `table` */
    locked_table *table;
    char (*names)[LOCKED_TABLE_MAX_TOPIC_BYTES];
    _Atomic uint64_t lookups, seen_open, trips; /* relaxed: read after the threads are joined */
} contest;

static inline ackline_bytes topic_of(const contest *self, size_t index)
{
    return (ackline_bytes){self->names[index], TOPIC_BYTES};
}

static inline void trip(const contest *self, ackline_bytes topic)
{
    if (self->breaker)
        ackline_breaker_trip(self->breaker, topic);
    else
        locked_table_trip(self->table, topic);
}

static inline ackline_circuit look_up(const contest *self, ackline_bytes topic)
{
    return self->breaker ? ackline_breaker_state(self->breaker, topic)
                         : locked_table_state(self->table, topic);
}

static uint64_t recorded_trips(const contest *self)
{
    uint64_t trips = 0;
    for (size_t i = 0; i < self->load.topics; i++)
        trips += self->breaker ? ackline_breaker_trips(self->breaker, topic_of(self, i))
                               : locked_table_trips(self->table, topic_of(self, i));
    return trips;
}

static void compete(size_t thread, uint64_t deadline_ns, void *user)
{
    contest *self = user;
    const bool reads = thread < self->load.readers;
    uint64_t calls = 0;
    uint64_t seen_open = 0;
    size_t next = 0;
    do {
        for (size_t i = 0; i < CALLS_PER_CLOCK_READ; i++, calls++) {
            if (reads)
                seen_open += look_up(self, topic_of(self, next)) == ACKLINE_CIRCUIT_OPEN;
            else
                trip(self, topic_of(self, next));
            if (++next == self->load.topics)
                next = 0;
        }
    } while (bench_now_ns() < deadline_ns);
    atomic_fetch_add_explicit(reads ? &self->lookups : &self->trips, calls, memory_order_relaxed);
    atomic_fetch_add_explicit(&self->seen_open, seen_open, memory_order_relaxed);
}

static void create_breaker(contest *self)
{
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.breaker_cooldown_ns = COOLDOWN_NS);
    ackline_producer *producer = NULL;
    bench_require_ok(ackline_engine_create(NULL, &self->engine), "create an engine");
    bench_require_ok(ackline_memory_producer_create(self->engine, &options, NULL, &producer),
                     "create a producer");
    self->breaker = ackline_producer_breaker(producer);
}

static void open_circuits(contest *self)
{
    if (self->load.subject == SUBJECT_ACKLINE)
        create_breaker(self);
    else
        self->table = locked_table_create(self->load.topics, COOLDOWN_NS,
                                          self->load.subject == SUBJECT_RWLOCK);
    self->names = bench_allocate(self->load.topics * sizeof *self->names);
    for (size_t i = 0; i < self->load.topics; i++) {
        snprintf(self->names[i], sizeof self->names[i], "reply.%010zu", i);
        trip(self, topic_of(self, i));
    }
}

static void run_contest(bench_run *run, const void *setup)
{
    contest self = {.load = *(const load *)setup};
    open_circuits(&self);
    const uint64_t start_ns = bench_run_threads(self.load.readers + self.load.trippers,
                                                bench_duration_ns(run), compete, &self);
    const uint64_t elapsed_ns = bench_now_ns() - start_ns;

    const uint64_t lookups = atomic_load_explicit(&self.lookups, memory_order_relaxed);
    const uint64_t trips = atomic_load_explicit(&self.trips, memory_order_relaxed);
    bench_expect_total(run, "lookups that saw an open circuit",
                       atomic_load_explicit(&self.seen_open, memory_order_relaxed), lookups);
    bench_expect_total(run, "trips", recorded_trips(&self), trips + self.load.topics);
    if (lookups > 0)
        bench_report(run, LOOKUPS, bench_millions_per_second(lookups, elapsed_ns));
    if (trips > 0)
        bench_report(run, TRIPS, bench_millions_per_second(trips, elapsed_ns));

    if (self.table)
        locked_table_destroy(self.table);
    ackline_engine_destroy(self.engine);
    free(self.names);
}

/* Ackline, and then the peer that `added` names. */
static void add_pair(const char *job, const char *row, load added)
{
    static const char *const names[] = {
        [SUBJECT_ACKLINE] = "ackline", [SUBJECT_RWLOCK] = "rwlock", [SUBJECT_MUTEX] = "mutex"};
    const subject pair[] = {SUBJECT_ACKLINE, added.subject};
    for (size_t i = 0; i < BENCH_COUNT(pair); i++) {
        added.subject = pair[i];
        bench_add_case(&(bench_case){.job = job,
                                     .row = row,
                                     .subject = names[pair[i]],
                                     .run = run_contest,
                                     .setup = &added,
                                     .setup_size = sizeof added,
                                     .seconds = 0.15});
    }
}

int main(int argc, char **argv)
{
    for (size_t readers = 1; readers <= 16; readers *= 4)
        add_pair("lookups", bench_text("readers:%zu", readers),
                 (load){readers, 1, 1, SUBJECT_RWLOCK});
    bench_add_table(&(bench_table){"lookups",
                                   "Lookups while another thread trips the same topic",
                                   {LOOKUPS, TRIPS},
                                   LOOKUPS,
                                   NULL});

    add_pair("trips", "threads:16", (load){0, 16, 1, SUBJECT_MUTEX});
    bench_add_table(&(bench_table){"trips", "Trips of one topic", {TRIPS}, TRIPS, NULL});

    static const size_t topics[] = {10, 1000, 65536};
    for (size_t i = 0; i < BENCH_COUNT(topics); i++) {
        const char *row = bench_text("topics:%zu", topics[i]);
        add_pair("spread-lookups", row, (load){1, 0, topics[i], SUBJECT_RWLOCK});
        add_pair("spread-trips", row, (load){0, 1, topics[i], SUBJECT_MUTEX});
    }
    bench_add_table(&(bench_table){"spread-lookups",
                                   "One thread looking up each tripped topic in turn",
                                   {LOOKUPS},
                                   LOOKUPS,
                                   "topics:10"});
    bench_add_table(&(bench_table){"spread-trips",
                                   "One thread tripping each tripped topic in turn",
                                   {TRIPS},
                                   TRIPS,
                                   "topics:10"});
    return bench_main(argc, argv);
}

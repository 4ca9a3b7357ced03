/* What the engine holds after few and many messages, and what it does when there are none. */
#include "bench/harness/threads.h"
#include "bench/pipelines/job.h"

#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define SMOKE_MESSAGES 100000
#define SETTLE_NS (BENCH_NS_PER_SECOND / 10)

#define HEAP "heap MiB"
#define RESIDENT "resident MiB"
#define ALLOCATIONS "allocations after start"
#define PER_MESSAGE "allocations/message"
#define WAKE_UPS "wake-ups/s"

/* Count every allocation at once, and let no run inherit resident pages from the one before. */
const char *malloc_conf = "tcache:false,dirty_decay_ms:0,muzzy_decay_ms:0";

static pipeline *open_engine(void)
{
    return job_open(&(pipeline_setup){.kind = &pipeline_ackline,
                                      .waiting = PIPELINE_BLOCK,
                                      .senders = 1,
                                      .shape = job_gateway},
                    NULL);
}

/* Of the whole process, so what the engine's dependencies allocate is counted too. */
typedef struct footprint {
    uint64_t allocations, heap_bytes;
} footprint;

static uint64_t statistic(const char *name)
{
    uint64_t value = 0;
    size_t size = sizeof value;
    bench_require(mallctl(name, &value, &size, NULL, 0) == 0, "read jemalloc's statistics");
    return value;
}

static uint64_t resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    bench_require(file && fgets(line, sizeof line, file), "read /proc/self/statm");
    if (file)
        fclose(file);
    char *second = NULL;
    strtoull(line, &second, 10);
    return strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Allocates nothing itself; resident_bytes does. */
static footprint read_heap(void)
{
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the index in the names below");
    uint64_t epoch = 1;
    bench_require(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) == 0, "refresh statistics");
    return (footprint){.allocations = statistic("stats.arenas.4096.small.nmalloc") +
                                      statistic("stats.arenas.4096.large.nmalloc"),
                       .heap_bytes = statistic("stats.allocated")};
}

static void send_and_drain(pipeline *to, uint64_t count)
{
    ackline_message message = job_message(&job_gateway);
    for (message.token = 0; message.token < count; message.token++)
        pipeline_send(to, 0, &message, 1);
    to->drain(to, count);
}

static double mebibytes_between(uint64_t before, uint64_t after)
{
    return ((double)after - (double)before) / (1024 * 1024);
}

static void run_footprint(bench_run *run, const void *setup)
{
    uint64_t count = *(const uint64_t *)setup;
    if (bench_is_smoke(run) && count > SMOKE_MESSAGES)
        count = SMOKE_MESSAGES;
    const uint64_t resident_before = resident_bytes();
    const footprint before = read_heap();
    pipeline *opened = open_engine();
    const footprint started = read_heap();
    send_and_drain(opened, count);
    const footprint after = read_heap();
    const uint64_t resident_after = resident_bytes();
    job_close(run, opened, count, job_token_sum(count));

    const double allocations = (double)(after.allocations - started.allocations);
    bench_report(run, HEAP, mebibytes_between(before.heap_bytes, after.heap_bytes));
    bench_report(run, RESIDENT, mebibytes_between(resident_before, resident_after));
    bench_report(run, ALLOCATIONS, allocations);
    bench_report(run, PER_MESSAGE, allocations / (double)count);
}

/* Each wake-up of another thread ends in a switch away from it. */
static long switches_of_other_threads(void)
{
    struct rusage all;
    struct rusage own;
    struct rusage own_after;
    do {
        getrusage(RUSAGE_THREAD, &own);
        getrusage(RUSAGE_SELF, &all);
        getrusage(RUSAGE_THREAD, &own_after);
    } while (own.ru_nvcsw != own_after.ru_nvcsw || own.ru_nivcsw != own_after.ru_nivcsw);
    return all.ru_nvcsw + all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw;
}

static void run_idle(bench_run *run, const void *setup)
{
    const uint64_t count = *(const uint64_t *)setup;
    pipeline *opened = open_engine();
    send_and_drain(opened, count);
    bench_sleep_until(bench_now_ns() + SETTLE_NS);
    const long before = switches_of_other_threads();
    bench_sleep_until(bench_now_ns() + bench_duration_ns(run));
    const long wake_ups = switches_of_other_threads() - before;
    job_close(run, opened, count, job_token_sum(count));
    bench_report(run, WAKE_UPS, 1e9 * (double)wake_ups / (double)bench_duration_ns(run));
}

static void add_case(const char *job, void (*run)(bench_run *, const void *), uint64_t messages)
{
    bench_add_case(&(bench_case){.job = job,
                                 .row = bench_text("messages:%ju", (uintmax_t)messages),
                                 .subject = "ackline",
                                 .run = run,
                                 .setup = &messages,
                                 .setup_size = sizeof messages,
                                 .seconds = 3,
                                 .repetitions = 1});
}

int main(int argc, char **argv)
{
    for (uint64_t messages = 1; messages <= 100000000; messages *= 100)
        add_case("footprint", run_footprint, messages);
    add_case("idle", run_idle, 1000);
    bench_add_table(&(bench_table){.job = "footprint",
                                   .title = "Memory that an engine adds",
                                   .metrics = {HEAP, RESIDENT, ALLOCATIONS, PER_MESSAGE}});
    bench_add_table(&(bench_table){
        .job = "idle", .title = "An engine that has gone idle", .metrics = {WAKE_UPS}});
    return bench_main(argc, argv);
}

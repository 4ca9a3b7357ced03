/* How the confirm job's cost follows the size of a body, the producers and the tripped topics. */
#include "bench/harness/threads.h"
#include "bench/pipelines/flat_out.h"

#include <stdlib.h>
#include <string.h>

#define RING_BYTES ((size_t)4 << 20)

/* The floor for a body: one thread copying it round a buffer as large as the default ring. */
static void run_copy(bench_run *run, const void *setup)
{
    const ackline_bytes body = job_message(*(const size_t *)setup).body;
    char *ring = bench_allocate(RING_BYTES);
    uint64_t copies = 0;
    uint64_t elapsed_ns = 0;
    const uint64_t start_ns = bench_now_ns();
    do {
        for (size_t offset = 0; offset < RING_BYTES; offset += body.size, copies++)
            memcpy(ring + offset, body.data, body.size);
        elapsed_ns = bench_now_ns() - start_ns;
    } while (elapsed_ns < bench_duration_ns(run));
    bench_require(memcmp(ring + RING_BYTES - body.size, body.data, body.size) == 0, "copy a body");
    free(ring);
    bench_report(run, FLAT_OUT_COST, (double)elapsed_ns / (double)copies);
}

static void add_load(const char *job, const char *row, pipeline_setup setup, size_t body_bytes)
{
    setup.kind = &pipeline_ackline;
    flat_out_add(job, row, (flat_out_load){setup, 1, body_bytes});
}

static void add_table(const char *job, const char *title, const char *base_row)
{
    bench_add_table(
        &(bench_table){job, title, {FLAT_OUT_COST, FLAT_OUT_CPU}, FLAT_OUT_COST, base_row});
}

int main(int argc, char **argv)
{
    for (size_t bytes = 16; bytes <= JOB_MAX_BODY_BYTES; bytes *= 16) {
        const char *row = bench_text("bytes:%zu", bytes);
        add_load("body", row, (pipeline_setup){.senders = 1}, bytes);
        bench_add_case(&(bench_case){.job = "body",
                                     .row = row,
                                     .subject = "memcpy",
                                     .run = run_copy,
                                     .setup = &bytes,
                                     .setup_size = sizeof bytes,
                                     .seconds = 0.1});
    }
    add_table("body", "Body size, one sender", "bytes:16");

    for (size_t count = 1; count <= 64; count *= 4)
        add_load("producers", bench_text("producers:%zu", count),
                 (pipeline_setup){.senders = 4, .producers = count}, JOB_BODY_BYTES);
    add_table("producers", "Producers, taken in turn by four senders", "producers:1");

    static const size_t tripped[] = {10, 1000, 65536};
    for (size_t i = 0; i < BENCH_COUNT(tripped); i++)
        add_load("tripped", bench_text("topics:%zu", tripped[i]),
                 (pipeline_setup){.senders = 1, .tripped_topics = tripped[i]}, JOB_BODY_BYTES);
    add_table("tripped", "Fail-fast sends to a healthy topic while others are tripped",
              "topics:10");
    return bench_main(argc, argv);
}

/* How the gateway job's cost follows the shape of its message, the producers and the tripped
 * topics. */
#include "bench/harness/threads.h"
#include "bench/pipelines/flat_out.h"

#include <stdlib.h>
#include <string.h>

#define RING_BYTES ((size_t)4 << 20)

/* The floor for a body: one thread copying it round a buffer as large as the default ring. */
static void run_copy(bench_run *run, const void *setup)
{
    const ackline_bytes body = job_message(setup).body;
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

static void add_load(const char *job, const char *row, pipeline_setup setup, job_shape shape)
{
    setup.kind = &pipeline_ackline;
    setup.shape = shape;
    flat_out_add(job, row, (flat_out_load){setup, 1});
}

/* The gateway job with one of the shape's sizes changed. */
static job_shape add_shape(const char *name, size_t field_offset, size_t value)
{
    job_shape shape = job_gateway;
    memcpy((char *)&shape + field_offset, &value, sizeof value);
    add_load("shape", bench_text("%s:%zu", name, value), (pipeline_setup){.senders = 1}, shape);
    return shape;
}

static void add_shapes(void)
{
    static const size_t ids[] = {0, 64}, topics[] = {50, 51, 100}, headers[] = {0, 8};
    job_shape with_offsets = job_gateway;

    add_load("shape", "gateway", (pipeline_setup){.senders = 1}, job_gateway);
    add_load("shape", "deadline", (pipeline_setup){.senders = 1, .has_deadline = true},
             job_gateway);
    add_load("shape", "alternating-topics",
             (pipeline_setup){.senders = 1, .alternates_topics = true}, job_gateway);
    with_offsets.transport = PIPELINE_WITH_OFFSETS;
    add_load("shape", "offsets", (pipeline_setup){.senders = 1}, with_offsets);
    for (size_t i = 0; i < BENCH_COUNT(ids); i++)
        add_shape("id", offsetof(job_shape, id_bytes), ids[i]);
    for (size_t i = 0; i < BENCH_COUNT(topics); i++)
        add_shape("topic", offsetof(job_shape, topic_bytes), topics[i]);
    for (size_t i = 0; i < BENCH_COUNT(headers); i++)
        add_shape("headers", offsetof(job_shape, headers), headers[i]);
    for (size_t bytes = 16; bytes <= JOB_MAX_BODY_BYTES; bytes *= 64) {
        const job_shape shape = add_shape("body", offsetof(job_shape, body_bytes), bytes);
        bench_add_case(&(bench_case){.job = "shape",
                                     .row = bench_text("body:%zu", bytes),
                                     .subject = "memcpy",
                                     .run = run_copy,
                                     .setup = &shape,
                                     .setup_size = sizeof shape,
                                     .seconds = 0.1});
    }
}

static void add_table(const char *job, const char *title, const char *base_row)
{
    bench_add_table(
        &(bench_table){job, title, {FLAT_OUT_COST, FLAT_OUT_CPU}, FLAT_OUT_COST, base_row});
}

int main(int argc, char **argv)
{
    add_shapes();
    add_table("shape", "One thing changed from the gateway job, one sender", "gateway");

    for (size_t count = 1; count <= 64; count *= 4)
        add_load("producers", bench_text("producers:%zu", count),
                 (pipeline_setup){.senders = 4, .producers = count}, job_gateway);
    add_table("producers", "Producers, taken in turn by four senders", "producers:1");

    static const size_t tripped[] = {10, 1000, 65536};
    for (size_t i = 0; i < BENCH_COUNT(tripped); i++)
        add_load("tripped", bench_text("topics:%zu", tripped[i]),
                 (pipeline_setup){.senders = 1, .tripped_topics = tripped[i]}, job_gateway);
    add_table("tripped", "Fail-fast sends to a healthy topic while others are tripped",
              "topics:10");
    return bench_main(argc, argv);
}

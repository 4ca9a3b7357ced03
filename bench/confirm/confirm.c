/* Confirmed messages a second, beside the peers. */
#include "bench/pipelines/flat_out.h"

static void add_job(const char *job, const char *title, size_t batch)
{
    static const pipeline_kind *const kinds[] = {&pipeline_ackline, &pipeline_mutex,
                                                 &pipeline_ck_ring, &pipeline_atomic_queue,
                                                 &pipeline_moodycamel};
    for (size_t senders = 1; senders <= 64; senders *= 4)
        for (size_t i = 0; i < BENCH_COUNT(kinds); i++)
            flat_out_add(
                job, bench_text("senders:%zu", senders),
                (flat_out_load){{.kind = kinds[i], .senders = senders}, batch, JOB_BODY_BYTES});
    bench_add_table(
        &(bench_table){job, title, {FLAT_OUT_RATE, FLAT_OUT_CPU}, FLAT_OUT_RATE, "senders:4"});
}

int main(int argc, char **argv)
{
    add_job("single", "Confirm job, single sends", 1);
    add_job("batch", "Confirm job, batches of 64", 64);
    return bench_main(argc, argv);
}

/* Confirmed messages a second, beside the peers and any other builds of Ackline. */
#include "bench/pipelines/flat_out.h"

static void add_job(const char *job, const char *title, job_shape shape, size_t batch,
                    const pipeline_kind *const *peers)
{
    for (size_t senders = 1; senders <= 16; senders *= 4) {
        const char *row = bench_text("senders:%zu", senders);
        flat_out_load load = {{.kind = &pipeline_ackline, .senders = senders, .shape = shape},
                              batch};
        flat_out_add(job, row, load);
        for (size_t i = 0; (load.pipeline.kind = pipeline_other_builds()[i]); i++)
            if (batch == 1 || !load.pipeline.kind->is_older) /* whose array has another stride */
                flat_out_add(job, row, load);
        for (size_t i = 0; peers && (load.pipeline.kind = peers[i]); i++)
            flat_out_add(job, row, load);
    }
    bench_add_table(&(bench_table){job, title, {FLAT_OUT_RATE, FLAT_OUT_CPU}, FLAT_OUT_RATE, NULL});
}

int main(int argc, char **argv)
{
    static const pipeline_kind *const peers[] = {&pipeline_moodycamel, &pipeline_mutex,
                                                 &pipeline_atomic_queue, &pipeline_ck_ring, NULL};

    add_job("single", "Gateway job, single sends", job_gateway, 1, peers);
    add_job("batch", "Gateway job, batches of 64", job_gateway, 64, peers);
    add_job("small", "Small job, single sends", job_small, 1, NULL);
    return bench_main(argc, argv);
}

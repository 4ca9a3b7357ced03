/* The gateway job with a C++ completion for each message, beside the same job in C. */
#include "bench/cpp/completions.h"
#include "bench/pipelines/flat_out.h"
#include "bench/pipelines/library.h"

ackline_status completions_create_broker(ackline_engine *engine,
                                         const ackline_producer_options *options,
                                         ackline_producer **out)
{
    const library calls = library_open(NULL);
    *out = broker_create(&calls, engine, options, false);
    return ACKLINE_OK;
}

int main(int argc, char **argv)
{
    static const pipeline_kind completions = {.name = "completion", .open = completions_open};

    for (size_t senders = 1; senders <= 4; senders *= 4) {
        const char *row = bench_text("senders:%zu", senders);
        flat_out_load load = {{.kind = &completions, .senders = senders, .shape = job_gateway}, 1};
        flat_out_add("single", row, load);
        load.pipeline.kind = &pipeline_ackline;
        flat_out_add("single", row, load);
    }
    bench_add_table(&(bench_table){"single",
                                   "Gateway job, a C++ completion for each message",
                                   {FLAT_OUT_RATE, FLAT_OUT_CPU},
                                   FLAT_OUT_RATE,
                                   NULL});
    return bench_main(argc, argv);
}

/* One run of a benchmark: send for a while, wait for every outcome, and keep the figures. */
#ifndef AKL_COMMAND_BENCH_RUN_H
#define AKL_COMMAND_BENCH_RUN_H

#include "command/bench/messages.h"
#include "command/bench/sink.h"
#include "command/summary.h"

typedef struct akl_bench {
    akl_bench_plan plan;
    akl_bench_messages messages;
    akl_bench_sink sink;
} akl_bench;

/** The outcomes that came in one interval. The latencies are zero if none was timed. */
typedef struct akl_bench_point {
    uint64_t start_ns, end_ns; /* from the start of the run */
    uint64_t acked, failed, unknown;
    uint64_t p50_ns, p99_ns, max_ns;
} akl_bench_point;

/** Too short to give a rate, as the last interval often is. It is neither printed nor drawn. */
bool akl_bench_is_sliver(const akl_bench_plan *plan, const akl_bench_point *point);

/** A zero sets no limit. */
typedef struct akl_bench_load {
    uint64_t rate, count, duration_ns;
    uint64_t grace_ns; /* after the duration, to send what was already due */
    /* Told of each interval as it ends. May be NULL. */
    void (*on_point)(const akl_bench_point *point);
} akl_bench_load;

typedef struct akl_bench_result {
    akl_summary summary;
    akl_histogram send_call_ns, store_ns;
    uint64_t rate, cpu_ns, elapsed_ns;
    uint64_t sending_ns; /* the part of that time until the senders stopped */
    uint64_t sent, sent_bytes;
    uint64_t unsent; /* of those that a rate made due */
    akl_bench_point *series;
    size_t point_count;
    int exit_status; /* OK if all that was sent was acked, and nothing was refused */
} akl_bench_result;

akl_bench_result *akl_bench_run(akl_bench *bench, const akl_bench_load *load);

/** NULL is ignored. */
void akl_bench_result_free(akl_bench_result *result);

#endif

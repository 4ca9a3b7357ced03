/* What the user asked `ackline bench` for. */
#ifndef AKL_COMMAND_BENCH_PLAN_H
#define AKL_COMMAND_BENCH_PLAN_H

#include "command/target.h"

#define AKL_BENCH_NAME "ackline.bench" /* the default topic, and the outbox's destination */
#define AKL_BENCH_MAX_SENDERS 256

/** A number that is zero sets no limit. */
typedef struct akl_bench_plan {
    akl_target target;
    const char *outbox_url;

    const char *topic;
    uint64_t topics, keys, size;
    const char **payload_paths;
    size_t payload_count;
    bool payloads_are_raw;
    ackline_header headers[ACKLINE_MAX_HEADERS];
    size_t header_count;

    uint64_t senders, rate, count, in_flight;
    double seconds, warmup_seconds, interval_seconds;

    bool sweeps;
    double p99_ms;
    uint64_t max_rate;

    bool json;
    const char *plot_path;
} akl_bench_plan;

#endif

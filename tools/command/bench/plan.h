/* What the user asked `ackline bench` for. */
#ifndef AKL_COMMAND_BENCH_PLAN_H
#define AKL_COMMAND_BENCH_PLAN_H

#include "command/kafka_options.h"
#include "command/message_options.h"

#define AKL_BENCH_NAME "ackline.bench" /* the default topic, and the outbox's destination */
#define AKL_BENCH_MAX_SENDERS 256

/** A number that is zero sets no limit. */
typedef struct akl_bench_plan {
    akl_target target;
    akl_kafka_options kafka;
    const char *outbox_url;

    const char *topic;
    uint64_t topics, keys, size;
    const char **payload_paths;
    size_t payload_count;
    bool payloads_are_raw;
    akl_message_options extras; /* only its headers */

    uint64_t senders, rate, count, in_flight;
    double seconds, warmup_seconds, interval_seconds;

    bool sweeps;
    double p99_ms;
    uint64_t max_rate;

    bool json;
    const char *plot_path;
} akl_bench_plan;

#endif

/* A job with senders that send as fast as they can. */
#ifndef BENCH_FLAT_OUT_H
#define BENCH_FLAT_OUT_H

#include "bench/pipelines/job.h"

#define FLAT_OUT_MAX_BATCH 64

#define FLAT_OUT_RATE "M messages/s"
#define FLAT_OUT_COST "ns/message"
#define FLAT_OUT_CPU "CPU ns/message"

typedef struct flat_out_load {
    pipeline_setup pipeline;
    size_t batch; /* a power of two, up to FLAT_OUT_MAX_BATCH */
} flat_out_load;

/** Add a case that reports the three metrics, with a variant for each way the pipeline can wait. */
void flat_out_add(const char *job, const char *row, flat_out_load load);

#endif

/* The confirm job: its message, the work of its callbacks, and the check of its totals. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "bench/harness/pace.h"
#include "bench/pipelines/pipeline.h"

ACKLINE_BEGIN_DECLS

#define JOB_ID "order-000000001"
#define JOB_TOPIC "orders"
#define JOB_BODY_BYTES 64
#define JOB_MAX_BODY_BYTES 65536

/** Not while a message from an earlier call is being sent. */
ackline_message job_message(size_t body_bytes);

/** Start a pipeline; one runs at a time. `pace`, unless NULL, hears of each confirmation. */
pipeline *job_open(const pipeline_setup *setup, bench_pace *pace);

/** Destroy a drained pipeline, and check what its callbacks saw against what was sent. */
void job_close(bench_run *run, pipeline *drained, uint64_t sent, uint64_t token_sum);

/** The sum of the tokens 0 to `count` - 1. */
static inline uint64_t job_token_sum(uint64_t count)
{
    return count * (count - 1) / 2;
}

/* The callbacks: one call for each message at each stage, for a peer as for Ackline. */
void job_on_record(uint64_t token, const void *body, size_t size);
void job_on_receipt(uint64_t token, const void *id);
void job_on_message(const ackline_message *message, void *user);
void job_on_confirm(const ackline_confirmation *confirmation, void *user);

ACKLINE_END_DECLS

#endif

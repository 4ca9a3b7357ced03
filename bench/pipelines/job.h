/* A job: its message, the work of its callbacks, and the check of its totals. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "bench/harness/pace.h"
#include "bench/pipelines/pipeline.h"

ACKLINE_BEGIN_DECLS

/* The gateway job's message. */
#define JOB_ID "0193f3a2-7c4e-7b1d-9a55-3e0c8d2f6b41"
#define JOB_TOPIC "gateway.orders.paid"
#define JOB_KEY "customer-4711"
#define JOB_TYPE_NAME "content-type"
#define JOB_TYPE "application/json"
#define JOB_TENANT_NAME "tenant"
#define JOB_TENANT "acme-europe"
#define JOB_BODY_BYTES 256

#define JOB_MAX_BODY_BYTES 65536
#define JOB_MAX_HEADERS 8

extern const job_shape job_gateway, job_small;

/** Not while a message from an earlier call is being sent. */
ackline_message job_message(const job_shape *shape);

/** The same for a pipeline, in the struct that it was built with, which it need not convert. */
ackline_message job_message_for(const pipeline_setup *setup);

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
void job_on_receipt(uint64_t token, const void *topic);
void job_on_message(const ackline_message *message, void *user);
void job_on_confirm(const ackline_confirmation *confirmation, void *user);

ACKLINE_END_DECLS

#endif

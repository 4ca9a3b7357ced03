#include "bench/pipelines/peer.h"

#include <pthread.h>
#include <stdlib.h>

/* Marks a token as the number of messages in all. It stops each stage once that many others have
 * passed, which also works for a queue that keeps no order. */
#define TOTAL_MARK (UINT64_C(1) << 63)

typedef struct peer_pipeline {
    pipeline base;
    peer_queues calls;
    pthread_t pump, confirmer;
} peer_pipeline;

static void pass_on(const peer_pipeline *self, const peer_record *records, size_t count)
{
    for (size_t passed = 0; passed < count;) {
        size_t accepted =
            self->calls.offer_receipts(self->base.target, records + passed, count - passed);
        if (accepted == 0)
            pipeline_wait(self->base.setup.waiting);
        passed += accepted;
    }
}

static void *run_pump(void *argument)
{
    const peer_pipeline *self = argument;
    for (uint64_t seen = 0, total = UINT64_MAX; seen <= total;) {
        const peer_record *records = NULL;
        size_t count = self->calls.take_records(self->base.target, &records);
        if (count == 0)
            pipeline_wait(self->base.setup.waiting);
        /* In pieces that are still in the cache when they are passed on. */
        for (size_t first = 0; first < count; first += PEER_TAKE) {
            size_t end = first + PEER_TAKE < count ? first + PEER_TAKE : count;
            for (size_t i = first; i < end; i++) {
                uint64_t token = records[i].receipt.token;
                if (token & TOTAL_MARK)
                    total = token ^ TOTAL_MARK;
                else
                    job_on_record(token, records[i].body, sizeof records[i].body);
            }
            pass_on(self, records + first, end - first);
        }
        seen += count;
    }
    return NULL;
}

static void *run_confirmer(void *argument)
{
    const peer_pipeline *self = argument;
    for (uint64_t seen = 0, total = UINT64_MAX; seen <= total;) {
        const peer_receipt *receipts = NULL;
        size_t count = self->calls.take_receipts(self->base.target, &receipts);
        if (count == 0)
            pipeline_wait(self->base.setup.waiting);
        for (size_t i = 0; i < count; i++) {
            if (receipts[i].token & TOTAL_MARK)
                total = receipts[i].token ^ TOTAL_MARK;
            else
                job_on_receipt(receipts[i].token, receipts[i].topic);
        }
        seen += count;
    }
    return NULL;
}

static void drain(pipeline *base, uint64_t sent)
{
    const peer_pipeline *self = (peer_pipeline *)base;
    ackline_message last = job_message(&job_gateway);
    last.token = sent | TOTAL_MARK;
    pipeline_send(base, 0, &last, 1);
    pthread_join(self->pump, NULL);
    pthread_join(self->confirmer, NULL);
}

static void destroy(pipeline *base)
{
    ((peer_pipeline *)base)->calls.destroy(base->target);
    free(base);
}

pipeline *peer_open(const pipeline_setup *setup, const peer_queues *calls, void *queues)
{
    peer_pipeline *self = bench_allocate(sizeof *self);
    self->base = (pipeline){*setup, calls->offer, queues, drain, destroy};
    self->calls = *calls;
    bench_require(pthread_create(&self->pump, NULL, run_pump, self) == 0 &&
                      pthread_create(&self->confirmer, NULL, run_confirmer, self) == 0,
                  "start a thread");
    return &self->base;
}

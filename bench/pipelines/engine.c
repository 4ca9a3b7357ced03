/* Ackline as a pipeline: the public interface of the shared library. */
#include "bench/harness/threads.h"
#include "bench/pipelines/job.h"
#include "bench/pipelines/library.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_PRODUCERS 64

typedef struct engine_pipeline {
    pipeline base;
    library calls;
    ackline_engine *engine;
    size_t producer_mask;
    ackline_producer *producers[MAX_PRODUCERS];
} engine_pipeline;

/* How many of `message`, which was just refused, have gone by the time this returns. */
__attribute__((cold)) static size_t after_refusal(const engine_pipeline *self,
                                                  ackline_producer *producer,
                                                  const ackline_message *message,
                                                  ackline_status status)
{
    if (status != ACKLINE_FULL)
        bench_require_ok(status, "send");
    if (self->base.setup.waiting != PIPELINE_BLOCK)
        return 0;
    bench_require_ok(self->calls.send_wait(producer, message, ACKLINE_FOREVER), "wait for room");
    return 1;
}

static size_t offer(void *target, size_t sender, const ackline_message *messages, size_t count)
{
    (void)sender;
    const engine_pipeline *self = target;
    ackline_producer *producer = self->producers[messages->token & self->producer_mask];
    if (count == 1) {
        ackline_status status = self->calls.send(producer, messages);
        return status == ACKLINE_OK ? 1 : after_refusal(self, producer, messages, status);
    }
    size_t accepted = 0;
    ackline_status status = self->calls.send_batch(producer, messages, count, &accepted);
    if (status != ACKLINE_OK)
        accepted += after_refusal(self, producer, &messages[accepted], status);
    return accepted;
}

static void drain(pipeline *base, uint64_t sent)
{
    const engine_pipeline *self = (engine_pipeline *)base;
    (void)sent;
    bench_require_ok(self->calls.engine_flush(self->engine, ACKLINE_FOREVER), "flush");
}

static void destroy(pipeline *base)
{
    const engine_pipeline *self = (engine_pipeline *)base;
    self->calls.engine_destroy(self->engine);
    free(base);
}

static ackline_producer *create_producer(const engine_pipeline *self)
{
    const size_t tripped_topics = self->base.setup.tripped_topics;
    const pipeline_transport transport = self->base.setup.shape.transport;
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.on_message = job_on_message);
    const ackline_producer_options fail_fast =
        ACKLINE_PRODUCER_OPTIONS(.flags = ACKLINE_PRODUCER_FAIL_FAST,
                                 .breaker_cooldown_ns = 86400 * BENCH_NS_PER_SECOND);
    ackline_producer *producer = NULL;
    const ackline_producer_options *options = tripped_topics ? &fail_fast : NULL;
    if (transport == PIPELINE_MEMORY)
        bench_require_ok(
            self->calls.memory_producer_create(self->engine, options, &memory, &producer),
            "create a producer");
    else
        producer =
            broker_create(&self->calls, self->engine, options, transport == PIPELINE_WITH_OFFSETS);
    for (size_t i = 0; i < tripped_topics; i++) {
        char topic[32];
        snprintf(topic, sizeof topic, "reply.%zu", i);
        self->calls.breaker_trip(self->calls.producer_breaker(producer), ackline_text(topic));
    }
    return producer;
}

static pipeline *open_engine(const pipeline_setup *setup)
{
    engine_pipeline *self = bench_allocate(sizeof *self);
    self->base = (pipeline){*setup, offer, self, drain, destroy};
    self->calls = library_open(setup->kind->library);
    ackline_engine_options options = ACKLINE_ENGINE_OPTIONS(.on_confirm = job_on_confirm);
    if (setup->spins) {
        options.flags = ACKLINE_ENGINE_SPIN;
        options.confirm_threads = 1; /* each spinning thread needs a core */
    }
    bench_require_ok(self->calls.engine_create(&options, &self->engine), "create an engine");

    self->producer_mask = setup->producers ? setup->producers - 1 : 0;
    bench_require(self->producer_mask < MAX_PRODUCERS, "hold so many producers");
    for (size_t i = 0; i <= self->producer_mask; i++)
        self->producers[i] = create_producer(self);
    if (setup->before_start)
        setup->before_start(self->engine);
    bench_require_ok(self->calls.engine_start(self->engine), "start the engine");
    return &self->base;
}

const pipeline_kind pipeline_ackline = {"ackline", true, open_engine, NULL, false};

/* A transport that asks of the engine all that Kafka's and RabbitMQ's do, and has no wire. */
#include "bench/pipelines/job.h"
#include "bench/pipelines/library.h"

#include <stdlib.h>

#define WINDOW 4096
#define MAX_TOPIC_BYTES 249

typedef struct broker {
    __typeof__(ackline_transport_settle) *settle;
    bool gives_offsets;
    int64_t offset;
    size_t count;
    ackline_delivery taken[WINDOW];
} broker;

static ackline_status check(const ackline_message *message, void *state)
{
    (void)state;
    return message->topic.size && message->topic.size <= MAX_TOPIC_BYTES &&
                   message->body.size <= JOB_MAX_BODY_BYTES
               ? ACKLINE_OK
               : ACKLINE_INVALID;
}

static ackline_offer take(ackline_producer *producer, const ackline_message *message,
                          ackline_delivery delivery, void *state)
{
    broker *self = state;

    (void)producer;
    if (self->count == WINDOW)
        return ACKLINE_OFFER_BUSY;
    self->taken[self->count++] = delivery;
    job_on_message(message, NULL);
    return ACKLINE_OFFER_TAKEN;
}

static void settle_all(ackline_producer *producer, ackline_watch *watch, void *state)
{
    broker *self = state;
    ackline_settlement placed =
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_OFFSET, .outcome = ACKLINE_ACKED);
    const ackline_settlement *settlement = self->gives_offsets ? &placed : NULL;
    const size_t count = self->count;

    placed.offset = self->offset;
    for (size_t i = 0; i < count; i++, placed.offset++)
        self->settle(producer, self->taken[i], settlement);
    if (count == WINDOW)
        watch->timeout_ns = 0;
    self->offset = placed.offset;
    self->count = 0;
}

ackline_producer *broker_create(const library *calls, ackline_engine *engine,
                                const ackline_producer_options *options, bool gives_offsets)
{
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TIMED, .system = "bench", .check = check,
                          .send = take, .poll = settle_all, .destroy = free);
    broker *state = bench_allocate(sizeof *state);
    ackline_producer *producer = NULL;

    state->settle = calls->transport_settle;
    state->gives_offsets = gives_offsets;
    bench_require_ok(calls->producer_create(engine, options, &transport, state, &producer),
                     "create a producer");
    return producer;
}

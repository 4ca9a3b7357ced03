/* Ackline's Kafka producer, with its default engine. */
#include "bench/kafka/subject.h"

#include <stdlib.h>

#define RING_BYTES_PER_MESSAGE 768

typedef struct engine_subject {
    subject_setup setup;
    ackline_engine *engine;
    ackline_producer *producer;
} engine_subject;

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    report_outcome(user, confirmation->token, confirmation->outcome == ACKLINE_ACKED);
}

static void ignore_log(const ackline_log_entry *entry, void *user)
{
    (void)entry;
    (void)user;
}

static void *open_engine(const subject_setup *setup)
{
    engine_subject *self = bench_allocate(sizeof *self);
    self->setup = *setup;
    const ackline_engine_options engine =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = on_confirm, .on_log = ignore_log,
                               .user = &self->setup);
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.topic = TOPIC, .max_in_flight = IN_FLIGHT + setup->backlog,
                                 .ring_bytes = setup->backlog * RING_BYTES_PER_MESSAGE,
                                 .flags = setup->fails_fast ? ACKLINE_PRODUCER_FAIL_FAST : 0);
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = setup->brokers, .properties = setup->properties,
                              .property_count = setup->property_count);
    bench_require_ok(ackline_engine_create(&engine, &self->engine), "create an engine");
    bench_require_ok(ackline_kafka_producer_create(self->engine, &options, &kafka, &self->producer),
                     "create a Kafka producer");
    return self;
}

static bool offer(void *self, const ackline_message *message)
{
    return ackline_send(((engine_subject *)self)->producer, message) == ACKLINE_OK;
}

static void send_waiting(void *self, const ackline_message *message)
{
    bench_require_ok(
        ackline_send_wait(((engine_subject *)self)->producer, message, ACKLINE_FOREVER), "send");
}

static void flush(void *self)
{
    bench_require_ok(ackline_engine_flush(((engine_subject *)self)->engine, ACKLINE_FOREVER),
                     "flush");
}

static void close_engine(void *self)
{
    ackline_engine *engine = ((engine_subject *)self)->engine;
    bench_require_ok(ackline_engine_close_begin(engine, 0), "close");
    ackline_engine_destroy(engine);
    free(self);
}

const subject subject_ackline = {.name = "ackline",
                                 .open = open_engine,
                                 .offer = offer,
                                 .send = send_waiting,
                                 .flush = flush,
                                 .close = close_engine};

/*
 * The loop that one would write on librdkafka: rd_kafka_producev on a topic handle, and
 * rd_kafka_poll on the same thread. It puts the same headers on the wire as Ackline does, from a
 * traceparent that is already text.
 */
#include "bench/kafka/subject.h"

#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>

/* Polling takes a lock, so a tuned loop does not do it after every message. */
#define SENDS_PER_POLL 64

typedef struct loop {
    subject_setup setup;
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    uint64_t sends;
    char traceparent[56];
} loop;

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *opaque)
{
    (void)handle;
    const subject_setup *setup = opaque;
    setup->on_outcome((uintptr_t)report->_private, !report->err, setup->user);
}

static void set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    bench_require(rd_kafka_conf_set(conf, name, value, NULL, 0) == RD_KAFKA_CONF_OK, name);
}

static void *open_loop(const subject_setup *setup)
{
    loop *self = bench_allocate(sizeof *self);
    self->setup = *setup;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", setup->brokers);
    for (size_t i = 0; i < setup->property_count; i++)
        set(conf, setup->properties[i].name, setup->properties[i].value);
    rd_kafka_conf_set_opaque(conf, &self->setup);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_conf_set_log_cb(conf, NULL);
    self->handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    bench_require(self->handle != NULL, "create a librdkafka producer");
    self->topic = rd_kafka_topic_new(self->handle, TOPIC, NULL);
    return self;
}

static bool offer(void *subject_state, const ackline_message *message)
{
    loop *self = subject_state;
    if (!*self->traceparent)
        ackline_traceparent_format(&message->parent, self->traceparent);
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        self->handle, RD_KAFKA_V_RKT(self->topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->body.data, message->body.size),
        RD_KAFKA_V_HEADER("MessageId", message->id.data, (ssize_t)message->id.size),
        RD_KAFKA_V_HEADER("traceparent", self->traceparent, sizeof self->traceparent - 1),
        RD_KAFKA_V_OPAQUE((void *)(uintptr_t)message->token), RD_KAFKA_V_END);
    bench_require(!error || error == RD_KAFKA_RESP_ERR__QUEUE_FULL, "produce");
    return !error;
}

static void serve(void *subject_state)
{
    loop *self = subject_state;
    if (++self->sends % SENDS_PER_POLL == 0)
        rd_kafka_poll(self->handle, 0);
}

static void send_waiting(void *self, const ackline_message *message)
{
    while (!offer(self, message))
        rd_kafka_poll(((loop *)self)->handle, 100);
    serve(self);
}

static void flush(void *self)
{
    bench_require(!rd_kafka_flush(((loop *)self)->handle, 60000), "flush");
}

static void close_loop(void *subject_state)
{
    loop *self = subject_state;
    rd_kafka_purge(self->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    flush(self);
    rd_kafka_topic_destroy(self->topic);
    rd_kafka_destroy(self->handle);
    free(self);
}

const subject subject_loop = {.name = "librdkafka",
                              .open = open_loop,
                              .offer = offer,
                              .send = send_waiting,
                              .serve = serve,
                              .flush = flush,
                              .close = close_loop};

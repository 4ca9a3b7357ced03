/*
 * The loop that one would write on librdkafka: rd_kafka_producev on a topic handle, and
 * rd_kafka_poll on the same thread, or on another where latency counts. It puts the same headers on
 * the wire as Ackline does, from a traceparent that is already text.
 */
#include "bench/kafka/subject.h"

#include <librdkafka/rdkafka.h>
#include <pthread.h>
#include <stdatomic.h>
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
    pthread_t poller;
    atomic_bool is_closing; /* relaxed: it publishes nothing */
} loop;

static void on_report(rd_kafka_t *handle, const rd_kafka_message_t *report, void *opaque)
{
    (void)handle;
    report_outcome(opaque, (uintptr_t)report->_private, !report->err);
}

static void *poll_until_closed(void *subject_state)
{
    loop *self = subject_state;
    while (!atomic_load_explicit(&self->is_closing, memory_order_relaxed))
        rd_kafka_poll(self->handle, 10);
    return NULL;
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
    if (setup->deadline_ms)
        set(conf, "message.timeout.ms", bench_text("%llu", (unsigned long long)setup->deadline_ms));
    for (size_t i = 0; i < setup->property_count; i++)
        set(conf, setup->properties[i].name, setup->properties[i].value);
    rd_kafka_conf_set_opaque(conf, &self->setup);
    rd_kafka_conf_set_dr_msg_cb(conf, on_report);
    rd_kafka_conf_set_log_cb(conf, NULL);
    self->handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    bench_require(self->handle != NULL, "create a librdkafka producer");
    self->topic = rd_kafka_topic_new(self->handle, TOPIC, NULL);
    if (setup->is_awaited)
        bench_require(!pthread_create(&self->poller, NULL, poll_until_closed, self),
                      "start a thread");
    return self;
}

static bool offer(void *subject_state, const ackline_message *message)
{
    loop *self = subject_state;
    if (!*self->traceparent)
        ackline_traceparent_format(&message->parent, self->traceparent);
    const ackline_header *headers = message->headers;
    const bool has_partition = message->flags & ACKLINE_MESSAGE_PARTITION;
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        self->handle, RD_KAFKA_V_RKT(self->topic), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_PARTITION(has_partition ? (int32_t)message->partition : RD_KAFKA_PARTITION_UA),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->body.data, message->body.size),
        RD_KAFKA_V_HEADER("MessageId", message->id.data, (ssize_t)message->id.size),
        RD_KAFKA_V_HEADER("traceparent", self->traceparent, sizeof self->traceparent - 1),
        RD_KAFKA_V_HEADER(headers[0].name.data, headers[0].value.data,
                          (ssize_t)headers[0].value.size),
        RD_KAFKA_V_HEADER(headers[1].name.data, headers[1].value.data,
                          (ssize_t)headers[1].value.size),
        RD_KAFKA_V_OPAQUE((void *)(uintptr_t)message->token), RD_KAFKA_V_END);
    bench_require(!error || error == RD_KAFKA_RESP_ERR__QUEUE_FULL || has_partition, "produce");
    return !error;
}

static void serve(void *subject_state)
{
    loop *self = subject_state;
    if (!self->setup.is_awaited && ++self->sends % SENDS_PER_POLL == 0)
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
    atomic_store_explicit(&self->is_closing, true, memory_order_relaxed);
    if (self->setup.is_awaited)
        pthread_join(self->poller, NULL);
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

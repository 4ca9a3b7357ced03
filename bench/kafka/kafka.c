/*
 * The Kafka producer beside a hand-written librdkafka loop, with the same properties and records.
 * Each repetition has a new one-broker mock cluster in this process.
 */
#include "bench/harness/pace.h"
#include "bench/harness/threads.h"
#include "bench/kafka/subject.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define PARTITIONS 4
#define PACE_PER_SECOND 100000
#define SENDS_PER_CLOCK_READ 256
#define WARM_UP_TOKEN UINT64_MAX

typedef struct row {
    const subject *subject;
    size_t body_bytes;
    bool is_broker_down;
} row;

typedef struct trial {
    const subject *subject;
    void *state;
    rd_kafka_t *host;
    rd_kafka_mock_cluster_t *cluster;
    ackline_message message;
    uint64_t key, refused;
    bench_pace *pace;
    uint64_t *call_ns;
    /* Relaxed: read after a flush or a close. */
    _Alignas(BENCH_APART) _Atomic uint64_t acked;
} trial;

static void on_outcome(uint64_t token, bool is_acked, void *user)
{
    trial *self = user;
    if (token == WARM_UP_TOKEN) {
        bench_require(is_acked, "deliver the first message");
        return;
    }
    atomic_fetch_add_explicit(&self->acked, is_acked, memory_order_relaxed);
    if (self->pace)
        bench_pace_confirmed(self->pace, token);
}

static const ackline_message *numbered(trial *self, uint64_t number)
{
    self->key = self->message.token = number;
    return &self->message;
}

/* Returns once a message has gone all the way, so that connecting is not measured. */
static void begin(trial *self, const row *setup, size_t backlog)
{
    static const char body[1024];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    self->host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    self->cluster = self->host ? rd_kafka_mock_cluster_new(self->host, 1) : NULL;
    bench_require(self->cluster && !rd_kafka_mock_topic_create(self->cluster, TOPIC, PARTITIONS, 1),
                  "start a mock cluster");

    char queue_limit[24];
    snprintf(queue_limit, sizeof queue_limit, "%zu", IN_FLIGHT + backlog);
    const ackline_kafka_property properties[] = {{"enable.idempotence", "true"},
                                                 {"partitioner", "murmur2_random"},
                                                 {"socket.nagle.disable", "true"},
                                                 {"message.timeout.ms", "60000"},
                                                 {"queue.buffering.max.kbytes", "1048576"},
                                                 {"queue.buffering.max.messages", queue_limit}};
    self->subject = setup->subject;
    self->state = self->subject->open(
        &(subject_setup){.brokers = rd_kafka_mock_cluster_bootstraps(self->cluster),
                         .properties = properties,
                         .property_count = BENCH_COUNT(properties),
                         .backlog = backlog,
                         .on_outcome = on_outcome,
                         .user = self});
    self->message =
        (ackline_message)ACKLINE_MESSAGE(.id = ackline_text("0193f5c2-7b1e-7c44-9d02-5a6e8f10b3c7"),
                                         .key = {&self->key, sizeof self->key},
                                         .body = {body, setup->body_bytes},
                                         .parent = {.trace_id = {1}, .span_id = {1}});
    self->subject->send(self->state, numbered(self, WARM_UP_TOKEN));
    self->subject->flush(self->state);
}

static void end(trial *self)
{
    self->subject->close(self->state);
    rd_kafka_mock_cluster_destroy(self->cluster);
    rd_kafka_destroy(self->host);
}

static void run_flat_out(bench_run *run, const void *setup)
{
    trial self = {0};
    begin(&self, setup, 0);
    const uint64_t start_cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const uint64_t start_ns = bench_now_ns(), deadline_ns = start_ns + bench_duration_ns(run);
    uint64_t sent = 0;
    do
        self.subject->send(self.state, numbered(&self, sent++));
    while (sent % SENDS_PER_CLOCK_READ || bench_now_ns() < deadline_ns);
    self.subject->flush(self.state);

    bench_report(run, "M confirmed/s", bench_millions_per_second(sent, bench_now_ns() - start_ns));
    bench_report(run, "CPU µs/message",
                 (double)(bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns) / 1e3 /
                     (double)sent);
    bench_expect_total(run, "messages acked", self.acked, sent);
    end(&self);
}

/* Times the one call alone, so the loop is not charged for polling. */
static void offer_one(uint64_t number, void *user)
{
    trial *self = user;
    const ackline_message *message = numbered(self, number);
    const uint64_t began_ns = bench_now_ns();
    const bool is_accepted = self->subject->offer(self->state, message);
    self->call_ns[number] = bench_now_ns() - began_ns;
    self->refused += !is_accepted;
    if (self->subject->serve)
        self->subject->serve(self->state);
}

/* A refusal is quicker than a send, so both subjects get room for the whole run. */
static void run_paced(bench_run *run, const void *setup)
{
    const bool is_broker_down = ((const row *)setup)->is_broker_down;
    const size_t most = bench_duration_ns(run) * PACE_PER_SECOND / BENCH_NS_PER_SECOND + 1;
    trial self = {.pace = bench_pace_create(run, PACE_PER_SECOND),
                  .call_ns = bench_allocate(most * sizeof *self.call_ns)};
    begin(&self, setup, most);
    if (is_broker_down)
        bench_require(!rd_kafka_mock_broker_set_down(self.cluster, 1), "take the broker down");

    bench_pace_send(self.pace, offer_one, &self);
    if (!is_broker_down)
        self.subject->flush(self.state);
    end(&self);
    const uint64_t sent = bench_pace_finish(self.pace);
    bench_report_percentiles(run, "call", self.call_ns, sent);
    free(self.call_ns);
    bench_expect_total(run, "sends refused", self.refused, 0);
    bench_expect_total(run, "messages acked", self.acked, is_broker_down ? 0 : sent);
}

static void add_row(const char *job, const char *name, void (*run)(bench_run *, const void *),
                    row setup)
{
    const subject *const subjects[] = {&subject_ackline, &subject_loop};
    for (size_t i = 0; i < BENCH_COUNT(subjects); i++) {
        setup.subject = subjects[i];
        bench_add_case(
            &(bench_case){job, name, subjects[i]->name, run, &setup, sizeof setup, .seconds = 1});
    }
}

int main(int argc, char **argv)
{
    add_row("throughput", "body:100", run_flat_out, (row){.body_bytes = 100});
    add_row("throughput", "body:1024", run_flat_out, (row){.body_bytes = 1024});
    bench_add_table(&(bench_table){.job = "throughput",
                                   .title = "Kafka: confirmed messages from one sender",
                                   .metrics = {"M confirmed/s", "CPU µs/message"},
                                   .compared = "M confirmed/s"});

    add_row("caller", "broker:up", run_paced, (row){.body_bytes = 100});
    add_row("caller", "broker:down", run_paced, (row){.body_bytes = 100, .is_broker_down = true});
    bench_add_table(
        &(bench_table){.job = "caller",
                       .title = "Kafka at 100,000 a second: time in ackline_send or producev",
                       .metrics = {"call p50 µs", "call p99 µs", "call p99.9 µs"},
                       .compared = "call p99 µs",
                       .base_row = "broker:up"});
    return bench_main(argc, argv);
}

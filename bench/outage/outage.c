/*
 * A gateway on a bad day: its callers send 10,000 messages a second, and each wants an answer
 * within 200 ms. Ackline has that confirm_timeout_ns, with and without failing fast; the librdkafka
 * loop has that message.timeout.ms. A refusal is an answer, but only an ack serves a message.
 *
 * The outage and the slow spell each take half of the run, so serving 50% in time is the best
 * possible. A quarter of the run follows, to show the recovery.
 */
#include "bench/outage/outage.h"
#include "bench/harness/pace.h"
#include "bench/harness/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define PER_SECOND 10000
#define DEADLINE_MS 200
#define DEADLINE_NS (DEADLINE_MS * UINT64_C(1000000))
#define SLOW_ANSWER_MS 500

typedef struct fault {
    const char *name;
    /* Begin or end it; may be NULL. */
    rd_kafka_resp_err_t (*set)(rd_kafka_mock_cluster_t *cluster, bool is_on);
    uint64_t one_bad_in; /* such a message names a partition that does not exist */
} fault;

typedef struct row {
    const char *name;
    const subject *subject;
    bool fails_fast;
    const fault *fault;
} row;

typedef struct trial {
    row row;
    void *state;
    rd_kafka_mock_cluster_t *cluster;
    bench_pace *pace;
    uint64_t duration_ns, bad;
    uint64_t *sent_at_ns;
    /* Relaxed: read after a close. */
    _Alignas(BENCH_APART) _Atomic uint64_t acked;
    _Atomic uint64_t acked_in_time, bad_acked;
} trial;

static rd_kafka_resp_err_t set_down(rd_kafka_mock_cluster_t *cluster, bool is_on)
{
    return (is_on ? rd_kafka_mock_broker_set_down : rd_kafka_mock_broker_set_up)(cluster, BROKER);
}

static rd_kafka_resp_err_t set_slow(rd_kafka_mock_cluster_t *cluster, bool is_on)
{
    return rd_kafka_mock_broker_set_rtt(cluster, BROKER, is_on ? SLOW_ANSWER_MS : 0);
}

static const fault faults[] = {
    {"outage", .set = set_down}, {"slow", .set = set_slow}, {"failures:1%", .one_bad_in = 100}};

static void *inject_fault(void *argument)
{
    trial *self = argument;
    const fault *injected = self->row.fault;
    const uint64_t start_ns = bench_now_ns();
    if (!injected->set)
        return NULL;
    bench_sleep_until(start_ns + self->duration_ns / 4);
    bench_require(!injected->set(self->cluster, true), "begin the fault");
    bench_sleep_until(start_ns + self->duration_ns * 3 / 4);
    bench_require(!injected->set(self->cluster, false), "end the fault");
    return NULL;
}

static bool is_bad(const trial *self, uint64_t number)
{
    const uint64_t period = self->row.fault->one_bad_in;
    return period && number % period == period - 1;
}

static void on_outcome(uint64_t token, bool is_acked, void *user)
{
    trial *self = user;
    bench_pace_confirmed(self->pace, token);
    if (!is_acked)
        return;
    atomic_fetch_add_explicit(is_bad(self, token) ? &self->bad_acked : &self->acked, 1,
                              memory_order_relaxed);
    if (bench_now_ns() - self->sent_at_ns[token] <= DEADLINE_NS)
        atomic_fetch_add_explicit(&self->acked_in_time, 1, memory_order_relaxed);
}

static void offer_one(uint64_t number, void *user)
{
    trial *self = user;
    ackline_message message = gateway_message(number);
    message.confirm_timeout_ns = DEADLINE_NS;
    if (is_bad(self, number)) {
        message.flags |= ACKLINE_MESSAGE_PARTITION;
        message.partition = PARTITIONS;
        self->bad++;
    }
    self->sent_at_ns[number] = bench_now_ns();
    if (!self->row.subject->offer(self->state, &message))
        bench_pace_confirmed(self->pace, number);
}

static void run_fault(bench_run *run, const void *setup)
{
    trial self = {.row = *(const row *)setup,
                  .cluster = mock_start(),
                  .pace = bench_pace_create(run, PER_SECOND),
                  .duration_ns = bench_duration_ns(run)};
    self.sent_at_ns = bench_allocate(bench_pace_count(self.pace) * sizeof *self.sent_at_ns);
    const ackline_kafka_property properties[] = {{"enable.idempotence", "true"},
                                                 {"partitioner", "murmur2_random"},
                                                 {"socket.nagle.disable", "true"}};
    const subject *sender = self.row.subject;
    self.state = open_connected(
        sender, &(subject_setup){.brokers = rd_kafka_mock_cluster_bootstraps(self.cluster),
                                 .properties = properties,
                                 .property_count = BENCH_COUNT(properties),
                                 .is_awaited = true,
                                 .deadline_ms = DEADLINE_MS,
                                 .fails_fast = self.row.fails_fast,
                                 .on_outcome = on_outcome,
                                 .user = &self});

    pthread_t injector;
    bench_require(!pthread_create(&injector, NULL, inject_fault, &self), "start a thread");
    bench_pace_send(self.pace, offer_one, &self);
    pthread_join(injector, NULL);
    sender->flush(self.state);
    sender->close(self.state);
    mock_stop(self.cluster);
    free(self.sent_at_ns);

    const double good = (double)(bench_pace_finish(self.pace) - self.bad);
    bench_report(run, "% acked in time", 100 * (double)self.acked_in_time / good);
    bench_report(run, "% acked", 100 * (double)self.acked / good);
    bench_expect_total(run, "bad messages acked", self.bad_acked, 0);
}

int main(int argc, char **argv)
{
    const row senders[] = {{"ackline", &subject_ackline, .fails_fast = false},
                           {"ackline:fail-fast", &subject_ackline, .fails_fast = true},
                           {"librdkafka", &subject_loop, .fails_fast = false}};
    for (size_t i = 0; i < BENCH_COUNT(faults) * BENCH_COUNT(senders); i++) {
        row setup = senders[i % BENCH_COUNT(senders)];
        setup.fault = &faults[i / BENCH_COUNT(senders)];
        bench_add_case(&(bench_case){"served", setup.fault->name, setup.name, run_fault, &setup,
                                     sizeof setup, .seconds = 4, .repetitions = 3});
    }
    bench_add_table(&(bench_table){
        .job = "served",
        .title = "Kafka on a bad day: good messages served, and the time to any answer",
        .metrics = {"% acked in time", "% acked", "confirm p50 µs", "confirm p99 µs",
                    "send p99 µs"},
        .compared = "confirm p99 µs"});
    add_caller_cases();
    return bench_main(argc, argv);
}

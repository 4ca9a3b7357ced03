/* The time in the one call that hands a message over, with the broker up and down. */
#include "bench/harness/pace.h"
#include "bench/harness/threads.h"
#include "bench/outage/outage.h"

#include <stdlib.h>

#define PER_SECOND 100000

typedef struct row {
    const subject *subject;
    bool is_broker_down;
} row;

typedef struct trial {
    const subject *subject;
    void *state;
    uint64_t refused;
    uint64_t *call_ns;
    outcome_tally tally;
} trial;

/* Times the one call alone, so the loop is not charged for polling. */
static void offer_one(uint64_t number, void *user)
{
    trial *self = user;
    const ackline_message message = gateway_message(number);
    const uint64_t began_ns = bench_now_ns();
    const bool is_accepted = self->subject->offer(self->state, &message);
    self->call_ns[number] = bench_now_ns() - began_ns;
    self->refused += !is_accepted;
    if (self->subject->serve)
        self->subject->serve(self->state);
}

/* A refusal is quicker than a send, so both subjects get room for the whole run. */
static void run_caller(bench_run *run, const void *argument)
{
    const row *setup = argument;
    trial self = {.subject = setup->subject, .tally.pace = bench_pace_create(run, PER_SECOND)};
    const uint64_t count = bench_pace_count(self.tally.pace);
    self.call_ns = bench_allocate(count * sizeof *self.call_ns);
    const ackline_kafka_property properties[] = {
        {"enable.idempotence", "true"},
        {"partitioner", "murmur2_random"},
        {"socket.nagle.disable", "true"},
        {"message.timeout.ms", "60000"},
        {"queue.buffering.max.kbytes", "1048576"},
        {"queue.buffering.max.messages", bench_text("%zu", (size_t)(IN_FLIGHT + count))}};
    rd_kafka_mock_cluster_t *cluster = mock_start();
    self.state = open_connected(
        self.subject, &(subject_setup){.brokers = rd_kafka_mock_cluster_bootstraps(cluster),
                                       .properties = properties,
                                       .property_count = BENCH_COUNT(properties),
                                       .backlog = count,
                                       .on_outcome = tally_outcome,
                                       .user = &self.tally});
    if (setup->is_broker_down)
        bench_require(!rd_kafka_mock_broker_set_down(cluster, BROKER), "take the broker down");

    bench_pace_send(self.tally.pace, offer_one, &self);
    if (!setup->is_broker_down)
        self.subject->flush(self.state);
    self.subject->close(self.state);
    mock_stop(cluster);
    bench_pace_finish(self.tally.pace);
    bench_report_percentiles(run, "call", self.call_ns, count);
    free(self.call_ns);
    bench_expect_total(run, "sends refused", self.refused, 0);
    bench_expect_total(run, "messages acked", self.tally.acked, setup->is_broker_down ? 0 : count);
}

void add_caller_cases(void)
{
    const row rows[] = {{&subject_ackline, false},
                        {&subject_loop, false},
                        {&subject_ackline, true},
                        {&subject_loop, true}};
    for (const row *each = rows; each < rows + BENCH_COUNT(rows); each++)
        bench_add_case(&(bench_case){"caller", each->is_broker_down ? "broker:down" : "broker:up",
                                     each->subject->name, run_caller, each, sizeof *each,
                                     .seconds = 0.5});
    bench_add_table(
        &(bench_table){.job = "caller",
                       .title = "Kafka at 100,000 a second: time in ackline_send or producev",
                       .metrics = {"call p50 µs", "call p99 µs", "call p99.9 µs"},
                       .compared = "call p99 µs",
                       .base_row = "broker:up"});
}

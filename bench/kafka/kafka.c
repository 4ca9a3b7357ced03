/*
 * The Kafka producer beside a hand-written librdkafka loop and Java's ProducerPerformance, on the
 * broker that with-broker starts. All are idempotent and wait for every replica.
 */
#include "bench/harness/pace.h"
#include "bench/harness/threads.h"
#include "bench/kafka/subject.h"

#include <stdio.h>
#include <stdlib.h>

#define SENDS_PER_CLOCK_READ 256
#define WARM_UP_RUNS 4
#define JAVA_RECORDS 2000000
#define RATE_METRIC "M confirmed/s"

typedef struct row {
    const subject *subject;
    const char *linger_ms; /* NULL for the subject's own */
    uint64_t per_second;
} row;

typedef struct trial {
    const subject *subject;
    void *state;
    outcome_tally tally;
} trial;

static void begin(trial *self, const row *setup)
{
    const char *brokers = getenv("TEST_KAFKA_BROKERS");
    bench_require(brokers != NULL, "find a broker: run this under bench/kafka/with-broker");
    /* These are Ackline's defaults. For the rest, each side keeps its own. */
    ackline_kafka_property properties[4] = {{"enable.idempotence", "true"},
                                            {"partitioner", "murmur2_random"}};
    size_t count = 2;
    /* The loop is tuned, but for the row on its defaults. */
    if (!self->tally.pace || setup->linger_ms)
        properties[count++] = (ackline_kafka_property){"socket.nagle.disable", "true"};
    if (setup->linger_ms)
        properties[count++] = (ackline_kafka_property){"linger.ms", setup->linger_ms};
    self->subject = setup->subject;
    self->state =
        open_connected(self->subject, &(subject_setup){.brokers = brokers,
                                                       .properties = properties,
                                                       .property_count = count,
                                                       .is_awaited = self->tally.pace != NULL,
                                                       .on_outcome = tally_outcome,
                                                       .user = &self->tally});
}

static void send_one(uint64_t number, void *user)
{
    trial *self = user;
    const ackline_message message = gateway_message(number);
    self->subject->send(self->state, &message);
}

static uint64_t send_for(trial *self, uint64_t duration_ns)
{
    const uint64_t deadline_ns = bench_now_ns() + duration_ns;
    uint64_t sent = 0;
    do
        send_one(sent++, self);
    while (sent % SENDS_PER_CLOCK_READ || bench_now_ns() < deadline_ns);
    self->subject->flush(self->state);
    return sent;
}

/* Java compiles the broker as it runs, in small requests as well as large ones. */
static void warm_up_broker(const bench_run *run)
{
    static bool is_warm;
    if (is_warm)
        return;
    is_warm = true;
    trial self = {0};
    begin(&self, &(row){.subject = &subject_loop});
    send_for(&self, WARM_UP_RUNS * bench_duration_ns(run));
    self.subject->close(self.state);

    begin(&self, &(row){.subject = &subject_loop, .linger_ms = "0"});
    const uint64_t deadline_ns = bench_now_ns() + WARM_UP_RUNS * bench_duration_ns(run);
    while (bench_now_ns() < deadline_ns) {
        send_one(0, &self);
        self.subject->flush(self.state);
    }
    self.subject->close(self.state);
}

static void run_flat_out(bench_run *run, const void *setup)
{
    warm_up_broker(run);
    trial self = {0};
    begin(&self, setup);
    const uint64_t start_cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const uint64_t start_ns = bench_now_ns();
    const uint64_t sent = send_for(&self, bench_duration_ns(run));

    bench_report(run, RATE_METRIC, bench_millions_per_second(sent, bench_now_ns() - start_ns));
    bench_report(run, "CPU µs/message",
                 (double)(bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns) / 1e3 /
                     (double)sent);
    bench_expect_total(run, "messages acked", self.tally.acked, sent);
    self.subject->close(self.state);
}

static void run_java(bench_run *run, const void *setup)
{
    (void)setup;
    warm_up_broker(run);
    const uint64_t count = bench_is_smoke(run) ? 1000 : JAVA_RECORDS;
    const char *command = bench_text("\"$BENCH_JAVA_PRODUCER\" %llu", (unsigned long long)count);
    FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c): only a number varies */
    char line[128], *rate;
    bench_require(output && fgets(line, sizeof line, output) && pclose(output) == 0,
                  "run ProducerPerformance");
    bench_expect_total(run, "messages acked", strtoull(line, &rate, 10), count);
    bench_report(run, RATE_METRIC, strtod(rate, NULL) / 1e6);
}

static void run_paced(bench_run *run, const void *setup)
{
    warm_up_broker(run);
    trial self = {.tally.pace = bench_pace_create(run, ((const row *)setup)->per_second)};
    begin(&self, setup);
    bench_pace_send(self.tally.pace, send_one, &self);
    self.subject->flush(self.state);
    self.subject->close(self.state);
    bench_expect_total(run, "messages acked", self.tally.acked, bench_pace_finish(self.tally.pace));
}

static void add_case(const char *job, const char *name, void (*run)(bench_run *, const void *),
                     row setup)
{
    const char *subject_name =
        setup.linger_ms ? bench_text("%s:linger.ms=%s", setup.subject->name, setup.linger_ms)
                        : setup.subject->name;
    bench_add_case(&(bench_case){job, name, subject_name, run, &setup, sizeof setup, .seconds = 1});
}

static void add_both(const char *job, const char *name, void (*run)(bench_run *, const void *),
                     uint64_t per_second)
{
    add_case(job, name, run, (row){&subject_ackline, .per_second = per_second});
    add_case(job, name, run, (row){&subject_loop, .per_second = per_second});
}

int main(int argc, char **argv)
{
    add_both("throughput", "gateway", run_flat_out, 0);
    /* librdkafka's default, to show what Ackline's shorter wait costs at the peak. */
    add_case("throughput", "gateway", run_flat_out, (row){&subject_ackline, .linger_ms = "5"});
    bench_add_case(
        &(bench_case){"throughput", "gateway", "java", run_java, .seconds = 1, .repetitions = 3});
    bench_add_table(&(bench_table){.job = "throughput",
                                   .title = "Kafka: confirmed messages from one sender",
                                   .metrics = {RATE_METRIC, "CPU µs/message"},
                                   .compared = RATE_METRIC});

    add_both("latency", "rate:1000", run_paced, 1000);
    add_case("latency", "rate:1000", run_paced, (row){&subject_loop, "0", 1000});
    bench_add_table(
        &(bench_table){.job = "latency",
                       .title = "Kafka: from send to confirmation, with each side's defaults",
                       .metrics = {"confirm p50 µs", "confirm p99 µs", "CPU µs/message"},
                       .compared = "confirm p50 µs"});
    return bench_main(argc, argv);
}

#include "command/bench/run.h"

#include "command/command.h"
#include "command/console.h"
#include "command/pace.h"
#include "command/signals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Flat out into memory, the clock costs more than a message. Odd, to drift across batches. */
#define FLAT_OUT_TIMING_STRIDE 17

typedef struct run {
    akl_bench *bench;
    const akl_bench_load *load;
    akl_bench_result *result;
    uint64_t start_ns;
    uint64_t count; /* of messages to send */
    /* Relaxed: they guard no other data. */
    atomic_bool is_over;
    _Atomic ackline_status refusal;
    sem_t finished; /* posted by each sender */

    /* The main thread's, as of the last point. */
    ackline_producer_stats stats;
    uint64_t point_ns;
    akl_histogram interval_ns;
} run;

typedef struct sender {
    run *run;
    pthread_t thread;
    uint64_t index, sent, sent_bytes;
    akl_histogram send_call_ns;
} sender;

static bool is_over(run *self)
{
    return atomic_load_explicit(&self->is_over, memory_order_relaxed);
}

static bool take_from(sem_t *semaphore, uint64_t deadline_ns)
{
    const struct timespec deadline = akl_timespec(deadline_ns);
    return sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool enter_window(run *self)
{
    while (!is_over(self))
        if (take_from(&self->bench->sink.window, akl_deadline_after(AKL_BENCH_WAIT_NS)))
            return true;
    return false;
}

static void stop_for(run *self, ackline_status refusal)
{
    if (atomic_exchange_explicit(&self->refusal, refusal, memory_order_relaxed) == ACKLINE_OK)
        akl_say("%s",
                refusal == ACKLINE_TRIPPED ? ackline_status_text(refusal) : ackline_last_error());
    atomic_store_explicit(&self->is_over, true, memory_order_relaxed);
}

static bool offer(run *self, const ackline_message *message, uint64_t number)
{
    akl_bench_sink *sink = &self->bench->sink;
    ackline_status status = ACKLINE_TIMEOUT;
    while (status == ACKLINE_TIMEOUT && !is_over(self))
        status = akl_bench_sink_offer(sink, message, number);
    if (status == ACKLINE_OK)
        return true;
    if (status != ACKLINE_TIMEOUT)
        stop_for(self, status);
    if (sink->is_closed_loop)
        sem_post(&sink->window);
    return false;
}

/* With a rate, latency runs from when a message was due, so a stall is charged to all it delays. */
static void *run_sender(void *user)
{
    sender *me = user;
    run *self = me->run;
    const akl_bench_plan *plan = &self->bench->plan;
    const uint64_t rate = self->load->rate;
    const bool times_all = rate || plan->in_flight || !self->bench->sink.is_in_memory;
    ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("ackline-bench"), .headers = plan->extras.headers,
                        .header_count = plan->extras.header_count);

    akl_pace_begin();
    for (uint64_t number = me->index; number < self->count; number += plan->senders) {
        const uint64_t due_ns = rate ? self->start_ns + akl_pace_due_ns(number, rate) : 0;
        akl_bench_messages_fill(&self->bench->messages, number, &message);
        if ((rate && !akl_pace_sleep(due_ns, &self->is_over)) ||
            (plan->in_flight && !enter_window(self)))
            break;

        const bool is_timed = times_all || me->sent % FLAT_OUT_TIMING_STRIDE == 0;
        const uint64_t called_ns = is_timed ? akl_monotonic_ns() : 0;
        message.token = rate ? due_ns : called_ns;
        if (!offer(self, &message, number))
            break;
        if (is_timed)
            akl_histogram_add(&me->send_call_ns, akl_monotonic_ns() - called_ns);
        me->sent++;
        me->sent_bytes += message.body.size;
    }
    sem_post(&self->finished);
    return NULL;
}

bool akl_bench_is_sliver(const akl_bench_plan *plan, const akl_bench_point *point)
{
    return point->start_ns > 0 &&
           point->end_ns - point->start_ns < akl_ns_of_seconds(plan->interval_seconds) / 4;
}

static void add_point(run *self, uint64_t now_ns)
{
    akl_bench_result *result = self->result;
    akl_histogram *latency_ns = &self->interval_ns;
    const ackline_producer_stats before = self->stats;
    ackline_producer_read_stats(self->bench->sink.producer, &self->stats);
    memset(latency_ns, 0, sizeof *latency_ns);
    akl_recorder_take(&self->bench->sink.confirm_ns, latency_ns);

    const akl_bench_point point = {
        .start_ns = self->point_ns - self->start_ns,
        .end_ns = now_ns - self->start_ns,
        .acked = self->stats.acked - before.acked,
        .failed = self->stats.failed - before.failed,
        .unknown = self->stats.unknown - before.unknown,
        .p50_ns = akl_histogram_percentile(latency_ns, 0.5),
        .p99_ns = akl_histogram_percentile(latency_ns, 0.99),
        .max_ns = latency_ns->max,
    };
    self->point_ns = now_ns;
    result->series =
        akl_must(realloc(result->series, (result->point_count + 1) * sizeof *result->series));
    result->series[result->point_count++] = point;
    result->summary.acked += point.acked;
    result->summary.failed += point.failed;
    result->summary.unknown += point.unknown;
    akl_histogram_merge(&result->summary.latency_ns, latency_ns);
    if (self->load->on_point && !akl_bench_is_sliver(&self->bench->plan, &point))
        self->load->on_point(&point);
}

/* Ends the interval if that is due. Returns when to call again. */
static uint64_t tick(run *self)
{
    const uint64_t interval_ns = akl_ns_of_seconds(self->bench->plan.interval_seconds);
    const uint64_t now_ns = akl_monotonic_ns();
    const uint64_t begun_ns = now_ns - (now_ns - self->start_ns) % interval_ns;
    if (self->point_ns < begun_ns)
        add_point(self, now_ns);
    return akl_least(begun_ns + interval_ns, now_ns + AKL_BENCH_WAIT_NS);
}

static bool should_go_on(run *self, uint64_t deadline_ns)
{
    return !is_over(self) && !akl_stop_is_requested() &&
           !akl_bench_sink_has_failed(&self->bench->sink) && !akl_deadline_passed(deadline_ns);
}

static void await_senders(run *self, uint64_t running)
{
    const akl_bench_load *load = self->load;
    const uint64_t end_ns = load->duration_ns ? self->start_ns + load->duration_ns : AKL_NEVER;
    const uint64_t cut_off_ns = akl_add_saturating(end_ns, load->grace_ns);
    while (running > 0 && should_go_on(self, cut_off_ns))
        running -= take_from(&self->finished, akl_least(tick(self), cut_off_ns));
    if (running > 0 || !load->rate)
        return;

    /* The last message of a schedule stands for the gap after it too, or the rate reads high. */
    const uint64_t last_ns =
        akl_least(self->start_ns + akl_pace_due_ns(self->count, load->rate), end_ns);
    while (should_go_on(self, last_ns))
        akl_pace_sleep(akl_least(tick(self), last_ns), &self->is_over);
}

/* False if a thread could not be made. */
static bool run_senders(run *self)
{
    const uint64_t wanted = self->bench->plan.senders;
    sender *senders = akl_must(calloc(wanted, sizeof *senders));
    uint64_t count = 0;
    for (; count < wanted; count++) {
        senders[count].run = self;
        senders[count].index = count;
        if (pthread_create(&senders[count].thread, NULL, run_sender, &senders[count]) != 0)
            break;
    }
    if (count == wanted)
        await_senders(self, count);
    else
        akl_say("cannot start %" PRIu64 " threads", wanted);

    atomic_store_explicit(&self->is_over, true, memory_order_relaxed);
    for (uint64_t i = 0; i < count; i++) {
        pthread_join(senders[i].thread, NULL);
        self->result->sent += senders[i].sent;
        self->result->sent_bytes += senders[i].sent_bytes;
        akl_histogram_merge(&self->result->send_call_ns, &senders[i].send_call_ns);
    }
    free(senders);
    return count == wanted;
}

/* Returns when the run ended. */
static uint64_t await_outcomes(run *self)
{
    const uint64_t all_sent_ns = akl_monotonic_ns();
    akl_bench_sink *sink = &self->bench->sink;
    for (uint64_t wait_ns = 0; !akl_bench_sink_flush(sink, wait_ns);) {
        if (akl_give_up_is_requested() || akl_bench_sink_has_failed(sink)) {
            akl_bench_sink_give_up(sink);
            return akl_monotonic_ns();
        }
        const uint64_t next_ns = tick(self);
        wait_ns = next_ns - akl_least(next_ns, akl_monotonic_ns());
    }
    if (!sink->outbox)
        return akl_monotonic_ns();
    /* A drain notices late that it is done. */
    return akl_greatest(akl_greatest(all_sent_ns, self->point_ns),
                        atomic_load_explicit(&sink->last_record_ns, memory_order_relaxed));
}

static uint64_t count_to_send(const akl_bench_load *load)
{
    const uint64_t count = load->count ? load->count : UINT64_MAX;
    return load->rate && load->duration_ns
               ? akl_least(count, akl_pace_count(load->duration_ns, load->rate))
               : count;
}

akl_bench_result *akl_bench_run(akl_bench *bench, const akl_bench_load *load)
{
    akl_bench_result *result = akl_must(calloc(1, sizeof *result));
    run self = {.bench = bench,
                .load = load,
                .result = result,
                .count = count_to_send(load),
                .stats.struct_size = sizeof self.stats};
    sem_init(&self.finished, 0, 0);
    ackline_producer_read_stats(bench->sink.producer, &self.stats);

    const uint64_t cpu_before_ns = akl_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    self.start_ns = self.point_ns = akl_monotonic_ns();
    const bool all_ran = run_senders(&self);
    result->sending_ns = akl_monotonic_ns() - self.start_ns;
    const bool was_cut_short = akl_stop_is_requested() || akl_bench_sink_has_failed(&bench->sink);
    add_point(&self, await_outcomes(&self));
    result->cpu_ns = akl_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_before_ns;
    result->elapsed_ns = self.point_ns - self.start_ns;
    akl_recorder_take(&bench->sink.store_ns, &result->store_ns);
    sem_destroy(&self.finished);

    const ackline_status refusal = atomic_load_explicit(&self.refusal, memory_order_relaxed);
    result->rate = load->rate;
    if (load->rate && !was_cut_short && refusal == ACKLINE_OK)
        result->unsent = self.count - result->sent;
    if (refusal != ACKLINE_OK)
        result->exit_status = result->sent ? AKL_EXIT_FAILED : akl_exit_status_of(refusal);
    else if (!all_ran || result->summary.acked < result->sent ||
             akl_bench_sink_has_failed(&bench->sink))
        result->exit_status = AKL_EXIT_FAILED;
    return result;
}

void akl_bench_result_free(akl_bench_result *result)
{
    if (result)
        free(result->series);
    free(result);
}

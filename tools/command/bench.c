/* `ackline bench`: confirmed messages a second, and the time from send to confirmation. */
#include "command/command.h"
#include "command/console.h"
#include "command/health_log.h"
#include "command/output.h"
#include "command/signals.h"
#include "command/summary.h"
#include "command/target.h"
#include "engine/base/deadline.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#define MAX_SENDERS 256
#define CONFIRM_THREADS 2
#define MAX_WAIT_NS (50 * AKL_NS_PER_MS) /* how long a sender may take to notice the end */

/* Flat out, two readings of the clock cost more than a message. Odd, to drift across batches. */
#define UNPACED_TIMING_STRIDE 17

static const char about[] =
    "Send generated messages for a while, and report how many were confirmed, and how soon.\n"
    "The messages are real: choose a topic that nothing depends on.";

typedef struct bench {
    akl_target target;
    const char *topic;
    uint64_t senders, size, rate;
    double seconds;
    bool json;

    ackline_engine *engine;
    ackline_producer *producer;
    char *body;
    uint64_t start_ns, end_ns;
    /* Relaxed: they guard no other data. */
    atomic_bool is_over;
    _Atomic ackline_status refusal;
    atomic_uint next_sender, next_summary;
    akl_summary summaries[CONFIRM_THREADS]; /* one for each thread of the pool */
} bench;

/* A token is the time to measure from, or zero. */
static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    static _Thread_local akl_summary *mine;
    bench *self = user;
    if (!mine)
        mine = &self->summaries[atomic_fetch_add_explicit(&self->next_summary, 1,
                                                          memory_order_relaxed)];
    akl_summary_count(mine, confirmation->outcome);
    if (confirmation->token && confirmation->outcome == ACKLINE_ACKED)
        akl_histogram_add(&mine->latency_ns, akl_monotonic_ns() - confirmation->token);
}

static bool is_over(bench *self)
{
    return atomic_load_explicit(&self->is_over, memory_order_relaxed);
}

static void sleep_until(bench *self, uint64_t due_ns)
{
    for (uint64_t now_ns; !is_over(self) && (now_ns = akl_monotonic_ns()) < due_ns;) {
        uint64_t left_ns = due_ns - now_ns;
        struct timespec pause = akl_timespec(left_ns < MAX_WAIT_NS ? left_ns : MAX_WAIT_NS);
        nanosleep(&pause, NULL);
    }
}

static void send_one(bench *self, const ackline_message *message)
{
    ackline_status status = ACKLINE_TIMEOUT;
    while (status == ACKLINE_TIMEOUT && !is_over(self))
        status = ackline_send_wait(self->producer, message, MAX_WAIT_NS);
    if (status == ACKLINE_OK || status == ACKLINE_TIMEOUT)
        return;
    if (atomic_exchange_explicit(&self->refusal, status, memory_order_relaxed) == ACKLINE_OK)
        akl_say("%s",
                status == ACKLINE_TRIPPED ? ackline_status_text(status) : ackline_last_error());
    atomic_store_explicit(&self->is_over, true, memory_order_relaxed);
}

/* The schedule never slips, and latency runs from when a message was due, so stalls are charged. */
static void send_paced(bench *self, ackline_message *message, uint64_t first)
{
    prctl(PR_SET_TIMERSLACK, 1UL); /* or each sleep overshoots by 50 us */
    for (uint64_t number = first; !is_over(self); number += self->senders) {
        message->token = self->start_ns + number / self->rate * AKL_NS_PER_SECOND +
                         number % self->rate * AKL_NS_PER_SECOND / self->rate;
        if (message->token >= self->end_ns)
            return;
        sleep_until(self, message->token);
        send_one(self, message);
    }
}

static void send_flat_out(bench *self, ackline_message *message)
{
    for (uint64_t number = 0; !is_over(self); number++) {
        message->token = number % UNPACED_TIMING_STRIDE == 0 ? akl_monotonic_ns() : 0;
        send_one(self, message);
    }
}

static void *run_sender(void *user)
{
    bench *self = user;
    unsigned index = atomic_fetch_add_explicit(&self->next_sender, 1, memory_order_relaxed);
    ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("ackline-bench"), .topic = ackline_text(self->topic),
                        .body = {self->body, self->size});
    if (self->rate)
        send_paced(self, &message, index);
    else
        send_flat_out(self, &message);
    return NULL;
}

static void wait_a_little(const bench *self, uint64_t at_most_ns)
{
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    if (akl_progress_is_due() && ackline_producer_read_stats(self->producer, &stats) == ACKLINE_OK)
        akl_progress("%" PRIu64 " sent, %" PRIu64 " acked", stats.accepted, stats.acked);
    uint64_t ms = (at_most_ns + AKL_NS_PER_MS - 1) / AKL_NS_PER_MS;
    akl_signals_poll(NULL, 0, ms < AKL_PROGRESS_MS ? (int)ms : AKL_PROGRESS_MS);
}

/* False if a thread could not be made. */
static bool run_senders(bench *self)
{
    pthread_t threads[MAX_SENDERS];
    size_t count = 0;
    while (count < self->senders && pthread_create(&threads[count], NULL, run_sender, self) == 0)
        count++;
    if (count < self->senders)
        akl_say("cannot start %" PRIu64 " threads", self->senders);

    for (uint64_t now_ns; count == self->senders && !is_over(self) && !akl_stop_is_requested() &&
                          (now_ns = akl_monotonic_ns()) < self->end_ns;)
        wait_a_little(self, self->end_ns - now_ns);
    atomic_store_explicit(&self->is_over, true, memory_order_relaxed);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return count == self->senders;
}

static void report(const bench *self, const akl_summary *total, uint64_t elapsed_ns)
{
    if (!self->json) {
        akl_summary_print(total, elapsed_ns, stdout);
        akl_summary_print_trips(self->producer, stdout);
        akl_target_print_default(&self->target, stdout);
        return;
    }
    json_t *object = json_pack("{sI sI sI}", "senders", (json_int_t)self->senders, "size",
                               (json_int_t)self->size, "rate", (json_int_t)self->rate);
    json_object_update_new(object, akl_summary_json(total, elapsed_ns));
    akl_output_json(object);
}

static int measure(bench *self)
{
    self->start_ns = akl_monotonic_ns();
    self->end_ns = self->start_ns + (uint64_t)(self->seconds * (double)AKL_NS_PER_SECOND);
    bool all_ran = run_senders(self);
    while (ackline_engine_flush(self->engine, MAX_WAIT_NS) == ACKLINE_TIMEOUT &&
           !akl_give_up_is_requested())
        wait_a_little(self, 0);
    uint64_t elapsed_ns = akl_monotonic_ns() - self->start_ns;
    ackline_engine_close_begin(self->engine, akl_give_up_is_requested() ? 0 : ACKLINE_FOREVER);
    ackline_engine_close(self->engine, ACKLINE_FOREVER);

    akl_summary *total = &self->summaries[0];
    for (size_t i = 1; i < CONFIRM_THREADS; i++)
        akl_summary_merge(total, &self->summaries[i]);
    const ackline_status refusal = atomic_load_explicit(&self->refusal, memory_order_relaxed);
    if (refusal != ACKLINE_OK && akl_summary_total(total) == 0)
        return akl_exit_status_of(refusal);
    report(self, total, elapsed_ns);
    bool all_acked = total->acked == akl_summary_total(total);
    return all_ran && all_acked && refusal == ACKLINE_OK ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

/* Letters in no pattern, so that compression does not flatter the result. */
static char *make_body(size_t size)
{
    unsigned short state[3] = {1, 2, 3};
    char *body = akl_must(malloc(size + 1));
    for (size_t i = 0; i < size; i++)
        body[i] = (char)('a' + nrand48(state) % 26);
    return body;
}

static int run(bench *self)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.confirm_threads = CONFIRM_THREADS, .on_confirm = on_confirm,
                               .on_log = akl_console_log, .on_health = akl_log_health, .user = self,
                               .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND,
                               .log_level = akl_log_level());
    akl_signals_catch();
    self->body = make_body(self->size);
    ackline_status started = ackline_engine_create(&options, &self->engine);
    if (started == ACKLINE_OK)
        started = akl_target_open(&self->target, self->engine, &self->producer);
    if (started == ACKLINE_OK)
        started = ackline_engine_start(self->engine);
    const int status = started == ACKLINE_OK ? measure(self) : akl_exit_status(started);
    ackline_engine_destroy(self->engine);
    free(self->body);
    return status;
}

int akl_command_bench(int argc, char **argv)
{
    bench self = {.topic = "ackline.bench", .senders = 1, .size = 64, .seconds = 3};
    const akl_option options[] = {
        AKL_TARGET_OPTIONS(&self.target),
        {"topic", "TOPIC", "default ackline.bench", .text = &self.topic},
        {"senders", "N", "sending threads; default 1", .whole = &self.senders, .least = 1,
         .most = MAX_SENDERS},
        {"size", "BYTES", "of each body; default 64", .whole = &self.size, .most = 1 << 28},
        {"rate", "N", "messages a second in all; default 0, for no limit", .whole = &self.rate,
         .most = 1e9},
        {"seconds", "S", "how long to send; default 3", .real = &self.seconds, .least = 0.01,
         .most = 1e6},
        {"json", NULL, "print the figures as one object", .flag = &self.json},
        {0},
    };
    const akl_syntax syntax = {"ackline bench", NULL, about, options};

    int status = AKL_EXIT_OK;
    if (akl_options_parse(&syntax, argc, argv, NULL, &status))
        status = run(&self);
    akl_target_release(&self.target);
    return status;
}

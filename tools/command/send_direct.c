/*
 * Sending with no outbox. The engine is in poll mode, so one thread reads, sends and prints, and a
 * slow reader of the output slows the input instead of filling memory.
 */
#include "command/command.h"
#include "command/console.h"
#include "command/health_log.h"
#include "command/output.h"
#include "command/send.h"
#include "command/send_all.h"
#include "command/signals.h"
#include "command/summary.h"
#include "command/tracing.h"
#include "engine/base/deadline.h"

#include <stdlib.h>

/* Served this often, a confirmation's latency is mostly the producer's and not this loop's. */
#define SENDS_BETWEEN_POLLS 64

typedef struct sender {
    akl_input *input;
    bool json;
    ackline_engine *engine;
    ackline_producer *producer;
    bool is_closed;
    uint64_t sent;
    akl_summary summary;
} sender;

/* A message's token points to one. */
typedef struct receipt {
    akl_place place;
    uint64_t sent_ns;
} receipt;

static void on_confirm(const ackline_confirmation *confirmation, void *user)
{
    sender *self = user;
    receipt *kept = (receipt *)(uintptr_t)confirmation->token;
    akl_summary_count(&self->summary, confirmation->outcome);
    akl_histogram_add(&self->summary.latency_ns, akl_monotonic_ns() - kept->sent_ns);
    if (self->json)
        akl_output_json(akl_confirmation_json(confirmation, &kept->place));
    free(kept);
}

static bool should_stop(void *user)
{
    (void)user;
    return akl_stop_is_requested() || akl_output_has_failed();
}

static void serve(sender *self)
{
    self->is_closed = ackline_engine_poll(self->engine, 0, NULL) == ACKLINE_CLOSED;
}

static bool await(int fd, void *user)
{
    sender *self = user;
    if (akl_may_show_progress(fd))
        akl_summary_show_progress(&self->summary);
    bool is_readable = akl_await_either(fd, ackline_engine_fd(self->engine));
    serve(self);
    return is_readable;
}

/* A fail-fast producer's refusal is an outcome too, so that every good line has one. */
static void confirm_refusal(sender *self, const ackline_message *message, ackline_status status)
{
    const ackline_confirmation refusal = {.struct_size = sizeof refusal,
                                          .flags = ACKLINE_CONFIRMATION_RETRIABLE,
                                          .outcome = ACKLINE_FAILED,
                                          .cause = status == ACKLINE_TRIPPED ? ACKLINE_CAUSE_TRIPPED
                                                                             : ACKLINE_CAUSE_CLOSED,
                                          .id = message->id,
                                          .topic = message->topic,
                                          .token = message->token,
                                          .reason = ackline_status_text(status)};
    on_confirm(&refusal, self);
}

static ackline_status offer(ackline_message *message, void *user)
{
    sender *self = user;
    receipt *kept = akl_must(malloc(sizeof *kept));
    *kept = (receipt){self->input->place, akl_monotonic_ns()};
    message->token = (uintptr_t)kept;
    ackline_status status = ackline_send(self->producer, message);
    if (akl_is_input_refusal(status))
        free(kept);
    else if (status != ACKLINE_OK)
        confirm_refusal(self, message, status);
    else if (++self->sent % SENDS_BETWEEN_POLLS == 0)
        serve(self);
    return status;
}

static void drain(sender *self)
{
    bool has_explained = false;
    ackline_engine_close_begin(self->engine, ACKLINE_FOREVER);
    for (serve(self); !self->is_closed; await(-1, self)) {
        uint64_t confirmed = akl_summary_total(&self->summary);
        if (akl_stop_is_requested() && !has_explained && self->sent > confirmed) {
            akl_say("waiting for the messages in flight; interrupt again to give them up");
            has_explained = true;
        }
        if (akl_give_up_is_requested())
            ackline_engine_close_begin(self->engine, 0);
    }
}

static int run(sender *self, const akl_target *target)
{
    akl_signals_catch();
    uint64_t start_ns = akl_monotonic_ns();
    const akl_sink sink = {offer, await, should_stop, self};
    bool all_sent = akl_send_all(self->input, &sink);
    drain(self);
    uint64_t elapsed_ns = akl_monotonic_ns() - start_ns;

    akl_output_flush();
    akl_summary_print(&self->summary, elapsed_ns, stderr);
    akl_summary_print_trips(self->producer, stderr);
    akl_target_print_default(target, stderr);
    bool all_acked = self->summary.acked == akl_summary_total(&self->summary);
    return all_sent && all_acked ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

int akl_send_direct(akl_send_request *request)
{
    sender self = {.input = &request->input, .json = request->json};
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL, .on_confirm = on_confirm,
                               .on_log = akl_console_log, .on_health = akl_log_health,
                               .user = &self, .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND,
                               .log_level = akl_log_level());
    ackline_status started = ackline_engine_create(&options, &self.engine);
    if (started == ACKLINE_OK)
        started = akl_tracing_attach(self.engine, request->trace);
    if (started == ACKLINE_OK)
        started = akl_target_open(&request->target, self.engine, &self.producer);
    if (started == ACKLINE_OK)
        started = ackline_engine_start(self.engine);
    const int status =
        started == ACKLINE_OK ? run(&self, &request->target) : akl_exit_status(started);
    ackline_engine_destroy(self.engine);
    return status;
}

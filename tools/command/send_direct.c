/*
 * Sending with no outbox. The engine is in poll mode, so one thread reads, sends and prints, and a
 * slow reader of the output slows the input instead of filling memory.
 */
#include "command/clock.h"
#include "command/command.h"
#include "command/console.h"
#include "command/output.h"
#include "command/send.h"
#include "command/signals.h"
#include "command/summary.h"

#include <stdlib.h>
#include <unistd.h>

/* Served this often, a confirmation's latency is mostly the producer's and not this loop's. */
#define SENDS_BETWEEN_POLLS 64

typedef struct sender {
    akl_input *input;
    bool json;
    ackline_engine *engine;
    ackline_producer *producer;
    bool output_is_broken;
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
    akl_histogram_add(&self->summary.latency_ns, akl_command_now_ns() - kept->sent_ns);
    if (self->json)
        akl_output_json(akl_confirmation_json(confirmation, &kept->place));
    free(kept);
}

static bool should_stop(const sender *self)
{
    return akl_stop_is_requested() || self->output_is_broken;
}

static void serve(sender *self)
{
    self->is_closed = ackline_engine_poll(self->engine, 0, NULL) == ACKLINE_CLOSED;
}

/* Sleep until the engine, a signal or `fd` (-1 for none) has news. True if `fd` has. */
static bool await(sender *self, int fd)
{
    self->output_is_broken = !akl_output_flush();
    bool is_typing = fd >= 0 && isatty(fd);
    if (!is_typing && akl_progress_is_due())
        akl_summary_show_progress(&self->summary);

    struct pollfd watched[] = {{fd, POLLIN, 0}, {ackline_engine_fd(self->engine), POLLIN, 0}};
    akl_signals_poll(watched, 2, AKL_PROGRESS_MS);
    serve(self);
    return watched[0].revents != 0;
}

/* A fail-fast producer's refusal is an outcome too, so that every good line has one. */
static void confirm_refusal(sender *self, const ackline_message *message, ackline_status status)
{
    const ackline_confirmation refusal = {.struct_size = sizeof refusal,
                                          .flags = ACKLINE_CONFIRMATION_RETRIABLE,
                                          .outcome = ACKLINE_FAILED,
                                          .cause = ACKLINE_CAUSE_REJECTED,
                                          .id = message->id,
                                          .topic = message->topic,
                                          .token = message->token,
                                          .reason = ackline_status_text(status)};
    on_confirm(&refusal, self);
}

/* False if the run was stopped while the message waited for room. */
static bool send_one(sender *self, ackline_message *message)
{
    receipt *kept = akl_must(malloc(sizeof *kept));
    message->token = (uintptr_t)kept;
    ackline_status status = ACKLINE_FULL;
    while (status == ACKLINE_FULL && !should_stop(self)) {
        *kept = (receipt){self->input->place, akl_command_now_ns()};
        status = ackline_send(self->producer, message);
        if (status == ACKLINE_FULL)
            await(self, -1);
    }

    if (status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE) {
        akl_input_refuse(self->input);
        free(kept);
    } else if (status == ACKLINE_FULL) {
        free(kept);
    } else if (status != ACKLINE_OK) {
        confirm_refusal(self, message, status);
    } else if (++self->sent % SENDS_BETWEEN_POLLS == 0) {
        serve(self);
    }
    return status != ACKLINE_FULL;
}

/* False if input was left unsent. */
static bool send_all(sender *self)
{
    bool was_dropped = false;
    while (!should_stop(self)) {
        ackline_message message;
        akl_read result = akl_input_next(self->input, &message);
        if (result == AKL_READ_END)
            return true;
        if (result == AKL_READ_OK)
            was_dropped = !send_one(self, &message);
        else if (await(self, self->input->fd))
            akl_input_fill(self->input);
    }
    return !akl_input_report_rest(self->input, was_dropped);
}

static void drain(sender *self)
{
    bool has_explained = false;
    ackline_engine_close_begin(self->engine, ACKLINE_FOREVER);
    for (serve(self); !self->is_closed; await(self, -1)) {
        uint64_t confirmed = akl_summary_total(&self->summary);
        if (akl_stop_is_requested() && !has_explained && self->sent > confirmed) {
            akl_say("waiting for the messages in flight; interrupt again to give them up");
            has_explained = true;
        }
        if (akl_give_up_is_requested())
            ackline_engine_close_begin(self->engine, 0);
    }
}

static int run(sender *self)
{
    uint64_t start_ns = akl_command_now_ns();
    bool all_sent = send_all(self);
    drain(self);
    uint64_t elapsed_ns = akl_command_now_ns() - start_ns;

    akl_output_flush();
    akl_summary_print(&self->summary, elapsed_ns, stderr);
    akl_summary_print_trips(self->producer, stderr);
    bool all_acked = self->summary.acked == akl_summary_total(&self->summary);
    return all_sent && all_acked ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

int akl_send_direct(akl_send_request *request)
{
    sender self = {.input = &request->input, .json = request->json};
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL, .on_confirm = on_confirm,
                               .on_log = akl_console_log, .user = &self,
                               .log_entries_per_second = AKL_LOG_ENTRIES_PER_SECOND);
    int status = AKL_EXIT_USAGE;
    if (akl_succeeded(ackline_engine_create(&options, &self.engine)) &&
        akl_succeeded(akl_target_open(&request->target, self.engine, &self.producer)))
        status = akl_succeeded(ackline_engine_start(self.engine)) ? run(&self) : AKL_EXIT_FAILED;
    ackline_engine_destroy(self.engine);
    return status;
}

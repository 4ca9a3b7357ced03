/* Sending through an outbox: this thread stores each line, and the outbox's threads deliver. */
#include "command/command.h"
#include "command/console.h"
#include "command/output.h"
#include "command/place_index.h"
#include "command/relay_service.h"
#include "command/send.h"
#include "command/send_all.h"
#include "engine/base/deadline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct writer {
    akl_input *input;
    akl_relay relay;
    akl_place_index places;
    uint64_t stored, duplicates, conflicts, in_doubt;
    akl_histogram latency_ns;
} writer;

/* A message's token points to one. */
typedef struct submission {
    akl_place place;
    uint64_t submitted_ns;
    bool is_indexed;
    size_t topic_size;
    char topic[];
} submission;

static const char *outcome_of(ackline_status status)
{
    switch (status) {
    case ACKLINE_OK:
        return "stored";
    case ACKLINE_DUPLICATE:
        return "duplicate";
    case ACKLINE_CONFLICT:
        return "conflict";
    default:
        return "unknown";
    }
}

static void print_receipt(const submission *line, ackline_bytes id, ackline_status status,
                          const char *reason)
{
    akl_output_json(akl_outcome_json(&line->place, id,
                                     (ackline_bytes){line->topic, line->topic_size},
                                     outcome_of(status), reason));
}

static void forget(writer *self, submission *line, ackline_bytes id)
{
    if (line->is_indexed)
        akl_place_index_remove(&self->places, id);
    free(line);
}

static void settle(writer *self, submission *line, ackline_bytes id, ackline_status status,
                   const char *reason)
{
    if (status == ACKLINE_CONFLICT)
        reason = ackline_status_text(status);
    /* A line that will be delivered gets its object then. */
    if (self->relay.json && (self->relay.only_stores || status != ACKLINE_OK))
        print_receipt(line, id, status, reason);
    if (status == ACKLINE_OK) {
        self->stored++;
        akl_histogram_add(&self->latency_ns, akl_monotonic_ns() - line->submitted_ns);
        free(line);
        return;
    }
    if (status == ACKLINE_DUPLICATE) {
        self->duplicates++;
    } else if (status == ACKLINE_CONFLICT) {
        self->conflicts++;
        akl_say("%s:%" PRIu64 ": not stored: %s", akl_place_name(line->place), line->place.line,
                reason);
    } else if (self->in_doubt++ == 0) {
        akl_say("%s:%" PRIu64 ": not known to be stored: %s", akl_place_name(line->place),
                line->place.line, reason);
    }
    forget(self, line, id);
}

static void on_stored(const ackline_receipt *receipt, void *user)
{
    settle(user, (submission *)(uintptr_t)receipt->token,
           (ackline_bytes){receipt->id, receipt->id_size}, receipt->status, receipt->error);
}

static bool find_place(const ackline_confirmation *confirmation, akl_place *place, void *user)
{
    writer *self = user;
    bool is_found = akl_place_index_find(&self->places, confirmation->id, place);
    if (confirmation->outcome == ACKLINE_ACKED)
        akl_place_index_remove(&self->places, confirmation->id);
    return is_found;
}

static bool should_stop(void *user)
{
    const writer *self = user;
    return akl_relay_should_stop() || self->in_doubt > 0;
}

static bool await(int fd, void *user)
{
    writer *self = user;
    if (akl_may_show_progress(fd))
        akl_progress("%" PRIu64 " stored", self->stored);
    bool is_readable = akl_await_either(fd, ackline_outbox_fd(self->relay.outbox));
    ackline_outbox_poll(self->relay.outbox, 0, NULL);
    return is_readable;
}

static ackline_status offer(ackline_message *message, void *user)
{
    writer *self = user;
    submission *line = akl_must(malloc(sizeof *line + message->topic.size));
    *line = (submission){self->input->place, akl_monotonic_ns(), false, message->topic.size};
    if (line->topic_size > 0)
        memcpy(line->topic, message->topic.data, line->topic_size);
    /* Before the submit, since the confirmation may come before the receipt. */
    if (self->relay.json && !self->relay.only_stores)
        line->is_indexed = akl_place_index_add(&self->places, message->id, line->place);

    message->token = (uintptr_t)line;
    ackline_status status = ackline_outbox_submit(self->relay.outbox, message, NULL);
    if (akl_is_input_refusal(status))
        forget(self, line, message->id);
    else if (status != ACKLINE_OK)
        settle(self, line, message->id, status, ackline_status_text(status));
    return status;
}

static int run(writer *self)
{
    akl_relay *relay = &self->relay;
    const akl_sink sink = {offer, await, should_stop, self};
    bool is_done = akl_send_all(self->input, &sink);
    akl_relay_flush(relay);
    akl_output_flush();
    uint64_t storing_ns = akl_monotonic_ns() - relay->start_ns;

    if (!relay->only_stores)
        is_done = is_done && self->in_doubt == 0 && akl_relay_drain(relay);
    akl_relay_close(relay);
    is_done &= self->in_doubt == 0 && self->conflicts == 0;

    akl_progress_clear();
    fprintf(stderr,
            "stored    %" PRIu64 " new, %" PRIu64 " duplicate, %" PRIu64 " conflict, %" PRIu64
            " unknown, in %s\n",
            self->stored, self->duplicates, self->conflicts, self->in_doubt,
            akl_duration(storing_ns).text);
    akl_print_percentiles("latency", &self->latency_ns, stderr);
    if (!relay->only_stores)
        is_done &= akl_relay_report(relay);
    return is_done ? AKL_EXIT_OK : AKL_EXIT_FAILED;
}

int akl_send_through_outbox(akl_send_request *request)
{
    akl_relay_plan plan = {.outbox_url = request->outbox_url};
    writer self = {.input = &request->input,
                   .relay = {.plan = &plan,
                             .creates_store = true,
                             .json = request->json,
                             .trace = request->trace,
                             .only_stores = request->no_relay,
                             .find_place = find_place,
                             .user = &self},
                   .places = {.lock = PTHREAD_MUTEX_INITIALIZER}};
    /* What is stored stays a prefix of the input, so that a second run keeps each key's order. */
    const uint32_t flags = ACKLINE_OUTBOX_POLL | ACKLINE_OUTBOX_STOP_AT_FAILURE;
    plan.outbox =
        (ackline_outbox_options)ACKLINE_OUTBOX_OPTIONS(.flags = flags, .on_stored = on_stored,
                                                       .user = &self,
                                                       .max_message_bytes =
                                                           request->input.max_message_bytes);

    int status = AKL_EXIT_USAGE;
    if (akl_succeeded(akl_plan_add_target(&plan, request->destination, &request->target))) {
        status = akl_relay_start(&self.relay);
        if (status == AKL_EXIT_OK)
            status = run(&self);
        akl_relay_release(&self.relay);
    }
    akl_place_index_release(&self.places);
    akl_plan_release(&plan);
    return status;
}

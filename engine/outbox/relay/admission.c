/* Turning fetched rows into tasks. */
#include <stdio.h>

#include "engine/base/error.h"
#include "engine/base/headers.h"
#include "engine/outbox/codec.h"
#include "engine/outbox/relay/attempt.h"
#include "engine/outbox/row.h"

/* Fewer rows than this behind busy keys are cheaper to fetch again than to move out of the way. */
#define FEW_FOLLOWERS 8
/* Fetches that may look past blocked rows take at most about a tenth of the time. */
#define LOOK_AHEAD_REST_FACTOR 10

typedef struct sweep {
    akl_relay *relay;
    const uint64_t *epochs;
    akl_outbox_span span;
    akl_tasks admitted;
    akl_tasks followers; /* whose keys an earlier task holds */
    uint32_t visited, admitted_count, follower_count;
    bool is_cut_short; /* a row was left out, so none after it may go */
} sweep;

/* NULL, or why no message can be made of the row. */
static const char *load_error(const ackline_row *row)
{
    size_t header_count;

    if (row->unreadable)
        return row->unreadable;
    if (!row->topic.size)
        return "the topic is empty";
    if (row->message_flags & ACKLINE_MESSAGE_TOMBSTONE && row->body.size)
        return "the tombstone has a body";
    if (!akl_headers_decode(row->headers, NULL, &header_count))
        return "the headers are not up to 128 pairs of netstrings";
    return akl_names_fault(row->id, row->topic, row->key, row->type);
}

static void decide(const akl_relay *relay, akl_task *task)
{
    const ackline_destination *destination = relay->destination;
    char reason[2 * ACKLINE_REASON_SIZE], type[ACKLINE_REASON_SIZE];

    if (task->reason[0]) {
        memcpy(reason, task->reason, sizeof task->reason);
        akl_attempt_hold(relay, task, reason);
    } else if (!akl_destination_is_served(destination)) {
        akl_attempt_defer(relay, task);
    } else if (destination->handler && task->type.size &&
               !akl_destination_decoder(destination, task->type)) {
        snprintf(reason, sizeof reason, "no decoder for the type \"%s\"",
                 akl_escape(type, sizeof type, task->type));
        akl_attempt_hold(relay, task, reason);
    } else if (task->update.crashes >= destination->max_crashes) {
        akl_attempt_fail_crashed(relay, task);
    } else {
        task->step = destination->handler ? AKL_STEP_CALL : AKL_STEP_SEND;
    }
}

static akl_task *add_task(sweep *current, const ackline_row *row, bool with_message, bool holds_key)
{
    akl_task *task = akl_task_create(current->relay->outbox->engine, row, with_message);
    if (!task) {
        current->is_cut_short = true;
        return NULL;
    }
    task->epoch = current->epochs[row->partition];
    task->poll_context = current->span.context;
    akl_task_set_add(&current->relay->tasks, task, holds_key);
    return task;
}

/* Another program may have put the id and the context there. A bad context starts a new trace. */
static void lift_headers(const akl_relay *relay, const ackline_row *row, akl_task *task)
{
    const ackline_producer *producer = relay->destination->producer;
    const ackline_bytes usual_name = ackline_text(AKL_DEFAULT_ID_HEADER);
    ackline_message *message = &task->message;

    ackline_bytes id =
        akl_header_value(message, producer ? akl_producer_id_header(producer) : usual_name);
    if (!id.size)
        id = akl_header_value(message, usual_name);
    if (id.size && id.size <= ACKLINE_MAX_ID_BYTES && akl_row_has_stand_in(row))
        message->id = id;
    akl_lift_headers(message, task->headers, usual_name);
}

/* This runs inside the store, so it calls no observer. An error is left in the task's reason. */
static void visit_row(const ackline_row *given, void *user)
{
    sweep *current = user;
    const akl_relay *relay = current->relay;
    const ackline_row whole = akl_row_read(given, relay->outbox->store.flags), *row = &whole;

    current->visited++;
    if (row->partition >= ACKLINE_OUTBOX_PARTITIONS || relay->tasks.count == relay->tasks.capacity)
        current->is_cut_short = true;
    if (current->is_cut_short)
        return;

    const akl_task *holder = akl_task_set_holder(&relay->tasks, row->key);
    /* Behind a later row, this one would block it in turn. It waits as it is. */
    if (holder && holder->update.sequence >= row->sequence)
        return;
    /* A holder from an earlier lease will have its write refused, and so would not free
     * this row. */
    if (holder && holder->epoch != current->epochs[row->partition])
        return;
    const char *problem = holder ? NULL : load_error(row);
    akl_task *task = add_task(current, row, !holder && !problem, !holder);
    if (!task)
        return;
    if (holder) {
        task->update.blocker = holder->update.sequence;
        akl_tasks_push(&current->followers, task);
        current->follower_count++;
        return;
    }
    if (!problem && !akl_context_decode(row->context, &task->message.parent))
        problem = "the stored context is not text";
    lift_headers(relay, row, task);
    if (problem)
        akl_task_note_reason(task, *problem ? problem : "the row cannot be read");
    akl_tasks_push(&current->admitted, task);
    current->admitted_count++;
}

static void drop_all(akl_relay *relay, akl_tasks *tasks)
{
    for (akl_task *task; (task = akl_tasks_pop(tasks));)
        akl_relay_drop(relay, task);
}

/* If they are put behind their keys' holders, that write prompts the next sweep. */
static void place_followers(sweep *current, bool has_more)
{
    const bool crowd_others_out = (current->follower_count > FEW_FOLLOWERS &&
                                   current->follower_count > current->admitted_count / 4) ||
                                  (current->follower_count && has_more && !current->admitted_count);
    if (!crowd_others_out) {
        drop_all(current->relay, &current->followers);
        return;
    }
    for (akl_task *task; (task = akl_tasks_pop(&current->followers));) {
        task->step = AKL_STEP_RECORD;
        task->update.state = ACKLINE_ROW_BEHIND;
        akl_relay_route(current->relay, task);
    }
}

static void place_admitted(akl_relay *relay, akl_tasks *admitted)
{
    for (akl_task *task; (task = akl_tasks_pop(admitted));) {
        decide(relay, task);
        if (task->is_suspect && task->step != AKL_STEP_RECORD)
            akl_tasks_push(&relay->suspects, task);
        else
            akl_relay_route(relay, task);
    }
}

static void note_next_due(akl_relay *relay, const ackline_fetch *fetch)
{
    if (!fetch->next_due_unix_ns)
        return;
    const uint64_t now = akl_outbox_unix_ns(relay->outbox);
    const uint64_t wait_ns = fetch->next_due_unix_ns > now + AKL_NS_PER_MS
                                 ? fetch->next_due_unix_ns - now
                                 : AKL_NS_PER_MS;
    relay->sweep_at_ns = akl_least(relay->sweep_at_ns, akl_deadline_after(wait_ns));
}

bool akl_relay_fetch(akl_relay *relay, const uint64_t *epochs)
{
    ackline_outbox *outbox = relay->outbox;
    const ackline_fence fence = akl_relay_fence(relay, epochs);
    const uint32_t room = akl_relay_room(relay);
    const uint64_t began_ns = akl_monotonic_ns();
    sweep current = {.relay = relay, .epochs = epochs};
    ackline_fetch fetch = {
        .struct_size = sizeof fetch,
        /* While results cannot be stored, each row delivered is one more duplicate. */
        .limit = relay->store_failures ? 1 : (uint32_t)akl_least(room, AKL_BATCH_ROWS),
        .limit_bytes = AKL_BATCH_BYTES,
        .now_unix_ns = akl_outbox_unix_ns(outbox),
        .skip = relay->sequences,
        .skip_count = relay->tasks.count,
        .visit = visit_row,
        .user = &current,
        .may_look_ahead = began_ns >= relay->look_ahead_at_ns,
    };
    akl_frame frame;

    akl_count(&outbox->counters.sweeps, 1);
    akl_task_set_sequences(&relay->tasks, relay->sequences);
    akl_span_begin_poll(outbox, &current.span, relay->destination->id);
    akl_frame_enter(&frame, outbox->environment, &current.span.context);
    const ackline_status status = AKL_STORE_CALL(outbox, fetch, &fence, &fetch);
    char error[ACKLINE_REASON_SIZE] = "";
    if (status != ACKLINE_OK) {
        snprintf(error, sizeof error, "%s", ackline_last_error());
        akl_relay_store_failed(relay, "fetch records");
        drop_all(relay, &current.admitted);
        drop_all(relay, &current.followers);
    }
    akl_frame_leave(&frame);
    akl_span_note_rows(&current.span, current.admitted_count);
    akl_outbox_span_end(outbox, &current.span, akl_error_type(status), error);
    if (status != ACKLINE_OK)
        return false;

    atomic_store(&relay->in_flight, relay->tasks.count);
    if (!current.visited && !relay->tasks.count)
        relay->store_failures = 0;
    if (relay->store_failures)
        akl_relay_pause(relay);
    if (fetch.may_look_ahead)
        relay->look_ahead_at_ns =
            akl_deadline_after((akl_monotonic_ns() - began_ns) * LOOK_AHEAD_REST_FACTOR);
    note_next_due(relay, &fetch);
    place_followers(&current, fetch.more);
    place_admitted(relay, &current.admitted);
    return fetch.more && (current.admitted_count || !current.visited);
}

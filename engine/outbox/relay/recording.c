/* Writing claims and results to the store, and ending the attempts that they belong to. */
#include <stdio.h>

#include "engine/base/clock.h"
#include "engine/outbox/relay/attempt.h"

/* Why a task's write did not take effect. */
typedef struct write_error {
    const char *type, *text;
} write_error;

static const write_error fenced = {"lease", "the lease was lost, or the row was changed"};

/* A partition that was lost and taken again has a new epoch, which must not cover an old task. */
static bool is_inside_fence(const akl_relay *relay, const akl_task *task)
{
    return task->epoch == relay->known.epochs[task->update.partition];
}

static void log_hold(akl_relay *relay, const akl_task *task)
{
    akl_log *log = relay->outbox->log;
    const uint64_t now_ns = akl_now(relay->outbox->environment);
    char id[AKL_ESCAPED_NAME_SIZE], others[80] = "";

    if (now_ns < relay->next_hold_log_ns || !akl_log_admits(log, ACKLINE_LOG_WARNING)) {
        relay->holds_unlogged++;
        return;
    }
    if (relay->holds_unlogged)
        snprintf(others, sizeof others, " (%llu more were held since the last such entry)",
                 (unsigned long long)relay->holds_unlogged);
    akl_log_write(log, ACKLINE_LOG_WARNING, &task->poll_context,
                  "row %llu (id %s) of \"%s\" is held: %s%s",
                  (unsigned long long)task->update.sequence,
                  task->message.id.size ? akl_escape(id, sizeof id, task->message.id) : "unknown",
                  relay->destination->id, task->reason, others);
    relay->holds_unlogged = 0;
    relay->next_hold_log_ns = now_ns + AKL_NS_PER_SECOND;
}

static void log_attempt(const akl_relay *relay, const akl_task *task, const char *what,
                        const char *why)
{
    akl_log *log = relay->outbox->log;
    char id[AKL_ESCAPED_NAME_SIZE];

    if (akl_log_admits(log, ACKLINE_LOG_WARNING))
        akl_log_write(log, ACKLINE_LOG_WARNING, &task->attempt_span.context,
                      "record %s of \"%s\" %s: %s", akl_escape(id, sizeof id, task->message.id),
                      relay->destination->id, what, why);
}

static void end_attempt(akl_relay *relay, akl_task *task, const write_error *error)
{
    const akl_attempt_outcome outcome = error ? AKL_ATTEMPT_ERROR : task->outcome;
    const write_error failed = {"failed", task->reason};

    if (error) {
        log_attempt(relay, task, "may be delivered again, as its result was not stored",
                    error->text);
    } else if (outcome == AKL_ATTEMPT_FAILED) {
        log_attempt(relay, task, "is marked failed", task->reason);
        error = &failed;
    }
    akl_span_note_outcome(&task->attempt_span, outcome);
    akl_outbox_span_end(relay->outbox, &task->attempt_span, error ? error->type : NULL,
                        error ? error->text : NULL);
    akl_count(&relay->outbox->counters.attempts[outcome], 1);
}

static void finish_task(akl_relay *relay, akl_task *task, const write_error *error)
{
    ackline_outbox *outbox = relay->outbox;
    const ackline_row_state state = task->update.state;

    if (!error && (state == ACKLINE_ROW_COMPLETED || state == ACKLINE_ROW_FAILED))
        akl_quota_release(&outbox->quota, (akl_amount){1, task->message.body.size});
    if (task->is_confirming) {
        akl_outbox_span_end(outbox, &task->mark, error ? error->type : NULL,
                            error ? error->text : NULL);
        akl_completion_end(&task->completion);
    }
    if (!error && state == ACKLINE_ROW_HELD) {
        log_hold(relay, task);
        akl_count(&outbox->counters.holds, 1);
    }
    if (!error && task->step == AKL_STEP_RECORD) {
        relay->store_failures = 0;
        relay->paused_until_ns = 0;
    }
    if (task->attempt)
        end_attempt(relay, task, error);
    akl_relay_drop(relay, task);
}

static size_t gather_updates(akl_relay *relay, akl_task *first)
{
    size_t count = 0;

    for (akl_task *task = first; task; task = task->next) {
        if (task->is_confirming) {
            const akl_span_subject subject = akl_attempt_subject(relay, task);
            akl_span_begin_mark(relay->outbox, &task->mark, &subject,
                                &task->completion.settle.context);
        }
        if (is_inside_fence(relay, task)) {
            relay->applied[count] = false;
            relay->updates[count++] = &task->update;
        }
    }
    return count;
}

static void hand_to_workers(akl_relay *relay, akl_tasks claimed)
{
    pthread_mutex_lock(&relay->lock);
    *(relay->calls.first ? &relay->calls.last->next : &relay->calls.first) = claimed.first;
    relay->calls.last = claimed.last;
    pthread_mutex_unlock(&relay->lock);
    if (claimed.first == claimed.last)
        pthread_cond_signal(&relay->has_calls);
    else
        pthread_cond_broadcast(&relay->has_calls);
}

void akl_relay_write(akl_relay *relay)
{
    const ackline_fence fence = akl_relay_fence(relay, relay->known.epochs);
    akl_tasks tasks = akl_tasks_take(&relay->writes), claimed = {0};
    char text[ACKLINE_REASON_SIZE];
    const write_error store_error = {"store", text};

    const size_t count = gather_updates(relay, tasks.first);
    const bool has_failed = count && AKL_STORE_CALL(relay->outbox, write, &fence, relay->updates,
                                                    count, relay->applied) != ACKLINE_OK;
    if (has_failed) {
        snprintf(text, sizeof text, "%s", ackline_last_error());
        akl_relay_store_failed(relay, "record results");
    }

    size_t index = 0;
    for (akl_task *task; (task = akl_tasks_pop(&tasks));) {
        const bool is_applied = is_inside_fence(relay, task) && relay->applied[index++];
        const write_error *error = has_failed ? &store_error : is_applied ? NULL : &fenced;
        if (!error && task->step == AKL_STEP_CALL) {
            task->is_claimed = true;
            akl_tasks_push(&claimed, task);
        } else {
            /* A key may have moved on, or a row have become due later. */
            relay->wants_sweep |= !error;
            finish_task(relay, task, error);
        }
    }
    if (claimed.first)
        hand_to_workers(relay, claimed);
}

#include "engine/outbox/relay/attempt.h"

#include <stdio.h>

#include "engine/base/clock.h"

#define HOLD_NS (30 * AKL_NS_PER_SECOND)

akl_span_subject akl_attempt_subject(const akl_relay *relay, const akl_task *task)
{
    return (akl_span_subject){relay->destination->id, task->message.id, task->message.topic,
                              task->attempt};
}

static void begin_attempt(const akl_relay *relay, akl_task *task)
{
    task->attempt = task->update.attempts < INT32_MAX ? task->update.attempts + 1 : INT32_MAX;
    const akl_span_subject subject = akl_attempt_subject(relay, task);
    akl_span_begin_attempt(relay->outbox, &task->attempt_span, &subject, &task->message.parent);
}

void akl_attempt_process(const akl_relay *relay, akl_task *task)
{
    if (!task->attempt)
        begin_attempt(relay, task);
    const akl_span_subject subject = akl_attempt_subject(relay, task);
    akl_span_begin_process(relay->outbox, &task->process, &subject, &task->attempt_span.context,
                           task->is_fallback);
    task->is_processing = true;
}

static void end_process(const akl_relay *relay, akl_task *task, const char *error_type,
                        const char *reason)
{
    if (task->is_processing)
        akl_outbox_span_end(relay->outbox, &task->process, error_type, reason);
    task->is_processing = false;
}

static void record_as(akl_task *task, akl_attempt_outcome outcome, ackline_row_state state,
                      uint64_t due_unix_ns)
{
    task->step = AKL_STEP_RECORD;
    task->outcome = outcome;
    task->update.state = state;
    task->update.due_unix_ns = due_unix_ns;
}

static void take_failure(const akl_relay *relay, akl_task *task, ackline_verdict verdict)
{
    const ackline_destination *destination = relay->destination;

    if (!task->is_fallback && verdict != ACKLINE_GIVE_UP &&
        task->attempt < destination->max_attempts) {
        const uint64_t delay_ns = akl_destination_retry_delay_ns(destination, task->attempt);
        record_as(task, AKL_ATTEMPT_RETRY_SCHEDULED, ACKLINE_ROW_WAITING,
                  akl_outbox_unix_after(relay->outbox, delay_ns));
    } else if (!task->is_fallback && (destination->fallback || destination->dead_letter_producer)) {
        task->is_fallback = true;
        task->step = destination->fallback ? AKL_STEP_CALL : AKL_STEP_SEND;
    } else {
        record_as(task, AKL_ATTEMPT_FAILED, ACKLINE_ROW_FAILED, 0);
    }
}

void akl_attempt_conclude(const akl_relay *relay, akl_task *task, ackline_verdict verdict,
                          const char *error_type, const char *reason)
{
    const ackline_outbox *outbox = relay->outbox;

    end_process(relay, task, verdict == ACKLINE_HANDLED ? NULL : error_type, reason);
    if (verdict == ACKLINE_HANDLED) {
        record_as(task, AKL_ATTEMPT_COMPLETED, ACKLINE_ROW_COMPLETED,
                  outbox->options.keep_completed_ns ? akl_outbox_unix_ns(outbox) : 0);
    } else {
        akl_task_note_reason(task, reason);
        take_failure(relay, task, verdict);
    }
    if (task->step == AKL_STEP_RECORD)
        task->update.attempts = task->attempt;
}

void akl_attempt_interrupt(const akl_relay *relay, akl_task *task, ackline_row_state state,
                           const char *error_type, const char *reason)
{
    end_process(relay, task, error_type, reason);
    if (task->attempt) {
        akl_task_note_reason(task, reason);
        record_as(task, AKL_ATTEMPT_RETRY_SCHEDULED, state, 0);
    } else if (state == ACKLINE_ROW_READY) {
        task->step = AKL_STEP_ABANDON;
    } else {
        record_as(task, AKL_NO_ATTEMPT, state, 0);
    }
}

void akl_attempt_hold(const akl_relay *relay, akl_task *task, const char *reason)
{
    akl_task_note_reason(task, reason);
    record_as(task, AKL_NO_ATTEMPT, ACKLINE_ROW_HELD,
              akl_outbox_unix_after(relay->outbox, HOLD_NS));
}

void akl_attempt_defer(const akl_relay *relay, akl_task *task)
{
    begin_attempt(relay, task);
    akl_attempt_hold(relay, task, AKL_UNSERVED_REASON);
    task->outcome = AKL_ATTEMPT_COMPATIBILITY_DEFERRED;
}

void akl_attempt_fail_crashed(const akl_relay *relay, akl_task *task)
{
    char reason[ACKLINE_REASON_SIZE];

    begin_attempt(relay, task);
    snprintf(reason, sizeof reason, "the process ended %u times while it handled this record alone",
             task->update.crashes);
    akl_task_note_reason(task, reason);
    record_as(task, AKL_ATTEMPT_FAILED, ACKLINE_ROW_FAILED, 0);
}

/* The threads that decode records and run handlers. */
#include <stdio.h>

#include "engine/outbox/relay/attempt.h"

static void log_failure(const akl_relay *relay, const akl_task *task, const char *reason)
{
    akl_log *log = relay->outbox->log;
    char id[AKL_ESCAPED_NAME_SIZE];

    if (akl_log_admits(log, ACKLINE_LOG_WARNING))
        akl_log_write(log, ACKLINE_LOG_WARNING, &task->process.context,
                      "the %s of \"%s\" failed on record %s in attempt %u: %s",
                      task->is_fallback ? "fallback" : "handler", relay->destination->id,
                      akl_escape(id, sizeof id, task->message.id), task->attempt, reason);
}

static const char *explain(ackline_verdict verdict, const char *reason)
{
    if (verdict == (ackline_verdict)ACKLINE_OK)
        return "it returned 0 (ACKLINE_OK), which is no verdict; for success, return "
               "ACKLINE_HANDLED";
    return reason[0] ? reason : "no reason given";
}

static void call(const akl_relay *relay, akl_task *task, void *value)
{
    const ackline_destination *destination = relay->destination;
    ackline_handler *handler = task->is_fallback ? destination->fallback : destination->handler;
    char reason[ACKLINE_REASON_SIZE] = "";
    akl_frame frame;

    akl_attempt_process(relay, task);
    ackline_message message = task->message;
    message.parent = task->process.context;
    const ackline_record record = {.struct_size = sizeof record,
                                   .attempt = task->attempt,
                                   .destination = destination->id,
                                   .message = &message,
                                   .type = task->type,
                                   .value = value,
                                   .failure = task->is_fallback ? task->reason : NULL};
    akl_frame_enter(&frame, relay->outbox->environment, &task->process.context);
    const ackline_verdict verdict = handler(&record, reason, destination->user);
    akl_frame_leave(&frame);

    reason[sizeof reason - 1] = '\0';
    const char *why = explain(verdict, reason);
    if (verdict != ACKLINE_HANDLED)
        log_failure(relay, task, why);
    akl_attempt_conclude(relay, task, verdict, "handler", why);
}

/* Interrupts the task if the lease no longer covers it. */
static bool may_call(akl_relay *relay, akl_task *task)
{
    const uint64_t now_ns = akl_lease_clock_ns(relay->outbox);

    pthread_mutex_lock(&relay->lock);
    const bool is_permitted = akl_relay_permits(relay, &relay->leases, task, now_ns);
    pthread_mutex_unlock(&relay->lock);
    if (!is_permitted)
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_READY, "lease", "the lease has lapsed");
    return is_permitted;
}

static void run_task(akl_relay *relay, akl_task *task)
{
    const ackline_destination *destination = relay->destination;
    const ackline_decoder *decoder = akl_destination_decoder(destination, task->type);
    void *value = NULL;
    akl_frame frame;

    akl_frame_enter(&frame, relay->outbox->environment, &task->poll_context);
    if (decoder && !decoder->decode(task->message.body, &value, destination->user)) {
        char reason[2 * ACKLINE_REASON_SIZE];
        snprintf(reason, sizeof reason, "the body does not decode as \"%s\"", decoder->type);
        akl_attempt_hold(relay, task, reason);
    } else {
        while (task->step == AKL_STEP_CALL && may_call(relay, task))
            call(relay, task, value);
        if (decoder && decoder->release)
            decoder->release(value, destination->user);
    }
    akl_frame_leave(&frame);
}

void akl_worker_run(void *argument)
{
    akl_relay *relay = argument;

    pthread_mutex_lock(&relay->lock);
    while (!relay->is_finished) {
        akl_task *task = akl_tasks_pop(&relay->calls);
        if (!task) {
            pthread_cond_wait(&relay->has_calls, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        run_task(relay, task);
        pthread_mutex_lock(&relay->lock);
        if (!relay->returned.first)
            akl_unpark(&relay->parker);
        akl_tasks_push(&relay->returned, task);
    }
    pthread_mutex_unlock(&relay->lock);
}

/* Tasks that go to a producer: the breaker's part, the send, and the confirmation. */
#include <stdio.h>

#include "engine/outbox/codec.h"
#include "engine/outbox/dead_letter.h"
#include "engine/outbox/relay/attempt.h"

/* A half-open topic offers this many rows as its probe, so that one bad row cannot keep it shut. */
#define PROBE_CANDIDATES 8
#define TOPICS_AT_ONCE 64

static const char circuit_is_open[] = "the topic's circuit is open";

static ackline_producer *producer_of(const akl_relay *relay, const akl_task *task)
{
    return task->is_fallback ? relay->destination->dead_letter_producer
                             : relay->destination->producer;
}

static void lose_producer(akl_relay *relay, const akl_task *task)
{
    if (!atomic_exchange(&relay->has_lost_producer, true) && !atomic_load(&relay->outbox->closing))
        ackline_engine_log(relay->outbox->engine, ACKLINE_LOG_ERROR,
                           "\"%s\" is no longer served here, as the producer \"%s\" is closed; its "
                           "records stay pending",
                           relay->destination->id, ackline_producer_name(producer_of(relay, task)));
}

static bool is_being_probed(const akl_relay *relay, ackline_bytes topic)
{
    const akl_task *probe = relay->probes;
    while (probe && !akl_bytes_equal(probe->message.topic, topic))
        probe = probe->next_probe;
    return probe != NULL;
}

static void end_probe(akl_relay *relay, akl_task *task)
{
    akl_task **link = &relay->probes;
    while (*link != task)
        link = &(*link)->next_probe;
    *link = task->next_probe;
    task->is_probe = false;
    relay->resume_at_ns = 0;
}

static bool has_better_probe_after(const akl_task *task)
{
    const akl_task *other = task->next;
    for (unsigned i = 1; other && i < PROBE_CANDIDATES; i++, other = other->next) {
        if (other->update.attempts < task->update.attempts &&
            akl_bytes_equal(other->message.topic, task->message.topic))
            return true;
    }
    return false;
}

/* The send asks the breaker too, but by then an attempt has begun. */
static bool topic_admits(akl_relay *relay, akl_task *task)
{
    if (akl_stalled_contains(&relay->stalled, task->message.topic))
        return false;
    const ackline_circuit state = ackline_breaker_state(
        ackline_producer_breaker(relay->destination->producer), task->message.topic);
    if (state != ACKLINE_CIRCUIT_HALF_OPEN)
        return state == ACKLINE_CIRCUIT_CLOSED;
    if (is_being_probed(relay, task->message.topic) || has_better_probe_after(task))
        return false;
    task->is_probe = true;
    task->next_probe = relay->probes;
    relay->probes = task;
    return true;
}

static ackline_status send_task(akl_relay *relay, akl_task *task)
{
    if (!task->is_processing)
        akl_attempt_process(relay, task);

    ackline_message message = task->message;
    message.parent = task->process.context;
    task->completion.on_settled = akl_relay_settled;
    task->completion.user = relay;
    task->completion.on_confirm = relay->destination->on_confirm;
    task->completion.confirm_user = relay->destination->user;
    akl_dead_letter letter;
    return akl_send_with_completion(
        producer_of(relay, task),
        task->is_fallback
            ? akl_dead_letter_make(&letter, relay->destination, &message, task->reason)
            : &message,
        &task->completion);
}

static void take_refusal(akl_relay *relay, akl_task *task, ackline_status status)
{
    const char *type = akl_error_type(status);
    char reason[ACKLINE_REASON_SIZE];

    if (status == ACKLINE_CLOSED) {
        lose_producer(relay, task);
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_READY, type, "the producer is closed");
    } else if (status == ACKLINE_TRIPPED && !task->is_fallback) {
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_TRIPPED, type, circuit_is_open);
    } else {
        snprintf(reason, sizeof reason, "%s",
                 status == ACKLINE_TRIPPED ? "the dead-letter topic's circuit is open"
                                           : ackline_last_error());
        akl_attempt_conclude(relay, task,
                             status == ACKLINE_NO_MEMORY ? ACKLINE_RETRY : ACKLINE_GIVE_UP, type,
                             reason);
    }
}

/* OK: sent. FULL: to be tried again. Anything else: the task has its next step. */
static ackline_status try_send(akl_relay *relay, akl_task *task)
{
    if (!akl_relay_permits(relay, &relay->known, task, akl_lease_clock_ns(relay->outbox))) {
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_READY, "lease", "the lease has lapsed");
        return ACKLINE_CLOSED;
    }
    if (!task->attempt && !topic_admits(relay, task)) {
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_TRIPPED, "tripped", circuit_is_open);
        return ACKLINE_TRIPPED;
    }
    const ackline_status status = send_task(relay, task);
    if (status == ACKLINE_FULL && akl_relay_is_stopping(relay)) {
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_READY, "full", "the producer has no room");
        return ACKLINE_CLOSED;
    }
    if (status != ACKLINE_OK && status != ACKLINE_FULL)
        take_refusal(relay, task, status);
    return status;
}

static void send_queue(akl_relay *relay, akl_tasks *queue)
{
    const uint64_t now_ns = queue->first ? akl_now(relay->outbox->environment) : 0;

    while (queue->first) {
        /* Once it is sent, the pump may relink the task. */
        akl_task *task = queue->first, *next = task->next;
        const ackline_status status = try_send(relay, task);
        if (status == ACKLINE_FULL)
            return;
        queue->first = next;
        if (status == ACKLINE_OK) {
            task->is_unanswered = !task->is_fallback;
            task->unanswered_since_ns = now_ns;
            continue;
        }
        if (task->is_probe)
            end_probe(relay, task);
        akl_relay_route(relay, task);
    }
}

void akl_relay_send(akl_relay *relay)
{
    send_queue(relay, &relay->sends);
    send_queue(relay, &relay->dead_letters);
}

static void take_failure(akl_relay *relay, akl_task *task)
{
    const ackline_confirmation *confirmation = &task->completion.confirmation;
    const char *type = ackline_cause_text(confirmation->cause);
    const bool may_retry = confirmation->flags & ACKLINE_CONFIRMATION_RETRIABLE ||
                           confirmation->outcome == ACKLINE_UNKNOWN;

    if (confirmation->cause == ACKLINE_CAUSE_CLOSED) {
        lose_producer(relay, task);
        akl_attempt_interrupt(relay, task, ACKLINE_ROW_READY, type, confirmation->reason);
    } else {
        akl_attempt_conclude(relay, task, may_retry ? ACKLINE_RETRY : ACKLINE_GIVE_UP, type,
                             confirmation->reason);
    }
    akl_completion_end(&task->completion);
}

void akl_relay_confirm(akl_relay *relay, akl_task *task)
{
    if (task->is_probe)
        end_probe(relay, task);
    task->is_confirming = task->completion.confirmation.outcome == ACKLINE_ACKED;
    task->is_unanswered = false;
    if (task->stalled_topic && akl_stalled_confirm(&relay->stalled, &relay->tasks, task,
                                                   akl_now(relay->outbox->environment)))
        relay->resume_at_ns = 0;
    if (task->is_confirming)
        akl_attempt_conclude(relay, task, ACKLINE_HANDLED, NULL, NULL);
    else
        take_failure(relay, task);
    akl_relay_route(relay, task);
}

typedef struct topic_page {
    size_t count;
    ackline_bytes topics[TOPICS_AT_ONCE];
    char texts[TOPICS_AT_ONCE][ACKLINE_MAX_TOPIC_BYTES];
} topic_page;

static void keep_topic(ackline_bytes topic, void *user)
{
    topic_page *page = user;
    if (page->count == TOPICS_AT_ONCE || topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return;
    char *cursor = page->texts[page->count];
    page->topics[page->count++] = akl_bytes_append(&cursor, topic);
}

/* How many of the topic's rows may be woken now. */
static uint32_t rows_to_resume(akl_relay *relay, ackline_bytes topic)
{
    /* The destination may have been a producer when the rows were put aside. */
    if (!relay->destination->producer)
        return AKL_BATCH_ROWS;
    if (akl_stalled_contains(&relay->stalled, topic))
        return 0;

    ackline_breaker *breaker = ackline_producer_breaker(relay->destination->producer);
    const ackline_circuit state = ackline_breaker_state(breaker, topic);
    if (state == ACKLINE_CIRCUIT_CLOSED)
        return AKL_BATCH_ROWS;
    if (state == ACKLINE_CIRCUIT_HALF_OPEN)
        return is_being_probed(relay, topic) ? 0 : PROBE_CANDIDATES;
    const uint64_t open_ns = ackline_breaker_open_ns(breaker, topic);
    relay->resume_at_ns = akl_least(relay->resume_at_ns,
                                    akl_deadline_after(akl_add_saturating(open_ns, AKL_NS_PER_MS)));
    return 0;
}

void akl_relay_resume_topics(akl_relay *relay, const uint64_t *epochs)
{
    const ackline_fence fence = akl_relay_fence(relay, epochs);
    const ackline_bytes after = {relay->resume_after, relay->resume_after_size};
    topic_page page;

    page.count = 0;
    relay->resume_at_ns = akl_deadline_after(relay->outbox->options.poll_interval_ns);
    ackline_status status = AKL_STORE_CALL(relay->outbox, tripped_topics, relay->destination->id,
                                           after, TOPICS_AT_ONCE, keep_topic, &page);
    for (size_t i = 0; i < page.count && status == ACKLINE_OK; i++) {
        const uint32_t limit = rows_to_resume(relay, page.topics[i]);
        uint64_t changed = 0;
        if (limit)
            status =
                AKL_STORE_CALL(relay->outbox, resume, &fence, &page.topics[i], limit, &changed);
        if (changed == AKL_BATCH_ROWS)
            relay->resume_at_ns = 0;
    }
    if (status != ACKLINE_OK) {
        akl_relay_store_failed(relay, "resume a topic");
    } else if (page.count == TOPICS_AT_ONCE) {
        char *cursor = relay->resume_after;
        relay->resume_after_size = akl_bytes_append(&cursor, page.topics[page.count - 1]).size;
        relay->resume_at_ns = 0;
    } else {
        relay->resume_after_size = 0;
    }
}

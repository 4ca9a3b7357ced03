/*
 * Single messages are copied to a batch, which enters the ring at the end of the event loop's turn.
 * That costs them no wait, and wakes a pump once for the turn instead of once for each. Whatever
 * bypasses the batch flushes it first, so a worker's messages keep their order.
 *
 * nginx may free a request at any step, say when its client hangs up. A send is therefore on the
 * heap, where the tokens of its messages point, and lives until each of them has its answer.
 * Handlers run from one posted event, and so never inside a call to the engine.
 */
#include "nginx/send.h"

#include "engine/base/bytes.h"
#include "nginx/outbox.h"
#include "nginx/worker.h"

#include <ackline/extension.h>

#define BATCH_MESSAGES 64
#define BATCH_BYTES (256 << 10)
#define MOST_COPIED_BYTES (16 << 10) /* past this, a copy costs more than a wake-up */

typedef struct slot {
    akl_send *send;
} slot;

struct akl_send {
    ngx_queue_t link; /* in `answered`, once it is */
    akl_route route;
    akl_send_handler *handler; /* NULL once nobody waits */
    void *owner;
    size_t count, unanswered;
    ngx_event_t timer; /* the outbox has no deadlines of its own */
    slot *slots;       /* what tokens point to: one for each answer, and allocated after them */
    akl_answer answers[];
};

static struct {
    akl_producer_conf *target;
    size_t count, used_bytes;
    ackline_message messages[BATCH_MESSAGES];
    slot *slots[BATCH_MESSAGES];
    _Alignas(ackline_header) char bytes[BATCH_BYTES];
} batch;

static ngx_queue_t answered;
static ngx_event_t end_of_turn;

static void stop_waiting(akl_send *send)
{
    send->handler = NULL;
    if (send->timer.timer_set)
        ngx_del_timer(&send->timer);
}

static void set_answer(slot *at, akl_answer answer)
{
    akl_send *send = at->send;

    send->answers[at - send->slots] = answer;
    if (--send->unanswered)
        return;
    if (!send->handler) {
        free(send);
        return;
    }
    ngx_queue_insert_tail(&answered, &send->link);
    ngx_post_event(&end_of_turn, &ngx_posted_events);
}

/* An outbox's deliveries come here too, on its own threads, but have no token. */
void akl_send_on_confirm(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    if (confirmation->token)
        set_answer((slot *)(uintptr_t)confirmation->token,
                   akl_answer_for_confirmation(confirmation));
}

void akl_send_on_stored(const ackline_receipt *receipt, void *user)
{
    (void)user;
    if (receipt->status == ACKLINE_CONFLICT && receipt->conflicts)
        ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING,
                           "the outbox refused a request: %s", receipt->error);
    set_answer((slot *)(uintptr_t)receipt->token, akl_answer_for_receipt(receipt));
}

static akl_answer log_refusal(const akl_producer_conf *target, ackline_bytes topic,
                              ackline_status status)
{
    const bool has_detail = status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE;
    uint64_t open_ns = 0;

    ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING, "%s refused a request: %s",
                       target->name,
                       has_detail ? ackline_last_error() : ackline_status_text(status));
    if (status == ACKLINE_TRIPPED)
        open_ns = ackline_breaker_open_ns(ackline_producer_breaker(target->producer), topic);
    return akl_answer_for_refusal(status, open_ns);
}

/* Returns how many the producer accepted. If that is not all, `refusal` is for the next one. */
static size_t offer(akl_producer_conf *target, const ackline_message *messages, size_t count,
                    akl_answer *refusal)
{
    size_t accepted = 0;
    ackline_status status = ACKLINE_CLOSED;

    if (target->producer)
        status = ackline_send_batch(target->producer, messages, count, &accepted);
    else
        target->refused.closed++;
    if (accepted < count)
        *refusal = log_refusal(target, messages[accepted].topic, status);
    return accepted;
}

static void note_accepted(slot *at)
{
    if (at->send->route.ack == AKL_ACK_ACCEPTED)
        set_answer(at, akl_answer_for_success(AKL_ACK_ACCEPTED));
}

static void flush(void)
{
    for (size_t done = 0; done < batch.count;) {
        akl_answer refusal = {0};
        size_t accepted = offer(batch.target, batch.messages + done, batch.count - done, &refusal);
        for (; accepted; accepted--)
            note_accepted(batch.slots[done++]);
        if (done < batch.count)
            set_answer(batch.slots[done++], refusal);
    }
    batch.count = batch.used_bytes = 0;
}

static size_t size_of_copy(const ackline_message *message)
{
    size_t size = message->id.size + message->topic.size + message->key.size + message->body.size;

    for (size_t i = 0; i < message->header_count; i++)
        size +=
            sizeof(ackline_header) + message->headers[i].name.size + message->headers[i].value.size;
    return ngx_align(size, _Alignof(ackline_header));
}

static void add_to_batch(akl_send *send, const ackline_message *message, size_t size)
{
    if (batch.target != send->route.target || batch.count == BATCH_MESSAGES ||
        batch.used_bytes + size > BATCH_BYTES)
        flush();

    ackline_message *copy = &batch.messages[batch.count];
    ackline_header *headers = (ackline_header *)(batch.bytes + batch.used_bytes);
    char *next = (char *)(headers + message->header_count);

    *copy = *message;
    copy->headers = headers;
    for (size_t i = 0; i < message->header_count; i++) {
        headers[i].name = akl_bytes_append(&next, message->headers[i].name);
        headers[i].value = akl_bytes_append(&next, message->headers[i].value);
    }
    copy->id = akl_bytes_append(&next, message->id);
    copy->topic = akl_bytes_append(&next, message->topic);
    copy->key = akl_bytes_append(&next, message->key);
    copy->body = akl_bytes_append(&next, message->body);

    batch.target = send->route.target;
    batch.slots[batch.count++] = send->slots;
    batch.used_bytes += size;
    ngx_post_event(&end_of_turn, &ngx_posted_events);
}

static uint64_t *counter_for(akl_producer_conf *target, akl_answer refusal)
{
    akl_refusals *counts = &target->refused;

    if (refusal.status != NGX_HTTP_SERVICE_UNAVAILABLE)
        return refusal.status == NGX_HTTP_REQUEST_ENTITY_TOO_LARGE ? &counts->too_large
                                                                   : &counts->invalid;
    return strcmp(refusal.cause, "full") == 0      ? &counts->full
           : strcmp(refusal.cause, "tripped") == 0 ? &counts->tripped
                                                   : &counts->closed;
}

void akl_note_drop(akl_producer_conf *target, akl_answer refusal)
{
    ++*counter_for(target, refusal);
    ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING, "dropped a message for %s: %s",
                       target->name, refusal.cause);
}

static void send_directly(akl_send *send, const ackline_message *messages)
{
    akl_producer_conf *target = send->route.target;
    const size_t count = send->count;
    slot *slots = send->slots;

    flush();
    for (size_t done = 0; done < count;) {
        akl_answer refusal = {0};
        size_t accepted = offer(target, messages + done, count - done, &refusal);
        for (; accepted; accepted--)
            note_accepted(&slots[done++]);
        if (done < count)
            set_answer(&slots[done++], refusal);
        /* The client will send that line again, so no later one may pass it. */
        while (refusal.status == NGX_HTTP_SERVICE_UNAVAILABLE && done < count) {
            ++*counter_for(target, refusal);
            set_answer(&slots[done++], refusal);
        }
    }
}

static void on_store_timeout(ngx_event_t *timer)
{
    akl_send *send = timer->data;
    akl_send_handler *handler = send->handler;

    if (!send->unanswered)
        return; /* the end of this turn has the real answers */
    ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING,
                       "the outbox did not answer a request for %s in time",
                       send->route.target->name);
    for (size_t i = 0; i < send->count; i++)
        if (!send->answers[i].status)
            send->answers[i] = akl_answer_unknown("timed_out");
    stop_waiting(send);
    handler(send->owner, send->answers);
}

static void store(akl_send *send, const ackline_message *messages)
{
    akl_producer_conf *target = send->route.target;
    const size_t count = send->count;
    size_t at_fault = count;
    const ackline_status status = akl_outbox_store(target, messages, count, &at_fault);

    if (status != ACKLINE_OK) {
        const akl_answer refusal = log_refusal(target, messages->topic, status);
        slot *slots = send->slots;
        for (size_t i = 0; i < count; i++)
            set_answer(&slots[i], at_fault == count || at_fault == i
                                      ? refusal
                                      : akl_answer_for_another_line());
    } else if (send->handler && send->route.timeout_ms) {
        send->timer.handler = on_store_timeout;
        send->timer.data = send;
        send->timer.log = ngx_cycle->log;
        send->timer.cancelable = 1;
        ngx_add_timer(&send->timer, send->route.timeout_ms);
    }
}

static akl_send *create(const akl_route *route, ackline_message *messages, size_t count)
{
    akl_send *send = malloc(sizeof *send + count * (sizeof(akl_answer) + sizeof(slot)));
    if (!send)
        return NULL;

    *send = (akl_send){.route = *route,
                       .count = count,
                       .unanswered = count,
                       .slots = (slot *)(send->answers + count)};
    for (size_t i = 0; i < count; i++) {
        send->answers[i].status = 0;
        send->slots[i].send = send;
        if (route->ack != AKL_ACK_ACCEPTED)
            messages[i].token = (uintptr_t)&send->slots[i];
        if (route->ack != AKL_ACK_DURABLE)
            messages[i].confirm_timeout_ns = route->timeout_ms * AKL_NS_PER_MS;
    }
    return send;
}

/* A send that has no handler may be gone on return. */
static void dispatch(akl_send *send, const ackline_message *messages)
{
    const size_t size = size_of_copy(messages);

    if (send->route.ack == AKL_ACK_DURABLE)
        store(send, messages);
    else if (send->count == 1 && size <= MOST_COPIED_BYTES)
        add_to_batch(send, messages, size);
    else
        send_directly(send, messages);
}

akl_send *akl_send_begin(const akl_route *route, ackline_message *messages, size_t count,
                         akl_send_handler *handler, void *owner)
{
    akl_send *send = create(route, messages, count);
    if (!send)
        return NULL;

    send->handler = handler;
    send->owner = owner;
    dispatch(send, messages);
    return send;
}

bool akl_send_unwatched(const akl_route *route, ackline_message *messages, size_t count)
{
    akl_send *send = create(route, messages, count);
    if (!send)
        return false;
    dispatch(send, messages);
    return true;
}

void akl_send_abandon(akl_send *send)
{
    stop_waiting(send);
    if (send->unanswered)
        return;
    ngx_queue_remove(&send->link);
    free(send);
}

akl_answer akl_send_now(const akl_route *route, ackline_message *message)
{
    akl_answer answer = akl_answer_for_success(AKL_ACK_ACCEPTED);

    flush();
    message->confirm_timeout_ns = route->timeout_ms * AKL_NS_PER_MS;
    offer(route->target, message, 1, &answer);
    return answer;
}

static void end_turn(ngx_event_t *event)
{
    (void)event;
    flush();
    while (!ngx_queue_empty(&answered)) {
        akl_send *send = ngx_queue_data(ngx_queue_head(&answered), akl_send, link);
        akl_send_handler *handler = send->handler;

        ngx_queue_remove(&send->link);
        stop_waiting(send);
        handler(send->owner, send->answers);
        free(send);
    }
}

void akl_sends_start(ngx_log_t *log)
{
    ngx_queue_init(&answered);
    end_of_turn = (ngx_event_t){.handler = end_turn, .log = log};
}

void akl_sends_stop(void)
{
    flush();
}

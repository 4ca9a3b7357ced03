/*
 * A pending request is in one of three queues: unsent, waiting for its result, or decided.
 *
 * The requests that one turn of the event loop completes are sent together at its end. That costs
 * them no wait, and wakes a pump once for the turn instead of once for each.
 *
 * nginx may free a request at any step, say when its client hangs up or when answering another on
 * the same connection fails. Its cleanup then takes it out of its queue. A message's
 * token therefore points to a handle, which outlives the request.
 */
#include "nginx/request.h"

#include "nginx/message.h"
#include "nginx/outbox.h"
#include "nginx/worker.h"

#include <ackline/extension.h>

#define BATCH_MESSAGES 64
#define BATCH_BYTES (256 << 10) /* bounds the copies of spooled bodies that exist at once */

typedef struct handle {
    struct pending *owner; /* NULL once the request is gone */
} handle;

typedef struct pending {
    ngx_queue_t link;
    ngx_http_request_t *request;
    const akl_pass_conf *pass;
    ngx_http_cleanup_t *cleanup;
    handle *handle;
    akl_answer answer;
    akl_draft draft;
} pending;

static ngx_queue_t unsent, waiting, decided;
static ngx_event_t end_of_turn;

static pending *first_in(ngx_queue_t *queue)
{
    return ngx_queue_empty(queue) ? NULL : ngx_queue_data(ngx_queue_head(queue), pending, link);
}

static void move_to(ngx_queue_t *queue, pending *self)
{
    ngx_queue_remove(&self->link);
    ngx_queue_insert_tail(queue, &self->link);
}

static void decide(pending *self, akl_answer answer)
{
    self->answer = answer;
    move_to(&decided, self);
}

static void detach(void *data)
{
    pending *self = data;

    self->cleanup->handler = NULL;
    if (self->handle)
        self->handle->owner = NULL;
    ngx_queue_remove(&self->link);
    akl_worker_release();
}

void akl_requests_answer(void)
{
    for (pending *next; (next = first_in(&decided));) {
        ngx_http_request_t *request = next->request;
        ngx_connection_t *connection = request->connection;

        detach(next);
        ngx_http_set_log_request(connection->log, request);
        request->read_event_handler = ngx_http_block_reading;
        ngx_http_finalize_request(request, akl_answer_send(request, next->answer));
        ngx_http_run_posted_requests(connection);
    }
}

static void resolve_token(uint64_t token, akl_answer answer)
{
    handle *found = (handle *)(uintptr_t)token;

    if (found->owner) {
        found->owner->handle = NULL;
        decide(found->owner, answer);
    }
    ngx_free(found);
}

/* An outbox's deliveries come here too, on its own threads, but have no token. */
void akl_request_on_confirm(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    if (confirmation->token)
        resolve_token(confirmation->token, akl_answer_for_confirmation(confirmation));
}

void akl_request_on_stored(const ackline_receipt *receipt, void *user)
{
    (void)user;
    if (receipt->status == ACKLINE_CONFLICT)
        ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING,
                           "the outbox refused a request: %s", receipt->error);
    resolve_token(receipt->token, akl_answer_for_receipt(receipt));
}

static akl_answer create_handle(pending *self)
{
    self->handle = ngx_alloc(sizeof *self->handle, self->request->connection->log);
    if (!self->handle)
        return akl_answer_for_refusal(ACKLINE_NO_MEMORY, 0);
    self->handle->owner = self;
    self->draft.message.token = (uintptr_t)self->handle;
    return (akl_answer){0};
}

/* False if that decided it. */
static bool make_ready(pending *self)
{
    akl_answer refusal =
        akl_draft_gather_body(&self->draft, self->request, self->pass->target->max_message_bytes);
    if (!refusal.status && self->pass->ack != AKL_ACK_ACCEPTED)
        refusal = create_handle(self);
    if (!refusal.status)
        return true;
    ngx_free(self->draft.copy);
    decide(self, refusal);
    return false;
}

static void refuse(pending *self, ackline_status status)
{
    const akl_producer_conf *target = self->pass->target;
    const bool has_detail = status == ACKLINE_INVALID || status == ACKLINE_TOO_LARGE;
    uint64_t open_ns = 0;

    ackline_engine_log(akl_worker_engine(), ACKLINE_LOG_WARNING, "%s refused a request: %s",
                       target->name,
                       has_detail ? ackline_last_error() : ackline_status_text(status));
    if (status == ACKLINE_TRIPPED)
        open_ns = ackline_breaker_open_ns(ackline_producer_breaker(target->producer),
                                          self->draft.message.topic);
    ngx_free(self->handle);
    self->handle = NULL;
    decide(self, akl_answer_for_refusal(status, open_ns));
}

/* `status` is what the producer or the outbox said to its message. */
static void note_sent(pending *self, ackline_status status)
{
    if (status != ACKLINE_OK)
        refuse(self, status);
    else if (self->handle)
        move_to(&waiting, self);
    else
        decide(self, (akl_answer){.status = NGX_HTTP_ACCEPTED});
    ngx_free(self->draft.copy);
}

/* Sends those at the head of the queue that go straight to `target`. */
static void send_batch(const akl_producer_conf *target)
{
    pending *batch[BATCH_MESSAGES];
    ackline_message messages[BATCH_MESSAGES];
    size_t count = 0, bytes = 0;

    for (ngx_queue_t *link = ngx_queue_head(&unsent);
         link != ngx_queue_sentinel(&unsent) && count < BATCH_MESSAGES && bytes < BATCH_BYTES;) {
        pending *next = ngx_queue_data(link, pending, link);
        if (next->pass->target != target || next->pass->ack == AKL_ACK_DURABLE)
            break;
        link = ngx_queue_next(link);
        if (!make_ready(next))
            continue;
        bytes += next->draft.message.body.size;
        messages[count] = next->draft.message;
        batch[count++] = next;
    }

    for (size_t done = 0; done < count;) {
        size_t accepted = 0;
        const ackline_status status =
            target->producer
                ? ackline_send_batch(target->producer, messages + done, count - done, &accepted)
                : ACKLINE_CLOSED;
        for (; accepted && done < count; accepted--)
            note_sent(batch[done++], ACKLINE_OK);
        if (done < count)
            note_sent(batch[done++], status);
    }
}

static void send_unsent(ngx_event_t *event)
{
    (void)event;
    for (pending *next; (next = first_in(&unsent));) {
        if (next->pass->ack != AKL_ACK_DURABLE)
            send_batch(next->pass->target);
        else if (make_ready(next))
            note_sent(next, akl_outbox_store(next->pass->target, &next->draft.message));
    }
    akl_requests_answer();
}

static const akl_pass_conf *pass_of(const ngx_http_request_t *request)
{
    const akl_location_conf *conf = ngx_http_get_module_loc_conf(request, ngx_http_ackline_module);
    return conf->pass;
}

static void on_body_read(ngx_http_request_t *request)
{
    pending *self = ngx_palloc(request->pool, sizeof *self);
    ngx_http_cleanup_t *cleanup = ngx_http_cleanup_add(request, 0);

    if (!self || !cleanup) {
        ngx_http_finalize_request(request, NGX_HTTP_INTERNAL_SERVER_ERROR);
        return;
    }
    self->request = request;
    self->pass = pass_of(request);
    self->cleanup = cleanup;
    self->handle = NULL;
    self->draft.copy = NULL;
    const akl_answer refusal = akl_draft_init(&self->draft, request, self->pass);
    if (refusal.status) {
        ngx_http_finalize_request(request, akl_answer_send(request, refusal));
        return;
    }

    cleanup->handler = detach;
    cleanup->data = self;
    if (self->pass->ack != AKL_ACK_ACCEPTED)
        request->read_event_handler = ngx_http_test_reading;
    akl_worker_hold();
    ngx_queue_insert_tail(&unsent, &self->link);
    ngx_post_event(&end_of_turn, &ngx_posted_events);
}

ngx_int_t akl_request_begin(ngx_http_request_t *request)
{
    if (request->method != NGX_HTTP_POST)
        return akl_answer_send(request, akl_answer_refusing(NGX_HTTP_NOT_ALLOWED, "use POST"));
    if (request->headers_in.content_length_n > (off_t)pass_of(request)->target->max_message_bytes) {
        /* As for nginx's own 413: neither invite the body nor read it to its end. */
        request->expect_tested = 1;
        request->keepalive = 0;
        return akl_answer_send(request, akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0));
    }

    const ngx_int_t result = ngx_http_read_client_request_body(request, on_body_read);
    return result >= NGX_HTTP_SPECIAL_RESPONSE ? result : NGX_DONE;
}

void akl_requests_start(ngx_log_t *log)
{
    ngx_queue_init(&unsent);
    ngx_queue_init(&waiting);
    ngx_queue_init(&decided);
    end_of_turn = (ngx_event_t){.handler = send_unsent, .log = log};
}

void akl_requests_stop(void)
{
    for (pending *next; (next = first_in(&waiting));)
        detach(next);
}

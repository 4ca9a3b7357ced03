/*
 * What resty/ackline.lua calls through LuaJIT's FFI. That file declares `call` and these functions
 * again; change FFI_VERSION in both when either changes.
 *
 * A coroutine waits on an ngx.semaphore. Lua gives the function that posts it, so the module needs
 * neither Lua's headers nor its library, and loads without them.
 */
#include "nginx/message.h"
#include "nginx/send.h"
#include "nginx/targets.h"
#include "nginx/worker.h"

#define FFI_VERSION 1

/* Lua owns it, and abandons it before collecting it. */
typedef struct call {
    /* Read only during the send, which leaves the message's id in `id`. */
    const char *producer;
    ackline_bytes topic, key, id, body;
    const ackline_header *headers;
    uint32_t header_count, ack, timeout_ms;

    uint32_t status; /* zero until the answer is here */
    const char *outcome, *cause;
    int64_t partition, offset;
    uint32_t retry_after_seconds;
    bool has_offset;
    char new_id[AKL_UUID_SIZE]; /* if the message had none */

    int (*post)(void *semaphore, int count);
    void *semaphore;
    akl_send *send;
} call;

int ngx_http_ackline_ffi_version(void);
bool ngx_http_ackline_ffi_has_producer(const char *name);
void ngx_http_ackline_ffi_send(ngx_http_request_t *request, call *self);
void ngx_http_ackline_ffi_abandon(call *self);

static const akl_main_conf *main_conf(void)
{
    return ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_http_ackline_module);
}

int ngx_http_ackline_ffi_version(void)
{
    return FFI_VERSION;
}

bool ngx_http_ackline_ffi_has_producer(const char *name)
{
    return akl_find_producer(main_conf(), name);
}

static void set_answer(call *self, akl_answer answer)
{
    self->status = (uint32_t)answer.status;
    self->outcome = answer.outcome;
    self->cause = answer.cause;
    self->partition = answer.partition;
    self->offset = answer.offset;
    self->retry_after_seconds = answer.retry_after_seconds;
    self->has_offset = answer.has_offset;
}

static void on_answers(void *owner, const akl_answer *answers)
{
    call *self = owner;

    self->send = NULL;
    set_answer(self, *answers);
    self->post(self->semaphore, 1);
}

static akl_answer send_call(ngx_http_request_t *request, call *self, const akl_route *route)
{
    akl_draft draft;
    ackline_message *message = &draft.message;

    akl_draft_init(&draft, route->target);
    if (self->topic.data)
        message->topic = self->topic;
    message->id = self->id;
    message->key = self->key;
    message->body = self->body;
    message->header_count = self->header_count;
    memcpy(draft.headers, self->headers, self->header_count * sizeof *draft.headers);

    const akl_answer refusal = akl_draft_finish(&draft, request, NULL);
    if (refusal.status) {
        if (route->ack == AKL_ACK_ACCEPTED) /* as in log_by_lua, where nobody reads the answer */
            akl_note_drop(route->target, refusal);
        return refusal;
    }
    if (!message->id.size) {
        ackline_uuid7(self->new_id);
        message->id = ackline_text(self->new_id);
    }
    self->id = message->id;
    if (route->ack == AKL_ACK_ACCEPTED)
        return akl_send_now(route, message);
    self->send = akl_send_begin(route, message, 1, on_answers, self);
    return self->send ? (akl_answer){0} : akl_answer_internal();
}

/* Unless this sets the status, the semaphore is posted once when that is done. */
void ngx_http_ackline_ffi_send(ngx_http_request_t *request, call *self)
{
    const akl_route route = {akl_find_producer(main_conf(), self->producer), (akl_ack)self->ack,
                             self->timeout_ms};
    const char *fault = !route.target                                 ? AKL_NO_SUCH_PRODUCER
                        : self->header_count > AKL_MOST_GIVEN_HEADERS ? AKL_TOO_MANY_HEADERS
                        : route.ack == AKL_ACK_DURABLE && !main_conf()->outbox_url ? AKL_NO_OUTBOX
                                                                                   : NULL;
    if (fault) {
        ngx_log_error(NGX_LOG_WARN, request->connection->log, 0, "ackline: refused a send: %s",
                      fault);
        set_answer(self, akl_answer_refusing(NGX_HTTP_INTERNAL_SERVER_ERROR, fault));
        return;
    }
    /* init_worker_by_lua may run before this module's own start, and exit_worker after its stop. */
    if (akl_worker_start((ngx_cycle_t *)ngx_cycle) != NGX_OK || !akl_worker_engine()) {
        set_answer(self, akl_answer_for_refusal(ACKLINE_CLOSED, 0));
        return;
    }
    set_answer(self, send_call(request, self, &route));
    akl_worker_clear_scratch();
}

void ngx_http_ackline_ffi_abandon(call *self)
{
    if (self->send)
        akl_send_abandon(self->send);
    self->send = NULL;
}

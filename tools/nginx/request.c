#include "nginx/request.h"

#include "nginx/message.h"
#include "nginx/send.h"

typedef struct pending {
    ngx_http_request_t *request;
    akl_send *send; /* NULL once it has answered */
} pending;

static const akl_pass_conf *pass_of(const ngx_http_request_t *request)
{
    const akl_location_conf *conf = ngx_http_get_module_loc_conf(request, ngx_http_ackline_module);
    return conf->pass;
}

static void on_request_end(void *data)
{
    pending *self = data;

    if (self->send)
        akl_send_abandon(self->send);
}

static void on_answers(void *owner, const akl_answer *answers)
{
    pending *self = owner;
    ngx_http_request_t *request = self->request;
    ngx_connection_t *connection = request->connection;

    self->send = NULL;
    ngx_http_set_log_request(connection->log, request);
    request->read_event_handler = ngx_http_block_reading;
    ngx_http_finalize_request(request, akl_answer_send(request, *answers));
    ngx_http_run_posted_requests(connection);
}

static void on_body_read(ngx_http_request_t *request)
{
    const akl_pass_conf *pass = pass_of(request);
    ngx_http_cleanup_t *cleanup = ngx_http_cleanup_add(request, sizeof(pending));
    akl_draft draft;

    if (!cleanup) {
        ngx_http_finalize_request(request, NGX_HTTP_INTERNAL_SERVER_ERROR);
        return;
    }
    pending *self = cleanup->data;
    *self = (pending){.request = request};
    cleanup->handler = on_request_end;

    draft.copy = NULL;
    akl_answer refusal = akl_draft_init(&draft, request, pass);
    if (!refusal.status)
        refusal = akl_draft_gather_body(&draft, request, pass->route.target->max_message_bytes);
    if (!refusal.status)
        self->send = akl_send_begin(&pass->route, &draft.message, 1, on_answers, self);
    ngx_free(draft.copy);
    if (!self->send)
        ngx_http_finalize_request(
            request, akl_answer_send(request, refusal.status ? refusal : akl_answer_internal()));
    else if (pass->route.ack != AKL_ACK_ACCEPTED)
        request->read_event_handler = ngx_http_test_reading;
}

ngx_int_t akl_request_begin(ngx_http_request_t *request)
{
    if (request->method != NGX_HTTP_POST)
        return akl_answer_send(request, akl_answer_refusing(NGX_HTTP_NOT_ALLOWED, "use POST"));
    if (request->headers_in.content_length_n >
        (off_t)pass_of(request)->route.target->max_message_bytes) {
        /* As for nginx's own 413: neither invite the body nor read it to its end. */
        request->expect_tested = 1;
        request->keepalive = 0;
        return akl_answer_send(request, akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0));
    }

    const ngx_int_t result = ngx_http_read_client_request_body(request, on_body_read);
    return result >= NGX_HTTP_SPECIAL_RESPONSE ? result : NGX_DONE;
}

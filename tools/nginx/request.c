#include "nginx/request.h"

#include "nginx/body.h"
#include "nginx/message.h"
#include "nginx/result.h"
#include "nginx/send.h"
#include "nginx/worker.h"

typedef struct pending {
    akl_result *result;
    akl_send *send;         /* NULL once it has answered */
    akl_line_answers lines; /* without numbers, unless the body was split */
} pending;

static const akl_pass_conf *pass_of(const ngx_http_request_t *request)
{
    const akl_location_conf *conf = ngx_http_get_module_loc_conf(request, ngx_http_ackline_module);
    return conf->pass;
}

/* As with proxy_intercept_errors, our own answer stands where no error_page would take over. */
static bool is_intercepted(const ngx_http_request_t *request, ngx_uint_t status)
{
    const ngx_http_core_loc_conf_t *core =
        ngx_http_get_module_loc_conf(request, ngx_http_core_module);

    if (!pass_of(request)->intercepts_errors || !core->error_pages || request->error_page ||
        (status != NGX_HTTP_BAD_GATEWAY && status != NGX_HTTP_SERVICE_UNAVAILABLE))
        return false;
    const ngx_http_err_page_t *pages = core->error_pages->elts;
    for (ngx_uint_t i = 0; i < core->error_pages->nelts; i++)
        if (pages[i].status == (ngx_int_t)status)
            return true;
    return false;
}

/* Returns what ngx_http_finalize_request takes. */
static ngx_int_t conclude(akl_result *result, akl_answer answer, akl_line_answers lines)
{
    result->answer = answer;
    return is_intercepted(result->request, answer.status)
               ? (ngx_int_t)answer.status
               : akl_answer_send(result->request, answer, lines);
}

/* For a refusal of the module's own. No client sees a mirror's answer, so that is a drop. */
static ngx_int_t refuse(akl_result *result, akl_answer refusal)
{
    const ngx_http_request_t *request = result->request;

    if (request != request->main && !(request->method & (NGX_HTTP_GET | NGX_HTTP_HEAD)))
        akl_note_drop(pass_of(request)->route.target, refusal);
    return conclude(result, refusal, (akl_line_answers){0});
}

static void stop_waiting(pending *self)
{
    self->send = NULL;
    akl_worker_release();
}

static void on_request_end(void *data)
{
    pending *self = data;

    if (!self->send)
        return;
    akl_send_abandon(self->send);
    stop_waiting(self);
    self->result->answer = akl_answer_unknown("abandoned");
}

static void on_answers(void *owner, const akl_answer *answers)
{
    pending *self = owner;
    ngx_http_request_t *request = self->result->request;
    ngx_connection_t *connection = request->connection;

    stop_waiting(self);
    self->lines.answers = answers;
    const akl_answer answer = self->lines.count ? akl_answer_for_lines(self->lines) : *answers;
    ngx_http_set_log_request(connection->log, request);
    request->read_event_handler = ngx_http_block_reading;
    ngx_http_finalize_request(request, conclude(self->result, answer, self->lines));
    ngx_http_run_posted_requests(connection);
}

/* The status is zero if the messages are on their way. */
static akl_answer send_request(akl_result *result, const akl_pass_conf *pass)
{
    ngx_http_request_t *request = result->request;
    ngx_http_cleanup_t *cleanup = ngx_http_cleanup_add(request, sizeof(pending));
    akl_draft draft;

    if (!cleanup)
        return akl_answer_internal();
    if (akl_uses_body(pass) && !akl_body_is_whole(request)) {
        ngx_log_error(
            NGX_LOG_ERR, request->connection->log, 0,
            "ackline: refused a request whose body an earlier handler did not keep whole");
        return akl_answer_partial_body();
    }
    const akl_answer refusal = akl_draft_of_request(&draft, request, pass, akl_uses_body(pass));
    result->id = draft.message.id;
    if (refusal.status)
        return refusal;
    if (!draft.count)
        return akl_answer_for_success(pass->route.ack);

    pending *self = cleanup->data;
    *self = (pending){.result = result};
    if (pass->splits_lines)
        self->lines = (akl_line_answers){.numbers = draft.line_numbers, .count = draft.count};
    self->send = akl_send_begin(&pass->route, draft.messages, draft.count, on_answers, self);
    if (!self->send)
        return akl_answer_internal();
    akl_worker_hold();
    cleanup->handler = on_request_end;
    return (akl_answer){0};
}

static void on_body_read(ngx_http_request_t *request)
{
    const akl_pass_conf *pass = pass_of(request);
    akl_result *result = ngx_http_get_module_ctx(request, ngx_http_ackline_module);
    const akl_answer answer = send_request(result, pass);

    akl_worker_clear_scratch();
    if (answer.cause)
        ngx_http_finalize_request(request, refuse(result, answer));
    else if (answer.status)
        ngx_http_finalize_request(request, conclude(result, answer, (akl_line_answers){0}));
    else if (pass->route.ack != AKL_ACK_ACCEPTED)
        request->read_event_handler = ngx_http_test_reading;
}

static bool began_with(const ngx_http_request_t *request, const char *method)
{
    const ngx_str_t line = request->request_line;
    return line.len > strlen(method) && memcmp(line.data, method, strlen(method)) == 0;
}

static bool has_method_with_body(const ngx_http_request_t *request)
{
    if (request->method & (NGX_HTTP_POST | NGX_HTTP_PUT | NGX_HTTP_PATCH))
        return true;
    /* A redirect to a URI makes a GET, and leaves the body. recursive_error_pages marks it only as
     * internal, which every subrequest is too. */
    return (request->error_page || (request == request->main && request->internal)) &&
           (began_with(request, "POST ") || began_with(request, "PUT ") ||
            began_with(request, "PATCH "));
}

ngx_int_t akl_request_begin(ngx_http_request_t *request)
{
    const akl_pass_conf *pass = pass_of(request);
    akl_result *result = akl_result_create(request);

    if (!result)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (!has_method_with_body(request))
        return refuse(result, akl_answer_refusing(NGX_HTTP_NOT_ALLOWED, "use POST"));
    if (akl_uses_body(pass) &&
        request->headers_in.content_length_n > (off_t)akl_most_body_bytes(pass)) {
        /* As for nginx's own 413: neither invite the body nor read it to its end. */
        request->expect_tested = 1;
        request->keepalive = 0;
        return refuse(result, akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0));
    }

    ngx_http_set_ctx(request, result, ngx_http_ackline_module);
    const ngx_int_t status = ngx_http_read_client_request_body(request, on_body_read);
    return status >= NGX_HTTP_SPECIAL_RESPONSE ? status : NGX_DONE;
}

#include "nginx/log_phase.h"

#include "nginx/body.h"
#include "nginx/message.h"
#include "nginx/send.h"
#include "nginx/worker.h"

static const ngx_array_t *logs_of(const ngx_http_request_t *request)
{
    const akl_location_conf *conf = ngx_http_get_module_loc_conf(request, ngx_http_ackline_module);
    return conf->logs;
}

/* As for access_log, a condition that is empty or "0" is false. */
static void send_event(ngx_http_request_t *request, const akl_pass_conf *log)
{
    ngx_str_t condition = ngx_string("1");
    akl_draft draft;

    if (log->condition && ngx_http_complex_value(request, log->condition, &condition) != NGX_OK) {
        akl_note_drop(log->route.target, akl_answer_internal());
        return;
    }
    if (!condition.len || (condition.len == 1 && *condition.data == '0'))
        return;

    /* An event stands without the body, as a line of access_log does. The body's lines do not. */
    const bool has_body = akl_uses_body(log) && akl_body_is_whole(request);
    if (log->splits_lines && !has_body) {
        akl_note_drop(log->route.target, akl_answer_partial_body());
        return;
    }
    akl_answer refusal = akl_draft_of_request(&draft, request, log, has_body);
    if (!refusal.status && draft.count &&
        !akl_send_unwatched(&log->route, draft.messages, draft.count))
        refusal = akl_answer_internal();
    if (refusal.status)
        akl_note_drop(log->route.target, refusal);
    akl_worker_clear_scratch();
}

static ngx_int_t send_events(ngx_http_request_t *request)
{
    const ngx_array_t *logs = logs_of(request);

    for (ngx_uint_t i = 0; logs && i < logs->nelts; i++)
        send_event(request, ((akl_pass_conf **)logs->elts)[i]);
    return NGX_OK;
}

/* proxy_pass would close a spooled body as soon as its upstream answers. */
static ngx_int_t preserve_body(ngx_http_request_t *request)
{
    const ngx_array_t *logs = logs_of(request);

    for (ngx_uint_t i = 0; logs && i < logs->nelts; i++)
        if (akl_uses_body(((akl_pass_conf **)logs->elts)[i]))
            request->preserve_body = 1;
    return NGX_DECLINED;
}

static bool add_handler(ngx_conf_t *cf, ngx_http_phases phase, ngx_http_handler_pt handler)
{
    ngx_http_core_main_conf_t *core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
    ngx_http_handler_pt *added = ngx_array_push(&core->phases[phase].handlers);

    if (added)
        *added = handler;
    return added;
}

ngx_int_t akl_add_log_phase(ngx_conf_t *cf)
{
    const akl_main_conf *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_ackline_module);

    if (conf->has_logs && !(add_handler(cf, NGX_HTTP_PRECONTENT_PHASE, preserve_body) &&
                            add_handler(cf, NGX_HTTP_LOG_PHASE, send_events)))
        return NGX_ERROR;
    return NGX_OK;
}

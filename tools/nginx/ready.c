#include "nginx/ready.h"

#define MOST_LINE_BYTES 96 /* a name of 63, and a state */

/* NULL if it is ready. The reason may be a broker's text, so it stays out of the answer. */
static const char *state_unless_ready(const akl_producer_conf *conf)
{
    ackline_health health = ACKLINE_HEALTH();

    if (!conf->producer || ackline_producer_health(conf->producer, &health) != ACKLINE_OK)
        return "unavailable";
    return health.state == ACKLINE_HEALTH_READY ? NULL : ackline_health_text(health.state);
}

ngx_int_t akl_ready_answer(ngx_http_request_t *request)
{
    const akl_main_conf *conf = ngx_http_get_module_main_conf(request, ngx_http_ackline_module);
    const akl_location_conf *own = ngx_http_get_module_loc_conf(request, ngx_http_ackline_module);
    const akl_producer_conf *all = conf->producers.elts;
    const akl_ready_conf *ready = own->ready;
    const size_t count = ready->count ? ready->count : conf->producers.nelts;
    u_char *text = ngx_pnalloc(request->pool, count * MOST_LINE_BYTES), *end = text;

    if (!text)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    for (size_t i = 0; i < count; i++) {
        const akl_producer_conf *each = ready->count ? ready->names[i].producer : &all[i];
        const char *state = state_unless_ready(each);
        if (state)
            end = ngx_slprintf(end, end + MOST_LINE_BYTES, "%s: %s\n", each->name, state);
    }

    ngx_str_t type = ngx_string("text/plain");
    ngx_http_complex_value_t body = {.value = {(size_t)(end - text), text}};
    request->disable_not_modified = 1;
    return ngx_http_send_response(
        request, body.value.len ? NGX_HTTP_SERVICE_UNAVAILABLE : NGX_HTTP_OK, &type, &body);
}

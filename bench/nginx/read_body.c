/* The peer: `read_body;` reads the body and answers 202. nginx's `return` only discards it. */
#include <ngx_config.h>

#include <ngx_core.h>
#include <ngx_http.h>

static void answer(ngx_http_request_t *request)
{
    request->headers_out.status = NGX_HTTP_ACCEPTED;
    request->headers_out.content_length_n = 0;
    request->header_only = 1;
    ngx_http_finalize_request(request, ngx_http_send_header(request));
}

static ngx_int_t begin(ngx_http_request_t *request)
{
    const ngx_int_t result = ngx_http_read_client_request_body(request, answer);
    return result >= NGX_HTTP_SPECIAL_RESPONSE ? result : NGX_DONE;
}

static char *read_directive(ngx_conf_t *cf, ngx_command_t *command, void *conf)
{
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    (void)command;
    (void)conf;
    core->handler = begin;
    return NGX_CONF_OK;
}

static ngx_command_t commands[] = {
    {.name = ngx_string("read_body"),
     .type = NGX_HTTP_LOC_CONF | NGX_CONF_NOARGS,
     .set = read_directive},
    ngx_null_command,
};

static ngx_http_module_t hooks;

ngx_module_t ngx_http_read_body_module = {
    NGX_MODULE_V1,
    .ctx = &hooks,
    .commands = commands,
    .type = NGX_HTTP_MODULE,
};

ngx_module_t *ngx_modules[] = {&ngx_http_read_body_module, NULL};
char *ngx_module_names[] = {"ngx_http_read_body_module", NULL};

/* The module's directives and hooks. */
#include "nginx/directives.h"
#include "nginx/log_phase.h"
#include "nginx/result.h"
#include "nginx/targets.h"
#include "nginx/worker.h"

static void *create_main_conf(ngx_conf_t *cf)
{
    akl_main_conf *conf = ngx_pcalloc(cf->pool, sizeof *conf);
    if (!conf ||
        ngx_array_init(&conf->producers, cf->pool, 4, sizeof(akl_producer_conf)) != NGX_OK ||
        ngx_array_init(&conf->passes, cf->pool, 4, sizeof(akl_pass_conf *)) != NGX_OK ||
        ngx_array_init(&conf->readies, cf->pool, 1, sizeof(akl_ready_conf *)) != NGX_OK)
        return NULL;
    return conf;
}

static void *create_location_conf(ngx_conf_t *cf)
{
    return ngx_pcalloc(cf->pool, sizeof(akl_location_conf));
}

/* To nginx an `if` or a `limit_except` is a nested location. Only the first keeps the handler. */
static char *merge_location_conf(ngx_conf_t *cf, void *outer, void *inner)
{
    const akl_location_conf *parent = outer;
    akl_location_conf *child = inner;
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (!child->logs)
        child->logs = parent->logs;
    if (core->noname && !child->pass)
        child->pass = parent->pass;
    if (core->noname && !child->ready)
        child->ready = parent->ready;
    if (core->lmt_excpt && !core->handler)
        core->handler = parent->handler;
    return akl_check_handler(cf, child);
}

static ngx_command_t commands[] = {
    {.name = ngx_string("ackline_producer"),
     .type = NGX_HTTP_MAIN_CONF | NGX_CONF_2MORE,
     .set = akl_read_producer,
     .conf = NGX_HTTP_MAIN_CONF_OFFSET},
    {.name = ngx_string("ackline_outbox"),
     .type = NGX_HTTP_MAIN_CONF | NGX_CONF_1MORE,
     .set = akl_read_outbox,
     .conf = NGX_HTTP_MAIN_CONF_OFFSET},
    {.name = ngx_string("ackline_pass"),
     .type = NGX_HTTP_LOC_CONF | NGX_CONF_1MORE,
     .set = akl_read_pass,
     .conf = NGX_HTTP_LOC_CONF_OFFSET},
    {.name = ngx_string("ackline_log"),
     .type = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_HTTP_LIF_CONF |
             NGX_HTTP_LMT_CONF | NGX_CONF_1MORE,
     .set = akl_read_log,
     .conf = NGX_HTTP_LOC_CONF_OFFSET},
    {.name = ngx_string("ackline_ready"),
     .type = NGX_HTTP_LOC_CONF | NGX_CONF_ANY,
     .set = akl_read_ready,
     .conf = NGX_HTTP_LOC_CONF_OFFSET},
    {.name = ngx_string("ackline_metrics"),
     .type = NGX_HTTP_LOC_CONF | NGX_CONF_NOARGS,
     .set = akl_read_metrics,
     .conf = NGX_HTTP_MAIN_CONF_OFFSET},
    ngx_null_command,
};

static ngx_http_module_t hooks = {
    .preconfiguration = akl_add_variables,
    .postconfiguration = akl_add_log_phase,
    .create_main_conf = create_main_conf,
    .init_main_conf = akl_resolve_names,
    .create_loc_conf = create_location_conf,
    .merge_loc_conf = merge_location_conf,
};

ngx_module_t ngx_http_ackline_module = {
    NGX_MODULE_V1,
    .ctx = &hooks,
    .commands = commands,
    .type = NGX_HTTP_MODULE,
    .init_process = akl_worker_start,
    .exit_process = akl_worker_stop,
};

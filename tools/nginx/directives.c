#include "nginx/directives.h"

#include "nginx/conf.h"
#include "nginx/message.h"
#include "nginx/metrics_zone.h"
#include "nginx/parameters.h"
#include "nginx/ready.h"
#include "nginx/request.h"
#include "nginx/targets.h"

static akl_directive current_directive(const ngx_conf_t *cf)
{
    return (akl_directive){akl_word(cf, 0), cf->conf_file->file.name, cf->conf_file->line};
}

static ackline_status claim_location(ngx_conf_t *cf, ngx_http_handler_pt handler)
{
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);
    akl_location_conf *own = ngx_http_conf_get_module_loc_conf(cf, ngx_http_ackline_module);

    if (core->handler)
        return ackline_set_error(ACKLINE_INVALID, "this location already has a handler");
    core->handler = own->handler = handler;
    own->directive = current_directive(cf);
    return ACKLINE_OK;
}

char *akl_check_handler(ngx_conf_t *cf, const akl_location_conf *own)
{
    ngx_http_core_loc_conf_t *core = ngx_http_conf_get_module_loc_conf(cf, ngx_http_core_module);

    if (!own->handler || own->handler == core->handler)
        return NGX_CONF_OK;
    ngx_log_error(NGX_LOG_EMERG, cf->log, 0,
                  "%s: a later directive gives this location another handler in %V:%ui",
                  own->directive.name, &own->directive.file, own->directive.line);
    return NGX_CONF_ERROR;
}

static akl_pass_conf *create_pass(ngx_conf_t *cf)
{
    akl_main_conf *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_ackline_module);
    akl_pass_conf **listed = ngx_array_push(&conf->passes);
    akl_pass_conf *pass = ngx_pcalloc(cf->pool, sizeof *pass);

    if (!listed || !pass)
        return NULL;
    pass->target_name = akl_word(cf, 1);
    pass->directive = current_directive(cf);
    return *listed = pass;
}

char *akl_read_pass(ngx_conf_t *cf, ngx_command_t *command, void *location_conf)
{
    akl_pass_conf *pass = create_pass(cf);

    (void)command;
    if (!pass)
        return NGX_CONF_ERROR;
    ((akl_location_conf *)location_conf)->pass = pass;

    ackline_status status = claim_location(cf, akl_request_begin);
    if (status == ACKLINE_OK)
        status = akl_read_parameters(cf, pass);
    if (status == ACKLINE_OK && pass->condition)
        status = ackline_set_error(ACKLINE_INVALID, "if= is only for ackline_log");
    if (!pass->route.ack)
        pass->route.ack = AKL_ACK_CONFIRMED;
    return akl_conf_result(cf, status);
}

/* NULL, or what makes no sense once the client has been answered. */
static const char *log_error(const akl_pass_conf *log)
{
    return !log->body ? "it needs a body="
           : log->route.ack == AKL_ACK_CONFIRMED
               ? "nobody waits, so ack= must be accepted or durable"
           : log->intercepts_errors ? "intercept_errors= is only for ackline_pass"
                                    : NULL;
}

char *akl_read_log(ngx_conf_t *cf, ngx_command_t *command, void *location_conf)
{
    akl_main_conf *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_ackline_module);
    akl_location_conf *own = location_conf;
    const bool is_off = cf->args->nelts == 2 && strcmp(akl_word(cf, 1), "off") == 0;

    (void)command;
    if (own->logs && (is_off || !own->logs->nelts))
        return "is both off and on here";
    if (!own->logs)
        own->logs = ngx_array_create(cf->pool, 1, sizeof(akl_pass_conf *));
    if (!own->logs || is_off)
        return own->logs ? NGX_CONF_OK : NGX_CONF_ERROR;

    akl_pass_conf **listed = ngx_array_push(own->logs), *log = create_pass(cf);
    if (!listed || !log)
        return NGX_CONF_ERROR;
    *listed = log;
    conf->has_logs = true;

    ackline_status status = akl_read_parameters(cf, log);
    if (status == ACKLINE_OK && log_error(log))
        status = ackline_set_error(ACKLINE_INVALID, "%s", log_error(log));
    if (!log->route.ack)
        log->route.ack = AKL_ACK_ACCEPTED;
    return akl_conf_result(cf, status);
}

char *akl_read_ready(ngx_conf_t *cf, ngx_command_t *command, void *location_conf)
{
    akl_main_conf *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_ackline_module);
    const size_t count = cf->args->nelts - 1;
    akl_ready_conf **listed = ngx_array_push(&conf->readies);
    akl_ready_conf *ready = ngx_pcalloc(cf->pool, sizeof *ready + count * sizeof *ready->names);

    (void)command;
    if (!listed || !ready)
        return NGX_CONF_ERROR;
    ((akl_location_conf *)location_conf)->ready = *listed = ready;
    ready->directive = current_directive(cf);
    ready->count = count;
    for (size_t i = 0; i < count; i++)
        ready->names[i].name = akl_word(cf, i + 1);
    return akl_conf_result(cf, claim_location(cf, akl_ready_answer));
}

char *akl_read_metrics(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;

    (void)command;
    conf->metrics_zone = akl_metrics_zone_reserve(cf);
    return conf->metrics_zone ? akl_conf_result(cf, claim_location(cf, akl_metrics_zone_answer))
                              : NGX_CONF_ERROR;
}

/* NULL, or why no request could succeed. */
static const char *pass_error(const akl_main_conf *conf, const akl_pass_conf *pass)
{
    if (!pass->route.target)
        return AKL_NO_SUCH_PRODUCER;
    if (pass->route.ack == AKL_ACK_DURABLE && !conf->outbox_url)
        return AKL_NO_OUTBOX;
    if (!pass->topic && !pass->route.target->default_topic.size)
        return "it needs a topic=, here or on its producer";
    if (!pass->topic)
        return akl_topic_error(&pass->prefixes, pass->route.target->default_topic);
    const bool has_variables = pass->topic->lengths;
    return has_variables ? NULL
                         : akl_topic_error(&pass->prefixes, akl_bytes_of(pass->topic->value));
}

static char *refuse(const ngx_conf_t *cf, const akl_directive *directive, const char *name,
                    const char *error)
{
    ngx_log_error(NGX_LOG_EMERG, cf->log, 0, "%s %s: %s in %V:%ui", directive->name, name, error,
                  &directive->file, directive->line);
    return NGX_CONF_ERROR;
}

char *akl_resolve_names(ngx_conf_t *cf, void *main_conf)
{
    const akl_main_conf *conf = main_conf;

    if (akl_only_signals())
        return NGX_CONF_OK;
    for (ngx_uint_t i = 0; i < conf->passes.nelts; i++) {
        akl_pass_conf *pass = ((akl_pass_conf **)conf->passes.elts)[i];
        pass->route.target = akl_find_producer(conf, pass->target_name);
        const char *error = pass_error(conf, pass);
        if (error)
            return refuse(cf, &pass->directive, pass->target_name, error);
    }
    for (ngx_uint_t i = 0; i < conf->readies.nelts; i++) {
        akl_ready_conf *ready = ((akl_ready_conf **)conf->readies.elts)[i];
        for (size_t n = 0; n < ready->count; n++) {
            ready->names[n].producer = akl_find_producer(conf, ready->names[n].name);
            if (!ready->names[n].producer)
                return refuse(cf, &ready->directive, ready->names[n].name, AKL_NO_SUCH_PRODUCER);
        }
    }
    return NGX_CONF_OK;
}

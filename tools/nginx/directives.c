#include "nginx/directives.h"

#include "engine/url/number.h"
#include "engine/url/store_url.h"
#include "nginx/message.h"
#include "nginx/metrics_zone.h"
#include "nginx/ready.h"
#include "nginx/request.h"

#include <ackline/extension.h>

#define DEFAULT_MAX_MESSAGE_BYTES (1 << 20)
#define MOST_KEPT_MS UINT64_C(1000000000000) /* thirty years, and far from overflow */
#define LEAST_LEASE_MS 10
#define MOST_LEASE_MS 86400000
#define NO_SUCH_PRODUCER "no ackline_producer has this name"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* nginx ends each word of a directive with a NUL, and keeps it as long as the configuration. */
static char *word(const ngx_conf_t *cf, ngx_uint_t index)
{
    return (char *)((ngx_str_t *)cf->args->elts)[index].data;
}

static ackline_status no_memory(void)
{
    ackline_set_error(ACKLINE_NO_MEMORY, "out of memory");
    return ACKLINE_NO_MEMORY;
}

/* A directive's answer to nginx, which adds the file and the line. */
static char *conf_result(ngx_conf_t *cf, ackline_status status)
{
    if (status == ACKLINE_OK)
        return NGX_CONF_OK;
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "%s: %s", word(cf, 0), ackline_last_error());
    return NGX_CONF_ERROR;
}

static akl_producer_conf *find_producer(const akl_main_conf *conf, const char *name)
{
    akl_producer_conf *producers = conf->producers.elts;
    for (ngx_uint_t i = 0; i < conf->producers.nelts; i++)
        if (strcmp(producers[i].name, name) == 0)
            return &producers[i];
    return NULL;
}

static ackline_status check_name(const akl_main_conf *conf, const char *name)
{
    const size_t size = strlen(name);
    if (!size || size > 63 || strspn(name, NAME_CHARACTERS) != size)
        return ackline_set_error(ACKLINE_INVALID,
                                 "a name is 1 to 63 letters, digits, dots, dashes or underscores");
    if (find_producer(conf, name))
        return ackline_set_error(ACKLINE_INVALID, "the name \"%s\" is taken", name);
    return ACKLINE_OK;
}

static void release_resolved(void *list)
{
    akl_resolved_release(list);
}

/* An empty list that is released with the configuration, or NULL. */
static akl_resolved *create_resolved(ngx_conf_t *cf)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(cf->pool, sizeof(akl_resolved));
    if (!cleanup)
        return NULL;
    cleanup->handler = release_resolved;
    return memset(cleanup->data, 0, sizeof(akl_resolved));
}

/* A relative file.NAME=PATH starts beside nginx.conf, as a certificate's path does. */
static ackline_status resolve_word(ngx_conf_t *cf, char *text, akl_resolved *list)
{
    ackline_property given;
    const ackline_status status = akl_property_split(text, &given);
    if (status != ACKLINE_OK)
        return status;
    if (strncmp(given.name, AKL_FILE_PREFIX, strlen(AKL_FILE_PREFIX)) == 0) {
        ngx_str_t path = {strlen(given.value), (u_char *)given.value};
        if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK)
            return no_memory();
        given.value = (const char *)path.data;
    }
    return akl_resolved_add(list, given);
}

static ackline_status read_properties(ngx_conf_t *cf, akl_producer_conf *out)
{
    const ackline_property defaults[] = {{"name", out->name}, {"fail_fast", "on"}};
    akl_resolved *list = create_resolved(cf);
    if (!list)
        return no_memory();

    ackline_status status = akl_resolve(list, out->url, defaults, 2);
    for (ngx_uint_t i = 3; i < cf->args->nelts && status == ACKLINE_OK; i++) {
        status = resolve_word(cf, word(cf, i), list);
        if (status == ACKLINE_OK && strcmp(list->items[list->count - 1].name, "name") == 0)
            return ackline_set_error(ACKLINE_INVALID, "the name is the directive's first word");
    }
    if (status != ACKLINE_OK)
        return status;
    out->properties = *list;

    ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.max_message_bytes = DEFAULT_MAX_MESSAGE_BYTES);
    status = akl_properties_apply(list->items, &options);
    out->default_topic = ackline_text(options.topic);
    out->max_message_bytes = options.max_message_bytes;
    return status;
}

/* Makes the producer as a worker will, in an engine that never starts. */
static char *check_producer(ngx_conf_t *cf, const akl_producer_conf *conf)
{
    ackline_engine *engine = NULL;
    ackline_producer *producer;

    ackline_status status = ackline_engine_create(NULL, &engine);
    if (status == ACKLINE_OK)
        status = ackline_producer_open(engine, conf->url, conf->properties.items,
                                       conf->properties.count, &producer);
    char *result = conf_result(cf, status);
    ackline_engine_destroy(engine);
    return result;
}

char *akl_read_producer(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;
    akl_producer_conf producer = {.name = word(cf, 1), .url = word(cf, 2)};

    (void)command;
    ackline_status status = check_name(conf, producer.name);
    if (status == ACKLINE_OK)
        status = read_properties(cf, &producer);
    if (status != ACKLINE_OK)
        return conf_result(cf, status);

    akl_producer_conf *added = ngx_array_push(&conf->producers);
    if (!added)
        return NGX_CONF_ERROR;
    *added = producer;
    return check_producer(cf, added);
}

/* A relative SQLite path starts at nginx's prefix, as those of its own files do. */
static ackline_status resolve_path(ngx_conf_t *cf, const char **url)
{
    static const char scheme[] = "sqlite:";
    if (strncmp(*url, scheme, strlen(scheme)) != 0)
        return ACKLINE_OK;

    ngx_str_t path = {strlen(*url) - strlen(scheme), (u_char *)*url + strlen(scheme)};
    if (!path.len)
        return ackline_set_error(ACKLINE_INVALID, "a path must follow sqlite:");
    if (ngx_conf_full_name(cf->cycle, &path, 0) != NGX_OK)
        return no_memory();
    u_char *resolved = ngx_pnalloc(cf->pool, sizeof scheme + path.len);
    if (!resolved)
        return no_memory();
    ngx_sprintf(resolved, "%s%V%Z", scheme, &path);
    *url = (const char *)resolved;
    return ACKLINE_OK;
}

static ackline_status read_duration(akl_property given, uint64_t least_ms, uint64_t most_ms,
                                    uint64_t *out_ns)
{
    uint64_t ms = 0;
    const ackline_status status = akl_parse_whole(given.name, given.value, least_ms, most_ms, &ms);
    *out_ns = ms * AKL_NS_PER_MS;
    return status;
}

static ackline_status read_outbox_setting(ackline_property given, ackline_outbox_options *options)
{
    if (strcmp(given.name, "max_pending_rows") == 0)
        return akl_parse_whole(given.name, given.value, 1, INT64_MAX, &options->max_pending_rows);
    if (strcmp(given.name, "max_pending_bytes") == 0)
        return akl_parse_whole(given.name, given.value, 1, INT64_MAX, &options->max_pending_bytes);
    if (strcmp(given.name, "keep_completed_ms") == 0)
        return read_duration(given, 1, MOST_KEPT_MS, &options->keep_completed_ns);
    if (strcmp(given.name, "lease_ms") == 0)
        return read_duration(given, LEAST_LEASE_MS, MOST_LEASE_MS, &options->lease_ns);
    return ackline_set_error(ACKLINE_INVALID, "there is no setting \"%s\"", given.name);
}

char *akl_read_outbox(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;

    (void)command;
    if (conf->outbox_url)
        return "is duplicate";
    conf->outbox_url = word(cf, 1);
    akl_resolved *settings = create_resolved(cf);
    if (!settings)
        return NGX_CONF_ERROR;
    ackline_status status = akl_store_check(conf->outbox_url, NULL, 0);
    for (ngx_uint_t i = 2; i < cf->args->nelts && status == ACKLINE_OK; i++)
        status = resolve_word(cf, word(cf, i), settings);
    for (size_t i = 0; i < settings->count && status == ACKLINE_OK; i++)
        status = read_outbox_setting(settings->items[i], &conf->outbox);
    return conf_result(cf, status == ACKLINE_OK ? resolve_path(cf, &conf->outbox_url) : status);
}

static ackline_status read_ack(const char *text, akl_ack *ack)
{
    if (*ack)
        return ackline_set_error(ACKLINE_INVALID, "ack= is given twice");
    if (strcmp(text, "accepted") == 0)
        *ack = AKL_ACK_ACCEPTED;
    else if (strcmp(text, "confirmed") == 0)
        *ack = AKL_ACK_CONFIRMED;
    else if (strcmp(text, "durable") == 0)
        *ack = AKL_ACK_DURABLE;
    else
        return ackline_set_error(ACKLINE_INVALID, "ack= must be accepted, confirmed or durable");
    return ACKLINE_OK;
}

static ackline_status read_timeout(ngx_str_t text, ngx_msec_t *timeout_ms)
{
    const ngx_int_t ms = ngx_parse_time(&text, 0);

    if (*timeout_ms)
        return ackline_set_error(ACKLINE_INVALID, "timeout= is given twice");
    if (ms < 1 || ms > AKL_MOST_TIMEOUT_MS)
        return ackline_set_error(ACKLINE_INVALID, "timeout= must be a time from 1ms to 24h");
    *timeout_ms = (ngx_msec_t)ms;
    return ACKLINE_OK;
}

static ackline_status read_prefix(ngx_str_t text, ngx_array_t *prefixes)
{
    if (!text.len || ngx_http_script_variables_count(&text))
        return ackline_set_error(ACKLINE_INVALID, "prefix= needs text, without variables");
    ngx_str_t *added = ngx_array_push(prefixes);
    if (!added)
        return no_memory();
    *added = text;
    return ACKLINE_OK;
}

static ackline_status read_value(ngx_conf_t *cf, const char *name, ngx_str_t text,
                                 ngx_http_complex_value_t **out)
{
    if (*out)
        return ackline_set_error(ACKLINE_INVALID, "%s= is given twice", name);
    *out = ngx_palloc(cf->pool, sizeof **out);
    if (!*out)
        return no_memory();
    ngx_http_compile_complex_value_t compile = {.cf = cf, .value = &text, .complex_value = *out};
    if (ngx_http_compile_complex_value(&compile) != NGX_OK)
        return ackline_set_error(ACKLINE_INVALID, "%s= is malformed", name);
    return ACKLINE_OK;
}

static ackline_status read_parameter(ngx_conf_t *cf, char *parameter, akl_pass_conf *pass)
{
    akl_property given;
    const ackline_status status = akl_property_split(parameter, &given);
    if (status != ACKLINE_OK)
        return status;

    const ngx_str_t text = {strlen(given.value), (u_char *)given.value};
    if (strcmp(given.name, "topic") == 0)
        return read_value(cf, given.name, text, &pass->topic);
    if (strcmp(given.name, "key") == 0)
        return read_value(cf, given.name, text, &pass->key);
    if (strcmp(given.name, "id") == 0)
        return read_value(cf, given.name, text, &pass->id);
    if (strcmp(given.name, "prefix") == 0)
        return read_prefix(text, &pass->prefixes);
    if (strcmp(given.name, "ack") == 0)
        return read_ack(given.value, &pass->route.ack);
    if (strcmp(given.name, "timeout") == 0)
        return read_timeout(text, &pass->route.timeout_ms);
    return ackline_set_error(ACKLINE_INVALID, "there is no parameter \"%s\"", given.name);
}

static akl_directive current_directive(const ngx_conf_t *cf)
{
    return (akl_directive){word(cf, 0), cf->conf_file->file.name, cf->conf_file->line};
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

char *akl_read_pass(ngx_conf_t *cf, ngx_command_t *command, void *location_conf)
{
    akl_main_conf *conf = ngx_http_conf_get_module_main_conf(cf, ngx_http_ackline_module);
    akl_pass_conf **listed = ngx_array_push(&conf->passes);
    akl_pass_conf *pass = ngx_pcalloc(cf->pool, sizeof *pass);

    (void)command;
    if (!listed || !pass ||
        ngx_array_init(&pass->prefixes, cf->pool, 1, sizeof(ngx_str_t)) != NGX_OK)
        return NGX_CONF_ERROR;
    ((akl_location_conf *)location_conf)->pass = *listed = pass;
    pass->target_name = word(cf, 1);
    pass->directive = current_directive(cf);

    ackline_status status = claim_location(cf, akl_request_begin);
    for (ngx_uint_t i = 2; i < cf->args->nelts && status == ACKLINE_OK; i++)
        status = read_parameter(cf, word(cf, i), pass);
    if (!pass->route.ack)
        pass->route.ack = AKL_ACK_CONFIRMED;
    return conf_result(cf, status);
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
        ready->names[i].name = word(cf, i + 1);
    return conf_result(cf, claim_location(cf, akl_ready_answer));
}

char *akl_read_metrics(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;

    (void)command;
    conf->metrics_zone = akl_metrics_zone_reserve(cf);
    return conf->metrics_zone ? conf_result(cf, claim_location(cf, akl_metrics_zone_answer))
                              : NGX_CONF_ERROR;
}

/* NULL, or why no request could succeed. */
static const char *pass_error(const akl_main_conf *conf, const akl_pass_conf *pass)
{
    if (!pass->route.target)
        return NO_SUCH_PRODUCER;
    if (pass->route.ack == AKL_ACK_DURABLE && !conf->outbox_url)
        return "ack=durable needs an ackline_outbox";
    if (!pass->topic && !pass->route.target->default_topic.size)
        return "it needs a topic=, here or on its producer";
    if (!pass->topic)
        return akl_topic_error(pass, pass->route.target->default_topic);
    const bool has_variables = pass->topic->lengths;
    return has_variables ? NULL : akl_topic_error(pass, akl_bytes_of(pass->topic->value));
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

    for (ngx_uint_t i = 0; i < conf->passes.nelts; i++) {
        akl_pass_conf *pass = ((akl_pass_conf **)conf->passes.elts)[i];
        pass->route.target = find_producer(conf, pass->target_name);
        const char *error = pass_error(conf, pass);
        if (error)
            return refuse(cf, &pass->directive, pass->target_name, error);
    }
    for (ngx_uint_t i = 0; i < conf->readies.nelts; i++) {
        akl_ready_conf *ready = ((akl_ready_conf **)conf->readies.elts)[i];
        for (size_t n = 0; n < ready->count; n++) {
            ready->names[n].producer = find_producer(conf, ready->names[n].name);
            if (!ready->names[n].producer)
                return refuse(cf, &ready->directive, ready->names[n].name, NO_SUCH_PRODUCER);
        }
    }
    return NGX_CONF_OK;
}

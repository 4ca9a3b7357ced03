#include "nginx/targets.h"

#include "engine/url/number.h"
#include "engine/url/store_url.h"
#include "nginx/conf.h"
#include "nginx/secrets.h"

#define DEFAULT_MAX_MESSAGE_BYTES (1 << 20)
#define MOST_KEPT_MS UINT64_C(1000000000000) /* thirty years, and far from overflow */
#define LEAST_LEASE_MS 10
#define MOST_LEASE_MS 86400000
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

akl_producer_conf *akl_find_producer(const akl_main_conf *conf, const char *name)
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
    if (akl_find_producer(conf, name))
        return ackline_set_error(ACKLINE_INVALID, "the name \"%s\" is taken", name);
    return ACKLINE_OK;
}

static ackline_producer_options default_options(const akl_producer_conf *conf)
{
    return (ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.flags = ACKLINE_PRODUCER_FAIL_FAST,
                                                              .name = conf->name);
}

/* Only a worker sees an `env NAME=value` below `http`. What the master read overrides it. */
ackline_status akl_open_producer(ackline_engine *engine, const akl_producer_conf *conf,
                                 ackline_producer **out)
{
    const ackline_producer_options options = default_options(conf);
    akl_resolved all = {0};
    ackline_status status =
        akl_resolve_with_secrets(&all, conf->url, conf->properties->items, conf->properties->count);

    if (status == ACKLINE_OK)
        status = ackline_producer_open_with(engine, conf->url, &options, all.items, all.count, out);
    akl_resolved_release(&all);
    return status;
}

static ackline_status read_properties(ngx_conf_t *cf, akl_producer_conf *out)
{
    ackline_producer_options options = default_options(out);
    ackline_status status = akl_read_properties(cf, out->url, 3, &out->properties);

    if (status != ACKLINE_OK)
        return status;
    status = akl_properties_apply(out->properties->items, &options);
    if (status == ACKLINE_OK && options.name != out->name)
        return ackline_set_error(ACKLINE_INVALID, "the name is the directive's first word");
    out->default_topic = ackline_text(options.topic);
    out->id_header = ackline_text(akl_properties_id_header(out->properties->items));
    out->max_message_bytes =
        options.max_message_bytes ? options.max_message_bytes : DEFAULT_MAX_MESSAGE_BYTES;
    return status;
}

/* Makes the producer as a worker will, in an engine that never starts. */
static char *check_producer(ngx_conf_t *cf, const akl_producer_conf *conf)
{
    ackline_engine *engine = NULL;
    ackline_producer *producer;

    ackline_status status = ackline_engine_create(NULL, &engine);
    if (status == ACKLINE_OK)
        status = akl_open_producer(engine, conf, &producer);
    char *result = akl_conf_result(cf, status);
    ackline_engine_destroy(engine);
    return result;
}

char *akl_read_producer(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;
    akl_producer_conf producer = {.name = akl_word(cf, 1), .url = akl_word(cf, 2)};

    (void)command;
    if (akl_only_signals())
        return NGX_CONF_OK;
    ackline_status status = check_name(conf, producer.name);
    if (status == ACKLINE_OK)
        status = read_properties(cf, &producer);
    if (status != ACKLINE_OK)
        return akl_conf_result(cf, status);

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
        return akl_no_memory();
    u_char *resolved = ngx_pnalloc(cf->pool, sizeof scheme + path.len);
    if (!resolved)
        return akl_no_memory();
    ngx_sprintf(resolved, "%s%V%Z", scheme, &path);
    *url = (const char *)resolved;
    return ACKLINE_OK;
}

static ackline_status read_duration(ackline_property given, uint64_t least_ms, uint64_t most_ms,
                                    uint64_t *out_ns)
{
    uint64_t ms = 0;
    const ackline_status status = akl_parse_whole(given.name, given.value, least_ms, most_ms, &ms);
    *out_ns = ms * AKL_NS_PER_MS;
    return status;
}

/* Those that are not the outbox's are its store's. */
static ackline_status read_outbox_setting(ackline_property given, akl_main_conf *conf)
{
    ackline_outbox_options *options = &conf->outbox;

    if (strcmp(given.name, "max_pending_rows") == 0)
        return akl_parse_whole(given.name, given.value, 1, INT64_MAX, &options->max_pending_rows);
    if (strcmp(given.name, "max_pending_bytes") == 0)
        return akl_parse_whole(given.name, given.value, 1, INT64_MAX, &options->max_pending_bytes);
    if (strcmp(given.name, "keep_completed_ms") == 0)
        return read_duration(given, 1, MOST_KEPT_MS, &options->keep_completed_ns);
    if (strcmp(given.name, "lease_ms") == 0)
        return read_duration(given, LEAST_LEASE_MS, MOST_LEASE_MS, &options->lease_ns);
    conf->store_properties[conf->store_property_count++] = given;
    return ACKLINE_OK;
}

char *akl_read_outbox(ngx_conf_t *cf, ngx_command_t *command, void *main_conf)
{
    akl_main_conf *conf = main_conf;

    (void)command;
    if (conf->outbox_url)
        return "is duplicate";
    conf->outbox_url = akl_word(cf, 1);
    if (akl_only_signals())
        return NGX_CONF_OK;

    akl_resolved *settings = NULL;
    ackline_status status = akl_read_properties(cf, conf->outbox_url, 2, &settings);
    if (status != ACKLINE_OK)
        return akl_conf_result(cf, status);
    conf->store_properties = ngx_palloc(cf->pool, settings->count * sizeof *settings->items);
    if (!conf->store_properties)
        return NGX_CONF_ERROR;
    for (size_t i = 0; i < settings->count && status == ACKLINE_OK; i++)
        status = read_outbox_setting(settings->items[i], conf);
    if (status == ACKLINE_OK)
        status =
            akl_store_check(conf->outbox_url, conf->store_properties, conf->store_property_count);
    if (status == ACKLINE_OK)
        status = akl_keep_variables(cf, "PG"); /* libpq reads them at each connection */
    return akl_conf_result(cf, status == ACKLINE_OK ? resolve_path(cf, &conf->outbox_url) : status);
}

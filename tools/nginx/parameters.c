#include "nginx/parameters.h"

#include "engine/url/number.h"
#include "nginx/conf.h"
#include "nginx/message.h"
#include "nginx/template.h"

#define MOST_TIMEOUT_MS 86400000

/* The parameters that are not repeated. They may come in any order, so they are gathered first. */
typedef struct given {
    const char *topic, *key, *id, *condition, *body, *escape, *split, *ack, *timeout,
        *intercept_errors;
} given;

static ngx_str_t str_of(const char *text)
{
    return (ngx_str_t){strlen(text), (u_char *)text};
}

static ackline_status invalid(const char *error)
{
    return ackline_set_error(ACKLINE_INVALID, "%s", error);
}

/* Leaves `out` NULL if `text` is. */
static ackline_status compile(ngx_conf_t *cf, const char *name, const char *text,
                              ngx_http_complex_value_t **out)
{
    if (!text)
        return ACKLINE_OK;
    *out = ngx_palloc(cf->pool, sizeof **out);
    if (!*out)
        return akl_no_memory();
    ngx_str_t source = str_of(text);
    ngx_http_compile_complex_value_t job = {.cf = cf, .value = &source, .complex_value = *out};
    if (ngx_http_compile_complex_value(&job) != NGX_OK)
        return ackline_set_error(ACKLINE_INVALID, "%s= is malformed", name);
    return ACKLINE_OK;
}

static ackline_status read_prefix(ngx_str_t text, ngx_array_t *prefixes)
{
    if (!text.len || ngx_http_script_variables_count(&text))
        return ackline_set_error(ACKLINE_INVALID, "prefix= needs text, without variables");
    ngx_str_t *added = ngx_array_push(prefixes);
    if (!added)
        return akl_no_memory();
    *added = text;
    return ACKLINE_OK;
}

static ackline_status read_header(ngx_conf_t *cf, const char *text, ngx_array_t *headers)
{
    const size_t name_size = strcspn(text, ":$ \t");
    if (!name_size || text[name_size] != ':')
        return invalid("header= is written NAME:VALUE, with variables only in the value");
    if (headers->nelts == AKL_MOST_GIVEN_HEADERS)
        return invalid(AKL_TOO_MANY_HEADERS);
    akl_header_conf *added = ngx_array_push(headers);
    if (!added)
        return akl_no_memory();

    const char *value = text + name_size + 1;
    added->name = (ackline_bytes){text, name_size};
    return compile(cf, "header", value + strspn(value, " \t"), &added->value);
}

static ackline_status gather(ngx_conf_t *cf, char *parameter, given *all, akl_pass_conf *pass)
{
    const struct {
        const char *name;
        const char **value;
    } single[] = {
        {"topic", &all->topic},     {"key", &all->key},
        {"id", &all->id},           {"if", &all->condition},
        {"body", &all->body},       {"escape", &all->escape},
        {"split", &all->split},     {"ack", &all->ack},
        {"timeout", &all->timeout}, {"intercept_errors", &all->intercept_errors},
    };
    ackline_property next;
    const ackline_status status = akl_property_split(parameter, &next);
    if (status != ACKLINE_OK)
        return status;

    if (strcmp(next.name, "prefix") == 0)
        return read_prefix(str_of(next.value), &pass->prefixes);
    if (strcmp(next.name, "header") == 0)
        return read_header(cf, next.value, &pass->headers);
    for (size_t i = 0; i < sizeof single / sizeof *single; i++) {
        if (strcmp(next.name, single[i].name) != 0)
            continue;
        if (*single[i].value)
            return ackline_set_error(ACKLINE_INVALID, "%s= is given twice", next.name);
        *single[i].value = next.value;
        return ACKLINE_OK;
    }
    return ackline_set_error(ACKLINE_INVALID, "there is no parameter \"%s\"", next.name);
}

static bool is(const char *text, const char *expected)
{
    return text && strcmp(text, expected) == 0;
}

static ackline_status read_route(const given *all, akl_route *route)
{
    route->ack = is(all->ack, "accepted")    ? AKL_ACK_ACCEPTED
                 : is(all->ack, "confirmed") ? AKL_ACK_CONFIRMED
                 : is(all->ack, "durable")   ? AKL_ACK_DURABLE
                                             : 0;
    if (all->ack && !route->ack)
        return invalid("ack= must be accepted, confirmed or durable");
    if (!all->timeout)
        return ACKLINE_OK;

    ngx_str_t timeout = str_of(all->timeout);
    const ngx_int_t ms = ngx_parse_time(&timeout, 0);
    if (ms < 1 || ms > MOST_TIMEOUT_MS)
        return invalid("timeout= must be a time from 1ms to 24h");
    route->timeout_ms = (ngx_msec_t)ms;
    return ACKLINE_OK;
}

static ackline_status read_body(ngx_conf_t *cf, const given *all, akl_pass_conf *pass)
{
    pass->splits_lines = is(all->split, "lines");
    if (all->split && !pass->splits_lines)
        return invalid("split= must be lines");
    if (all->escape && !is(all->escape, "json") && !is(all->escape, "none"))
        return invalid("escape= must be json or none");
    if (!all->body)
        return all->escape ? invalid("escape= needs a body=") : ACKLINE_OK;
    pass->body = akl_template_compile(cf, str_of(all->body), is(all->escape, "json"));
    if (!pass->body)
        return invalid("body= is malformed");
    return pass->splits_lines && !akl_template_uses_body(pass->body)
               ? invalid("with split=lines, body= needs $request_body, which is each line")
               : ACKLINE_OK;
}

ackline_status akl_read_parameters(ngx_conf_t *cf, akl_pass_conf *pass)
{
    ackline_status status = ACKLINE_OK;
    given all = {0};

    if (ngx_array_init(&pass->prefixes, cf->pool, 1, sizeof(ngx_str_t)) != NGX_OK ||
        ngx_array_init(&pass->headers, cf->pool, 1, sizeof(akl_header_conf)) != NGX_OK)
        return akl_no_memory();
    for (ngx_uint_t i = 2; i < cf->args->nelts && status == ACKLINE_OK; i++)
        status = gather(cf, akl_word(cf, i), &all, pass);
    if (status == ACKLINE_OK)
        status = compile(cf, "topic", all.topic, &pass->topic);
    if (status == ACKLINE_OK)
        status = compile(cf, "key", all.key, &pass->key);
    if (status == ACKLINE_OK)
        status = compile(cf, "id", all.id, &pass->id);
    if (status == ACKLINE_OK)
        status = compile(cf, "if", all.condition, &pass->condition);
    if (status == ACKLINE_OK)
        status = read_route(&all, &pass->route);
    if (status == ACKLINE_OK)
        status = read_body(cf, &all, pass);
    if (status == ACKLINE_OK && all.intercept_errors)
        status =
            akl_parse_switch("intercept_errors", all.intercept_errors, &pass->intercepts_errors);
    return status;
}

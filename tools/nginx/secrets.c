/*
 * nginx gives its workers, and the new master of a binary upgrade, only the variables that `env`
 * names. Each variable that a property reads is therefore added to that list.
 */
#include "nginx/secrets.h"

#include "nginx/conf.h"

/* Each is "NAME" or "NAME=value", and its length is that of the name. */
static ngx_array_t *env_directives(const ngx_conf_t *cf)
{
    return &((ngx_core_conf_t *)ngx_get_conf(cf->cycle->conf_ctx, ngx_core_module))->env;
}

static ackline_status keep_variable(ngx_conf_t *cf, const char *text)
{
    ngx_array_t *kept = env_directives(cf);
    const ngx_str_t *each = kept->elts, variable = {strcspn(text, "="), (u_char *)text};

    for (ngx_uint_t i = 0; i < kept->nelts; i++)
        if (each[i].len == variable.len && memcmp(each[i].data, text, variable.len) == 0)
            return ACKLINE_OK;
    ngx_str_t *added = ngx_array_push(kept);
    if (!added)
        return akl_no_memory();
    *added = variable;
    return ACKLINE_OK;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

ackline_status akl_keep_variables(ngx_conf_t *cf, const char *prefix)
{
    ackline_status status = ACKLINE_OK;

    for (char **each = environ; *each && status == ACKLINE_OK; each++)
        if (starts_with(*each, prefix))
            status = keep_variable(cf, *each);
    return status;
}

/* The master's variables, behind those that `env NAME=value` has set. NULL without memory. */
static char **configured_environment(ngx_conf_t *cf)
{
    const ngx_array_t *directives = env_directives(cf);
    const ngx_str_t *each = directives->elts;
    size_t inherited = 0;

    while (environ[inherited])
        inherited++;
    char **all = ngx_palloc(cf->temp_pool, (directives->nelts + inherited + 1) * sizeof *all);
    if (!all)
        return NULL;
    char **next = all;
    for (ngx_uint_t i = 0; i < directives->nelts; i++)
        if (each[i].data[each[i].len] == '=')
            *next++ = (char *)each[i].data;
    memcpy((void *)next, (void *)environ, (inherited + 1) * sizeof *all);
    return all;
}

/* A relative file.NAME=PATH starts beside nginx.conf, as a certificate's path does. */
static ackline_status resolve_word(ngx_conf_t *cf, char *text, akl_resolved *list)
{
    ackline_property given;
    ackline_status status = akl_property_split(text, &given);
    if (status != ACKLINE_OK)
        return status;

    if (starts_with(given.name, AKL_FILE_PREFIX)) {
        ngx_str_t path = {strlen(given.value), (u_char *)given.value};
        if (ngx_conf_full_name(cf->cycle, &path, 1) != NGX_OK)
            return akl_no_memory();
        given.value = (const char *)path.data;
    }
    status = akl_resolved_add(list, given);
    if (status == ACKLINE_OK && starts_with(given.name, AKL_ENV_PREFIX))
        status = keep_variable(cf, given.value);
    return status;
}

static void release(void *list)
{
    akl_resolved_release(list);
}

ackline_status akl_read_properties(ngx_conf_t *cf, const char *url, ngx_uint_t first,
                                   akl_resolved **out)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(cf->pool, sizeof **out);
    char **own = environ, **configured = configured_environment(cf);
    if (!cleanup || !configured)
        return akl_no_memory();
    cleanup->handler = release;
    *out = memset(cleanup->data, 0, sizeof **out);

    environ = configured;
    ackline_status status = akl_resolve_with_secrets(*out, url, NULL, 0);
    for (ngx_uint_t i = first; i < cf->args->nelts && status == ACKLINE_OK; i++)
        status = resolve_word(cf, akl_word(cf, i), *out);
    environ = own;
    return status == ACKLINE_OK ? akl_keep_variables(cf, "ACKLINE_") : status;
}

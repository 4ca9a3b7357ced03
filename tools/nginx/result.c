/* error_page clears a module's context, so a result is found among the pool's cleanups. */
#include "nginx/result.h"

typedef enum field {
    OUTCOME,
    CAUSE,
    ID,
    PARTITION,
    OFFSET
} field;

static void marks_a_result(void *data)
{
    (void)data;
}

akl_result *akl_result_create(ngx_http_request_t *request)
{
    ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(request->pool, sizeof(akl_result));
    if (!cleanup)
        return NULL;

    akl_result *result = cleanup->data;
    cleanup->handler = marks_a_result;
    *result = (akl_result){.request = request};
    return result;
}

/* The request's own latest, or else the latest of a request that shares its pool, as a mirror. */
static const akl_result *find(const ngx_http_request_t *request)
{
    const akl_result *related = NULL;

    for (const ngx_pool_cleanup_t *each = request->pool->cleanup; each; each = each->next) {
        const akl_result *result = each->data;
        if (each->handler != marks_a_result)
            continue;
        if (result->request == request)
            return result;
        related = related ? related : result;
    }
    return related;
}

static ngx_int_t get(ngx_http_request_t *request, ngx_http_variable_value_t *value, uintptr_t which)
{
    const akl_result *result = find(request);
    ackline_bytes text = {0};

    if (result && which == ID) {
        text = result->id;
    } else if (result && (which == OUTCOME || which == CAUSE)) {
        text = ackline_text(which == OUTCOME ? result->answer.outcome : result->answer.cause);
    } else if (result && result->answer.has_offset) {
        u_char *digits = ngx_pnalloc(request->pool, NGX_INT64_LEN);
        if (!digits)
            return NGX_ERROR;
        const int64_t number = which == OFFSET ? result->answer.offset : result->answer.partition;
        text = (ackline_bytes){digits, (size_t)(ngx_sprintf(digits, "%L", number) - digits)};
    }
    *value = (ngx_http_variable_value_t){.len = text.size & 0xfffffff, /* nginx keeps 28 bits */
                                         .valid = text.size != 0,
                                         .not_found = !text.size,
                                         .no_cacheable = 1,
                                         .data = (u_char *)text.data};
    return NGX_OK;
}

ngx_int_t akl_add_variables(ngx_conf_t *cf)
{
    static ngx_str_t names[] = {
        [OUTCOME] = ngx_string("ackline_outcome"), [CAUSE] = ngx_string("ackline_cause"),
        [ID] = ngx_string("ackline_id"),           [PARTITION] = ngx_string("ackline_partition"),
        [OFFSET] = ngx_string("ackline_offset"),
    };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        ngx_http_variable_t *added = ngx_http_add_variable(cf, &names[i], NGX_HTTP_VAR_NOCACHEABLE);
        if (!added)
            return NGX_ERROR;
        added->get_handler = get;
        added->data = i;
    }
    return NGX_OK;
}

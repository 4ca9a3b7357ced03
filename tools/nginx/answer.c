#include "nginx/answer.h"

akl_answer akl_answer_refusing(ngx_uint_t status, const char *cause)
{
    return (akl_answer){.status = status,
                        .outcome = "refused",
                        .cause = cause,
                        .retry_after_seconds = status == NGX_HTTP_SERVICE_UNAVAILABLE};
}

akl_answer akl_answer_internal(void)
{
    return akl_answer_refusing(NGX_HTTP_INTERNAL_SERVER_ERROR, "internal");
}

akl_answer akl_answer_unknown(const char *cause)
{
    return (akl_answer){.status = NGX_HTTP_BAD_GATEWAY, .outcome = "unknown", .cause = cause};
}

akl_answer akl_answer_for_acceptance(void)
{
    return (akl_answer){.status = NGX_HTTP_ACCEPTED, .outcome = "accepted"};
}

akl_answer akl_answer_for_refusal(ackline_status status, uint64_t open_ns)
{
    switch (status) {
    case ACKLINE_FULL:
        return akl_answer_refusing(NGX_HTTP_SERVICE_UNAVAILABLE, "full");
    case ACKLINE_TRIPPED: {
        akl_answer answer = akl_answer_refusing(NGX_HTTP_SERVICE_UNAVAILABLE, "tripped");
        if (open_ns)
            answer.retry_after_seconds = (open_ns - 1) / AKL_NS_PER_SECOND + 1;
        return answer;
    }
    case ACKLINE_TOO_LARGE:
        return akl_answer_refusing(NGX_HTTP_REQUEST_ENTITY_TOO_LARGE, "too_large");
    case ACKLINE_INVALID:
        return akl_answer_refusing(NGX_HTTP_BAD_REQUEST, "invalid");
    default:
        return akl_answer_refusing(NGX_HTTP_SERVICE_UNAVAILABLE, "unavailable");
    }
}

akl_answer akl_answer_for_confirmation(const ackline_confirmation *confirmation)
{
    if (confirmation->outcome == ACKLINE_ACKED)
        return (akl_answer){.status = NGX_HTTP_OK};
    return (akl_answer){.status = NGX_HTTP_BAD_GATEWAY,
                        .outcome = ackline_outcome_text(confirmation->outcome),
                        .cause = ackline_cause_text(confirmation->cause)};
}

akl_answer akl_answer_for_receipt(const ackline_receipt *receipt)
{
    if (receipt->status == ACKLINE_OK || receipt->status == ACKLINE_DUPLICATE)
        return (akl_answer){.status = NGX_HTTP_OK};
    if (receipt->status == ACKLINE_CONFLICT)
        return akl_answer_refusing(NGX_HTTP_CONFLICT, "conflict");
    /* A commit whose answer was lost may have happened. */
    return akl_answer_unknown("store");
}

static bool add_header(ngx_http_request_t *request, ngx_str_t name, ngx_str_t value)
{
    ngx_table_elt_t *header = ngx_list_push(&request->headers_out.headers);
    if (header)
        *header = (ngx_table_elt_t){.hash = 1, .key = name, .value = value};
    return header;
}

static bool add_error_headers(ngx_http_request_t *request, akl_answer answer)
{
    if (answer.status == NGX_HTTP_NOT_ALLOWED)
        return add_header(request, (ngx_str_t)ngx_string("Allow"), (ngx_str_t)ngx_string("POST"));
    if (!answer.retry_after_seconds)
        return true;

    ngx_str_t seconds = {.data = ngx_pnalloc(request->pool, NGX_INT64_LEN)};
    if (!seconds.data)
        return false;
    seconds.len =
        (size_t)(ngx_sprintf(seconds.data, "%uL", answer.retry_after_seconds) - seconds.data);
    return add_header(request, (ngx_str_t)ngx_string("Retry-After"), seconds);
}

static ngx_int_t send_explained(ngx_http_request_t *request, akl_answer answer)
{
    ngx_str_t type = ngx_string("text/plain");
    ngx_http_complex_value_t body = {0};

    body.value.len = strlen(answer.outcome) + strlen(answer.cause) + strlen(": \n");
    body.value.data = ngx_pnalloc(request->pool, body.value.len);
    if (!body.value.data || !add_error_headers(request, answer))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    ngx_sprintf(body.value.data, "%s: %s\n", answer.outcome, answer.cause);
    return ngx_http_send_response(request, answer.status, &type, &body);
}

ngx_int_t akl_answer_send(ngx_http_request_t *request, akl_answer answer)
{
    /* Neither error_page's own status nor an If-Match may hide what became of the message. */
    request->disable_not_modified = 1;
    if (answer.cause) {
        request->err_status = 0;
        return send_explained(request, answer);
    }
    request->headers_out.status = answer.status;
    request->headers_out.content_length_n = 0;
    request->header_only = 1;
    return ngx_http_send_header(request);
}

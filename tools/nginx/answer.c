#include "nginx/answer.h"

static const char another_line[] = "another_line";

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

akl_answer akl_answer_partial_body(void)
{
    return akl_answer_refusing(NGX_HTTP_INTERNAL_SERVER_ERROR, "partial_body");
}

akl_answer akl_answer_unknown(const char *cause)
{
    return (akl_answer){.status = NGX_HTTP_BAD_GATEWAY, .outcome = "unknown", .cause = cause};
}

akl_answer akl_answer_for_success(akl_ack ack)
{
    if (ack == AKL_ACK_ACCEPTED)
        return (akl_answer){.status = NGX_HTTP_ACCEPTED, .outcome = "accepted"};
    return (akl_answer){.status = NGX_HTTP_OK,
                        .outcome = ack == AKL_ACK_DURABLE ? "stored" : "acked"};
}

akl_answer akl_answer_for_another_line(void)
{
    return akl_answer_refusing(NGX_HTTP_BAD_REQUEST, another_line);
}

akl_answer akl_answer_for_refusal(ackline_status status, uint64_t open_ns)
{
    switch (status) {
    case ACKLINE_FULL:
        return akl_answer_refusing(NGX_HTTP_SERVICE_UNAVAILABLE, "full");
    case ACKLINE_TRIPPED: {
        akl_answer answer = akl_answer_refusing(NGX_HTTP_SERVICE_UNAVAILABLE, "tripped");
        if (open_ns)
            answer.retry_after_seconds = (uint32_t)((open_ns - 1) / AKL_NS_PER_SECOND + 1);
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
        return (akl_answer){.status = NGX_HTTP_OK,
                            .outcome = "acked",
                            .has_offset = confirmation->flags & ACKLINE_CONFIRMATION_OFFSET,
                            .partition = confirmation->partition,
                            .offset = confirmation->offset};
    return (akl_answer){.status = NGX_HTTP_BAD_GATEWAY,
                        .outcome = ackline_outcome_text(confirmation->outcome),
                        .cause = ackline_cause_text(confirmation->cause)};
}

akl_answer akl_answer_for_receipt(const ackline_receipt *receipt)
{
    if (receipt->status == ACKLINE_OK)
        return akl_answer_for_success(AKL_ACK_DURABLE);
    if (receipt->status == ACKLINE_DUPLICATE)
        return (akl_answer){.status = NGX_HTTP_OK, .outcome = "duplicate"};
    if (receipt->status == ACKLINE_CONFLICT)
        return receipt->conflicts ? akl_answer_refusing(NGX_HTTP_CONFLICT, "conflict")
                                  : akl_answer_for_another_line();
    /* A commit whose answer was lost may have happened. */
    return akl_answer_unknown("store");
}

/* The more of a message that may remain, the more its answer must speak for the request. */
static int weight_of(const akl_answer *answer)
{
    if (!answer->cause)
        return strcmp(answer->outcome, "duplicate") != 0;
    if (answer->status != NGX_HTTP_BAD_GATEWAY)
        return answer->cause == another_line ? 2 : 3;
    return strcmp(answer->outcome, "unknown") == 0 ? 5 : 4;
}

akl_answer akl_answer_for_lines(akl_line_answers lines)
{
    akl_answer worst = lines.answers[0];
    bool any_succeeded = false;

    for (size_t i = 0; i < lines.count; i++) {
        any_succeeded |= !lines.answers[i].cause;
        if (weight_of(&lines.answers[i]) > weight_of(&worst))
            worst = lines.answers[i];
    }
    if (worst.cause && any_succeeded)
        return (akl_answer){
            .status = NGX_HTTP_BAD_GATEWAY, .outcome = "partial", .cause = worst.cause};
    worst.has_offset = false;
    return worst;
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
        return add_header(request, (ngx_str_t)ngx_string("Allow"),
                          (ngx_str_t)ngx_string("POST, PUT, PATCH"));
    if (!answer.retry_after_seconds)
        return true;

    ngx_str_t seconds = {.data = ngx_pnalloc(request->pool, NGX_INT64_LEN)};
    if (!seconds.data)
        return false;
    seconds.len =
        (size_t)(ngx_sprintf(seconds.data, "%uD", answer.retry_after_seconds) - seconds.data);
    return add_header(request, (ngx_str_t)ngx_string("Retry-After"), seconds);
}

/* Of its line in a body, at most. */
static size_t text_size(const akl_answer *answer)
{
    return answer->cause ? strlen("line : : \n") + NGX_INT32_LEN + strlen(answer->outcome) +
                               strlen(answer->cause)
                         : 0;
}

static ngx_int_t send_explained(ngx_http_request_t *request, akl_answer answer,
                                akl_line_answers lines)
{
    ngx_str_t type = ngx_string("text/plain");
    size_t size = text_size(&answer);

    for (size_t i = 0; i < lines.count; i++)
        size += text_size(&lines.answers[i]);
    u_char *text = ngx_pnalloc(request->pool, size);
    if (!text || !add_error_headers(request, answer))
        return NGX_HTTP_INTERNAL_SERVER_ERROR;

    u_char *end = ngx_sprintf(text, "%s: %s\n", answer.outcome, answer.cause);
    for (size_t i = 0; i < lines.count; i++)
        if (lines.answers[i].cause)
            end = ngx_sprintf(end, "line %uD: %s: %s\n", lines.numbers[i], lines.answers[i].outcome,
                              lines.answers[i].cause);
    ngx_http_complex_value_t body = {.value = {(size_t)(end - text), text}};
    return ngx_http_send_response(request, answer.status, &type, &body);
}

ngx_int_t akl_answer_send(ngx_http_request_t *request, akl_answer answer, akl_line_answers lines)
{
    /* Neither error_page's own status nor an If-Match may hide what became of the message. */
    request->disable_not_modified = 1;
    if (answer.cause) {
        request->err_status = 0;
        return send_explained(request, answer, lines);
    }
    request->headers_out.status = answer.status;
    request->headers_out.content_length_n = 0;
    request->header_only = 1;
    return ngx_http_send_header(request);
}

#include "nginx/message.h"

static bool is_allowed(const akl_pass_conf *pass, ackline_bytes topic)
{
    const ngx_str_t *prefixes = pass->prefixes.elts;
    for (ngx_uint_t i = 0; i < pass->prefixes.nelts; i++)
        if (topic.size >= prefixes[i].len &&
            memcmp(topic.data, prefixes[i].data, prefixes[i].len) == 0)
            return true;
    return !pass->prefixes.nelts;
}

const char *akl_topic_error(const akl_pass_conf *pass, ackline_bytes topic)
{
    const u_char *bytes = topic.data;

    if (!topic.size)
        return "the topic is empty";
    if (topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return "the topic is longer than 255 bytes";
    for (size_t i = 0; i < topic.size; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7f)
            return "the topic has a control character";
    return is_allowed(pass, topic) ? NULL : "the topic is outside the allowed prefixes";
}

static const char *names_error(const akl_pass_conf *pass, const ackline_message *message)
{
    if (message->id.size > ACKLINE_MAX_ID_BYTES)
        return "the id is longer than 255 bytes";
    if (message->key.size > ACKLINE_OUTBOX_MAX_KEY_BYTES)
        return "the key is longer than 1024 bytes";
    return akl_topic_error(pass, message->topic);
}

/* Leaves `out` alone if the parameter was not given. */
static bool evaluate(ngx_http_request_t *request, ngx_http_complex_value_t *value,
                     ackline_bytes *out)
{
    ngx_str_t text;

    if (!value)
        return true;
    if (ngx_http_complex_value(request, value, &text) != NGX_OK)
        return false;
    *out = akl_bytes_of(text);
    return true;
}

/* A position among the request's headers. */
typedef struct header_cursor {
    const ngx_list_part_t *part;
    ngx_uint_t index;
} header_cursor;

static header_cursor first_header(const ngx_http_request_t *request)
{
    return (header_cursor){&request->headers_in.headers.part, 0};
}

/* The value of the next header with this lower-case name, or NULL. */
static const ngx_str_t *next_header(header_cursor *at, const char *name)
{
    const size_t size = strlen(name);

    for (; at->part; at->part = at->part->next, at->index = 0) {
        while (at->index < at->part->nelts) {
            const ngx_table_elt_t *header = (ngx_table_elt_t *)at->part->elts + at->index++;
            if (header->key.len == size && memcmp(header->lowcase_key, name, size) == 0)
                return &header->value;
        }
    }
    return NULL;
}

/* Trace Context has a receiver ignore a traceparent that is malformed or repeated. */
static ackline_span_context parent_of(const ngx_http_request_t *request)
{
    header_cursor at = first_header(request);
    const ngx_str_t *value = next_header(&at, "traceparent");
    ackline_span_context parent = {0};

    if (value && !next_header(&at, "traceparent"))
        ackline_traceparent_parse(akl_bytes_of(*value), &parent);
    return parent;
}

static void add_header(akl_draft *draft, const char *name, ngx_str_t value)
{
    draft->headers[draft->message.header_count++] =
        (ackline_header){ackline_text(name), akl_bytes_of(value)};
    draft->message.headers = draft->headers;
}

/* Repeated lines form one list, and a consumer needs all of it. False without memory. */
static bool pass_list_on(akl_draft *draft, ngx_http_request_t *request, const char *name,
                         const char *separator)
{
    header_cursor at = first_header(request);
    size_t size = 0;

    for (const ngx_str_t *value; (value = next_header(&at, name));)
        size += value->len ? value->len + strlen(separator) : 0;
    if (!size)
        return true;

    u_char *list = ngx_pnalloc(request->pool, size), *end = list;
    if (!list)
        return false;
    at = first_header(request);
    for (const ngx_str_t *value; (value = next_header(&at, name));)
        if (value->len)
            end = ngx_sprintf(end, "%V%s", value, separator);
    add_header(draft, name, (ngx_str_t){size - strlen(separator), list});
    return true;
}

/* A tracestate means nothing without its traceparent. Baggage stands alone. */
static bool pass_trace_on(akl_draft *draft, ngx_http_request_t *request)
{
    static const ackline_span_context none;
    const bool has_parent =
        memcmp(draft->message.parent.trace_id, none.trace_id, sizeof none.trace_id) != 0;

    return (!has_parent || pass_list_on(draft, request, "tracestate", ",")) &&
           pass_list_on(draft, request, "baggage", ",");
}

static size_t size_of(const ngx_buf_t *piece)
{
    return (size_t)ngx_buf_size(piece);
}

static const ngx_chain_t *body_of(const ngx_http_request_t *request)
{
    return request->request_body ? request->request_body->bufs : NULL;
}

static size_t body_size(const ngx_http_request_t *request)
{
    size_t size = 0;

    for (const ngx_chain_t *link = body_of(request); link; link = link->next)
        size += size_of(link->buf);
    return size;
}

/*
 * nginx calls a body "read" even if an earlier handler streamed it away, discarded it or gave up
 * on it. Discarding also counts content_length_n down, so the header's own text is the measure.
 */
static bool has_whole_body(const ngx_http_request_t *request)
{
    const ngx_http_headers_in_t *headers = &request->headers_in;
    const off_t size = (off_t)body_size(request);

    if (headers->chunked)
        return request->request_body && request->request_body->last_saved &&
               size == headers->content_length_n;
    return !headers->content_length || size == ngx_atoof(headers->content_length->value.data,
                                                         headers->content_length->value.len);
}

akl_answer akl_draft_init(akl_draft *draft, ngx_http_request_t *request, const akl_pass_conf *pass)
{
    ackline_message *message = &draft->message;
    const ngx_table_elt_t *type = request->headers_in.content_type;

    if (!has_whole_body(request)) {
        ngx_log_error(
            NGX_LOG_ERR, request->connection->log, 0,
            "ackline: refused a request whose body an earlier handler did not keep whole");
        return akl_answer_refusing(NGX_HTTP_INTERNAL_SERVER_ERROR, "partial_body");
    }
    *message = (ackline_message)ACKLINE_MESSAGE(.topic = pass->route.target->default_topic,
                                                .parent = parent_of(request));
    if (!evaluate(request, pass->topic, &message->topic) ||
        !evaluate(request, pass->key, &message->key) || !evaluate(request, pass->id, &message->id))
        return akl_answer_internal();
    if (type)
        add_header(draft, "content-type", type->value);
    if (!pass_list_on(draft, request, "content-encoding", ", ") || !pass_trace_on(draft, request))
        return akl_answer_internal();
    const char *error = names_error(pass, message);
    return error ? akl_answer_refusing(NGX_HTTP_BAD_REQUEST, error) : (akl_answer){0};
}

static bool copy_pieces(u_char *to, const ngx_chain_t *link)
{
    for (; link; link = link->next) {
        const ngx_buf_t *piece = link->buf;
        const size_t size = size_of(piece);
        if (ngx_buf_in_memory(piece))
            memcpy(to, piece->pos, size);
        else if (size && ngx_read_file(piece->file, to, size, piece->file_pos) != (ssize_t)size)
            return false;
        to += size;
    }
    return true;
}

akl_answer akl_draft_gather_body(akl_draft *draft, ngx_http_request_t *request, size_t max_bytes)
{
    const ngx_chain_t *first = body_of(request);
    const size_t size = body_size(request);

    if (size > max_bytes)
        return akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0);
    if (!first || !size)
        return (akl_answer){0};

    if (!first->next && ngx_buf_in_memory(first->buf)) {
        draft->message.body = (ackline_bytes){first->buf->pos, size};
        return (akl_answer){0};
    }
    draft->copy = ngx_alloc(size, request->connection->log);
    if (!draft->copy || !copy_pieces(draft->copy, first))
        return akl_answer_internal();
    draft->message.body = (ackline_bytes){draft->copy, size};
    return (akl_answer){0};
}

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

/* Trace Context has a receiver ignore a traceparent that is malformed or repeated. */
static ackline_span_context parent_of(const ngx_http_request_t *request)
{
    static const char name[] = "traceparent";
    ackline_span_context parent = {0};
    bool has_seen_one = false;

    for (const ngx_list_part_t *part = &request->headers_in.headers.part; part; part = part->next) {
        const ngx_table_elt_t *headers = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            if (headers[i].key.len != sizeof name - 1 ||
                memcmp(headers[i].lowcase_key, name, sizeof name - 1) != 0)
                continue;
            if (has_seen_one)
                return (ackline_span_context){0};
            has_seen_one = true;
            ackline_traceparent_parse(akl_bytes_of(headers[i].value), &parent);
        }
    }
    return parent;
}

static akl_answer internal_error(void)
{
    return akl_answer_refusing(NGX_HTTP_INTERNAL_SERVER_ERROR, "internal");
}

akl_answer akl_draft_init(akl_draft *draft, ngx_http_request_t *request, const akl_pass_conf *pass)
{
    ackline_message *message = &draft->message;
    const ngx_table_elt_t *type = request->headers_in.content_type;

    *message = (ackline_message)ACKLINE_MESSAGE(.topic = pass->target->default_topic,
                                                .parent = parent_of(request));
    if (!evaluate(request, pass->topic, &message->topic) ||
        !evaluate(request, pass->key, &message->key) || !evaluate(request, pass->id, &message->id))
        return internal_error();
    if (type) {
        draft->content_type =
            (ackline_header){ackline_text("content-type"), akl_bytes_of(type->value)};
        message->headers = &draft->content_type;
        message->header_count = 1;
    }
    const char *error = names_error(pass, message);
    return error ? akl_answer_refusing(NGX_HTTP_BAD_REQUEST, error) : (akl_answer){0};
}

static size_t size_of(const ngx_buf_t *piece)
{
    return (size_t)ngx_buf_size(piece);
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
    const ngx_chain_t *first = request->request_body ? request->request_body->bufs : NULL;
    size_t size = 0;

    for (const ngx_chain_t *link = first; link; link = link->next)
        size += size_of(link->buf);
    if (size > max_bytes)
        return akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0);
    if (!size)
        return (akl_answer){0};

    if (!first->next && ngx_buf_in_memory(first->buf)) {
        draft->message.body = (ackline_bytes){first->buf->pos, size};
        return (akl_answer){0};
    }
    draft->copy = ngx_alloc(size, request->connection->log);
    if (!draft->copy || !copy_pieces(draft->copy, first))
        return internal_error();
    draft->message.body = (ackline_bytes){draft->copy, size};
    return (akl_answer){0};
}

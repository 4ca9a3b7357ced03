#include "nginx/message.h"

#include "engine/base/headers.h"
#include "nginx/body.h"
#include "nginx/lines.h"
#include "nginx/template.h"
#include "nginx/worker.h"

static bool is_allowed(const ngx_array_t *prefixes, ackline_bytes topic)
{
    if (!prefixes || !prefixes->nelts)
        return true;
    const ngx_str_t *each = prefixes->elts;
    for (ngx_uint_t i = 0; i < prefixes->nelts; i++)
        if (topic.size >= each[i].len && memcmp(topic.data, each[i].data, each[i].len) == 0)
            return true;
    return false;
}

const char *akl_topic_error(const ngx_array_t *prefixes, ackline_bytes topic)
{
    const u_char *bytes = topic.data;

    if (!topic.size)
        return "the topic is empty";
    if (topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return "the topic is longer than 255 bytes";
    for (size_t i = 0; i < topic.size; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7f)
            return "the topic has a control character";
    return is_allowed(prefixes, topic) ? NULL : "the topic is outside the allowed prefixes";
}

static const char *names_error(const ngx_array_t *prefixes, const ackline_message *message)
{
    if (message->id.size > ACKLINE_MAX_ID_BYTES)
        return "the id is longer than 255 bytes";
    if (message->key.size > ACKLINE_OUTBOX_MAX_KEY_BYTES)
        return "the key is longer than 1024 bytes";
    return akl_topic_error(prefixes, message->topic);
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
            if (header->hash && header->key.len == size &&
                memcmp(header->lowcase_key, name, size) == 0)
                return &header->value;
        }
    }
    return NULL;
}

/* Trace Context has a receiver ignore a traceparent that is malformed or repeated. */
static bool read_parent(const ngx_http_request_t *request, ackline_span_context *parent)
{
    header_cursor at = first_header(request);
    const ngx_str_t *value = next_header(&at, "traceparent");

    return value && !next_header(&at, "traceparent") &&
           ackline_traceparent_parse(akl_bytes_of(*value), parent) == ACKLINE_OK;
}

void akl_draft_init(akl_draft *draft, const akl_producer_conf *target)
{
    draft->message =
        (ackline_message)ACKLINE_MESSAGE(.topic = target->default_topic, .headers = draft->headers);
    draft->messages = &draft->message;
    draft->count = 1;
    draft->line_numbers = NULL;
    draft->id_header = target->id_header;
}

static bool has_header(const akl_draft *draft, const char *name)
{
    for (size_t i = 0; i < draft->message.header_count; i++)
        if (akl_is_named(draft->headers[i].name, name))
            return true;
    return false;
}

/* One of the request's, which yields to any that was given under its name. */
static void add_header(akl_draft *draft, const char *name, ngx_str_t value)
{
    if (!has_header(draft, name))
        draft->headers[draft->message.header_count++] =
            (ackline_header){ackline_text(name), akl_bytes_of(value)};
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

    u_char *list = ngx_pnalloc(akl_worker_scratch(), size), *end = list;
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
    const bool has_parent =
        !has_header(draft, "traceparent") && read_parent(request, &draft->message.parent);

    return (!has_parent || pass_list_on(draft, request, "tracestate", ",")) &&
           pass_list_on(draft, request, "baggage", ",");
}

akl_answer akl_draft_finish(akl_draft *draft, ngx_http_request_t *request,
                            const ngx_array_t *prefixes)
{
    if (!draft->message.id.size)
        draft->message.id = akl_header_value(&draft->message, draft->id_header);

    const char *error = names_error(prefixes, &draft->message);
    if (error)
        return akl_answer_refusing(NGX_HTTP_BAD_REQUEST, error);
    return pass_trace_on(draft, request) ? (akl_answer){0} : akl_answer_internal();
}

size_t akl_most_body_bytes(const akl_pass_conf *pass)
{
    return pass->splits_lines ? AKL_MOST_SPLIT_BYTES : pass->route.target->max_message_bytes;
}

bool akl_uses_body(const akl_pass_conf *pass)
{
    return !pass->body || akl_template_uses_body(pass->body);
}

static bool set_names(akl_draft *draft, ngx_http_request_t *request, const akl_pass_conf *pass)
{
    ackline_message *message = &draft->message;

    return evaluate(request, pass->topic, &message->topic) &&
           evaluate(request, pass->key, &message->key) && evaluate(request, pass->id, &message->id);
}

/* The outbox would make an id too, but $ackline_id must have it when no receipt comes in time. */
static akl_answer make_id(akl_draft *draft, ngx_http_request_t *request)
{
    char *id = ngx_pnalloc(request->pool, AKL_UUID_SIZE);
    if (!id)
        return akl_answer_internal();
    ackline_uuid7(id);
    draft->message.id = ackline_text(id);
    return (akl_answer){0};
}

static bool set_headers(akl_draft *draft, ngx_http_request_t *request, const akl_pass_conf *pass)
{
    const akl_header_conf *given = pass->headers.elts;
    const ngx_table_elt_t *type = request->headers_in.content_type;

    for (ngx_uint_t i = 0; i < pass->headers.nelts; i++) {
        draft->headers[draft->message.header_count++].name = given[i].name;
        if (!evaluate(request, given[i].value, &draft->headers[i].value))
            return false;
    }
    if (pass->body)
        return true; /* the request's type and codings describe another body */
    if (type)
        add_header(draft, "content-type", type->value);
    return pass_list_on(draft, request, "content-encoding", ", ");
}

/* As with proxy_set_header, an empty value leaves the header out. */
static void remove_empty_headers(akl_draft *draft)
{
    size_t kept = 0;

    for (size_t i = 0; i < draft->message.header_count; i++)
        if (draft->headers[i].value.size)
            draft->headers[kept++] = draft->headers[i];
    draft->message.header_count = kept;
}

static bool is_compressed(const ngx_http_request_t *request)
{
    header_cursor at = first_header(request);

    for (const ngx_str_t *coding; (coding = next_header(&at, "content-encoding"));)
        if (coding->len && !akl_is_named(akl_bytes_of(*coding), "identity"))
            return true;
    return false;
}

/* Compressed bytes would be acked as garbage, unless they go whole and say what they are. */
static bool needs_text(const akl_draft *draft, const akl_pass_conf *pass)
{
    return pass->splits_lines || (pass->body && !has_header(draft, "content-encoding"));
}

akl_answer akl_draft_of_request(akl_draft *draft, ngx_http_request_t *request,
                                const akl_pass_conf *pass, bool has_body)
{
    ackline_bytes *body = &draft->message.body;

    akl_draft_init(draft, pass->route.target);
    if (!set_names(draft, request, pass) || !set_headers(draft, request, pass))
        return akl_answer_internal();
    akl_answer refusal = akl_draft_finish(draft, request, &pass->prefixes);
    remove_empty_headers(draft);
    if (!refusal.status && has_body)
        refusal = akl_body_gather(request, akl_most_body_bytes(pass), body);
    if (refusal.status)
        return refusal;

    if (body->size && needs_text(draft, pass) && is_compressed(request))
        return akl_answer_refusing(NGX_HTTP_UNSUPPORTED_MEDIA_TYPE, "the body is compressed");
    if (pass->splits_lines)
        return akl_draft_split(draft, request, pass->body);
    if (pass->body)
        refusal = akl_template_render(pass->body, request, *body, body);
    if (!refusal.status && !draft->message.id.size && pass->route.ack == AKL_ACK_DURABLE)
        refusal = make_id(draft, request);
    return refusal;
}

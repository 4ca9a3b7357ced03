#include "nginx/lines.h"

#include "nginx/worker.h"

#include <iconv.h>

#define UTF8_MARK "\xef\xbb\xbf"

static bool starts_with(ackline_bytes text, const char *start, size_t size)
{
    return text.size >= size && memcmp(text.data, start, size) == 0;
}

/* What the body's byte-order mark says, or NULL. UTF-32's little-endian one starts as UTF-16's. */
static const char *wide_encoding(ackline_bytes body)
{
    return starts_with(body, "\xff\xfe\0\0", 4)   ? "UTF-32LE"
           : starts_with(body, "\0\0\xfe\xff", 4) ? "UTF-32BE"
           : starts_with(body, "\xff\xfe", 2)     ? "UTF-16LE"
           : starts_with(body, "\xfe\xff", 2)     ? "UTF-16BE"
                                                  : NULL;
}

static akl_answer convert(const char *encoding, ackline_bytes *body)
{
    size_t left = body->size, room = 2 * left;
    char *in = (char *)body->data, *text = ngx_pnalloc(akl_worker_scratch(), room), *end = text;
    if (!text)
        return akl_answer_internal();
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return akl_answer_internal();

    iconv(converter, &in, &left, &end, &room);
    iconv_close(converter);
    *body = (ackline_bytes){text, (size_t)(end - text)};
    return left ? akl_answer_refusing(NGX_HTTP_BAD_REQUEST,
                                      "the body is not in the encoding of its byte-order mark")
                : (akl_answer){0};
}

static bool is_unmarked_utf16(ackline_bytes body)
{
    const char *at = body.data;
    return body.size >= 4 && !at[0] == !at[2] && !at[1] == !at[3] && !at[0] != !at[1];
}

static bool is_compressed(akl_draft *draft)
{
    const ackline_header *coding = akl_draft_header(draft, "content-encoding");

    return starts_with(draft->message.body, "\x1f\x8b\x08", 3) ||
           (coding && !akl_is_named(coding->value, "identity"));
}

/* Cut at each LF, anything but plain text would go out as garbage that the broker acks. */
static akl_answer decode(akl_draft *draft)
{
    ackline_bytes *body = &draft->message.body;
    const char *encoding = wide_encoding(*body);

    if (is_compressed(draft))
        return akl_answer_refusing(NGX_HTTP_UNSUPPORTED_MEDIA_TYPE, "the body is compressed");
    if (!encoding && is_unmarked_utf16(*body))
        return akl_answer_refusing(NGX_HTTP_UNSUPPORTED_MEDIA_TYPE,
                                   "the body is UTF-16 with no byte-order mark");
    if (!encoding)
        return (akl_answer){0};

    /* The type's charset is no longer the body's. */
    ackline_header *type = akl_draft_header(draft, "content-type");
    const char *parameters = type ? memchr(type->value.data, ';', type->value.size) : NULL;
    if (parameters)
        type->value.size = (size_t)(parameters - (const char *)type->value.data);
    return convert(encoding, body);
}

/* Takes the next line off `rest`, without its end or a byte-order mark. Empty if it is blank. */
static ackline_bytes take_line(ackline_bytes *rest)
{
    const char *text = rest->data, *lf = memchr(text, '\n', rest->size);
    size_t size = lf ? (size_t)(lf - text) : rest->size;
    const size_t taken = size + (lf != NULL);

    *rest = (ackline_bytes){text + taken, rest->size - taken};
    if (starts_with((ackline_bytes){text, size}, UTF8_MARK, strlen(UTF8_MARK))) {
        text += strlen(UTF8_MARK);
        size -= strlen(UTF8_MARK);
    }
    while (size && text[size - 1] == '\r')
        size--;
    for (size_t i = 0; i < size; i++)
        if (text[i] != ' ' && text[i] != '\t')
            return (ackline_bytes){text, size};
    return (ackline_bytes){text, 0};
}

static bool has_only_cr_ends(ackline_bytes body)
{
    if (!body.size || memchr(body.data, '\n', body.size))
        return false;
    const ackline_bytes line = take_line(&body);
    return memchr(line.data, '\r', line.size);
}

/* "ID:NUMBER", so that a repeated request repeats each line's id. */
static akl_answer number_id(ackline_bytes *id, uint32_t number)
{
    u_char *text = ngx_pnalloc(akl_worker_scratch(), id->size + 1 + NGX_INT32_LEN);
    if (!text)
        return akl_answer_internal();
    const u_char *end = ngx_sprintf(text, "%*s:%uD", id->size, id->data, number);

    *id = (ackline_bytes){text, (size_t)(end - text)};
    return id->size > ACKLINE_MAX_ID_BYTES
               ? akl_answer_refusing(NGX_HTTP_BAD_REQUEST, "the id is longer than 255 bytes")
               : (akl_answer){0};
}

akl_answer akl_draft_split(akl_draft *draft, ngx_http_request_t *request)
{
    akl_answer refusal = decode(draft);
    size_t count = 0;

    if (refusal.status)
        return refusal;
    if (has_only_cr_ends(draft->message.body))
        return akl_answer_refusing(NGX_HTTP_BAD_REQUEST, "the lines end with CR alone");
    for (ackline_bytes rest = draft->message.body; rest.size;)
        if (take_line(&rest).size && ++count > AKL_MOST_LINES)
            return akl_answer_refusing(NGX_HTTP_REQUEST_ENTITY_TOO_LARGE, "too_many_lines");

    draft->messages = ngx_palloc(akl_worker_scratch(), count * sizeof *draft->messages);
    draft->line_numbers = ngx_palloc(request->pool, count * sizeof *draft->line_numbers);
    if (!draft->messages || !draft->line_numbers)
        return akl_answer_internal();

    ackline_bytes rest = draft->message.body;
    draft->count = 0;
    for (uint32_t number = 1; draft->count < count && !refusal.status; number++) {
        ackline_message *next = &draft->messages[draft->count];
        const ackline_bytes line = take_line(&rest);
        if (!line.size)
            continue;
        *next = draft->message;
        next->body = line;
        if (next->id.size)
            refusal = number_id(&next->id, number);
        draft->line_numbers[draft->count++] = number;
    }
    return refusal;
}

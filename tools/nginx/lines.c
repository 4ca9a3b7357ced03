#include "nginx/lines.h"

#include "engine/base/lines.h"
#include "nginx/template.h"
#include "nginx/worker.h"

/* Takes the next line off `rest`, trimmed. Empty if it is blank. */
static ackline_bytes take_line(ackline_bytes *rest)
{
    const char *text = rest->data, *lf = memchr(text, '\n', rest->size);
    const size_t size = lf ? (size_t)(lf - text) : rest->size, taken = size + (lf != NULL);
    const ackline_bytes line = akl_line_trim(text, size);

    *rest = (ackline_bytes){text + taken, rest->size - taken};
    return akl_line_is_blank(line) ? (ackline_bytes){text, 0} : line;
}

static akl_answer count_lines(ackline_bytes body, size_t *count)
{
    for (ackline_bytes rest = body; rest.size;) {
        const ackline_bytes line = take_line(&rest);
        if (!line.size)
            continue;
        if (!*count && akl_line_starts_binary(line))
            return akl_answer_refusing(NGX_HTTP_UNSUPPORTED_MEDIA_TYPE,
                                       "the body is not UTF-8 text");
        if (!*count && !memchr(body.data, '\n', body.size) && akl_line_has_cr_ends(line))
            return akl_answer_refusing(NGX_HTTP_BAD_REQUEST, "the lines end with CR alone");
        if (++*count > AKL_MOST_LINES)
            return akl_answer_refusing(NGX_HTTP_REQUEST_ENTITY_TOO_LARGE, "too_many_lines");
    }
    return (akl_answer){0};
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

akl_answer akl_draft_split(akl_draft *draft, ngx_http_request_t *request, const akl_template *each)
{
    size_t count = 0, total_bytes = 0;
    akl_answer refusal = count_lines(draft->message.body, &count);

    if (refusal.status)
        return refusal;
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
        if (each)
            refusal = akl_template_render(each, request, line, &next->body);
        total_bytes += next->body.size;
        if (total_bytes > AKL_MOST_SPLIT_BYTES)
            refusal = akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0);
        if (!refusal.status && next->id.size)
            refusal = number_id(&next->id, number);
        draft->line_numbers[draft->count++] = number;
    }
    return refusal;
}

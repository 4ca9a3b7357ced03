#include "nginx/body.h"

#include "nginx/worker.h"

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
 * Lua's subrequests do not say that the body they share with their request is chunked.
 */
bool akl_body_is_whole(const ngx_http_request_t *request)
{
    const bool is_shared = request->request_body == request->main->request_body;
    const ngx_http_headers_in_t *headers =
        is_shared ? &request->main->headers_in : &request->headers_in;
    const off_t size = (off_t)body_size(request);
    const ngx_temp_file_t *spool = request->request_body ? request->request_body->temp_file : NULL;

    if (size && spool && spool->file.fd == NGX_INVALID_FILE)
        return false;
    if (headers->chunked)
        return request->request_body && request->request_body->last_saved &&
               size == headers->content_length_n;
    return !headers->content_length || size == ngx_atoof(headers->content_length->value.data,
                                                         headers->content_length->value.len);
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

akl_answer akl_body_gather(ngx_http_request_t *request, size_t max_bytes, ackline_bytes *out)
{
    const ngx_chain_t *first = body_of(request);
    const size_t size = body_size(request);

    if (size > max_bytes)
        return akl_answer_for_refusal(ACKLINE_TOO_LARGE, 0);
    if (!first || !size)
        return (akl_answer){0};

    if (!first->next && ngx_buf_in_memory(first->buf)) {
        *out = (ackline_bytes){first->buf->pos, size};
        return (akl_answer){0};
    }
    u_char *copy = ngx_pnalloc(akl_worker_scratch(), size);
    if (!copy || !copy_pieces(copy, first))
        return akl_answer_internal();
    *out = (ackline_bytes){copy, size};
    return (akl_answer){0};
}

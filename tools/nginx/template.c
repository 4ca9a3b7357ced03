/* nginx cannot escape inside a complex value, so each variable is compiled as one of its own. */
#include "nginx/template.h"

#include "engine/base/bytes.h"
#include "engine/base/utf8.h"
#include "nginx/worker.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

typedef struct piece {
    ngx_http_complex_value_t value;
    bool is_body, is_escaped;
} piece;

struct akl_template {
    ngx_array_t pieces;
    bool uses_body;
};

/* Of the literal text, the capture or the variable that starts at `text`. */
static size_t piece_size(const char *text)
{
    if (*text != '$')
        return strcspn(text, "$");
    if (text[1] >= '1' && text[1] <= '9')
        return 2;
    if (text[1] != '{')
        return 1 + strspn(text + 1, NAME_CHARACTERS);
    const size_t size = 2 + strspn(text + 2, NAME_CHARACTERS);
    return size + (text[size] == '}');
}

akl_template *akl_template_compile(ngx_conf_t *cf, ngx_str_t text, bool escapes_json)
{
    akl_template *self = ngx_pcalloc(cf->pool, sizeof *self);
    if (!self || ngx_array_init(&self->pieces, cf->pool, 8, sizeof(piece)) != NGX_OK)
        return NULL;

    for (u_char *at = text.data; *at;) {
        ngx_str_t part = {piece_size((const char *)at), at};
        piece *next = ngx_array_push(&self->pieces);
        if (!next)
            return NULL;
        ngx_http_compile_complex_value_t compile = {
            .cf = cf, .value = &part, .complex_value = &next->value};
        next->is_escaped = escapes_json && *at == '$';
        next->is_body = akl_is_named(akl_bytes_of(part), "$request_body") ||
                        akl_is_named(akl_bytes_of(part), "${request_body}");
        self->uses_body |= next->is_body;
        at += part.len;
        if (ngx_http_compile_complex_value(&compile) != NGX_OK)
            return NULL;
    }
    return self;
}

bool akl_template_uses_body(const akl_template *self)
{
    return self->uses_body;
}

static bool is_plain_json(ngx_str_t text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] < ' ' || text.data[i] > '~' || text.data[i] == '"' || text.data[i] == '\\')
            return false;
    return true;
}

/* JSON is UTF-8, and nginx passes any byte, so one client could break every consumer's parser. */
static bool escape_json(ngx_str_t *text)
{
    if (is_plain_json(*text))
        return true;
    u_char *valid = ngx_pnalloc(akl_worker_scratch(), text->len * AKL_UTF8_GROWTH);
    if (!valid)
        return false;
    const size_t size = akl_utf8_repair(valid, akl_bytes_of(*text));
    text->len = size + ngx_escape_json(NULL, valid, size);
    text->data = ngx_pnalloc(akl_worker_scratch(), text->len);
    if (text->data)
        ngx_escape_json(text->data, valid, size);
    return text->data;
}

akl_answer akl_template_render(const akl_template *self, ngx_http_request_t *request,
                               ackline_bytes body, ackline_bytes *out)
{
    piece *pieces = self->pieces.elts;
    const size_t count = self->pieces.nelts;
    ngx_str_t *values = ngx_palloc(akl_worker_scratch(), count * sizeof *values);
    size_t size = 0;

    if (!values)
        return akl_answer_internal();
    for (size_t i = 0; i < count; i++) {
        values[i] = (ngx_str_t){body.size, (u_char *)body.data};
        if ((!pieces[i].is_body &&
             ngx_http_complex_value(request, &pieces[i].value, &values[i]) != NGX_OK) ||
            (pieces[i].is_escaped && !escape_json(&values[i])))
            return akl_answer_internal();
        size += values[i].len;
    }

    char *end = ngx_pnalloc(akl_worker_scratch(), size);
    if (!end)
        return akl_answer_internal();
    *out = (ackline_bytes){end, size};
    for (size_t i = 0; i < count; i++)
        akl_bytes_append(&end, akl_bytes_of(values[i]));
    return (akl_answer){0};
}

#include "text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

const akl_family_facts akl_families[AKL_FAMILY_COUNT] = {
#define FACTS(id, name, kind, help) {"ackline_" name, AKL_METRIC_##kind, help},
    AKL_FAMILY_TABLE(FACTS)
#undef FACTS
};

void akl_text_release(akl_text *text)
{
    if (text->data)
        text->allocator->release(text->data, text->allocator->user);
    text->data = NULL;
}

static bool grow(akl_text *text, size_t needed)
{
    size_t capacity = 2 * needed + 4096;
    char *data = text->allocator->allocate(capacity, _Alignof(max_align_t), text->allocator->user);
    if (!data) {
        text->out_of_memory = true;
        return false;
    }
    if (text->size)
        memcpy(data, text->data, text->size);
    akl_text_release(text);
    text->data = data;
    text->capacity = capacity;
    return true;
}

void akl_text_add(akl_text *text, ackline_bytes bytes)
{
    size_t needed = text->size + bytes.size;
    if (text->out_of_memory || !bytes.size || (needed > text->capacity && !grow(text, needed)))
        return;
    memcpy(text->data + text->size, bytes.data, bytes.size);
    text->size = needed;
}

void akl_text_add_string(akl_text *text, const char *string)
{
    akl_text_add(text, ackline_text(string));
}

ackline_bytes akl_figure_format(akl_figure figure, char out[AKL_FIGURE_SIZE])
{
    size_t size = (size_t)snprintf(out, AKL_FIGURE_SIZE, "%" PRIu64 ".%09" PRIu32, figure.whole,
                                   figure.billionths);
    while (out[size - 1] == '0')
        size--;
    return (ackline_bytes){out, out[size - 1] == '.' ? size - 1 : size};
}

/* A label must be UTF-8, so a stray byte is spelled out as \xNN. So are most control bytes. */
static void add_label_value(akl_text *text, ackline_bytes value)
{
    for (size_t at = 0; at < value.size;) {
        const uint8_t *next = (const uint8_t *)value.data + at;
        utf8proc_int32_t character = 0;
        utf8proc_ssize_t size =
            utf8proc_iterate(next, (utf8proc_ssize_t)(value.size - at), &character);
        char escape[8];

        if (*next == '"' || *next == '\\' || *next == '\n') {
            snprintf(escape, sizeof escape, "\\%c", *next == '\n' ? 'n' : *next);
            akl_text_add_string(text, escape);
        } else if (size < 0 || *next < ' ' || *next == 0x7f) {
            snprintf(escape, sizeof escape, "\\\\x%02x", *next);
            akl_text_add_string(text, escape);
        } else {
            akl_text_add(text, (ackline_bytes){next, (size_t)size});
        }
        at += size > 0 ? (size_t)size : 1;
    }
}

void akl_text_add_sample(akl_text *text, akl_family family, const char *suffix,
                         const akl_label *labels, akl_figure figure)
{
    akl_text_add_string(text, akl_families[family].name);
    akl_text_add_string(text, suffix);
    for (const akl_label *label = labels; label && label->name; label++) {
        akl_text_add_string(text, label == labels ? "{" : ",");
        akl_text_add_string(text, label->name);
        akl_text_add_string(text, "=\"");
        add_label_value(text, label->value);
        akl_text_add_string(text, label[1].name ? "\"" : "\"}");
    }

    char digits[AKL_FIGURE_SIZE];
    akl_text_add_string(text, " ");
    akl_text_add(text, akl_figure_format(figure, digits));
    akl_text_add_string(text, "\n");
}

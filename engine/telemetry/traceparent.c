/* The W3C `traceparent` header: version-trace-span-flags, in lower-case hexadecimal. */
#include <ackline/extension.h>

#include "engine/telemetry/span.h"

#define TEXT_SIZE 55
#define KNOWN_FLAGS 0x03u /* sampled, and random trace id */

static const char digits[16] = {'0', '1', '2', '3', '4', '5', '6', '7',
                                '8', '9', 'a', 'b', 'c', 'd', 'e', 'f'};

/* The grammar allows lower case only, which no library's decoder insists on. */
static bool read_field(const char *text, uint8_t *out, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        const char *high = memchr(digits, text[2 * i], sizeof digits);
        const char *low = memchr(digits, text[2 * i + 1], sizeof digits);
        if (!high || !low)
            return false;
        out[i] = (uint8_t)((high - digits) << 4 | (low - digits));
    }
    return true;
}

static char *write_field(char *out, const uint8_t *bytes, size_t size, char after)
{
    for (size_t i = 0; i < size; i++) {
        *out++ = digits[bytes[i] >> 4];
        *out++ = digits[bytes[i] & 15];
    }
    *out++ = after;
    return out;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

/* NULL if the text is good. */
static const char *find_fault(const char *text, size_t size, ackline_span_context *out)
{
    uint8_t version;

    for (; size && is_blank(*text); size--)
        text++;
    while (size && is_blank(text[size - 1]))
        size--;
    if (size < TEXT_SIZE || text[2] != '-' || text[35] != '-' || text[52] != '-')
        return "its fields are not 2, 32, 16 and 2 digits long";
    if (!read_field(text, &version, 1) || !read_field(text + 3, out->trace_id, 16) ||
        !read_field(text + 36, out->span_id, 8) || !read_field(text + 53, &out->flags, 1))
        return "a field is not lower-case hexadecimal";
    if (version == 0xFF)
        return "version ff is forbidden";
    /* Later versions may add fields. */
    if (size > TEXT_SIZE && (version == 0 || text[TEXT_SIZE] != '-'))
        return "there is more after the flags";
    return akl_has_context(out) ? NULL : "an id is all zero";
}

ackline_status ackline_traceparent_parse(ackline_bytes text, ackline_span_context *out)
{
    ackline_span_context parsed = {0};

    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    const char *fault = find_fault(text.data, text.data ? text.size : 0, &parsed);
    *out = fault ? (ackline_span_context){0} : parsed;
    return fault ? ackline_set_error(ACKLINE_INVALID, "not a traceparent: %s", fault) : ACKLINE_OK;
}

void ackline_traceparent_format(const ackline_span_context *context, char out[56])
{
    if (!context || !akl_has_context(context)) {
        *out = '\0';
        return;
    }
    const uint8_t version = 0, flags = context->flags & KNOWN_FLAGS;
    char *next = write_field(out, &version, 1, '-');
    next = write_field(next, context->trace_id, sizeof context->trace_id, '-');
    next = write_field(next, context->span_id, sizeof context->span_id, '-');
    write_field(next, &flags, 1, '\0');
}

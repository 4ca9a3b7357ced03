/*
 * A span is borrowed, so the thread that ends it must copy it. Copying it straight into the wire
 * format costs no more, and leaves the exporting thread only bytes to join. protobuf-c, which
 * writes the rest of a request, takes several times as long over a span as this does.
 *
 * A nested field's length is always written as a two-byte varint, which the format allows, so
 * nothing has to be measured first. The tests read the result with OpenTelemetry's own definitions.
 */
#include "span.h"

#include <endian.h>
#include <string.h>

#include "engine/base/utf8.h"

#define VARINT(field) ((field) << 3)
#define FIXED64(field) ((field) << 3 | 1)
#define NESTED(field) ((field) << 3 | 2)
#define FIXED32(field) ((field) << 3 | 5)

/* The tags of opentelemetry/proto/trace/v1/trace.proto. */
enum {
    SCOPE_SPANS_SPAN = NESTED(2),
    TRACE_ID = NESTED(1), /* these two in a Link too */
    SPAN_ID = NESTED(2),
    SPAN_PARENT_ID = NESTED(4),
    SPAN_NAME = NESTED(5),
    SPAN_KIND = VARINT(6),
    SPAN_START = FIXED64(7),
    SPAN_END = FIXED64(8),
    SPAN_ATTRIBUTE = NESTED(9),
    SPAN_DROPPED_ATTRIBUTES = VARINT(10),
    SPAN_LINK = NESTED(13),
    SPAN_STATUS = NESTED(15),
    SPAN_FLAGS = FIXED32(16),
    LINK_FLAGS = FIXED32(6),
    STATUS_MESSAGE = NESTED(2),
    STATUS_CODE = VARINT(3),
    ATTRIBUTE_NAME = NESTED(1),
    ATTRIBUTE_VALUE = NESTED(2),
    VALUE_TEXT = NESTED(1),
    VALUE_NUMBER = VARINT(3),
};

enum {
    STATUS_CODE_ERROR = 2,
    MAX_TEXT_BYTES = 255,
    FIELD_HEAD_BYTES = 3,
    ATTRIBUTE_SYNTAX_BYTES = 32, /* its heads and number, and the count of dropped ones */
    SPAN_SYNTAX_BYTES = 160,     /* all but the attributes and the texts */
};

_Static_assert(SPAN_SYNTAX_BYTES + 3 * AKL_UTF8_GROWTH * MAX_TEXT_BYTES < AKL_OTLP_MAX_SPAN_BYTES,
               "a name, a target and an error's text always fit");
_Static_assert(AKL_OTLP_MAX_SPAN_BYTES < 1 << 14, "any length fits a two-byte varint");

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static uint8_t *put_number(uint8_t *at, unsigned tag, uint64_t value)
{
    return put_varint(put_varint(at, tag), value);
}

static uint8_t *put_fixed32(uint8_t *at, unsigned tag, uint32_t value)
{
    value = htole32(value);
    return mempcpy(put_varint(at, tag), &value, sizeof value);
}

static uint8_t *put_fixed64(uint8_t *at, unsigned tag, uint64_t value)
{
    value = htole64(value);
    return mempcpy(put_varint(at, tag), &value, sizeof value);
}

static uint8_t *put_id(uint8_t *at, unsigned tag, const uint8_t *id, size_t size)
{
    return mempcpy(put_number(at, tag, size), id, size);
}

/* Write the head of the nested field at `head`, whose content ends at `end`. Returns `end`. */
static uint8_t *finish_field(uint8_t *head, uint8_t tag, uint8_t *end)
{
    const size_t size = (size_t)(end - head) - FIELD_HEAD_BYTES;
    head[0] = tag;
    head[1] = (uint8_t)(size | 0x80);
    head[2] = (uint8_t)(size >> 7);
    return end;
}

static ackline_bytes cut(ackline_bytes text)
{
    if (text.size > MAX_TEXT_BYTES)
        text.size = MAX_TEXT_BYTES;
    return text;
}

/* Returns the bytes that it copied, as one number. */
static uint64_t copy_piece(uint8_t *to, const uint8_t *from, size_t size)
{
    uint64_t piece = 0;
    memcpy(&piece, from, size);
    memcpy(to, &piece, size);
    return piece;
}

/* Copy in pieces of a constant size, the last of which may overlap. Returns their bitwise or. */
static inline uint64_t copy_by(size_t piece_size, uint8_t *to, ackline_bytes text)
{
    const uint8_t *from = text.data;
    const size_t last = text.size - piece_size;
    uint64_t seen = copy_piece(to + last, from + last, piece_size);
    for (size_t i = 0; i < last; i += piece_size)
        seen |= copy_piece(to + i, from + i, piece_size);
    return seen;
}

/* Out of line, so that ASCII pays for no call and no saved registers. */
__attribute__((noinline)) static uint8_t *put_repaired(uint8_t *at, ackline_bytes text)
{
    return at + akl_utf8_repair(at, text);
}

/* One byte that is not UTF-8 would make the collector refuse the whole batch. */
static inline uint8_t *put_utf8(uint8_t *at, ackline_bytes text)
{
    const uint64_t seen = text.size >= 8   ? copy_by(8, at, text)
                          : text.size >= 4 ? copy_by(4, at, text)
                          : text.size      ? copy_by(1, at, text)
                                           : 0;
    return seen & UINT64_C(0x8080808080808080) ? put_repaired(at, text) : at + text.size;
}

static inline uint8_t *put_text(uint8_t *at, uint8_t tag, ackline_bytes text)
{
    return finish_field(at, tag, put_utf8(at + FIELD_HEAD_BYTES, text));
}

static uint8_t *put_name(uint8_t *head, const ackline_span *span)
{
    uint8_t *at = put_utf8(head + FIELD_HEAD_BYTES, cut(ackline_text(span->name)));
    if (span->target.size) {
        *at++ = ' ';
        at = put_utf8(at, cut(span->target));
    }
    return finish_field(head, SPAN_NAME, at);
}

static uint8_t *put_context(uint8_t *at, const ackline_span_context *context, unsigned flags_tag)
{
    at = put_id(at, TRACE_ID, context->trace_id, sizeof context->trace_id);
    at = put_id(at, SPAN_ID, context->span_id, sizeof context->span_id);
    return put_fixed32(at, flags_tag, context->flags);
}

static uint8_t *put_error(uint8_t *head, const char *text)
{
    uint8_t *at = put_text(head + FIELD_HEAD_BYTES, STATUS_MESSAGE, cut(ackline_text(text)));
    return finish_field(head, SPAN_STATUS, put_number(at, STATUS_CODE, STATUS_CODE_ERROR));
}

static uint8_t *put_attribute(uint8_t *head, const uint8_t *end, const ackline_attribute *attribute,
                              uint32_t *dropped)
{
    const ackline_bytes name = cut(ackline_text(attribute->name)), text = cut(attribute->text);
    if (ATTRIBUTE_SYNTAX_BYTES + AKL_UTF8_GROWTH * (name.size + text.size) > (size_t)(end - head)) {
        ++*dropped;
        return head;
    }

    uint8_t *value = put_text(head + FIELD_HEAD_BYTES, ATTRIBUTE_NAME, name);
    uint8_t *at = value + FIELD_HEAD_BYTES;
    at = text.data ? put_text(at, VALUE_TEXT, text)
                   : put_number(at, VALUE_NUMBER, (uint64_t)attribute->number);
    return finish_field(head, SPAN_ATTRIBUTE, finish_field(value, ATTRIBUTE_VALUE, at));
}

static uint8_t *put_attributes(uint8_t *at, const uint8_t *end, const ackline_span *span)
{
    const ackline_attribute error = {.name = "error.type", .text = ackline_text(span->error_type)};
    uint32_t dropped = 0;

    if (span->error_type)
        at = put_attribute(at, end, &error, &dropped);
    for (uint32_t i = 0; i < span->attribute_count; i++) {
        if (!span->error_type || strcmp(span->attributes[i].name, error.name) != 0)
            at = put_attribute(at, end, &span->attributes[i], &dropped);
    }
    return dropped ? put_number(at, SPAN_DROPPED_ATTRIBUTES, dropped) : at;
}

static bool is_set(const ackline_span_context *context)
{
    static const uint8_t none[sizeof context->span_id];
    return memcmp(context->span_id, none, sizeof none) != 0;
}

size_t akl_otlp_span_encode(uint8_t out[AKL_OTLP_MAX_SPAN_BYTES], const ackline_span *span)
{
    uint8_t *at = put_context(out + FIELD_HEAD_BYTES, &span->context, SPAN_FLAGS);
    if (is_set(&span->parent))
        at = put_id(at, SPAN_PARENT_ID, span->parent.span_id, sizeof span->parent.span_id);
    at = put_name(at, span);
    at = put_number(at, SPAN_KIND, span->kind);
    at = put_fixed64(at, SPAN_START, span->start_unix_ns);
    at = put_fixed64(at, SPAN_END, span->end_unix_ns);
    if (is_set(&span->link))
        at = finish_field(at, SPAN_LINK,
                          put_context(at + FIELD_HEAD_BYTES, &span->link, LINK_FLAGS));
    if (span->error_type)
        at = put_error(at, span->error_text);
    at = put_attributes(at, out + AKL_OTLP_MAX_SPAN_BYTES, span);
    return (size_t)(finish_field(out, SCOPE_SPANS_SPAN, at) - out);
}

#include "record.h"

#include <string.h>

enum {
    MAX_TEXT_BYTES = 255,
    NUMBER_MARK = UINT16_MAX,
    SIZE_BYTES = sizeof(uint16_t),
};

_Static_assert(3 * (SIZE_BYTES + MAX_TEXT_BYTES) < AKL_OTLP_RECORD_TEXT_BYTES,
               "a name, a target and an error's text always fit");

static ackline_bytes cut(ackline_bytes text)
{
    if (text.size > MAX_TEXT_BYTES)
        text.size = MAX_TEXT_BYTES;
    return text;
}

static uint8_t *put_bytes(uint8_t *at, ackline_bytes bytes)
{
    return bytes.size ? mempcpy(at, bytes.data, bytes.size) : at;
}

static uint8_t *put_size(uint8_t *at, size_t size)
{
    uint16_t narrow = (uint16_t)size;
    memcpy(at, &narrow, sizeof narrow);
    return at + sizeof narrow;
}

static uint8_t *put_text(uint8_t *at, ackline_bytes text)
{
    return put_bytes(put_size(at, text.size), text);
}

static uint8_t *put_name(uint8_t *at, const ackline_span *span)
{
    ackline_bytes name = cut(ackline_text(span->name));
    ackline_bytes target = cut(span->target);
    if (!target.size)
        return put_text(at, name);

    at = put_bytes(put_size(at, name.size + 1 + target.size), name);
    *at++ = ' ';
    return put_bytes(at, target);
}

static uint8_t *put_attribute(akl_otlp_record *record, uint8_t *at,
                              const ackline_attribute *attribute)
{
    ackline_bytes name = cut(ackline_text(attribute->name));
    ackline_bytes text = cut(attribute->text);
    size_t needed = 2 * SIZE_BYTES + name.size + (text.data ? text.size : sizeof(int64_t));
    size_t room = sizeof record->fields - (size_t)(at - record->fields);
    if (needed > room || record->attribute_count == AKL_OTLP_MAX_ATTRIBUTES) {
        record->dropped_attributes++;
        return at;
    }

    record->attribute_count++;
    at = put_text(at, name);
    if (text.data)
        return put_text(at, text);
    return mempcpy(put_size(at, NUMBER_MARK), &attribute->number, sizeof attribute->number);
}

void akl_otlp_record_write(akl_otlp_record *record, const ackline_span *span)
{
    record->context = span->context;
    record->link = span->link;
    memcpy(record->parent_span_id, span->parent.span_id, sizeof record->parent_span_id);
    record->start_unix_ns = span->start_unix_ns;
    record->end_unix_ns = span->end_unix_ns;
    record->kind = (uint8_t)span->kind;
    record->failed = span->error_type != NULL;
    record->attribute_count = 0;
    record->dropped_attributes = 0;

    uint8_t *at = put_name(record->fields, span);
    at = put_text(at, cut(ackline_text(span->error_text)));

    ackline_attribute error_type = {.name = "error.type", .text = ackline_text(span->error_type)};
    if (record->failed)
        at = put_attribute(record, at, &error_type);
    for (uint32_t i = 0; i < span->attribute_count; i++) {
        if (!record->failed || strcmp(span->attributes[i].name, error_type.name) != 0)
            at = put_attribute(record, at, &span->attributes[i]);
    }
}

ackline_bytes akl_otlp_record_next(const uint8_t **cursor, int64_t *number)
{
    uint16_t size;
    memcpy(&size, *cursor, sizeof size);
    const uint8_t *data = *cursor + sizeof size;

    if (size == NUMBER_MARK) {
        memcpy(number, data, sizeof *number);
        *cursor = data + sizeof *number;
        return (ackline_bytes){NULL, 0};
    }
    *cursor = data + size;
    return (ackline_bytes){data, size};
}

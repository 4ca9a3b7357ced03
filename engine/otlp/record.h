/* A span copied into one block of fixed size, so that it can wait in the queue. */
#ifndef ACKLINE_ENGINE_OTLP_RECORD_H
#define ACKLINE_ENGINE_OTLP_RECORD_H

#include <ackline/trace.h>

#define AKL_OTLP_MAX_ATTRIBUTES 24
#define AKL_OTLP_RECORD_TEXT_BYTES 1880

typedef struct akl_otlp_record {
    ackline_span_context context, link;
    uint8_t parent_span_id[8];
    uint64_t start_unix_ns, end_unix_ns;
    uint8_t kind;
    bool failed;
    uint16_t attribute_count;
    uint32_t dropped_attributes;
    /* Fields, each a 16-bit size and its bytes: the name, the error's text, then each attribute's
     * name and value. A number is marked by a size that no text can have. */
    uint8_t fields[AKL_OTLP_RECORD_TEXT_BYTES];
} akl_otlp_record;

/** Long texts are cut, and attributes that do not fit are counted. */
void akl_otlp_record_write(akl_otlp_record *record, const ackline_span *span);

/** Read the field at `*cursor` and step past it. A number has NULL data, and sets `*number`. */
ackline_bytes akl_otlp_record_next(const uint8_t **cursor, int64_t *number);

#endif

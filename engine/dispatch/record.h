/*
 * A message laid out flat, as it lies in the ring or the timer queue:
 *
 *     akl_record | id | topic | key | body
 *
 * and, if it is extended, then
 *
 *     { two sizes, name, value }... | padding | akl_extension
 *
 * The fixed part is packed tight, since the lines that cross between cores set the pace.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_RECORD_H
#define ACKLINE_ENGINE_DISPATCH_RECORD_H

#include <ackline/message.h>
#include <endian.h>

#include "ring/ring.h"

/* Takes a message's confirmation instead of the pool. See confirm.h. */
typedef struct akl_claimant akl_claimant;

#define AKL_RECORD_EXTENDED 1u
#define AKL_RECORD_PARTITION 2u

/* The longest key of a record that is not extended. */
#define AKL_SHORT_KEY_BYTES 255

typedef struct akl_record {
    /* From the top: the body's size or, if extended, the record's lines (32 bits); the trace flags;
     * the topic's size, zero for the producer's own; the id's size; the ring's mark. */
    uint64_t sizes;
    uint64_t token;
    uint8_t trace_and_span_id[24];
    uint8_t key_size, flags;
    unsigned char bytes[22]; /* and on into the following lines */
} akl_record;

_Static_assert(sizeof(akl_record) == AKL_LINE, "a record begins with one line");

#define AKL_RECORD_OVERHEAD offsetof(akl_record, bytes)
#define AKL_HEADER_OVERHEAD (2 * sizeof(uint32_t))

/* What a confirmation needs of some messages only. */
typedef struct akl_extras {
    uint64_t accepted_ns;
    uint64_t probe;
    akl_claimant *claimant;
} akl_extras;

typedef struct akl_extension {
    akl_extras extras;
    uint64_t timeout_ns;
    int64_t partition;
    uint32_t key_size, body_size, header_count;
} akl_extension;

AKL_INLINE size_t akl_record_lines(size_t bytes, bool is_extended)
{
    return (AKL_RECORD_OVERHEAD + bytes + (is_extended ? sizeof(akl_extension) : 0) + AKL_LINE -
            1) /
           AKL_LINE;
}

AKL_INLINE size_t akl_record_id_size(const akl_record *record)
{
    return (uint8_t)(record->sizes >> 8);
}

AKL_INLINE size_t akl_record_topic_size(const akl_record *record)
{
    return (uint8_t)(record->sizes >> 16);
}

AKL_INLINE bool akl_record_is_sampled(const akl_record *record)
{
    return (record->sizes >> 24) & ACKLINE_TRACE_SAMPLED;
}

AKL_INLINE size_t akl_record_names_size(const akl_record *record)
{
    return akl_record_id_size(record) + akl_record_topic_size(record);
}

AKL_INLINE unsigned char *akl_record_bytes(akl_record *record)
{
    return (unsigned char *)record + AKL_RECORD_OVERHEAD;
}

AKL_INLINE uint32_t akl_record_length(const akl_record *record)
{
    const uint32_t size = (uint32_t)(record->sizes >> 32);
    return record->flags ? size
                         : (uint32_t)akl_record_lines(
                               akl_record_names_size(record) + record->key_size + size, false);
}

AKL_INLINE akl_extension *akl_record_extension(akl_record *record)
{
    return (akl_extension *)(record + (record->sizes >> 32)) - 1;
}

AKL_INLINE void akl_record_read_context(const akl_record *record, ackline_span_context *out)
{
    /* The flags and the reserved bytes after them, as one store. */
    const uint64_t last = htole64((uint8_t)(record->sizes >> 24));

    memcpy(out, record->trace_and_span_id, sizeof record->trace_and_span_id);
    memcpy((char *)out + offsetof(ackline_span_context, flags), &last, sizeof last);
}

/* For a record that is outside the ring. */
AKL_INLINE void akl_record_replace_context(akl_record *record, const ackline_span_context *context)
{
    memcpy(record->trace_and_span_id, context, sizeof record->trace_and_span_id);
    record->sizes = (record->sizes & ~(UINT64_C(0xFF) << 24)) | (uint64_t)context->flags << 24;
}

AKL_INLINE void akl_copy_ends(unsigned char *to, const unsigned char *from, size_t size, size_t end)
{
    memcpy(to, from, end);
    memcpy(to + size - end, from + size - end, end);
}

/* Returns the end of the copy. Short fields cost less as two overlapping moves than as a call. */
AKL_INLINE unsigned char *akl_copy(unsigned char *to, const void *data, size_t size)
{
    const unsigned char *from = data;

    if (size <= 16) {
        if (size >= 8) {
            akl_copy_ends(to, from, size, 8);
        } else if (size >= 4) {
            akl_copy_ends(to, from, size, 4);
        } else if (size) {
            akl_copy_ends(to, from, size, 1);
            to[size / 2] = from[size / 2];
        }
    } else if (size <= 32) {
        akl_copy_ends(to, from, size, 16);
    } else if (size <= 64) {
        akl_copy_ends(to, from, size, 32);
    } else {
        memcpy(to, from, size);
    }
    return to + size;
}

/* Writes the token and the context, and returns `sizes` for a record without a body. */
AKL_INLINE uint64_t akl_record_write_envelope(akl_record *record, const ackline_message *message,
                                              const ackline_span_context *context)
{
    record->token = message->token;
    memcpy(record->trace_and_span_id, context, sizeof record->trace_and_span_id);
    return (uint64_t)context->flags << 24 | message->topic.size << 16 | message->id.size << 8;
}

/* Returns the end of the body. */
AKL_INLINE unsigned char *akl_record_write_fields(akl_record *record,
                                                  const ackline_message *message)
{
    unsigned char *next = akl_copy(akl_record_bytes(record), message->id.data, message->id.size);

    next = akl_copy(next, message->topic.data, message->topic.size);
    if (message->key.size)
        next = akl_copy(next, message->key.data, message->key.size);
    return akl_copy(next, message->body.data, message->body.size);
}

/* Each writes all of a measured message but `sizes`, and returns that for the commit to store. */
AKL_INLINE uint64_t akl_record_write(akl_record *record, const ackline_message *message,
                                     const ackline_span_context *context)
{
    const uint64_t sizes =
        (uint64_t)message->body.size << 32 | akl_record_write_envelope(record, message, context);

    record->key_size = (uint8_t)message->key.size;
    record->flags = 0;
    akl_record_write_fields(record, message);
    return sizes;
}

uint64_t akl_record_write_extended(akl_record *record, const ackline_message *message,
                                   const ackline_span_context *context, uint32_t lines,
                                   const akl_extras *extras);

/* Points `message` into the record. Its flags, headers, timeout and partition are left alone. */
AKL_INLINE void akl_record_read_fields(akl_record *record, size_t key_size, size_t body_size,
                                       ackline_bytes default_topic, ackline_message *message)
{
    const size_t id_size = akl_record_id_size(record), topic_size = akl_record_topic_size(record);
    const unsigned char *id = akl_record_bytes(record), *key = id + id_size + topic_size;

    akl_record_read_context(record, &message->parent);
    message->token = record->token;
    message->id = (ackline_bytes){id, id_size};
    message->topic = topic_size ? (ackline_bytes){id + id_size, topic_size} : default_topic;
    message->key = (ackline_bytes){key, key_size};
    message->body = (ackline_bytes){key + key_size, body_size};
}

/* Points the whole of `message` into any record, and into `headers`. */
void akl_record_read(akl_record *record, ackline_bytes default_topic, ackline_message *message,
                     ackline_header *headers);

#endif

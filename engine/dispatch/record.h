/*
 * A message laid out flat, as it lies in the ring or the timer queue:
 *
 *     akl_record | id | topic | key | body | { two sizes, name, value }... | padding | extras
 */
#ifndef ACKLINE_ENGINE_DISPATCH_RECORD_H
#define ACKLINE_ENGINE_DISPATCH_RECORD_H

#include <ackline/message.h>

#include "ring/ring.h"

/* Takes a message's confirmation instead of the pool. See confirm.h. */
typedef struct akl_claimant akl_claimant;

#define AKL_RECORD_EXTRAS 1u
#define AKL_RECORD_PARTITION 2u

typedef struct akl_record {
    akl_stamp stamp;
    uint64_t token;
    ackline_span_context context;
    uint32_t lines, key_size, body_size;
    uint8_t id_size;
    uint8_t topic_size; /* zero for the producer's own topic */
    uint8_t header_count, flags;
    unsigned char bytes[];
} akl_record;

_Static_assert(sizeof(akl_record) == AKL_LINE, "a record's fixed part is one line");

/* What most messages lack. */
typedef struct akl_extras {
    uint64_t accepted_ns, timeout_ns;
    int64_t partition;
    uint64_t probe;
    akl_claimant *claimant;
} akl_extras;

#define AKL_HEADER_OVERHEAD (2 * sizeof(uint32_t))

AKL_INLINE size_t akl_record_lines(size_t bytes, bool has_extras)
{
    return (sizeof(akl_record) + bytes + (has_extras ? sizeof(akl_extras) : 0) + AKL_LINE - 1) /
           AKL_LINE;
}

AKL_INLINE akl_extras *akl_record_extras(akl_record *record)
{
    return (akl_extras *)(record + record->lines) - 1;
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

    if (size > 64) {
        memcpy(to, from, size);
    } else if (size >= 32) {
        akl_copy_ends(to, from, size, 32);
    } else if (size >= 16) {
        akl_copy_ends(to, from, size, 16);
    } else if (size >= 8) {
        akl_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        akl_copy_ends(to, from, size, 4);
    } else if (size) {
        akl_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
    return to + size;
}

void akl_record_write_headers(unsigned char *to, const ackline_message *message);
void akl_record_read_headers(const unsigned char *from, ackline_header *headers, size_t count);

/* The message has been measured. `extras` is NULL if `lines` has no room for them. */
AKL_INLINE void akl_record_write(akl_record *record, uint32_t lines, const ackline_message *message,
                                 const akl_extras *extras)
{
    const ackline_bytes id = message->id, topic = message->topic;
    const ackline_bytes key = message->key, body = message->body;

    record->token = message->token;
    record->context = message->parent;
    record->lines = lines;
    record->key_size = (uint32_t)key.size;
    record->body_size = (uint32_t)body.size;
    record->id_size = (uint8_t)id.size;
    record->topic_size = (uint8_t)topic.size;
    record->header_count = (uint8_t)message->header_count;
    record->flags = 0;

    unsigned char *next = akl_copy(record->bytes, id.data, id.size);
    next = akl_copy(next, topic.data, topic.size);
    if (key.size)
        next = akl_copy(next, key.data, key.size);
    next = akl_copy(next, body.data, body.size);
    if (message->header_count)
        akl_record_write_headers(next, message);
    if (extras) {
        record->flags = message->flags & ACKLINE_MESSAGE_PARTITION
                            ? AKL_RECORD_EXTRAS | AKL_RECORD_PARTITION
                            : AKL_RECORD_EXTRAS;
        *akl_record_extras(record) = *extras;
    }
}

/* Points `message`, whose struct_size is set, into the record and into `headers`. */
AKL_INLINE void akl_record_read(akl_record *record, ackline_bytes default_topic,
                                ackline_message *message, ackline_header *headers)
{
    const size_t id_size = record->id_size, topic_size = record->topic_size;
    const size_t key_size = record->key_size, body_size = record->body_size;
    const size_t header_count = record->header_count;
    const unsigned char *topic = record->bytes + id_size, *key = topic + topic_size;
    const akl_extras *extras = record->flags ? akl_record_extras(record) : NULL;

    message->flags = record->flags & AKL_RECORD_PARTITION ? ACKLINE_MESSAGE_PARTITION : 0;
    message->id = (ackline_bytes){record->bytes, id_size};
    message->topic = topic_size ? (ackline_bytes){topic, topic_size} : default_topic;
    message->key = (ackline_bytes){key, key_size};
    message->body = (ackline_bytes){key + key_size, body_size};
    message->headers = headers;
    message->header_count = header_count;
    message->parent = record->context;
    message->token = record->token;
    message->timeout_ns = extras ? extras->timeout_ns : 0;
    message->partition = extras ? extras->partition : 0;
    if (header_count)
        akl_record_read_headers(key + key_size + body_size, headers, header_count);
}

#endif

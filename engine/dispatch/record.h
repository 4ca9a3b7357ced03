/*
 * A message laid out flat, as it lies in the ring or the timer queue:
 *
 *     akl_record | id | topic | accepted_ns | akl_extras | key | headers | body
 *
 * The three parts after the topic are there only if a flag says so, since the lines that cross
 * between cores set the pace. The key, and each header's name and value, follow their sizes. The
 * body is what is left. All that a confirmation needs comes first, so that a slot can be a plain
 * copy of the first two lines.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_RECORD_H
#define ACKLINE_ENGINE_DISPATCH_RECORD_H

#include <ackline/message.h>
#include <endian.h>

#include "engine/base/deadline.h"
#include "ring/ring.h"

#define AKL_RECORD_TIMED 1u
#define AKL_RECORD_EXTRAS 2u
#define AKL_RECORD_KEY 4u
#define AKL_RECORD_EXPIRED 8u /* set by the pump: it has been confirmed while it waited */

typedef struct akl_record {
    /* From the top: the record's size in bytes (32 bits); the number of headers; the topic's size,
     * zero for the producer's own; the id's size; the ring's mark. */
    uint64_t sizes;
    uint64_t token;
    uint8_t trace_and_span_id[24];
    uint8_t trace_flags, flags;
} akl_record;

/* What only some messages have. */
typedef struct akl_extras {
    uint64_t probe;
    struct akl_completion *completion;
    uint64_t timeout_ns, confirm_timeout_ns, timestamp_unix_ns;
    int64_t partition;
    uint32_t message_flags;
} __attribute__((packed)) akl_extras;

#define AKL_RECORD_FIXED_BYTES (offsetof(akl_record, flags) + 1)
#define AKL_HEADER_OVERHEAD (2 * sizeof(uint32_t))
/* With every optional part. */
#define AKL_RECORD_MOST_OVERHEAD                                                                   \
    (AKL_RECORD_FIXED_BYTES + sizeof(uint64_t) + sizeof(akl_extras) + sizeof(uint32_t))

/* The record that a message will become. */
typedef struct akl_layout {
    uint32_t size, flags;
} akl_layout;

/* What a send adds to its message. */
typedef struct akl_admission {
    uint64_t accepted_ns;
    uint64_t probe;
    struct akl_completion *completion;
} akl_admission;

AKL_INLINE uint32_t akl_lines_for(size_t bytes)
{
    return (uint32_t)((bytes + AKL_LINE - 1) / AKL_LINE);
}

/* Makes room for `accepted_ns` or the extras, as `flags` says. */
AKL_INLINE void akl_layout_add(akl_layout *layout, uint32_t flags)
{
    const uint32_t added = flags & ~layout->flags;

    layout->flags |= added;
    layout->size += (uint32_t)((added & AKL_RECORD_TIMED ? sizeof(uint64_t) : 0) +
                               (added & AKL_RECORD_EXTRAS ? sizeof(akl_extras) : 0));
}

AKL_INLINE size_t akl_record_id_size(const akl_record *record)
{
    return (uint8_t)(record->sizes >> 8);
}

AKL_INLINE size_t akl_record_topic_size(const akl_record *record)
{
    return (uint8_t)(record->sizes >> 16);
}

AKL_INLINE size_t akl_record_names_size(const akl_record *record)
{
    return akl_record_id_size(record) + akl_record_topic_size(record);
}

AKL_INLINE uint32_t akl_record_lines(const akl_record *record)
{
    return akl_lines_for(record->sizes >> 32);
}

AKL_INLINE const unsigned char *akl_record_names(const akl_record *record)
{
    return (const unsigned char *)record + AKL_RECORD_FIXED_BYTES;
}

/* Where `accepted_ns` and the extras begin. */
AKL_INLINE size_t akl_record_admission_offset(const akl_record *record)
{
    return AKL_RECORD_FIXED_BYTES + akl_record_names_size(record);
}

AKL_INLINE void akl_record_read_context(const akl_record *record, ackline_span_context *out)
{
    /* The flags and the reserved bytes after them, as one store. */
    const uint64_t last = htole64(record->trace_flags);

    memcpy(out, record->trace_and_span_id, sizeof record->trace_and_span_id);
    memcpy((char *)out + offsetof(ackline_span_context, flags), &last, sizeof last);
}

AKL_INLINE void akl_record_write_context(akl_record *record, const ackline_span_context *context)
{
    memcpy(record->trace_and_span_id, context, sizeof record->trace_and_span_id);
    record->trace_flags = context->flags;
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

    if (AKL_LIKELY(size - 8 <= 8)) {
        akl_copy_ends(to, from, size, 8);
    } else if (size - 16 <= 16) {
        akl_copy_ends(to, from, size, 16);
    } else if (size - 32 <= 32) {
        akl_copy_ends(to, from, size, 32);
    } else if (size - 4 <= 4) {
        akl_copy_ends(to, from, size, 4);
    } else if (size > 64) {
        memcpy(to, from, size);
    } else if (size) {
        akl_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
    return to + size;
}

AKL_INLINE unsigned char *akl_put(unsigned char *to, const void *value, size_t size)
{
    memcpy(to, value, size);
    return to + size;
}

AKL_INLINE const unsigned char *akl_take(void *value, const unsigned char *from, size_t size)
{
    memcpy(value, from, size);
    return from + size;
}

AKL_INLINE unsigned char *akl_put_sized(unsigned char *to, const ackline_bytes *bytes)
{
    const ackline_bytes copy = *bytes;
    const uint32_t size = (uint32_t)copy.size;

    return akl_copy(akl_put(to, &size, sizeof size), copy.data, copy.size);
}

AKL_INLINE const unsigned char *akl_take_sized(ackline_bytes *bytes, const unsigned char *from)
{
    uint32_t size;

    bytes->data = from = akl_take(&size, from, sizeof size);
    bytes->size = size;
    return from + size;
}

/* Writes `accepted_ns` and the extras at `to`, the end of the topic. Returns their end. */
AKL_INLINE unsigned char *akl_record_write_admission(unsigned char *to, uint32_t flags,
                                                     const ackline_message *message,
                                                     const akl_admission *admission)
{
    if (flags & AKL_RECORD_TIMED)
        to = akl_put(to, &admission->accepted_ns, sizeof(uint64_t));
    if (AKL_UNLIKELY(flags & AKL_RECORD_EXTRAS)) {
        const akl_extras extras = {admission->probe,
                                   admission->completion,
                                   message->timeout_ns,
                                   message->confirm_timeout_ns,
                                   message->timestamp_unix_ns,
                                   message->partition,
                                   message->flags};
        to = akl_put(to, &extras, sizeof extras);
    }
    return to;
}

/* The record's `sizes`, but for the mark. */
AKL_INLINE uint64_t akl_record_sizes(const ackline_message *message, akl_layout layout)
{
    return (uint64_t)layout.size << 32 | message->header_count << 24 | message->topic.size << 16 |
           message->id.size << 8;
}

/* Writes all of a measured message but its context and `sizes`. */
AKL_INLINE void akl_record_write(akl_record *record, const ackline_message *message,
                                 akl_layout layout, const akl_admission *admission)
{
    unsigned char *to = (unsigned char *)record + AKL_RECORD_FIXED_BYTES;

    record->token = message->token;
    record->flags = (uint8_t)layout.flags;
    to = akl_copy(to, message->id.data, message->id.size);
    to = akl_copy(to, message->topic.data, message->topic.size);
    to = akl_record_write_admission(to, layout.flags, message, admission);
    if (layout.flags & AKL_RECORD_KEY)
        to = akl_put_sized(to, &message->key);
    if (message->header_count) {
        const ackline_header *header = message->headers, *end = header + message->header_count;
        do
            to = akl_put_sized(akl_put_sized(to, &header->name), &header->value);
        while (++header != end);
    }
    if (message->body.size > 64)
        memcpy(to, message->body.data, message->body.size);
    else
        akl_copy(to, message->body.data, message->body.size);
}

AKL_INLINE bool akl_has_timeout(const ackline_message *message)
{
    return message->timeout_ns | message->confirm_timeout_ns;
}

/* A timeout of zero is none. */
AKL_INLINE uint64_t akl_end_of_timeout(uint64_t accepted_ns, uint64_t timeout_ns)
{
    return timeout_ns ? akl_add_saturating(accepted_ns, timeout_ns) : AKL_NEVER;
}

/* When it becomes too late to send; AKL_NEVER if it never does, or has already been expired. */
static inline uint64_t akl_record_expiry_ns(const akl_record *record)
{
    const uint32_t needed = AKL_RECORD_TIMED | AKL_RECORD_EXTRAS;
    const unsigned char *from = (const unsigned char *)record + akl_record_admission_offset(record);
    uint64_t accepted_ns;
    akl_extras extras;

    if ((record->flags & (needed | AKL_RECORD_EXPIRED)) != needed)
        return AKL_NEVER;
    akl_take(&extras, akl_take(&accepted_ns, from, sizeof accepted_ns), sizeof extras);
    return akl_least(akl_end_of_timeout(accepted_ns, extras.timeout_ns),
                     akl_end_of_timeout(accepted_ns, extras.confirm_timeout_ns));
}

/* What akl_record_read needs of a message before its first call, and after a record with extras. */
AKL_INLINE void akl_message_reset(ackline_message *message, const ackline_header *headers)
{
    *message = (ackline_message)ACKLINE_MESSAGE(.headers = headers);
}

/* Points `message` into the record, and into `headers`. It skips the fields that stay the same. */
AKL_INLINE akl_admission akl_record_read(const akl_record *record,
                                         const ackline_bytes *default_topic,
                                         ackline_message *message, ackline_header *headers)
{
    const uint64_t sizes = record->sizes;
    const uint32_t flags = record->flags;
    const size_t id_size = (uint8_t)(sizes >> 8), topic_size = (uint8_t)(sizes >> 16);
    const unsigned char *from = akl_record_names(record);
    akl_admission admission = {0};

    akl_record_read_context(record, &message->parent);
    message->token = record->token;
    message->id.data = from;
    message->id.size = id_size;
    message->topic.data = from += id_size;
    message->topic.size = topic_size;
    from += topic_size;
    if (!topic_size)
        message->topic = *default_topic;
    if (flags & AKL_RECORD_TIMED)
        from = akl_take(&admission.accepted_ns, from, sizeof admission.accepted_ns);

    if (AKL_UNLIKELY(flags & AKL_RECORD_EXTRAS)) {
        akl_extras extras;
        from = akl_take(&extras, from, sizeof extras);
        message->flags = extras.message_flags;
        message->timeout_ns = extras.timeout_ns;
        message->confirm_timeout_ns = extras.confirm_timeout_ns;
        message->timestamp_unix_ns = extras.timestamp_unix_ns;
        message->partition = extras.partition;
        admission.probe = extras.probe;
        admission.completion = extras.completion;
    }

    if (flags & AKL_RECORD_KEY)
        from = akl_take_sized(&message->key, from);
    else
        message->key = (ackline_bytes){from, 0};
    message->header_count = (uint8_t)(sizes >> 24);
    for (ackline_header *end = headers + message->header_count; headers != end; headers++)
        from = akl_take_sized(&headers->value, akl_take_sized(&headers->name, from));
    message->body.data = from;
    message->body.size = (size_t)((const unsigned char *)record + (sizes >> 32) - from);
    return admission;
}

#endif

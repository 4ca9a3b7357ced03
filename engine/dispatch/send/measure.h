/* Checking a caller's message against the limits, and finding the layout of its record. */
#ifndef ACKLINE_ENGINE_DISPATCH_SEND_MEASURE_H
#define ACKLINE_ENGINE_DISPATCH_SEND_MEASURE_H

#include "engine/base/headers.h"
#include "engine/dispatch/producer.h"

/* From akl_measure: a header stands for one of the message's fields. Begin again with akl_lift's
 * copy, which never gets this answer. */
#define AKL_NEEDS_LIFTING ACKLINE_DUPLICATE

typedef struct akl_lifted {
    ackline_message message;
    ackline_header headers[ACKLINE_MAX_HEADERS];
} akl_lifted;

/* NULL, with the last error set, if such a header is malformed. */
const ackline_message *akl_lift(const ackline_producer *producer, const ackline_message *message,
                                akl_lifted *out);

/* Names the fault of a message that akl_measure has refused, in the last error. Or there is none,
 * and it answers AKL_NEEDS_LIFTING. */
AKL_COLD ackline_status akl_explain_refusal(const ackline_producer *producer,
                                            const ackline_message *message);

/* Copies another version's message. NULL, with the last error set, if it cannot be read. */
AKL_COLD const ackline_message *akl_upgrade_message(const ackline_message *theirs,
                                                    ackline_message *ours);

/* The caller's message as this version's struct, which may be `spare`; or NULL, as above. */
AKL_INLINE const ackline_message *akl_read_message(const ackline_message *theirs,
                                                   ackline_message *spare)
{
    return AKL_LIKELY(theirs && theirs->struct_size == sizeof *theirs)
               ? theirs
               : akl_upgrade_message(theirs, spare);
}

/* For callers off the hot path: akl_read_message, akl_lift if need be, and akl_measure. */
ackline_status akl_read_and_measure(const ackline_producer *producer,
                                    const ackline_message **message, akl_lifted *spare,
                                    akl_layout *layout);

/* The fields that few messages have. */
ackline_status akl_check_extras(const ackline_producer *producer, const ackline_message *message);

/* Runs the transport's check on a message that names no topic. */
ackline_status akl_check_with_default_topic(const ackline_producer *producer,
                                            const ackline_message *message);

/* The top bit of some byte is set if, and only if, one of the eight is zero. */
AKL_INLINE uint64_t akl_nuls_in_word(const unsigned char *bytes)
{
    uint64_t word;

    memcpy(&word, bytes, sizeof word);
    return (word - UINT64_C(0x0101010101010101)) & ~word;
}

/* Most topics are short enough to test as a few overlapping words, for less than a call costs. */
AKL_INLINE bool akl_has_nul(ackline_bytes text)
{
    const unsigned char *bytes = text.data;
    const uint64_t top_bits = UINT64_C(0x8080808080808080);
    unsigned char halves[8];

    if (AKL_LIKELY(text.size >= 8 && text.size <= 24))
        return top_bits & (akl_nuls_in_word(bytes) | akl_nuls_in_word(bytes + text.size / 2 - 4) |
                           akl_nuls_in_word(bytes + text.size - 8));
    if (text.size >= 4 && text.size < 8) {
        memcpy(halves, bytes, 4);
        memcpy(halves + 4, bytes + text.size - 4, 4);
        return top_bits & akl_nuls_in_word(halves);
    }
    return text.size && memchr(bytes, 0, text.size);
}

AKL_INLINE bool akl_is_dangling(ackline_bytes bytes)
{
    return AKL_UNLIKELY(!bytes.data) && bytes.size;
}

AKL_INLINE bool akl_has_id_in_header(const ackline_producer *producer,
                                     const ackline_message *message)
{
    return AKL_UNLIKELY(!message->id.size) && akl_header_value(message, producer->id_header).size;
}

/* The bytes of a well-formed message that needs no lifting, or UINT64_MAX for any other. */
AKL_INLINE uint64_t akl_count_bytes(const ackline_producer *producer,
                                    const ackline_message *message)
{
    uint64_t bytes =
        message->id.size + message->topic.size + message->key.size + message->body.size;
    /* No ring holds 2^32 bytes, and sizes below that cannot make the sum wrap. */
    uint64_t size_bits = message->key.size | message->body.size;

    if (AKL_UNLIKELY((message->id.size | message->topic.size) > ACKLINE_MAX_ID_BYTES ||
                     akl_is_dangling(message->id) || akl_is_dangling(message->topic) ||
                     akl_is_dangling(message->key) || akl_is_dangling(message->body) ||
                     akl_has_nul(message->topic)))
        return UINT64_MAX;
    if (message->header_count &&
        AKL_UNLIKELY(message->header_count > ACKLINE_MAX_HEADERS || !message->headers))
        return UINT64_MAX;
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_header *header = &message->headers[i];
        if (AKL_UNLIKELY(akl_is_dangling(header->name) || akl_is_dangling(header->value) ||
                         akl_is_traceparent(header)))
            return UINT64_MAX;
        bytes += header->name.size + header->value.size;
        size_bits |= header->name.size | header->value.size;
    }
    return AKL_UNLIKELY(size_bits >> 32 || akl_has_id_in_header(producer, message)) ? UINT64_MAX
                                                                                    : bytes;
}

_Static_assert(ACKLINE_MAX_ID_BYTES == 255 && ACKLINE_MAX_TOPIC_BYTES == 255,
               "the two sizes are tested as one, and each is stored in a byte");

/* Runs every check, the transport's too, and names the fault in the last error. */
AKL_INLINE ackline_status akl_measure(const ackline_producer *producer,
                                      const ackline_message *message, akl_layout *layout)
{
    const uint64_t bytes = akl_count_bytes(producer, message);
    const uint64_t stored = bytes + message->header_count * AKL_HEADER_OVERHEAD;

    if (AKL_UNLIKELY(bytes > producer->max_bytes || stored > producer->max_stored_bytes)) {
        *layout = (akl_layout){0};
        return akl_explain_refusal(producer, message);
    }
    *layout = producer->empty_record;
    layout->size += (uint32_t)stored;
    if (message->key.size) {
        layout->flags |= AKL_RECORD_KEY;
        layout->size += sizeof(uint32_t);
    }
    if (AKL_UNLIKELY(message->flags | message->timeout_ns | message->confirm_timeout_ns |
                     message->timestamp_unix_ns)) {
        if (akl_check_extras(producer, message) != ACKLINE_OK)
            return ACKLINE_INVALID;
        akl_layout_add(layout, AKL_RECORD_TIMED | AKL_RECORD_EXTRAS);
    }

    if (!producer->transport.check)
        return ACKLINE_OK;
    const ackline_status status = AKL_LIKELY(message->topic.size)
                                      ? producer->transport.check(message, producer->state)
                                      : akl_check_with_default_topic(producer, message);
    return AKL_LIKELY(status == ACKLINE_OK) || status == ACKLINE_TOO_LARGE ? status
                                                                           : ACKLINE_INVALID;
}

#endif

/* Checking a caller's message against the limits, and finding the size of its record. */
#ifndef ACKLINE_ENGINE_DISPATCH_MEASURE_H
#define ACKLINE_ENGINE_DISPATCH_MEASURE_H

#include "engine/dispatch/producer.h"

typedef struct akl_measured {
    const ackline_message *message; /* the caller's, or `upgraded` if theirs is another version */
    uint32_t lines;
    bool is_extended;
    ackline_message upgraded;
} akl_measured;

/* Runs every check, the transport's too, and names the fault in the last error. */
ackline_status akl_measure(const ackline_producer *producer, const ackline_message *message,
                           bool needs_extras, akl_measured *out);

AKL_INLINE bool akl_word_has_nul(uint64_t word)
{
    return (word - UINT64_C(0x0101010101010101)) & ~word & UINT64_C(0x8080808080808080);
}

/* Most topics are short enough to test as two overlapping words, for less than a call costs. */
AKL_INLINE bool akl_has_nul(ackline_bytes text)
{
    const unsigned char *bytes = text.data;
    uint64_t first, last;
    uint32_t halves[2];

    if (text.size >= 8 && text.size <= 16) {
        memcpy(&first, bytes, 8);
        memcpy(&last, bytes + text.size - 8, 8);
        return akl_word_has_nul(first) || akl_word_has_nul(last);
    }
    if (text.size >= 4 && text.size < 8) {
        memcpy(&halves[0], bytes, 4);
        memcpy(&halves[1], bytes + text.size - 4, 4);
        return akl_word_has_nul((uint64_t)halves[0] << 32 | halves[1]);
    }
    return text.size && memchr(bytes, 0, text.size);
}

AKL_INLINE bool akl_is_dangling(ackline_bytes bytes)
{
    return !bytes.data && bytes.size;
}

/*
 * The lines for a good message that needs no extended record, on a plain producer. Zero for
 * any other, which akl_measure must then judge.
 */
AKL_INLINE uint32_t akl_measure_simple(const ackline_producer *producer,
                                       const ackline_message *message)
{
    if (AKL_UNLIKELY(message->struct_size != sizeof *message))
        return 0;
    if (AKL_UNLIKELY(message->flags | message->header_count | message->timeout_ns |
                     (message->id.size | message->topic.size | message->key.size) >> 8 |
                     message->body.size >> 30))
        return 0;
    if (AKL_UNLIKELY(akl_is_dangling(message->id) || akl_is_dangling(message->topic) ||
                     akl_is_dangling(message->key) || akl_is_dangling(message->body) ||
                     akl_has_nul(message->topic)))
        return 0;

    const size_t bytes =
        message->id.size + message->topic.size + message->key.size + message->body.size;
    return AKL_LIKELY(bytes <= producer->max_simple_bytes)
               ? (uint32_t)akl_record_lines(bytes, false)
               : 0;
}

#endif

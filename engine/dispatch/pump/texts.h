/*
 * Blocks for the texts that a slot has no room for: long ids and topics, and reasons for failure.
 *
 * Few messages need any, so they are pooled. Nobody gives a block back: it names the delivery that
 * took it, and is free once that delivery has left its slot. The pump takes blocks in a circle, and
 * adds a chunk when a lap finds more than half of them in use. A message takes at most three, so
 * `max_in_flight` bounds the pool.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_PUMP_TEXTS_H
#define ACKLINE_ENGINE_DISPATCH_PUMP_TEXTS_H

#include "engine/dispatch/slots.h"

#define AKL_TEXT_BYTES 256

typedef struct akl_text_chunk akl_text_chunk;

typedef struct akl_texts {
    const akl_environment *environment;
    const akl_slots *slots;
    akl_text_chunk *first, *current;
    uint32_t chunk_blocks, next;
    uint64_t blocks, passed_over; /* in all chunks; in use when this lap met them */
} akl_texts;

bool akl_texts_init(akl_texts *texts, const akl_environment *environment, const akl_slots *slots);
void akl_texts_destroy(akl_texts *texts);

/* AKL_TEXT_BYTES for the slot's present delivery. NULL if all are in use and there is no memory. */
void *akl_texts_take(akl_texts *texts, uint32_t slot);

/* Blocks are mostly taken in order, so the messages to come will use those a little further on. */
AKL_INLINE void akl_texts_prefetch(const void *block, bool to_write)
{
    const size_t ahead = 16 * AKL_TEXT_BYTES;

    for (size_t offset = ahead; offset < ahead + 3 * AKL_LINE; offset += AKL_LINE)
        if (to_write)
            akl_prefetch_to_write(block, offset);
        else
            akl_prefetch(block, offset);
}

#endif

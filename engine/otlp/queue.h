/*
 * The bounded queue between the threads that end spans and the one that exports them.
 *
 * A writer takes the next ticket with a CAS, fills that ticket's slot and marks it ready. It never
 * waits: with no free slot it gives up. One paused before its mark holds up only the reader.
 *
 * Slots are small, so that they lie close together in the cache. Each has an overflow area for the
 * rare larger span, which is otherwise never touched and so is not resident.
 */
#ifndef ACKLINE_ENGINE_OTLP_QUEUE_H
#define ACKLINE_ENGINE_OTLP_QUEUE_H

#include <stdatomic.h>

#include "span.h"

typedef struct akl_otlp_slot {
    _Atomic uint64_t filled; /* one more than the ticket whose span this is */
    size_t size;
    uint8_t bytes[560];
} akl_otlp_slot;

/* The engine's allocator does not align to cache lines, so gaps keep the writers apart. */
typedef struct akl_otlp_queue {
    akl_otlp_slot *slots;
    uint8_t (*overflow)[AKL_OTLP_MAX_SPAN_BYTES];
    uint64_t capacity;
    char before_head[128];
    _Atomic uint64_t head; /* tickets taken */
    _Atomic uint64_t refused;
    char before_tail[128];
    _Atomic uint64_t tail; /* tickets whose slots are free again */
    char after_tail[128];
} akl_otlp_queue;

#define AKL_OTLP_QUEUE_BYTES_PER_SPAN (sizeof(akl_otlp_slot) + AKL_OTLP_MAX_SPAN_BYTES)

/** `memory` has AKL_OTLP_QUEUE_BYTES_PER_SPAN for each of `capacity`. */
void akl_otlp_queue_init(akl_otlp_queue *queue, void *memory, uint64_t capacity);

/** Any thread. How many spans were ever queued, this one included; zero if it was refused. */
uint64_t akl_otlp_queue_push(akl_otlp_queue *queue, const ackline_span *span);

/** The reader only. Empty if the ticket is not taken, or its writer has not finished. */
ackline_bytes akl_otlp_queue_peek(akl_otlp_queue *queue, uint64_t ticket);

/** The reader only. Free the slots of all tickets below this one. */
void akl_otlp_queue_release(akl_otlp_queue *queue, uint64_t ticket);

/* Relaxed: these are counts, and publish nothing. */
static inline uint64_t akl_otlp_queue_taken(akl_otlp_queue *queue)
{
    return atomic_load_explicit(&queue->head, memory_order_relaxed);
}

static inline uint64_t akl_otlp_queue_refused(akl_otlp_queue *queue)
{
    return atomic_load_explicit(&queue->refused, memory_order_relaxed);
}

#endif

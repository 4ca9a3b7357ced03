#include "queue.h"

#include <string.h>

static uint8_t *bytes_of(const akl_otlp_queue *queue, akl_otlp_slot *slot)
{
    return slot->size <= sizeof slot->bytes ? slot->bytes : queue->overflow[slot - queue->slots];
}

void akl_otlp_queue_init(akl_otlp_queue *queue, void *memory, uint64_t capacity)
{
    akl_otlp_slot *slots = memory;
    *queue = (akl_otlp_queue){
        .slots = slots, .overflow = (void *)(slots + capacity), .capacity = capacity};
    for (uint64_t i = 0; i < capacity; i++)
        atomic_init(&slots[i].filled, 0);
}

uint64_t akl_otlp_queue_push(akl_otlp_queue *queue, const ackline_span *span)
{
    /* Relaxed: the ticket only picks a slot. The two named pairs order the slot's bytes. */
    uint64_t ticket = atomic_load_explicit(&queue->head, memory_order_relaxed);
    do {
        /* [span-slot-free] acquire: the reader has finished with the slot's last span. */
        if (ticket >= atomic_load_explicit(&queue->tail, memory_order_acquire) + queue->capacity) {
            atomic_fetch_add_explicit(&queue->refused, 1, memory_order_relaxed);
            return 0;
        }
    } while (!atomic_compare_exchange_weak_explicit(&queue->head, &ticket, ticket + 1,
                                                    memory_order_relaxed, memory_order_relaxed));

    akl_otlp_slot *slot = &queue->slots[ticket % queue->capacity];
    uint8_t encoded[AKL_OTLP_MAX_SPAN_BYTES];
    slot->size = akl_otlp_span_encode(encoded, span);
    memcpy(bytes_of(queue, slot), encoded, slot->size);
    /* [span-slot-filled] release: the reader must not see the mark before the span. */
    atomic_store_explicit(&slot->filled, ticket + 1, memory_order_release);
    return ticket + 1;
}

ackline_bytes akl_otlp_queue_peek(akl_otlp_queue *queue, uint64_t ticket)
{
    akl_otlp_slot *slot = &queue->slots[ticket % queue->capacity];
    /* [span-slot-filled] acquire: a matching mark makes the span visible. */
    if (atomic_load_explicit(&slot->filled, memory_order_acquire) != ticket + 1)
        return (ackline_bytes){0};
    return (ackline_bytes){bytes_of(queue, slot), slot->size};
}

void akl_otlp_queue_release(akl_otlp_queue *queue, uint64_t ticket)
{
    /* [span-slot-free] release: no writer may overwrite a span that is still being read. */
    atomic_store_explicit(&queue->tail, ticket, memory_order_release);
}

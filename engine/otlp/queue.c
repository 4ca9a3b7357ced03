#include "queue.h"

#define USUAL_RECORD_BYTES 448

/* A power of two would put every slot's first line in the same few cache sets. */
_Static_assert(sizeof(akl_otlp_slot) == 31 * 64, "an odd number of cache lines");

void akl_otlp_queue_init(akl_otlp_queue *queue, akl_otlp_slot *slots, uint64_t capacity)
{
    *queue = (akl_otlp_queue){.slots = slots, .capacity = capacity};
    for (uint64_t i = 0; i < capacity; i++)
        atomic_init(&slots[i].filled, 0);
}

uint64_t akl_otlp_queue_push(akl_otlp_queue *queue, const ackline_span *span)
{
    /* Relaxed: the ticket only picks a slot. The two named pairs order the slot's bytes. */
    uint64_t ticket = atomic_load_explicit(&queue->head, memory_order_relaxed);
    do {
        /* [span-slot-free] acquire: the reader has finished with the slot's last record. */
        if (ticket >= atomic_load_explicit(&queue->tail, memory_order_acquire) + queue->capacity) {
            atomic_fetch_add_explicit(&queue->refused, 1, memory_order_relaxed);
            return 0;
        }
    } while (!atomic_compare_exchange_weak_explicit(&queue->head, &ticket, ticket + 1,
                                                    memory_order_relaxed, memory_order_relaxed));

    akl_otlp_slot *slot = &queue->slots[ticket % queue->capacity];
    akl_otlp_record_write(&slot->record, span);
    /* [span-slot-filled] release: the reader must not see the mark before the record. */
    atomic_store_explicit(&slot->filled, ticket + 1, memory_order_release);
    return ticket + 1;
}

const akl_otlp_record *akl_otlp_queue_peek(akl_otlp_queue *queue, uint64_t ticket)
{
    akl_otlp_slot *slot = &queue->slots[ticket % queue->capacity];
    /* [span-slot-filled] acquire: a matching mark makes the record visible. */
    if (atomic_load_explicit(&slot->filled, memory_order_acquire) != ticket + 1)
        return NULL;

    /* Another core wrote the next record, and its fields can only be read one after another. */
    const char *next = (const char *)&queue->slots[(ticket + 1) % queue->capacity];
    for (size_t offset = 0; offset < USUAL_RECORD_BYTES; offset += 64)
        __builtin_prefetch(next + offset);
    return &slot->record;
}

void akl_otlp_queue_release(akl_otlp_queue *queue, uint64_t ticket)
{
    /* [span-slot-free] release: no writer may overwrite a record that is still being read. */
    atomic_store_explicit(&queue->tail, ticket, memory_order_release);
}

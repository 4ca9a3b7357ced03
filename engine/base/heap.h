/* A binary min-heap of nodes that are embedded in the caller's own structs. Not thread-safe. */
#ifndef ACKLINE_ENGINE_BASE_HEAP_H
#define ACKLINE_ENGINE_BASE_HEAP_H

#include <stddef.h>
#include <stdint.h>

#define AKL_CONTAINER_OF(pointer, type, member)                                                    \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

typedef struct akl_heap_node {
    uint64_t key;
    uint64_t arrival; /* equal keys leave in the order they came */
    size_t index;
} akl_heap_node;

typedef struct akl_heap {
    akl_heap_node **nodes; /* the caller's array, with room for every push */
    size_t count;
    uint64_t arrivals;
} akl_heap;

void akl_heap_push(akl_heap *heap, akl_heap_node *node, uint64_t key);
void akl_heap_remove(akl_heap *heap, akl_heap_node *node);

static inline akl_heap_node *akl_heap_least(const akl_heap *heap)
{
    return heap->count ? heap->nodes[0] : NULL;
}

#endif

#include "engine/base/heap.h"

#include <stdbool.h>

static bool precedes(const akl_heap_node *a, const akl_heap_node *b)
{
    return a->key != b->key ? a->key < b->key : a->arrival < b->arrival;
}

static void place(akl_heap *heap, akl_heap_node *node, size_t index)
{
    heap->nodes[index] = node;
    node->index = index;
}

/* Moves the hole up or down to where `node` belongs. */
static void fill_hole(akl_heap *heap, akl_heap_node *node, size_t hole)
{
    while (hole && precedes(node, heap->nodes[(hole - 1) / 2])) {
        place(heap, heap->nodes[(hole - 1) / 2], hole);
        hole = (hole - 1) / 2;
    }
    for (size_t child; (child = 2 * hole + 1) < heap->count; hole = child) {
        if (child + 1 < heap->count && precedes(heap->nodes[child + 1], heap->nodes[child]))
            child++;
        if (!precedes(heap->nodes[child], node))
            break;
        place(heap, heap->nodes[child], hole);
    }
    place(heap, node, hole);
}

void akl_heap_push(akl_heap *heap, akl_heap_node *node, uint64_t key)
{
    node->key = key;
    node->arrival = heap->arrivals++;
    fill_hole(heap, node, heap->count++);
}

void akl_heap_remove(akl_heap *heap, akl_heap_node *node)
{
    akl_heap_node *last = heap->nodes[--heap->count];
    if (last != node)
        fill_hole(heap, last, node->index);
}

/*
 * The memory that the shaken core sees. Each atomic step is a point where threads may switch. An
 * atomic store waits in its thread's buffer, as on x86, so a missing fence shows.
 */
#ifndef ACKLINE_TESTS_SHAKE_MEMORY_H
#define ACKLINE_TESTS_SHAKE_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An atomic object, and the line that touches it. */
typedef struct shake_cell {
    void *address;
    size_t size;
    const char *file;
    int line;
} shake_cell;

uint64_t shake_load(shake_cell cell);
void shake_store(shake_cell cell, uint64_t value, bool is_seq_cst);
uint64_t shake_update(shake_cell cell, char operation, uint64_t operand);
bool shake_compare_exchange(shake_cell cell, void *expected, uint64_t desired, bool is_weak);
void shake_fence(bool is_seq_cst);

/* Empties the calling thread's buffer, as a lock or a system call does. */
void shake_drain_stores(void);

/* An allocator that reuses nothing within a run, so that a use after free shows. */
void *shake_allocate(size_t size, size_t alignment, void *user);
void shake_release(void *memory, void *user);

void shake_memory_begin(void);
/* Fails on a leak, or on a write to freed memory. */
void shake_memory_end(void);

#endif

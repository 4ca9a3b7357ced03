/* An allocator that counts, and that can be told to fail. */
#ifndef ACKLINE_TESTS_ALLOCATOR_H
#define ACKLINE_TESTS_ALLOCATOR_H

#include <ackline/engine.h>
#include <stdatomic.h>

typedef struct allocation_counts {
    _Atomic uint64_t calls;     /* refused ones too */
    _Atomic int64_t live;       /* blocks not yet released */
    _Atomic uint64_t fail_from; /* refuse this call (the first is 1) and all later; zero: none */
    _Atomic uint64_t fail_only; /* refuse just this call; zero: none */
} allocation_counts;

/* Its memory is filled with a pattern, so code that expects zeros is caught. */
ackline_allocator counting_allocator(allocation_counts *counts);

#endif

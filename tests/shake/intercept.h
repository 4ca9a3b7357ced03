/* Forced on each of the core's files: sends its atomic steps to memory.c. */
#ifndef ACKLINE_TESTS_SHAKE_INTERCEPT_H
#define ACKLINE_TESTS_SHAKE_INTERCEPT_H

#include <stdatomic.h>

#include "tests/shake/memory.h"

/* The scheduler swaps this section's contents along with the stack. */
#define _Thread_local __attribute__((section("shake_thread_locals")))

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_exchange_explicit
#undef atomic_fetch_add_explicit
#undef atomic_fetch_sub_explicit
#undef atomic_fetch_and_explicit
#undef atomic_fetch_or_explicit
#undef atomic_fetch_xor_explicit
#undef atomic_compare_exchange_strong_explicit
#undef atomic_compare_exchange_weak_explicit
#undef atomic_thread_fence

#define SHAKE_CELL(object) ((shake_cell){(void *)(object), sizeof *(object), __FILE__, __LINE__})
/* The comma takes _Atomic and const off the type. */
#define SHAKE_AS_VALUE_OF(object) (__typeof__((void)0, *(object)))
#define SHAKE_UPDATE(object, operation, operand)                                                   \
    (SHAKE_AS_VALUE_OF(object) shake_update(SHAKE_CELL(object), operation, (uint64_t)(operand)))

#define atomic_load_explicit(object, order)                                                        \
    (SHAKE_AS_VALUE_OF(object) shake_load(SHAKE_CELL(object)))
#define atomic_store_explicit(object, value, order)                                                \
    shake_store(SHAKE_CELL(object), (uint64_t)(value), (order) == memory_order_seq_cst)
#define atomic_exchange_explicit(object, value, order) SHAKE_UPDATE(object, '=', value)
#define atomic_fetch_add_explicit(object, value, order) SHAKE_UPDATE(object, '+', value)
#define atomic_fetch_sub_explicit(object, value, order) SHAKE_UPDATE(object, '-', value)
#define atomic_fetch_and_explicit(object, value, order) SHAKE_UPDATE(object, '&', value)
#define atomic_fetch_or_explicit(object, value, order) SHAKE_UPDATE(object, '|', value)
#define atomic_fetch_xor_explicit(object, value, order) SHAKE_UPDATE(object, '^', value)
#define atomic_compare_exchange_strong_explicit(object, expected, desired, success, failure)       \
    shake_compare_exchange(SHAKE_CELL(object), expected, (uint64_t)(desired), false)
#define atomic_compare_exchange_weak_explicit(object, expected, desired, success, failure)         \
    shake_compare_exchange(SHAKE_CELL(object), expected, (uint64_t)(desired), true)
#define atomic_thread_fence(order) shake_fence((order) == memory_order_seq_cst)

#endif

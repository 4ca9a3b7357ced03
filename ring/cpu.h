/* What the lock-free code needs from the compiler and the processor. */
#ifndef ACKLINE_RING_CPU_H
#define ACKLINE_RING_CPU_H

#include <stdatomic.h>
#include <stddef.h>

#define AKL_LINE 64
/* Fields with different writers stand two lines apart, since processors fetch lines in pairs. */
#define AKL_APART _Alignas(2 * AKL_LINE)

#define AKL_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define AKL_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define AKL_INLINE static inline __attribute__((always_inline))
#define AKL_COLD __attribute__((cold, noinline))

#if defined(__SANITIZE_THREAD__)
#define AKL_TSAN 1
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define AKL_TSAN 1
#endif
#endif

AKL_INLINE void akl_pause(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#else
    atomic_signal_fence(memory_order_seq_cst);
#endif
}

/* The offset may lead past the end of the object: a prefetch never faults. */
AKL_INLINE void akl_prefetch(const void *base, size_t offset)
{
    __builtin_prefetch((const char *)base + offset);
}

AKL_INLINE void akl_prefetch_to_write(const void *base, size_t offset)
{
#ifdef __x86_64__
    /* The builtin asks for a shared copy unless the whole build targets newer processors. */
    __asm__ __volatile__("prefetchw %a0" : : "p"((const char *)base + offset));
#else
    __builtin_prefetch((const char *)base + offset, 1);
#endif
}

/* Orders earlier stores before later loads, as each side of a sleep and wake-up must. */
AKL_INLINE void akl_fence(void)
{
#ifdef AKL_TSAN
    /* ThreadSanitizer has no model of fences, and GCC warns of each. */
    __sync_synchronize();
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* akl_fence, just after an atomic read-modify-write. On x86 that was itself a full fence. */
AKL_INLINE void akl_fence_after_rmw(void)
{
#if defined(__x86_64__) || defined(__i386__)
    atomic_signal_fence(memory_order_seq_cst);
#else
    akl_fence();
#endif
}

#endif

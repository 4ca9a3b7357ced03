/*
 * An exact count that many threads add to. It begins as one word, and can be spread over a word for
 * each processor, so that a storm of trips does not pass one cache line around.
 *
 * Relaxed but for the pointer: each word orders its own additions against its sealing.
 */
#ifndef ACKLINE_ENGINE_BREAKER_TALLY_H
#define ACKLINE_ENGINE_BREAKER_TALLY_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

#include "ring/cpu.h"

#define AKL_TALLY_STRIPES 16
#define AKL_TALLY_SEALED (UINT64_C(1) << 63)

typedef struct akl_tally_stripe {
    AKL_APART _Atomic uint64_t count;
} akl_tally_stripe;

typedef struct akl_tally {
    _Atomic uint64_t count;
    _Atomic(akl_tally_stripe *) stripes;
} akl_tally;

AKL_INLINE akl_tally_stripe *akl_tally_stripes(const akl_tally *tally)
{
    /* [tally-stripes] acquire: they have been zeroed. */
    return atomic_load_explicit(&tally->stripes, memory_order_acquire);
}

static inline void akl_tally_spread(akl_tally *tally, akl_tally_stripe *zeroed)
{
    /* [tally-stripes] release. */
    atomic_store_explicit(&tally->stripes, zeroed, memory_order_release);
}

/* False, and not counted, once the tally is sealed. */
AKL_INLINE bool akl_tally_add(akl_tally *tally)
{
    akl_tally_stripe *stripes = akl_tally_stripes(tally);
    _Atomic uint64_t *word =
        stripes ? &stripes[(unsigned)sched_getcpu() % AKL_TALLY_STRIPES].count : &tally->count;
    return !(atomic_fetch_add_explicit(word, 1, memory_order_relaxed) & AKL_TALLY_SEALED);
}

/* Zero once it is sealed. */
static inline uint64_t akl_tally_read(const akl_tally *tally)
{
    const akl_tally_stripe *stripes = akl_tally_stripes(tally);
    uint64_t sum = atomic_load_explicit(&tally->count, memory_order_relaxed), bits = sum;

    for (int i = 0; stripes && i < AKL_TALLY_STRIPES; i++) {
        const uint64_t count = atomic_load_explicit(&stripes[i].count, memory_order_relaxed);
        sum += count;
        bits |= count;
    }
    return bits & AKL_TALLY_SEALED ? 0 : sum;
}

/* Returns the final count. Must not overlap akl_tally_spread. */
static inline uint64_t akl_tally_seal(akl_tally *tally)
{
    akl_tally_stripe *stripes = akl_tally_stripes(tally);
    uint64_t sum = atomic_fetch_or_explicit(&tally->count, AKL_TALLY_SEALED, memory_order_relaxed);

    for (int i = 0; stripes && i < AKL_TALLY_STRIPES; i++)
        sum += atomic_fetch_or_explicit(&stripes[i].count, AKL_TALLY_SEALED, memory_order_relaxed);
    return sum;
}

#endif

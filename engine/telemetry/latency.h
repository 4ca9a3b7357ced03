/* A histogram of the time from acceptance to confirmation. */
#ifndef ACKLINE_ENGINE_TELEMETRY_LATENCY_H
#define ACKLINE_ENGINE_TELEMETRY_LATENCY_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define AKL_LATENCY_BOUNDS 13

/* Inclusive upper bounds, two a decade from 10 microseconds to 10 seconds. */
static const uint64_t akl_latency_bounds_ns[AKL_LATENCY_BOUNDS] = {
    10000,    30000,     100000,    300000,     1000000,    3000000,    10000000,
    30000000, 100000000, 300000000, 1000000000, 3000000000, 10000000000};

typedef struct akl_latency {
    _Atomic uint64_t counts[AKL_LATENCY_BOUNDS + 1]; /* not cumulative; the last has no bound */
    _Atomic uint64_t sum_ns;
} akl_latency;

static inline void akl_latency_record(akl_latency *latency, uint64_t elapsed_ns)
{
    size_t bucket = 0;
    while (bucket < AKL_LATENCY_BOUNDS && elapsed_ns > akl_latency_bounds_ns[bucket])
        bucket++;
    /* Relaxed: counts. */
    atomic_fetch_add_explicit(&latency->counts[bucket], 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&latency->sum_ns, elapsed_ns, memory_order_relaxed);
}

#endif

/* Percentiles of any number of durations, in fixed memory, to within 1%. Not thread-safe. */
#ifndef AKL_COMMAND_HISTOGRAM_H
#define AKL_COMMAND_HISTOGRAM_H

#include <stdint.h>

/* Each power of two is cut into 2^7 equal buckets. */
#define AKL_HISTOGRAM_PRECISION_BITS 7
#define AKL_HISTOGRAM_BUCKETS ((65 - AKL_HISTOGRAM_PRECISION_BITS) << AKL_HISTOGRAM_PRECISION_BITS)

/** Zero is empty. */
typedef struct akl_histogram {
    uint64_t count, max;
    uint64_t buckets[AKL_HISTOGRAM_BUCKETS];
} akl_histogram;

void akl_histogram_add(akl_histogram *histogram, uint64_t value);
void akl_histogram_merge(akl_histogram *into, const akl_histogram *from);

/** A value that at least `share` (0 to 1) of those added do not exceed; zero if there are none. */
uint64_t akl_histogram_percentile(const akl_histogram *histogram, double share);

/** How many of those added are below `value`, to within the same 1%. */
uint64_t akl_histogram_count_below(const akl_histogram *histogram, uint64_t value);

#endif

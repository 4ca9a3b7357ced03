#include "command/histogram.h"

#define BITS AKL_HISTOGRAM_PRECISION_BITS
#define STEPS (1U << BITS)

static unsigned bucket_of(uint64_t value)
{
    unsigned shift = 63U - BITS - (unsigned)__builtin_clzll(value | STEPS);
    return shift * STEPS + (unsigned)(value >> shift);
}

static uint64_t highest_in(unsigned bucket)
{
    unsigned shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((uint64_t)(bucket - shift * STEPS + 1) << shift) - 1;
}

void akl_histogram_add(akl_histogram *histogram, uint64_t value)
{
    histogram->buckets[bucket_of(value)]++;
    histogram->count++;
    if (value > histogram->max)
        histogram->max = value;
}

void akl_histogram_merge(akl_histogram *into, const akl_histogram *from)
{
    for (unsigned i = 0; i < AKL_HISTOGRAM_BUCKETS; i++)
        into->buckets[i] += from->buckets[i];
    into->count += from->count;
    if (from->max > into->max)
        into->max = from->max;
}

uint64_t akl_histogram_percentile(const akl_histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (unsigned i = 0; i < AKL_HISTOGRAM_BUCKETS; i++) {
        seen += histogram->buckets[i];
        if (seen > 0 && (double)seen >= share * (double)histogram->count)
            return highest_in(i) < histogram->max ? highest_in(i) : histogram->max;
    }
    return 0;
}

uint64_t akl_histogram_count_below(const akl_histogram *histogram, uint64_t value)
{
    if (value > histogram->max)
        return histogram->count;
    uint64_t count = 0;
    for (unsigned i = 0; i < bucket_of(value); i++)
        count += histogram->buckets[i];
    return count;
}

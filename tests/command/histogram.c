#include "command/histogram.h"

#include <criterion/criterion.h>

static akl_histogram histogram;

Test(histogram, percentiles_are_at_most_one_percent_high)
{
    static akl_histogram odd;
    for (uint64_t i = 1; i <= 1000; i++)
        akl_histogram_add(i % 2 ? &odd : &histogram, i * 12345);
    akl_histogram_merge(&histogram, &odd);

    for (uint64_t eighths = 1; eighths <= 8; eighths++) {
        uint64_t exact = eighths * 125 * 12345;
        uint64_t found = akl_histogram_percentile(&histogram, (double)eighths / 8);
        cr_expect(found >= exact && found <= exact + exact / 100);
    }
}

Test(histogram, the_ends_of_the_range_are_exact)
{
    cr_expect_eq(akl_histogram_percentile(&histogram, 0.5), 0);
    akl_histogram_add(&histogram, 0);
    akl_histogram_add(&histogram, 255);
    akl_histogram_add(&histogram, UINT64_MAX);
    cr_expect_eq(akl_histogram_percentile(&histogram, 0.3), 0);
    cr_expect_eq(akl_histogram_percentile(&histogram, 0.6), 255);
    cr_expect_eq(akl_histogram_percentile(&histogram, 1), UINT64_MAX);
}

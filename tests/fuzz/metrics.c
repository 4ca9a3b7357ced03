/* Merging metrics texts. A result can be merged again, and that changes nothing. */
#include "tests/fuzz/fuzz.h"

#include <ackline/metrics.h>

static ackline_status compare(ackline_bytes text, void *expected)
{
    assert(is_same(text, *(ackline_bytes *)expected));
    return ACKLINE_OK;
}

static ackline_status merge_again(ackline_bytes text, void *user)
{
    (void)user;
    const ackline_status status = ackline_metrics_merge(&text, 1, NULL, 0, compare, &text);
    assert(status == ACKLINE_OK);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const ackline_bytes text = {data, size};
    const ackline_status status = ackline_metrics_merge(&text, 1, &text, 1, merge_again, NULL);

    assert(status == ACKLINE_OK || status == ACKLINE_INVALID);
    return 0;
}

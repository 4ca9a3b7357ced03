/* OpenTelemetry's name=value lists. Each name of an accepted list is there once. */
#include "tests/fuzz/fuzz.h"

#include "engine/otlp/pairs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static akl_otlp_pairs pairs;
    char *list = as_string(data, size);

    if (akl_otlp_pairs_parse("the list", list, &pairs) == ACKLINE_OK) {
        assert(pairs.count <= AKL_OTLP_MAX_PAIRS);
        for (size_t i = 0; i < pairs.count; i++)
            assert(*pairs.items[i].name &&
                   akl_otlp_pairs_find(&pairs, pairs.items[i].name) == pairs.items[i].value);
    }
    free(list);
    return 0;
}

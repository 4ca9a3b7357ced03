/* What the fuzz targets share. A broken promise is an assertion. */
#ifndef ACKLINE_TESTS_FUZZ_FUZZ_H
#define ACKLINE_TESTS_FUZZ_FUZZ_H

#undef NDEBUG
#include <ackline/extension.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool is_same(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* The input up to its first NUL, to be freed. */
static inline char *as_string(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    assert(text);
    return text;
}

#endif

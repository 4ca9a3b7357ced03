/* A stored row's headers and context. Whatever decodes is encoded, and decodes the same again. */
#include "tests/fuzz/fuzz.h"

#include "engine/outbox/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const ackline_bytes stored = {data, size};
    ackline_header headers[ACKLINE_MAX_HEADERS], again[ACKLINE_MAX_HEADERS];
    ackline_span_context context;
    size_t count, count_again;

    akl_context_decode(stored, &context);
    if (!akl_headers_decode(stored, headers, &count) || !count)
        return 0;

    const size_t encoded_size = akl_headers_encoded_size(headers, count);
    char *encoded = malloc(encoded_size);
    assert(encoded && encoded_size <= size);
    akl_headers_encode(headers, count, encoded);
    const bool decodes =
        akl_headers_decode((ackline_bytes){encoded, encoded_size}, again, &count_again);
    assert(decodes && count_again == count);
    for (size_t i = 0; i < count; i++)
        assert(is_same(headers[i].name, again[i].name) &&
               is_same(headers[i].value, again[i].value));
    free(encoded);
    return 0;
}

/* Comparing and copying ackline_bytes, whose data may be NULL when they are empty. */
#ifndef ACKLINE_ENGINE_BASE_BYTES_H
#define ACKLINE_ENGINE_BASE_BYTES_H

#include <ackline/base.h>
#include <string.h>

static inline bool akl_bytes_equal(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool akl_same_ends(const char *a, const char *b, size_t size, size_t end)
{
    return memcmp(a, b, end) == 0 && memcmp(a + size - end, b + size - end, end) == 0;
}

/* For a hot path: a topic costs less to compare as two overlapping pieces than by a call. */
static inline bool akl_same_bytes(const void *a, const void *b, size_t size)
{
    return size - 16 <= 16 ? akl_same_ends(a, b, size, 16)
           : size - 8 <= 8 ? akl_same_ends(a, b, size, 8)
           : size - 4 <= 4 ? akl_same_ends(a, b, size, 4)
                           : !size || memcmp(a, b, size) == 0;
}

/* As memcmp, with a prefix first. */
static inline int akl_bytes_compare(ackline_bytes a, ackline_bytes b)
{
    const size_t shared = a.size < b.size ? a.size : b.size;
    const int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Copies them to `*cursor`, which moves past them, and returns the copy. */
static inline ackline_bytes akl_bytes_append(char **cursor, ackline_bytes bytes)
{
    const ackline_bytes copy = {*cursor, bytes.size};
    if (bytes.size)
        *cursor = mempcpy(*cursor, bytes.data, bytes.size);
    return copy;
}

#endif

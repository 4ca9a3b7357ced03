/* Comparing and copying ackline_bytes, whose data may be NULL when they are empty. */
#ifndef ACKLINE_ENGINE_BASE_BYTES_H
#define ACKLINE_ENGINE_BASE_BYTES_H

#include <ackline/base.h>
#include <string.h>

static inline bool akl_bytes_equal(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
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

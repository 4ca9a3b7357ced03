/* Making any bytes fit for a format that insists on UTF-8. Link utf8proc. */
#ifndef ACKLINE_ENGINE_BASE_UTF8_H
#define ACKLINE_ENGINE_BASE_UTF8_H

#include <ackline/base.h>
#include <string.h>
#include <utf8proc.h>

#define AKL_UTF8_REPLACEMENT "\xEF\xBF\xBD"
#define AKL_UTF8_GROWTH (sizeof AKL_UTF8_REPLACEMENT - 1)

/* Copies `text` with U+FFFD for each stray byte, and returns the size of the copy. `out` needs
 * AKL_UTF8_GROWTH times the size of `text`. */
static inline size_t akl_utf8_repair(void *out, ackline_bytes text)
{
    uint8_t *to = out;
    for (size_t at = 0; at < text.size;) {
        const uint8_t *from = (const uint8_t *)text.data + at;
        utf8proc_int32_t character;
        const utf8proc_ssize_t size =
            utf8proc_iterate(from, (utf8proc_ssize_t)(text.size - at), &character);
        to = size > 0 ? mempcpy(to, from, (size_t)size)
                      : mempcpy(to, AKL_UTF8_REPLACEMENT, AKL_UTF8_GROWTH);
        at += size > 0 ? (size_t)size : 1;
    }
    return (size_t)(to - (uint8_t *)out);
}

#endif

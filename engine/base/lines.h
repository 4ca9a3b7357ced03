/*
 * What a line of text is, for `ackline send` and nginx's split=lines. Lines end at LF. Their CRs
 * and byte-order marks are dropped, and blank ones are skipped. All other bytes pass unchanged.
 */
#ifndef ACKLINE_ENGINE_BASE_LINES_H
#define ACKLINE_ENGINE_BASE_LINES_H

#include <ackline/base.h>
#include <string.h>

#define AKL_UTF8_MARK "\xef\xbb\xbf"

/* Files that were joined with cat have marks in the middle, so any line may start with one. */
static inline ackline_bytes akl_line_trim(const char *text, size_t size)
{
    const size_t mark_size = strlen(AKL_UTF8_MARK);
    if (size >= mark_size && memcmp(text, AKL_UTF8_MARK, mark_size) == 0) {
        text += mark_size;
        size -= mark_size;
    }
    while (size > 0 && text[size - 1] == '\r')
        size--;
    return (ackline_bytes){text, size};
}

/* The rest take a trimmed line. */

static inline bool akl_line_is_blank(ackline_bytes line)
{
    const char *text = line.data;
    for (size_t i = 0; i < line.size; i++)
        if (text[i] != ' ' && text[i] != '\t')
            return false;
    return true;
}

/* UTF-16, UTF-32 or gzip. Cut at each LF, it would go out as garbage that the broker acks. */
static inline bool akl_line_starts_binary(ackline_bytes first_line)
{
    static const char marks[][2] = {{'\xff', '\xfe'}, {'\xfe', '\xff'}, {'\x1f', '\x8b'}};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (first_line.size >= sizeof *marks && !memcmp(first_line.data, marks[i], sizeof *marks))
            return true;
    return memchr(first_line.data, '\0', first_line.size) != NULL;
}

/* For a text that has no LF: whether it is several lines all the same. */
static inline bool akl_line_has_cr_ends(ackline_bytes only_line)
{
    return memchr(only_line.data, '\r', only_line.size) != NULL;
}

#endif

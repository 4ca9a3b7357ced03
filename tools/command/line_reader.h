/*
 * Lines from a descriptor, in bounded memory. It never waits unless told to read, so that its
 * caller can watch other things too.
 *
 * engine/base/lines.h has the rules. A file whose first line is not text is refused whole.
 */
#ifndef AKL_COMMAND_LINE_READER_H
#define AKL_COMMAND_LINE_READER_H

#include <ackline/base.h>

typedef struct akl_line_reader akl_line_reader;

typedef enum akl_read {
    AKL_READ_OK,
    AKL_READ_BAD,     /* ackline_last_error says why; later lines still come */
    AKL_READ_STARVED, /* call fill once the descriptor is readable */
    AKL_READ_END,
} akl_read;

/** The descriptor stays the caller's. */
akl_line_reader *akl_line_reader_create(int fd, size_t max_line_bytes);
void akl_line_reader_destroy(akl_line_reader *reader);

/** `*line` is valid until the next call on the reader. */
akl_read akl_line_reader_next(akl_line_reader *reader, ackline_bytes *line);

/** In place of akl_line_reader_next: all the bytes, unchanged, as line 1. */
akl_read akl_line_reader_whole(akl_line_reader *reader, ackline_bytes *file);

/** Read once. Only after AKL_READ_STARVED. */
void akl_line_reader_fill(akl_line_reader *reader);

/** Drop the rest: the next answer is AKL_READ_END. */
void akl_line_reader_abandon(akl_line_reader *reader);

/** The number, from 1, of the last line given, refused or skipped. */
uint64_t akl_line_reader_number(const akl_line_reader *reader);

/** True if it has read bytes that it has not yet given out. */
bool akl_line_reader_holds_bytes(const akl_line_reader *reader);

#endif

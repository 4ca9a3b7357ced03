#include "command/line_reader.h"

#include "command/console.h"
#include "engine/base/lines.h"

#include <ackline/extension.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)64 * 1024)

struct akl_line_reader {
    int fd;
    size_t max_line_bytes;
    uint64_t number;
    const char *fatal; /* why no more can be read, until that is reported */
    bool at_end;
    bool is_skipping; /* through the rest of a line that is too long */
    bool has_begun;   /* a line that is not blank has come */

    char *text; /* start <= scanned <= end <= capacity; no LF lies in [start, scanned) */
    size_t start, scanned, end, capacity;
};

akl_line_reader *akl_line_reader_create(int fd, size_t max_line_bytes)
{
    akl_line_reader *reader = akl_must(calloc(1, sizeof *reader));
    reader->fd = fd;
    reader->max_line_bytes = max_line_bytes;
    reader->capacity = 2 * CHUNK_BYTES;
    reader->text = akl_must(malloc(reader->capacity));
    return reader;
}

void akl_line_reader_destroy(akl_line_reader *reader)
{
    free(reader->text);
    free(reader);
}

void akl_line_reader_abandon(akl_line_reader *reader)
{
    reader->at_end = true;
    reader->start = reader->scanned = reader->end = 0;
}

static void make_room(akl_line_reader *reader)
{
    if (reader->start > 0)
        memmove(reader->text, reader->text + reader->start, reader->end - reader->start);
    reader->scanned -= reader->start;
    reader->end -= reader->start;
    reader->start = 0;
    if (reader->capacity - reader->end < CHUNK_BYTES) {
        reader->capacity *= 2;
        reader->text = akl_must(realloc(reader->text, reader->capacity));
    }
}

void akl_line_reader_fill(akl_line_reader *reader)
{
    make_room(reader);
    ssize_t got = read(reader->fd, reader->text + reader->end, CHUNK_BYTES);
    if (got >= 0) {
        reader->end += (size_t)got;
        reader->at_end = got == 0;
    } else if (errno != EINTR && errno != EAGAIN) {
        reader->fatal = strerror(errno);
        akl_line_reader_abandon(reader);
    }
}

static akl_read refuse_long_line(const akl_line_reader *reader)
{
    ackline_set_error(ACKLINE_TOO_LARGE, "the line is too large: the limit is %zu bytes",
                      reader->max_line_bytes);
    return AKL_READ_BAD;
}

static akl_read refuse(const char *why)
{
    ackline_set_error(ACKLINE_INVALID, "%s", why);
    return AKL_READ_BAD;
}

static akl_read check(akl_line_reader *reader, ackline_bytes line, bool is_whole_file)
{
    const bool is_first = !reader->has_begun;
    reader->has_begun = true;
    if (is_first && akl_line_starts_binary(line)) {
        akl_line_reader_abandon(reader);
        return refuse("the file is not UTF-8 text, so none of it was used: convert UTF-16 with "
                      "iconv, unpack it if it is compressed, or send it whole with --format raw");
    }
    if (line.size > reader->max_line_bytes)
        return refuse_long_line(reader);
    if (is_whole_file && akl_line_has_cr_ends(line))
        return refuse("the file's lines end with CR alone; convert it with tr '\\r' '\\n'");
    return AKL_READ_OK;
}

/* Past the limit even without a mark and a CR. */
static bool is_surely_too_long(const akl_line_reader *reader, size_t size)
{
    return size > reader->max_line_bytes + strlen(AKL_UTF8_MARK "\r");
}

/* No LF is in sight. Drop what is held once it is too long. */
static akl_read await_line_end(akl_line_reader *reader)
{
    reader->scanned = reader->end;
    if (!reader->is_skipping && !is_surely_too_long(reader, reader->end - reader->start))
        return AKL_READ_STARVED;
    reader->start = reader->end;
    if (reader->is_skipping)
        return AKL_READ_STARVED;
    reader->is_skipping = true;
    reader->number++;
    return refuse_long_line(reader);
}

static akl_read report_fatal(akl_line_reader *reader)
{
    const char *why = reader->fatal;
    reader->fatal = NULL;
    reader->number++;
    return refuse(why);
}

akl_read akl_line_reader_whole(akl_line_reader *reader, ackline_bytes *file)
{
    if (reader->fatal)
        return report_fatal(reader);
    if (reader->number > 0)
        return AKL_READ_END;
    const bool fits = reader->end <= reader->max_line_bytes;
    if (fits && !reader->at_end)
        return AKL_READ_STARVED;
    reader->number++;
    *file = (ackline_bytes){reader->text, reader->end};
    akl_line_reader_abandon(reader);
    if (fits)
        return AKL_READ_OK;
    ackline_set_error(ACKLINE_TOO_LARGE, "the file is too large: max_message_bytes is %zu",
                      reader->max_line_bytes);
    return AKL_READ_BAD;
}

akl_read akl_line_reader_next(akl_line_reader *reader, ackline_bytes *line)
{
    if (reader->fatal)
        return report_fatal(reader);
    while (reader->start < reader->end) {
        const char *text = reader->text + reader->start;
        const char *lf =
            memchr(reader->text + reader->scanned, '\n', reader->end - reader->scanned);
        if (!lf && !reader->at_end)
            return await_line_end(reader);

        size_t size = lf ? (size_t)(lf - text) : reader->end - reader->start;
        reader->start += size + (lf != NULL);
        reader->scanned = reader->start;
        if (reader->is_skipping) {
            reader->is_skipping = false;
            continue;
        }
        reader->number++;
        /* Blank or not, as it would be if its end had come in a later read. */
        if (is_surely_too_long(reader, size))
            return refuse_long_line(reader);
        *line = akl_line_trim(text, size);
        if (!akl_line_is_blank(*line))
            return check(reader, *line, !lf && reader->number == 1);
    }
    return reader->at_end ? AKL_READ_END : AKL_READ_STARVED;
}

uint64_t akl_line_reader_number(const akl_line_reader *reader)
{
    return reader->number;
}

bool akl_line_reader_holds_bytes(const akl_line_reader *reader)
{
    return reader->start < reader->end;
}

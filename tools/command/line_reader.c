#include "command/line_reader.h"

#include "command/console.h"

#include <ackline/extension.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)64 * 1024)
#define MARK_BYTES 4       /* the longest byte-order mark */
#define UNDECODABLE '\xff' /* never in UTF-8, so it can stand for what would not convert */
#define UTF8_MARK "\xef\xbb\xbf"

typedef struct encoding {
    const char *name, *mark;
    size_t unit_bytes;
} encoding;

/* UTF-32's little-endian mark starts with UTF-16's, so it comes first. */
static const encoding encodings[] = {
    {"UTF-32LE", "\xff\xfe\0\0", 4},
    {"UTF-32BE", "\0\0\xfe\xff", 4},
    {"UTF-16LE", "\xff\xfe", 2},
    {"UTF-16BE", "\xfe\xff", 2},
};

struct akl_line_reader {
    int fd;
    size_t max_line_bytes;
    uint64_t number;
    const char *fatal; /* why no more can be read, until that is reported */
    bool at_end;
    bool is_skipping; /* through the rest of a line that is too long */

    bool encoding_is_known;
    const encoding *encoding; /* NULL passes bytes through */
    iconv_t converter;
    size_t raw_size;
    char raw[CHUNK_BYTES];

    char *text; /* start <= scanned <= end <= capacity; no LF lies in [start, scanned) */
    size_t start, scanned, end, capacity;
};

akl_line_reader *akl_line_reader_create(int fd, size_t max_line_bytes)
{
    akl_line_reader *reader = akl_must(calloc(1, sizeof *reader));
    reader->fd = fd;
    reader->max_line_bytes = max_line_bytes;
    reader->capacity = 4 * CHUNK_BYTES;
    reader->text = akl_must(malloc(reader->capacity));
    return reader;
}

void akl_line_reader_destroy(akl_line_reader *reader)
{
    if (reader->encoding)
        iconv_close(reader->converter);
    free(reader->text);
    free(reader);
}

static void fail(akl_line_reader *reader, const char *why)
{
    reader->fatal = why;
    reader->at_end = true;
    reader->start = reader->scanned = reader->end = reader->raw_size = 0;
}

static void choose_encoding(akl_line_reader *reader)
{
    const char *raw = reader->raw;
    reader->encoding_is_known = true;
    for (size_t i = 0; i < sizeof encodings / sizeof *encodings; i++) {
        const encoding *known = &encodings[i];
        if (reader->raw_size < known->unit_bytes ||
            memcmp(raw, known->mark, known->unit_bytes) != 0)
            continue;
        reader->converter = iconv_open("UTF-8", known->name);
        if ((intptr_t)reader->converter != -1)
            reader->encoding = known;
        else if (errno == ENOMEM)
            akl_must(NULL);
        else
            fail(reader, "the C library cannot convert this file to UTF-8");
        return;
    }
    if (reader->raw_size < MARK_BYTES)
        return;
    /* Cut at each LF, these would go out as garbage that the broker acks. */
    if (memcmp(raw, "\x1f\x8b\x08", 3) == 0)
        fail(reader, "the file is compressed; pipe it through zcat");
    else if (!raw[0] == !raw[2] && !raw[1] == !raw[3] && !raw[0] != !raw[1])
        fail(reader, "the file looks like UTF-16 with no byte-order mark; convert it with iconv");
}

/* Leave room for a chunk, which conversion can grow by half. */
static void make_room(akl_line_reader *reader)
{
    if (reader->start > 0)
        memmove(reader->text, reader->text + reader->start, reader->end - reader->start);
    reader->scanned -= reader->start;
    reader->end -= reader->start;
    reader->start = 0;
    if (reader->capacity - reader->end < 2 * CHUNK_BYTES) {
        reader->capacity *= 2;
        reader->text = akl_must(realloc(reader->text, reader->capacity));
    }
}

static void convert(akl_line_reader *reader)
{
    char *in = reader->raw;
    char *out = reader->text + reader->end;
    size_t room = reader->capacity - reader->end;
    while (iconv(reader->converter, &in, &reader->raw_size, &out, &room) == (size_t)-1) {
        if (errno == EINVAL && !reader->at_end)
            break; /* the rest of the character is in the next chunk */
        size_t unit_bytes = reader->encoding->unit_bytes;
        size_t skipped = reader->raw_size < unit_bytes ? reader->raw_size : unit_bytes;
        in += skipped;
        reader->raw_size -= skipped;
        *out++ = UNDECODABLE;
        room--;
    }
    memmove(reader->raw, in, reader->raw_size);
    reader->end = (size_t)(out - reader->text);
}

void akl_line_reader_fill(akl_line_reader *reader)
{
    ssize_t got = read(reader->fd, reader->raw + reader->raw_size, CHUNK_BYTES - reader->raw_size);
    if (got < 0) {
        if (errno != EINTR && errno != EAGAIN)
            fail(reader, strerror(errno));
        return;
    }
    reader->raw_size += (size_t)got;
    reader->at_end = got == 0;

    if (!reader->encoding_is_known) {
        /* A short first line, typed or piped, must not wait for more. */
        if (reader->raw_size < MARK_BYTES && !reader->at_end &&
            !memchr(reader->raw, '\n', reader->raw_size))
            return;
        choose_encoding(reader);
    }
    make_room(reader);
    if (reader->encoding) {
        convert(reader);
    } else {
        memcpy(reader->text + reader->end, reader->raw, reader->raw_size);
        reader->end += reader->raw_size;
        reader->raw_size = 0;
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

/* Files that were joined with cat have marks in the middle, so any line may start with one. */
static ackline_bytes trim(const char *text, size_t size)
{
    size_t mark_size = strlen(UTF8_MARK);
    if (size >= mark_size && memcmp(text, UTF8_MARK, mark_size) == 0) {
        text += mark_size;
        size -= mark_size;
    }
    while (size > 0 && text[size - 1] == '\r')
        size--;
    return (ackline_bytes){text, size};
}

static bool is_blank(ackline_bytes line)
{
    const char *text = line.data;
    for (size_t i = 0; i < line.size; i++)
        if (text[i] != ' ' && text[i] != '\t')
            return false;
    return true;
}

static akl_read check(const akl_line_reader *reader, ackline_bytes line, bool is_whole_file)
{
    if (line.size > reader->max_line_bytes)
        return refuse_long_line(reader);
    if (reader->encoding && memchr(line.data, UNDECODABLE, line.size)) {
        ackline_set_error(ACKLINE_INVALID, "the line is not valid %s", reader->encoding->name);
        return AKL_READ_BAD;
    }
    if (is_whole_file && memchr(line.data, '\r', line.size))
        return refuse("the file's lines end with CR alone; convert it with tr '\\r' '\\n'");
    return AKL_READ_OK;
}

/* Past the limit even without a mark and a CR. */
static bool is_surely_too_long(const akl_line_reader *reader, size_t size)
{
    return size > reader->max_line_bytes + strlen(UTF8_MARK "\r");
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

akl_read akl_line_reader_next(akl_line_reader *reader, ackline_bytes *line)
{
    if (reader->fatal) {
        const char *why = reader->fatal;
        reader->fatal = NULL;
        reader->number++;
        return refuse(why);
    }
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
        *line = trim(text, size);
        if (!is_blank(*line))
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
    return reader->start < reader->end || reader->raw_size > 0;
}

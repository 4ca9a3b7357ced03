/* The line reader gives the same lines and refusals, however a pipe cuts the input up. */
#include "tests/fuzz/fuzz.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "command/line_reader.h"

#define MAX_LINE_BYTES 24

static void note(FILE *account, const akl_line_reader *reader, akl_read result, ackline_bytes line)
{
    fprintf(account, "\n%" PRIu64 " %d ", akl_line_reader_number(reader), (int)result);
    if (result != AKL_READ_OK)
        return;
    assert(line.size && line.size <= MAX_LINE_BYTES && !memchr(line.data, '\n', line.size));
    fwrite(line.data, 1, line.size, account);
}

/* An account of all that the reader answered, to be freed. */
static ackline_bytes read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
    char *text;
    size_t text_size, sent = 0;
    int ends[2];
    FILE *account = open_memstream(&text, &text_size);

    if (!account || pipe(ends) != 0)
        abort();
    akl_line_reader *reader = akl_line_reader_create(ends[0], MAX_LINE_BYTES);
    ackline_bytes line = {0};
    for (akl_read result; (result = akl_line_reader_next(reader, &line)) != AKL_READ_END;) {
        if (result != AKL_READ_STARVED) {
            note(account, reader, result, line);
            continue;
        }
        if (sent < size) {
            sent += (size_t)write(ends[1], data + sent, piece < size - sent ? piece : size - sent);
        } else {
            close(ends[1]);
            ends[1] = -1;
        }
        akl_line_reader_fill(reader);
    }
    akl_line_reader_destroy(reader);
    close(ends[0]);
    if (ends[1] >= 0)
        close(ends[1]);
    fclose(account);
    return (ackline_bytes){text, text_size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size > 4096) /* the least that a pipe holds */
        return 0;
    const ackline_bytes whole = read_in_pieces(data, size, size);
    const ackline_bytes cut = read_in_pieces(data, size, 1 + size % 13);

    assert(is_same(whole, cut));
    free((void *)whole.data);
    free((void *)cut.data);
    return 0;
}

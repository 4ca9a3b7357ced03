/* Any line is read safely, and any bytes, written as kcat writes them, come back the same. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

#include "command/kcat_json.h"

static ackline_bytes print_as_kcat(const uint8_t *data, size_t size)
{
    char *text;
    size_t text_size;
    FILE *line = open_memstream(&text, &text_size);

    if (!line)
        abort();
    fputs("{\"payload\":\"", line);
    for (size_t i = 0; i < size; i++) {
        if (data[i] < ' ' || data[i] == '"' || data[i] == '\\')
            fprintf(line, "\\u%04X", data[i]);
        else
            fputc(data[i], line);
    }
    fputs("\"}", line);
    fclose(line);
    return (ackline_bytes){text, text_size};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const ackline_bytes input = {data, size};
    const ackline_bytes line = print_as_kcat(data, size);
    akl_kcat_json parser = {0};
    ackline_message message = ACKLINE_MESSAGE();

    if (akl_kcat_json_parse(&parser, input, &message) == ACKLINE_OK)
        assert(message.header_count <= ACKLINE_MAX_HEADERS && message.body.size < size);
    const ackline_status status = akl_kcat_json_parse(&parser, line, &message);
    assert(status == ACKLINE_OK && is_same(message.body, input));
    akl_kcat_json_release(&parser);
    free((void *)line.data);
    return 0;
}

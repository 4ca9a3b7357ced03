#include "command/input.h"

#include "command/console.h"
#include "engine/base/headers.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define JSON_ESCAPE_BYTES 6 /* one byte may be written \u0000 */
#define JSON_SYNTAX_BYTES 4096

static bool is_standard_input(const char *file)
{
    return strcmp(file, "-") == 0;
}

const char *akl_place_name(akl_place place)
{
    return is_standard_input(place.file) ? "<stdin>" : place.file;
}

/* Without opening it: that would wake the writer of a named pipe. */
static int why_unreadable(const char *file)
{
    struct stat facts;
    if (stat(file, &facts) != 0 || access(file, R_OK) != 0)
        return errno;
    return S_ISDIR(facts.st_mode) ? EISDIR : 0;
}

bool akl_input_check(akl_input *input)
{
    static char *standard_input[] = {"-"};
    if (input->files.count == 0)
        input->files = (akl_operands){standard_input, 1};

    bool all_readable = true;
    for (size_t i = 0; i < input->files.count; i++) {
        const char *file = input->files.words[i];
        int error = is_standard_input(file) ? 0 : why_unreadable(file);
        if (error && strstr(file, "://"))
            akl_say("%.*s://... is not a file; a URL follows --to", akl_name_length(file), file);
        else if (error)
            akl_say("%s: %s", file, strerror(error));
        all_readable &= !error;
    }
    return all_readable;
}

static size_t max_line_bytes(const akl_input *input)
{
    if (!akl_format_is_json(input->format))
        return input->max_message_bytes;
    uint64_t bytes = (uint64_t)input->max_message_bytes * JSON_ESCAPE_BYTES + JSON_SYNTAX_BYTES;
    return bytes < INT_MAX ? (size_t)bytes : INT_MAX; /* Jansson's positions are ints */
}

static void open_next_file(akl_input *input)
{
    const char *file = input->files.words[input->files_opened++];
    input->place = (akl_place){file, 0};
    input->lines_parsed = 0;
    /* Without O_NONBLOCK, opening a named pipe would wait, deaf to Ctrl-C. */
    input->fd =
        is_standard_input(file) ? STDIN_FILENO : open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (input->fd >= 0) {
        input->reader = akl_line_reader_create(input->fd, max_line_bytes(input));
    } else {
        akl_say("%s: %s; nothing was sent from it", file, strerror(errno));
        input->has_skipped_file = true;
    }
}

static void close_file(akl_input *input)
{
    akl_line_reader_destroy(input->reader);
    input->reader = NULL;
    if (input->fd != STDIN_FILENO)
        close(input->fd);
}

/* The cure, if the line is a JSON array, or the start of a value that goes on in the next line. */
static const char *cure_for_document(ackline_bytes line)
{
    const char *first = line.data;
    const char *last = first + line.size - 1;
    while (*first == ' ' || *first == '\t')
        first++;
    while (*last == ' ' || *last == '\t')
        last--;

    json_error_t error;
    json_t *value = json_loadb(line.data, line.size, JSON_DECODE_INT_AS_REAL, &error);
    const bool is_whole = value != NULL;
    const bool is_cut = !is_whole && json_error_code(&error) == json_error_premature_end_of_input;
    json_decref(value);
    if (*first == '[' && (is_whole || is_cut))
        return "is a JSON array; convert it with jq -c '.[]'";
    if (*first == '{' && is_cut && strchr("{[,", *last))
        return "has pretty-printed JSON; convert it with jq -c .";
    return NULL;
}

/* Every later line of such a file would be bad too, or be a fragment that passes for a message. */
static void refuse_document(akl_input *input, ackline_bytes first_line)
{
    const char *cure = cure_for_document(first_line);
    if (!cure)
        return;
    ackline_set_error(
        ACKLINE_INVALID,
        "each line must hold one object, so nothing was sent from this file, which %s", cure);
    akl_line_reader_abandon(input->reader);
}

/* Every record names a topic and a partition, so here the options outrank the line. */
static ackline_status parse_kcat(akl_input *input, ackline_bytes line, ackline_message *message)
{
    const ackline_status status = akl_kcat_json_parse(&input->kcat, line, message);
    const ackline_bytes topic = ackline_text(input->topic);
    const bool is_moved = topic.size > 0 && !akl_bytes_equal(topic, message->topic);
    if (is_moved)
        message->topic = topic;
    if (is_moved || input->options.is_partition_given)
        message->flags &= ~ACKLINE_MESSAGE_PARTITION;
    return status;
}

static ackline_status parse(akl_input *input, ackline_bytes line, ackline_message *message)
{
    if (input->format == AKL_FORMAT_KCAT)
        return parse_kcat(input, line, message);
    return input->format == AKL_FORMAT_JSONL ? akl_jsonl_parse(&input->jsonl, line, message)
                                             : ACKLINE_OK;
}

static bool make_message(akl_input *input, ackline_bytes line, ackline_message *message)
{
    *message = (ackline_message)ACKLINE_MESSAGE(.topic = ackline_text(input->topic), .body = line);
    input->lines_parsed++;
    if (parse(input, line, message) != ACKLINE_OK) {
        if (input->lines_parsed == 1)
            refuse_document(input, line);
        return false;
    }
    if (akl_message_options_apply(&input->options, message) != ACKLINE_OK)
        return false;
    if (message->id.size == 0)
        message->id = akl_header_value(message, ackline_text(input->id_header));
    if (message->id.size == 0) {
        ackline_uuid7(input->id);
        message->id = (ackline_bytes){input->id, sizeof input->id - 1};
    }
    return true;
}

akl_read akl_input_next(akl_input *input, ackline_message *message)
{
    while (input->reader || input->files_opened < input->files.count) {
        if (!input->reader) {
            open_next_file(input);
            continue;
        }
        ackline_bytes line = {0};
        akl_read result = input->format == AKL_FORMAT_RAW
                              ? akl_line_reader_whole(input->reader, &line)
                              : akl_line_reader_next(input->reader, &line);
        input->place.line = akl_line_reader_number(input->reader);
        if (result == AKL_READ_STARVED ||
            (result == AKL_READ_OK && make_message(input, line, message)))
            return result;
        if (result == AKL_READ_END)
            close_file(input);
        else
            akl_input_refuse(input);
    }
    return AKL_READ_END;
}

void akl_input_fill(akl_input *input)
{
    akl_line_reader_fill(input->reader);
}

void akl_input_refuse(akl_input *input)
{
    akl_say("%s:%" PRIu64 ": %s", akl_place_name(input->place), input->place.line,
            ackline_last_error());
    input->bad_lines++;
}

static bool file_has_more(const akl_input *input)
{
    if (!input->reader)
        return false;
    /* Only a regular file's end can be known early. A quiet pipe or terminal may yet give more. */
    struct stat facts;
    return akl_line_reader_holds_bytes(input->reader) || fstat(input->fd, &facts) != 0 ||
           !S_ISREG(facts.st_mode) || lseek(input->fd, 0, SEEK_CUR) != facts.st_size;
}

bool akl_input_report_rest(akl_input *input, bool was_dropped)
{
    akl_place rest = input->place;
    if (was_dropped || file_has_more(input))
        rest.line += !was_dropped;
    else if (input->files_opened < input->files.count)
        rest = (akl_place){input->files.words[input->files_opened], 1};
    else
        return false;
    akl_say("stopped early: nothing was sent from %s:%" PRIu64 " on", akl_place_name(rest),
            rest.line);
    return true;
}

void akl_input_release(akl_input *input)
{
    if (input->reader)
        close_file(input);
    akl_jsonl_release(&input->jsonl);
    akl_kcat_json_release(&input->kcat);
}

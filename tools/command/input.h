/* The messages in a list of files. Bad lines are named on standard error, counted and skipped. */
#ifndef AKL_COMMAND_INPUT_H
#define AKL_COMMAND_INPUT_H

#include "command/jsonl.h"
#include "command/kcat_json.h"
#include "command/line_reader.h"
#include "command/message_options.h"
#include "command/options.h"

/** Where a message came from. */
typedef struct akl_place {
    const char *file; /* as typed; "-" is standard input */
    uint64_t line;
} akl_place;

typedef enum akl_format {
    AKL_FORMAT_LINES,
    AKL_FORMAT_JSONL,
    AKL_FORMAT_RAW,
    AKL_FORMAT_KCAT,
} akl_format;

typedef struct akl_input {
    /* Set by the caller, with the rest zero. */
    akl_operands files; /* none means standard input */
    akl_format format;
    akl_message_options options;
    const char *topic;     /* for lines that name none; may be NULL */
    const char *id_header; /* gives the id of lines that have none */
    size_t max_message_bytes;

    /* For the caller to read. */
    akl_place place; /* of the last message */
    uint64_t bad_lines;
    bool has_skipped_file; /* one that passed the check could not be opened */
    int fd;                /* to watch after AKL_READ_STARVED */

    size_t files_opened;
    uint64_t lines_parsed; /* of this file */
    akl_line_reader *reader;
    akl_jsonl jsonl;
    akl_kcat_json kcat;
    char id[37];
} akl_input;

/** True if each line is an object, which may name its own topic. */
static inline bool akl_format_is_json(akl_format format)
{
    return format == AKL_FORMAT_JSONL || format == AKL_FORMAT_KCAT;
}

/** Name each file that cannot be read, so that a slip sends nothing. True if all can. */
bool akl_input_check(akl_input *input);

/** Never AKL_READ_BAD. The message has an id, and is valid until the next call on the input. */
akl_read akl_input_next(akl_input *input, ackline_message *message);

/** Read once. Only after AKL_READ_STARVED. */
void akl_input_fill(akl_input *input);

/** Name and count the last message as a bad line, with ackline_last_error as the cause. */
void akl_input_refuse(akl_input *input);

/**
 * For a run that stops early: if input is left, or the last message `was_dropped`, say where to
 * resume and return true. A pipe or a terminal counts as having input left.
 */
bool akl_input_report_rest(akl_input *input, bool was_dropped);

void akl_input_release(akl_input *input);

/** A file's name for people. */
const char *akl_place_name(akl_place place);

#endif

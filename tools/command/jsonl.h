/* One line of the jsonl format as a message. */
#ifndef AKL_COMMAND_JSONL_H
#define AKL_COMMAND_JSONL_H

#include <ackline/message.h>
#include <jansson.h>

/** What a parsed message points into. Zero it first. */
typedef struct akl_jsonl {
    json_t *strings;
    unsigned char *hex_body;
    ackline_header headers[ACKLINE_MAX_HEADERS];
} akl_jsonl;

/**
 * Set the fields that the line names. They are valid while `line` is, until the next call.
 *
 * @retval ACKLINE_INVALID The line is malformed; see ackline_last_error.
 */
ackline_status akl_jsonl_parse(akl_jsonl *parser, ackline_bytes line, ackline_message *message);

void akl_jsonl_release(akl_jsonl *parser);

#endif

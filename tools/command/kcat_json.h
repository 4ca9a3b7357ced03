/* One line of `kcat -J` as a message. */
#ifndef AKL_COMMAND_KCAT_JSON_H
#define AKL_COMMAND_KCAT_JSON_H

#include <ackline/message.h>
#include <jansson.h>

/** What a parsed message points into. Zero it first. */
typedef struct akl_kcat_json {
    json_t *record;
    ackline_header headers[ACKLINE_MAX_HEADERS];
} akl_kcat_json;

/**
 * Set the record's topic, partition, timestamp, key, headers and body, valid until the next call.
 *
 * @retval ACKLINE_INVALID The line is malformed; see ackline_last_error.
 */
ackline_status akl_kcat_json_parse(akl_kcat_json *parser, ackline_bytes line,
                                   ackline_message *message);

void akl_kcat_json_release(akl_kcat_json *parser);

#endif

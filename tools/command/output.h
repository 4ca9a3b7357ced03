/* Standard output: one JSON object on each line, or text for people. Any thread. */
#ifndef AKL_COMMAND_OUTPUT_H
#define AKL_COMMAND_OUTPUT_H

#include "command/input.h"

/** A JSON string. Each byte that is not part of valid UTF-8 becomes U+FFFD. */
json_t *akl_json_text(ackline_bytes text);

/** Print users' text for people, padded to `width`, with '?' for each control byte. */
void akl_print_text(ackline_bytes text, int width);

/** Print the object on a line, and release it. */
void akl_output_json(json_t *object);

/** What became of one message. `place` is NULL when its line is not known. */
json_t *akl_outcome_json(const akl_place *place, ackline_bytes id, ackline_bytes topic,
                         const char *outcome, const char *reason);
json_t *akl_confirmation_json(const ackline_confirmation *confirmation, const akl_place *place);

/** False once any write has failed. The cause is said once. */
bool akl_output_flush(void);
bool akl_output_has_failed(void);

#endif

/* Standard output, as one JSON object on each line. Any thread. */
#ifndef AKL_COMMAND_OUTPUT_H
#define AKL_COMMAND_OUTPUT_H

#include "command/input.h"

/** A JSON string. Each byte that is not part of valid UTF-8 becomes U+FFFD. */
json_t *akl_json_text(ackline_bytes text);

/** Print the object on a line, and release it. */
void akl_output_json(json_t *object);

/** `place` is NULL when the line is not known. */
json_t *akl_confirmation_json(const ackline_confirmation *confirmation, const akl_place *place);

/** False once any write has failed. The cause is said once. */
bool akl_output_flush(void);

#endif

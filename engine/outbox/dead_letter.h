/* The message that goes to a destination's dead-letter topic in place of a record. */
#ifndef ACKLINE_ENGINE_OUTBOX_DEAD_LETTER_H
#define ACKLINE_ENGINE_OUTBOX_DEAD_LETTER_H

#include <ackline/outbox.h>

typedef struct akl_dead_letter {
    ackline_message message;
    ackline_header headers[ACKLINE_MAX_HEADERS];
    char partition[24], timestamp_ms[24];
} akl_dead_letter;

/* The result points into `letter`, and borrows the bytes of the other arguments. */
const ackline_message *akl_dead_letter_make(akl_dead_letter *letter,
                                            const ackline_destination *destination,
                                            const ackline_message *original, const char *reason);

#endif

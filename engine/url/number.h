/* Numbers as users type them. Errors name `what` and never repeat the text, which may be secret. */
#ifndef ACKLINE_ENGINE_URL_NUMBER_H
#define ACKLINE_ENGINE_URL_NUMBER_H

#include <ackline/base.h>

/** Decimal digits only, from `least` to `most`; else ACKLINE_INVALID with ackline_last_error. */
ackline_status akl_parse_whole(const char *what, const char *text, uint64_t least, uint64_t most,
                               uint64_t *out);

/** The same, for a 32-bit field. */
ackline_status akl_parse_count(const char *what, const char *text, uint32_t least, uint32_t most,
                               uint32_t *out);

/** The same, for a time of at least one millisecond. */
ackline_status akl_parse_ms(const char *what, const char *text, uint64_t most_ms, uint64_t *out_ns);

/** The same, for a number that may have a fraction. */
ackline_status akl_parse_real(const char *what, const char *text, double least, double most,
                              double *out);

/** "true" or "false", "on" or "off", "1" or "0". */
ackline_status akl_parse_switch(const char *what, const char *text, bool *out);

#endif

/* Lists of the form "name=value,name=value", in which OpenTelemetry gives headers and resources. */
#ifndef ACKLINE_ENGINE_OTLP_PAIRS_H
#define ACKLINE_ENGINE_OTLP_PAIRS_H

#include <ackline/base.h>

#define AKL_OTLP_MAX_PAIRS 64
#define AKL_OTLP_MAX_LIST_BYTES 16384

typedef struct akl_otlp_pairs {
    size_t count;
    struct {
        const char *name, *value;
    } items[AKL_OTLP_MAX_PAIRS];
    char text[AKL_OTLP_MAX_LIST_BYTES + 1];
} akl_otlp_pairs;

/**
 * Split, trim and percent-decode a list, which may be NULL. The last of a repeated name holds.
 * Errors name `what` and an entry's position, never its text, which may be secret.
 */
ackline_status akl_otlp_pairs_parse(const char *what, const char *list, akl_otlp_pairs *out);

/** The value of this name, or NULL. */
const char *akl_otlp_pairs_find(const akl_otlp_pairs *pairs, const char *name);

/** Cut the white space from both ends, in place. */
char *akl_otlp_trim(char *text);

#endif

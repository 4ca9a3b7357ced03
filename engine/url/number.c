#include "engine/url/number.h"

#include "engine/base/clock.h"

#include <ackline/extension.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

ackline_status akl_parse_whole(const char *what, const char *text, uint64_t least, uint64_t most,
                               uint64_t *out)
{
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || value < least || value > most)
        return ackline_set_error(ACKLINE_INVALID,
                                 "%s must be a whole number from %" PRIu64 " to %" PRIu64, what,
                                 least, most);
    *out = value;
    return ACKLINE_OK;
}

ackline_status akl_parse_count(const char *what, const char *text, uint32_t least, uint32_t most,
                               uint32_t *out)
{
    uint64_t count = 0;
    const ackline_status status = akl_parse_whole(what, text, least, most, &count);
    *out = (uint32_t)count;
    return status;
}

ackline_status akl_parse_ms(const char *what, const char *text, uint64_t most_ms, uint64_t *out_ns)
{
    uint64_t ms = 0;
    const ackline_status status = akl_parse_whole(what, text, 1, most_ms, &ms);
    *out_ns = ms * AKL_NS_PER_MS;
    return status;
}

ackline_status akl_parse_real(const char *what, const char *text, double least, double most,
                              double *out)
{
    char *end = NULL;
    double value = strtod(text, &end);
    bool in_range = value >= least && value <= most; /* false for NaN */
    if (end == text || *end || !in_range)
        return ackline_set_error(ACKLINE_INVALID, "%s must be a number from %.15g to %.15g", what,
                                 least, most);
    *out = value;
    return ACKLINE_OK;
}

ackline_status akl_parse_switch(const char *what, const char *text, bool *out)
{
    static const char *const words[] = {"false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *out = i % 2 == 1;
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "%s must be true or false", what);
}

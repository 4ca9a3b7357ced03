/* The parser accepts exactly the W3C grammar, and formatting gives the same ids back. */
#include "tests/fuzz/fuzz.h"

#include <regex.h>

#define FIELDS "-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}"
#define LATER_VERSION "(0[1-9a-f]|[1-9a-e][0-9a-f]|f[0-9a-e])"

static bool is_traceparent(const char *text)
{
    static regex_t grammar, zero_id;
    static bool is_compiled;

    if (!is_compiled) {
        is_compiled =
            !regcomp(&grammar, "^[ \t]*(00" FIELDS "|" LATER_VERSION FIELDS "(-.*)?)[ \t]*$",
                     REG_EXTENDED | REG_NOSUB) &&
            !regcomp(&zero_id, "^[ \t]*[0-9a-f]{2}-(0{32}|.{32}-0{16})", REG_EXTENDED | REG_NOSUB);
        assert(is_compiled);
    }
    return !regexec(&grammar, text, 0, NULL, 0) && regexec(&zero_id, text, 0, NULL, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ackline_span_context context;
    char *text = as_string(data, size), formatted[56];
    const bool is_accepted = !ackline_traceparent_parse((ackline_bytes){data, size}, &context);

    assert(strlen(text) < size || is_accepted == is_traceparent(text));
    ackline_traceparent_format(&context, formatted);
    if (is_accepted)
        assert(memcmp(formatted + 2, text + strspn(text, " \t") + 2, 51) == 0);
    else
        assert(!*formatted);
    free(text);
    return 0;
}

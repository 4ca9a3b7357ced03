/* Reading and writing W3C `traceparent` values. */
#include <stdlib.h>

#include "fixture.h"
#include "traceparent_cases.h"

/* From a block of exactly that size, so that a sanitizer sees any read past the end. */
static ackline_status parse(const char *text, size_t size, ackline_span_context *out)
{
    char *copy = malloc(size + !size);
    REQUIRE(copy != NULL);
    memset(out, 0xff, sizeof *out);
    ackline_status status =
        ackline_traceparent_parse((ackline_bytes){memcpy(copy, text, size), size}, out);
    free(copy);
    return status;
}

Test(traceparent, a_valid_value_is_written_back_as_version_00_with_its_ids_and_known_flags)
{
    for (size_t i = 0; i < COUNT_OF(valid_cases); i++) {
        const char *text = valid_cases[i].text;
        ackline_span_context context;
        cr_assert_eq(parse(text, strlen(text), &context), ACKLINE_OK, "%s", valid_cases[i].why);

        char written[56];
        ackline_traceparent_format(&context, written);
        text += strspn(text, " ");
        const char flags[] = {text[53], text[54], '\0'};
        REQUIRE(strlen(written) == 55 && memcmp(written, "00", 2) == 0);
        cr_expect_arr_eq(written + 2, text + 2, 51, "%s", valid_cases[i].why);
        REQUIRE_EQ(strtoul(written + 53, NULL, 16), strtoul(flags, NULL, 16) & 3);
        REQUIRE(memcmp(context.reserved, (uint8_t[7]){0}, 7) == 0);
    }
}

Test(traceparent, an_invalid_value_is_refused_and_leaves_no_context)
{
    for (size_t i = 0; i < COUNT_OF(invalid_cases); i++) {
        const char *text = invalid_cases[i].text;
        ackline_span_context context;
        cr_expect_eq(parse(text, strlen(text), &context), ACKLINE_INVALID, "%s",
                     invalid_cases[i].why);
        REQUIRE(no_context(context));
    }
}

Test(traceparent, the_ids_are_stored_in_the_order_they_are_written)
{
    ackline_span_context context;
    ASSERT_OK(parse("00-01020000000000000000000000000003-0405000000000000-01", 55, &context));
    REQUIRE(same_context(context, some_context(ACKLINE_TRACE_SAMPLED)));
}

Test(traceparent, every_truncation_and_every_foreign_byte_is_refused)
{
    ackline_span_context context;
    for (size_t place = 0; place < 55; place++) {
        char text[55];
        memcpy(text, valid_cases[0].text, sizeof text);
        REQUIRE_EQ(parse(text, place, &context), ACKLINE_INVALID);
        const char *allowed = text[place] == '-' ? "-" : "0123456789abcdef";
        for (int byte = 0; byte < 256; byte++) {
            text[place] = (char)byte;
            REQUIRE_EQ(parse(text, sizeof text, &context),
                       byte && strchr(allowed, byte) ? ACKLINE_OK : ACKLINE_INVALID);
        }
    }
}

Test(traceparent, no_context_is_written_as_the_empty_string)
{
    char written[56] = "stale";
    ackline_traceparent_format(&(ackline_span_context){0}, written);
    cr_expect_str_empty(written);
}

/*
 * Helpers that the test programs share.
 *
 * Criterion gives each test a process of its own, so the clock and the recorders are process-wide,
 * start empty, and ignore their `user` argument, which stays free for the test.
 */
#ifndef ACKLINE_TESTS_SUPPORT_H
#define ACKLINE_TESTS_SUPPORT_H

#include <criterion/criterion.h>
#include <string.h>

#include "allocator.h"
#include "clock.h"
#include "loopback.h"
#include "recorders.h"
#include "sync.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* These three are for the test's own thread. Other threads use REQUIRE. */
#define ASSERT_STATUS(call, expected) assert_status(call, expected, #call, __FILE__, __LINE__)
#define ASSERT_OK(call) assert_status(call, ACKLINE_OK, #call, __FILE__, __LINE__)
#define ASSERT_CONTAINS(text, part) assert_contains(text, part, __FILE__, __LINE__)

static inline void assert_status(ackline_status actual, ackline_status expected, const char *call,
                                 const char *file, int line)
{
    cr_assert_eq(actual, expected, "%s:%d: %s answered \"%s\", not \"%s\" (last error: %s)", file,
                 line, call, ackline_status_text(actual), ackline_status_text(expected),
                 ackline_last_error());
}

static inline void assert_contains(const char *text, const char *part, const char *file, int line)
{
    cr_assert_not_null(strstr(text, part), "%s:%d: no \"%s\" in \"%s\"", file, line, part, text);
}

static inline bool bytes_are(ackline_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && (!bytes.size || memcmp(bytes.data, text, bytes.size) == 0);
}

static inline bool same_context(ackline_span_context a, ackline_span_context b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

static inline bool no_context(ackline_span_context context)
{
    return same_context(context, (ackline_span_context){0});
}

#endif

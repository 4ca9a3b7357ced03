/* Getting and reading Prometheus text. Each text lasts until the test ends. */
#ifndef ACKLINE_TESTS_EXPOSITION_H
#define ACKLINE_TESTS_EXPOSITION_H

#include <ackline/metrics.h>
#include <tests/support/support.h>

/* A sink whose `user` is a `const char **`. */
ackline_status keep_text(ackline_bytes text, void *user);

const char *rendered(ackline_engine *engine, uint64_t store_wait_ns);

/* The value of a series, given without "ackline_"; "absent" if there is none. It must be unique. */
const char *value_of(const char *text, const char *series);

#define EXPECT_VALUE(text, series, value)                                                          \
    cr_expect_str_eq(value_of(text, series), value, "%s is %s, not %s", series,                    \
                     value_of(text, series), value)

size_t occurrences(const char *text, const char *part);

void assert_promtool_accepts(const char *text);

#endif

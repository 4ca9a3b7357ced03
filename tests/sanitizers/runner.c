/*
 * Linked into every test program of a sanitized build. Criterion's runner process leaks a timer
 * when tests have timeouts. A suppression cannot name it, since Criterion is at the bottom of every
 * test's stack too, so leaks are looked for only in the processes that run the tests.
 */
#include <criterion/criterion.h>
#include <criterion/hooks.h>

static bool is_runner;

ReportHook(PRE_ALL)(struct criterion_test_set *tests)
{
    (void)tests;
    is_runner = true;
}

int __lsan_is_turned_off(void)
{
    return is_runner;
}

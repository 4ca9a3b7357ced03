/* A run's owner and its cutter, staged on one thread at each point where they can meet. */
#include "engine/dispatch/confirm/cursor.h"

#include <criterion/criterion.h>

static akl_cursor cursor = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* The owner has taken entries 0 and 1, and is in the callback of 1. */
static void begin_run(void)
{
    if (!akl_runs_are_possible())
        cr_skip_test("this kernel or sandbox has no membarrier");
    cr_assert(akl_cursor_begin_run(&cursor, 0));
    cr_assert(akl_cursor_take_in_run(&cursor, 0) && akl_cursor_take_in_run(&cursor, 1));
}

static bool take(uint64_t entry)
{
    return akl_cursor_take(&cursor, &entry);
}

Test(cursor, a_run_shuts_others_out_until_it_ends)
{
    begin_run();
    cr_assert(!take(0) && !take(2) && !akl_cursor_begin_run(&cursor, 2));
    cr_assert_eq(akl_cursor_next_approx(&cursor), 2);
    cr_assert_eq(akl_cursor_end_run(&cursor), 2);
    cr_assert(take(2));
}

Test(cursor, a_cut_frees_the_rest_while_the_owner_is_blocked)
{
    begin_run();
    cr_assert(akl_cursor_cut_run(&cursor));
    cr_assert(!take(1) && take(2) && take(3));

    cr_assert_not(akl_cursor_take_in_run(&cursor, 2));
    cr_assert_eq(akl_cursor_end_run(&cursor), 2);
    cr_assert_eq(akl_cursor_next_approx(&cursor), 4);
}

Test(cursor, no_run_begins_until_a_cut_owner_has_ended_its_own)
{
    begin_run();
    cr_assert(akl_cursor_cut_run(&cursor));
    cr_assert_not(akl_cursor_begin_run(&cursor, 2));
    akl_cursor_end_run(&cursor);
    cr_assert_not(akl_cursor_begin_run(&cursor, 1));
    cr_assert(akl_cursor_begin_run(&cursor, 2) && akl_cursor_take_in_run(&cursor, 2));
}

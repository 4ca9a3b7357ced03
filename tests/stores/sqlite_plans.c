/* What SQLite's statements cost beside a backlog, in steps of its virtual machine. */
#include "stage.h"

#include <sqlite3.h>

static int64_t steps;

static int count_steps(unsigned event, void *user, void *statement, void *elapsed)
{
    (void)event, (void)user, (void)elapsed;
    steps += sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, true);
    return 0;
}

static int trace_connection(sqlite3 *db, char **error, const sqlite3_api_routines *api)
{
    (void)error, (void)api;
    return sqlite3_trace_v2(db, SQLITE_TRACE_PROFILE, count_steps, NULL);
}

static void open_traced(void)
{
    cr_assert_eq(sqlite3_auto_extension((void (*)(void))trace_connection), SQLITE_OK);
    stage_open();
}

TestSuite(sqlite_plans, .init = open_traced, .fini = stage_close);

Test(sqlite_plans, a_key_moves_on_without_reading_the_rows_behind_it)
{
    add("first", "k");
    fixture_sql(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 20000)"
        " INSERT INTO ackline_outbox (destination, topic, body, id, key, partition, state)"
        " SELECT 'main', 't', '', n, 'k', (SELECT partition FROM ackline_outbox), 4 FROM numbers");
    steps = 0;
    ASSERT_TEXT(fetched(), "first");
    complete("first");
    ASSERT_TEXT(fetched(), "1");
    cr_assert(steps > 0 && steps < 20000, "%d steps", (int)steps);
}

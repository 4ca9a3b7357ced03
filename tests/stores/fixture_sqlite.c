#include "fixture.h"

#include <ackline/sqlite.h>
#include <ftw.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <tests/support/support.h>

const char fixture_time_2000[] = "2000000000";

static char folder[PATH_MAX], path[PATH_MAX + 16];
static sqlite3 *connection;

const char *fixture_address(void)
{
    if (!folder[0]) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/ackline-sqlite.XXXXXX", parent ? parent : "/tmp");
        cr_assert_not_null(mkdtemp(folder));
        snprintf(path, sizeof path, "%s/outbox.db", folder);
    }
    return path;
}

void fixture_isolate(void)
{
}

ackline_status fixture_try_open(ackline_engine *engine, ackline_store **out)
{
    ackline_sqlite_options options = ACKLINE_SQLITE_OPTIONS(.timeout_ns = GUARD_NS);
    return ackline_sqlite_store_open(engine, fixture_address(), &options, out);
}

void *fixture_connection(void)
{
    if (!connection) {
        cr_assert_eq(sqlite3_open(fixture_address(), &connection), SQLITE_OK);
        sqlite3_busy_timeout(connection, GUARD_NS / MILLISECOND_NS);
        sqlite3_wal_autocheckpoint(connection, 0);
    }
    return connection;
}

bool fixture_try_sql(const char *script)
{
    return sqlite3_exec(fixture_connection(), script, NULL, NULL, NULL) == SQLITE_OK;
}

void fixture_sql(const char *script)
{
    bool succeeded = fixture_try_sql(script);
    cr_assert(succeeded, "%s: %s", script, sqlite3_errmsg(connection));
}

int64_t fixture_number(const char *query)
{
    sqlite3_stmt *statement;
    sqlite3_prepare_v2(fixture_connection(), query, -1, &statement, NULL);
    int code = sqlite3_step(statement);
    cr_assert_eq(code, SQLITE_ROW, "%s: %s", query, sqlite3_errmsg(connection));
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return number;
}

ackline_status fixture_schedule(ackline_outbox *outbox, const ackline_message *message)
{
    return ackline_sqlite_schedule(outbox, fixture_connection(), message, NULL, NULL);
}

void fixture_save(const char *stem)
{
    char *statement = sqlite3_mprintf("VACUUM INTO '%q.sqlite'", stem);
    fixture_sql(statement);
    sqlite3_free(statement);
}

void fixture_load(const char *stem)
{
    char saved[PATH_MAX];
    snprintf(saved, sizeof saved, "%s.sqlite", stem);
    fixture_run((const char *[]){"install", "-m", "600", saved, fixture_address(), NULL});
}

static int remove_entry(const char *name, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(name);
}

void fixture_clean_up(void)
{
    sqlite3_close(connection);
    connection = NULL;
    if (folder[0])
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    folder[0] = '\0';
}

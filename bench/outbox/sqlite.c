/* The bare connection has the store's own settings, and prepares each statement once. */
#include "bench/outbox/outbox.h"

#include <ackline/sqlite.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char path[PATH_MAX];
static sqlite3 *db;
static sqlite3_stmt *inserting, *selecting, *deleting;

static void require(bool succeeded)
{
    if (!succeeded)
        bench_require(false, sqlite3_errmsg(db));
}

static void execute(const char *script)
{
    require(sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK);
}

static void create(void)
{
    const char *folder = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/ackline-bench.XXXXXX", folder ? folder : "/tmp");
    int file = mkstemp(path);
    bench_require(file >= 0, "making a temporary file");
    close(file);
    require(sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ==
            SQLITE_OK);
    sqlite3_busy_timeout(db, 60000);
    execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;"
            "PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000;"
            "CREATE TABLE " PLAIN_TABLE " (sequence INTEGER PRIMARY KEY, destination TEXT,"
            "    partition INTEGER, id TEXT, topic TEXT, key TEXT, body BLOB)");
}

static void drop(void)
{
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(db, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(db);
    unlink(path);
}

static ackline_store *open_store(ackline_engine *engine)
{
    ackline_store *store;
    ackline_sqlite_options options = ACKLINE_SQLITE_OPTIONS(.flags = ACKLINE_SQLITE_JOIN);
    bench_require_ok(ackline_sqlite_store_open(engine, path, &options, &store), "opening SQLite");
    return store;
}

static sqlite3_stmt *prepare(const char *text)
{
    sqlite3_stmt *statement;
    require(sqlite3_prepare_v2(db, text, -1, &statement, NULL) == SQLITE_OK);
    return statement;
}

static void use_table(const char *table)
{
    inserting = prepare(bench_text("INSERT INTO %s (destination, topic, id, key, body, partition)"
                                   " VALUES ('" DESTINATION "', '" TOPIC "', ?, ?, ?, ?)",
                                   table));
    selecting = prepare(bench_text(
        "SELECT sequence, id, topic, key, body FROM %s ORDER BY sequence LIMIT ?", table));
    deleting = prepare(bench_text("DELETE FROM %s WHERE sequence = ?", table));
}

static void run(sqlite3_stmt *statement)
{
    require(sqlite3_step(statement) == SQLITE_DONE);
    sqlite3_reset(statement);
}

static void insert_rows(const sample *rows, size_t count, bool placed)
{
    execute("BEGIN IMMEDIATE");
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_text(inserting, 1, rows[i].id, -1, SQLITE_STATIC);
        sqlite3_bind_text(inserting, 2, rows[i].key, -1, SQLITE_STATIC);
        sqlite3_bind_blob(inserting, 3, rows[i].body, BODY_BYTES, SQLITE_STATIC);
        if (placed)
            sqlite3_bind_int64(inserting, 4, rows[i].partition);
        run(inserting);
    }
    execute("COMMIT");
    sqlite3_clear_bindings(inserting);
}

static void insert(const sample *rows, size_t count)
{
    insert_rows(rows, count, true);
}

static void insert_plainly(const sample *row)
{
    insert_rows(row, 1, false);
}

static size_t take(size_t limit)
{
    sqlite3_int64 sequences[BATCH];
    size_t count = 0;
    sqlite3_bind_int64(selecting, 1, (sqlite3_int64)limit);
    while (sqlite3_step(selecting) == SQLITE_ROW)
        sequences[count++] = sqlite3_column_int64(selecting, 0);
    require(sqlite3_reset(selecting) == SQLITE_OK);

    execute("BEGIN IMMEDIATE");
    for (size_t i = 0; i < count; i++) {
        sqlite3_bind_int64(deleting, 1, sequences[i]);
        run(deleting);
    }
    execute("COMMIT");
    return count;
}

const database sqlite_database = {.name = "sqlite",
                                  .create = create,
                                  .drop = drop,
                                  .open_store = open_store,
                                  .execute = execute,
                                  .use_table = use_table,
                                  .insert = insert,
                                  .take = take,
                                  .insert_plainly = insert_plainly,
                                  .settle = "PRAGMA wal_checkpoint(TRUNCATE)"};

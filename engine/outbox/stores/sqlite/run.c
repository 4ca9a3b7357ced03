/* Binding values to a statement, and reading its rows. A batch runs it once for each item. */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define SAFE_CHECKPOINT_VERSION 3051003

static int bind(sqlite3_stmt *statement, int place, const akl_sql_value *value)
{
    const void *data = value->bytes.size ? value->bytes.data : "";
    switch (value->type) {
    case AKL_SQL_INTEGER:
    case AKL_SQL_TIME:
        return sqlite3_bind_int64(statement, place, value->number);
    case AKL_SQL_NAME:
    case AKL_SQL_STRING:
        return sqlite3_bind_text64(statement, place, data, value->bytes.size, SQLITE_STATIC,
                                   SQLITE_UTF8);
    default:
        return sqlite3_bind_blob64(statement, place, data, value->bytes.size, SQLITE_STATIC);
    }
}

/* To SQLite, $2 is only a name, and its place is that of its first use. Zero: it is not used. */
static void find_places(sqlite3_stmt *statement, int places[AKL_SQL_MAX_VALUES])
{
    memset(places, 0, AKL_SQL_MAX_VALUES * sizeof *places);
    for (int place = sqlite3_bind_parameter_count(statement); place > 0; place--)
        places[strtol(sqlite3_bind_parameter_name(statement, place) + 1, NULL, 10) - 1] = place;
}

static int bind_all(sqlite3_stmt *statement, const int *places, const akl_sql_value *values,
                    size_t count)
{
    int code = SQLITE_OK;
    for (size_t i = 0; i < count && code == SQLITE_OK; i++)
        if (places[i])
            code = bind(statement, places[i], &values[i]);
    return code;
}

/* These values are safe to read only under the connection's mutex, if it has one. */
static int read_columns(sqlite3_stmt *statement, akl_sql_value *columns)
{
    for (int i = sqlite3_column_count(statement); i-- > 0;) {
        sqlite3_value *value = sqlite3_column_value(statement, i);
        int type = sqlite3_value_type(value);
        if (type == SQLITE_INTEGER) {
            columns[i].number = sqlite3_value_int64(value);
        } else if (type != SQLITE_NULL) {
            const void *data =
                type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
            columns[i].bytes = (ackline_bytes){data, (size_t)sqlite3_value_bytes(value)};
            if (!data && (type != SQLITE_BLOB || columns[i].bytes.size))
                return SQLITE_NOMEM;
        }
    }
    return SQLITE_OK;
}

static int step_through(sqlite3_stmt *statement, akl_sql_call *call, size_t item)
{
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        akl_sql_value columns[AKL_SQL_MAX_VALUES] = {0};
        code = read_columns(statement, columns);
        if (code != SQLITE_OK || !call->visit(columns, call->user))
            return code;
    }
    if (code != SQLITE_DONE)
        return code;
    if (!call->visit) {
        int changed = sqlite3_changes(sqlite3_db_handle(statement));
        call->changed += (uint64_t)changed;
        if (call->item_changed)
            call->item_changed[item] = changed > 0;
    }
    return sqlite3_reset(statement);
}

static ackline_status run_prepared(const akl_sqlite_store *store, sqlite3_stmt *statement,
                                   akl_sql_call *call)
{
    int places[AKL_SQL_MAX_VALUES];
    find_places(statement, places);
    int code = bind_all(statement, places, call->values, call->value_count);
    size_t runs = call->describe ? call->item_count : 1;
    for (size_t item = 0; item < runs && code == SQLITE_OK; item++) {
        akl_sql_value values[AKL_SQL_MAX_VALUES];
        size_t count = call->describe ? call->describe(item, values, call->user) : 0;
        code = bind_all(statement, places + call->value_count, values, count);
        if (code == SQLITE_OK)
            code = step_through(statement, call, item);
    }
    ackline_status status = ACKLINE_OK;
    if (code == SQLITE_NOMEM)
        status = ackline_set_error(ACKLINE_STORE, "SQLite: out of memory");
    else if (code != SQLITE_OK)
        status = akl_sqlite_failure(store, sqlite3_db_handle(statement));
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return status;
}

ackline_status akl_sqlite_run(void *running, akl_sql_call *call)
{
    akl_sqlite_connection *connection = running;
    if (call->statement == AKL_SQL_INSERT)
        connection->change = AKL_SQLITE_ADDS_ROWS;
    else if (call->statement == AKL_SQL_RENEW_INSTANCE)
        connection->change = AKL_SQLITE_RENEWS_LEASE;
    sqlite3_stmt **statement = &connection->prepared[call->statement];
    if (!*statement &&
        sqlite3_prepare_v3(connection->db, akl_sql_text(&akl_sqlite_driver, call->statement), -1,
                           SQLITE_PREPARE_PERSISTENT, statement, NULL) != SQLITE_OK)
        return akl_sqlite_failure(connection->store, connection->db);
    return run_prepared(connection->store, *statement, call);
}

static ackline_status run_once(const akl_sqlite_store *store, sqlite3 *db, const char *text,
                               akl_sql_call *call)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(db, text, -1, &statement, NULL) != SQLITE_OK)
        return akl_sqlite_failure(store, db);
    sqlite3_mutex_enter(sqlite3_db_mutex(db));
    ackline_status status = run_prepared(store, statement, call);
    sqlite3_mutex_leave(sqlite3_db_mutex(db));
    sqlite3_finalize(statement);
    return status;
}

ackline_status akl_sqlite_read_number(const akl_sqlite_store *store, sqlite3 *db, const char *query,
                                      int64_t *number)
{
    sqlite3_stmt *statement;
    int code = sqlite3_prepare_v2(db, query, -1, &statement, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(statement);
    *number = code == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    ackline_status status =
        code == SQLITE_ROW || code == SQLITE_DONE ? ACKLINE_OK : akl_sqlite_failure(store, db);
    sqlite3_finalize(statement);
    return status;
}

/* A checkpoint that races a write can corrupt the file; see `checkpoint` in connection.c. */
static ackline_status check_checkpoints(const akl_sqlite_store *store, sqlite3 *db)
{
    if (sqlite3_libversion_number() >= SAFE_CHECKPOINT_VERSION)
        return ACKLINE_OK;
    int64_t pages;
    ackline_status status = akl_sqlite_read_number(store, db, "PRAGMA wal_autocheckpoint", &pages);
    if (status != ACKLINE_OK || pages <= 0)
        return status;
    return ackline_set_error(ACKLINE_INVALID,
                             "run PRAGMA wal_autocheckpoint = 0 on the connection: before 3.51.3, "
                             "its checkpoints can corrupt the file, and this is SQLite %s",
                             sqlite3_libversion());
}

static ackline_status check_callers_connection(const akl_sqlite_store *store, sqlite3 *db)
{
    const char *path = sqlite3_db_filename(db, "main");
    if (!path || strcmp(path, store->path) != 0)
        return ackline_set_error(ACKLINE_INVALID, "the connection is not to the store's file, %s",
                                 store->path);
    if (sqlite3_get_autocommit(db))
        return ackline_set_error(ACKLINE_INVALID, "the connection has no open transaction");
    if (akl_sqlite_check_files(store) != ACKLINE_OK)
        return ACKLINE_STORE;
    int has_moved = 0;
    sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved)
        return ackline_set_error(
            ACKLINE_INVALID, "the connection's file was removed or replaced; reopen it: %s", path);
    return check_checkpoints(store, db);
}

/*
 * The DELETE only takes the write lock. Measuring first would begin a snapshot, and SQLite does not
 * let a transaction that has one wait for that lock.
 */
static ackline_status run_and_reserve(const akl_sqlite_store *store, sqlite3 *db,
                                      akl_sql_call *call)
{
    akl_sqlite_size before;
    ackline_status status =
        akl_sqlite_execute(store, db, "DELETE FROM main.ackline_outbox WHERE 0");
    if (status == ACKLINE_OK)
        status = akl_sqlite_measure(store, db, &before);
    if (status == ACKLINE_OK)
        status = run_once(store, db, akl_sql_text(&akl_sqlite_driver, call->statement), call);
    return status == ACKLINE_OK
               ? akl_sqlite_reserve_space(store, db, before, AKL_SQLITE_ADDS_ROWS, true)
               : status;
}

ackline_status akl_sqlite_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call)
{
    const akl_sqlite_store *store = (akl_sqlite_store *)base;
    sqlite3 *db = transaction;
    ackline_status status = check_callers_connection(store, db);
    if (status == ACKLINE_OK)
        status = akl_sqlite_execute(store, db, "SAVEPOINT ackline");
    if (status != ACKLINE_OK)
        return status;
    sqlite3_int64 callers_row = sqlite3_last_insert_rowid(db);
    status = run_and_reserve(store, db, call);
    sqlite3_set_last_insert_rowid(db, callers_row);
    if (status == ACKLINE_OK)
        status = akl_sqlite_execute(store, db, "RELEASE ackline");
    if (status != ACKLINE_OK)
        sqlite3_exec(db, "ROLLBACK TO ackline; RELEASE ackline", NULL, NULL, NULL);
    return status;
}

/* Binding values to a statement, and reading its rows. A batch runs it once for each item. */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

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

/* Only on our own connections, which have no mutex: elsewhere these values are not safe to read. */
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
    ackline_status status = run_prepared(store, statement, call);
    sqlite3_finalize(statement);
    return status;
}

static bool keep_number(const akl_sql_value *columns, void *user)
{
    *(int64_t *)user = columns[0].number;
    return false;
}

ackline_status akl_sqlite_read_number(akl_sqlite_connection *connection, const char *query,
                                      int64_t *number)
{
    *number = 0;
    return run_once(connection->store, connection->db, query,
                    &(akl_sql_call){.visit = keep_number, .user = number});
}

ackline_status akl_sqlite_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call)
{
    const akl_sqlite_store *store = (akl_sqlite_store *)base;
    sqlite3 *db = transaction;
    const char *path = sqlite3_db_filename(db, "main");
    if (!path || strcmp(path, store->path) != 0)
        return ackline_set_error(ACKLINE_INVALID, "the connection is not to the store's file, %s",
                                 store->path);
    if (sqlite3_get_autocommit(db))
        return ackline_set_error(ACKLINE_INVALID, "the connection has no open transaction");

    ackline_status status = akl_sqlite_execute(store, db, "SAVEPOINT ackline");
    if (status != ACKLINE_OK)
        return status;
    sqlite3_int64 callers_row = sqlite3_last_insert_rowid(db);
    status = run_once(store, db, akl_sql_text(&akl_sqlite_driver, call->statement), call);
    sqlite3_set_last_insert_rowid(db, callers_row);
    if (status == ACKLINE_OK)
        status = akl_sqlite_execute(store, db, "RELEASE ackline");
    if (status != ACKLINE_OK)
        sqlite3_exec(db, "ROLLBACK TO ackline; RELEASE ackline", NULL, NULL, NULL);
    return status;
}

/* The SQLite store's connections: one that writes, and as many as overlap that read. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQLITE_CONNECTION_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQLITE_CONNECTION_H

#include "engine/outbox/stores/sql/driver.h"

#include <sqlite3.h>

typedef struct akl_sqlite_store akl_sqlite_store;

typedef struct akl_sqlite_connection {
    struct akl_sqlite_connection *next_idle;
    akl_sqlite_store *store;
    sqlite3 *db;
    uint64_t deadline_ns; /* for other connections' locks */
    int wal_pages;        /* after its last commit */
    sqlite3_stmt *prepared[AKL_SQL_STATEMENTS];
} akl_sqlite_connection;

struct akl_sqlite_store {
    akl_sql_store base;
    char *path; /* SQLite's memory; absolute once the store is open */
    uint64_t timeout_ns;
    akl_sqlite_connection *writer;
    /* Under the base's lock. Writers take turns in order, so a heartbeat cannot be starved. */
    akl_sqlite_connection *idle;
    pthread_cond_t turn_ended;
    uint64_t tickets, turn;
};

extern const akl_sql_driver akl_sqlite_driver;
extern const char *const akl_sqlite_texts[AKL_SQL_STATEMENTS];
extern const char akl_sqlite_schema[];

/** It never creates the file, and has read nothing yet. NULL, with the error text set, on failure.
 */
akl_sqlite_connection *akl_sqlite_connect(akl_sqlite_store *store);
void akl_sqlite_disconnect(akl_sqlite_connection *connection);

/** Set the error text from the connection's last failure, and return ACKLINE_STORE. */
ackline_status akl_sqlite_failure(const akl_sqlite_store *store, sqlite3 *db);

ackline_status akl_sqlite_execute(const akl_sqlite_store *store, sqlite3 *db, const char *script);

/** The first column of the first row. */
ackline_status akl_sqlite_read_number(akl_sqlite_connection *connection, const char *query,
                                      int64_t *number);

ackline_status akl_sqlite_run(void *running, akl_sql_call *call);
ackline_status akl_sqlite_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call);

bool akl_sqlite_await_commit(akl_sql_store *store, void **state, int cancel_fd);
void akl_sqlite_free_watcher(void *freed);

#endif

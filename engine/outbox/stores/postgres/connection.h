/* The PostgreSQL store's connections. No wait for the server is unbounded or uninterruptible. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_POSTGRES_CONNECTION_H
#define ACKLINE_ENGINE_OUTBOX_STORES_POSTGRES_CONNECTION_H

#include "engine/outbox/stores/sql/driver.h"

#include <libpq-fe.h>

#define AKL_POSTGRES_MAX_NAME_BYTES 63

typedef struct akl_postgres_store akl_postgres_store;

typedef struct akl_postgres_connection {
    struct akl_postgres_connection *next_idle;
    akl_postgres_store *store;
    PGconn *link;
    char *quoted_schema; /* libpq's memory; NULL if the store names no schema */
    int cancel_fd;       /* ends a wait as an interrupt does; or -1 */
    bool pooled;         /* its session may change between transactions, so nothing is prepared */
    bool prepared[AKL_SQL_STATEMENTS];
} akl_postgres_connection;

struct akl_postgres_store {
    akl_sql_store base;
    char *url; /* without `schema` */
    size_t url_size;
    char schema[AKL_POSTGRES_MAX_NAME_BYTES + 1]; /* empty: the session's search path holds */
    uint32_t timeout_ms;
    akl_postgres_connection *idle; /* under the base's lock */
};

extern const akl_sql_driver akl_postgres_driver;
extern const char *const akl_postgres_texts[AKL_SQL_STATEMENTS];
extern const char akl_postgres_schema[];

/** Check and copy the URL, and set the schema that it or `schema`, which may be NULL, names. */
ackline_status akl_postgres_set_url(akl_postgres_store *store, const char *url, const char *schema);

/** As PQconnectdb, to a server that takes writes. NULL sets the error text. `cancel_fd` may
 * be -1. */
PGconn *akl_postgres_connect(const akl_postgres_store *store, int cancel_fd);

void akl_postgres_report_interrupt(void);

/** Set the transaction's time limits, extended by the time that a slow link takes for `bytes`. */
ackline_status akl_postgres_allow_for(akl_postgres_connection *connection, size_t bytes);

/** Run statements that have no parameters. `result`, unless NULL, gets the last one's, to clear. */
ackline_status akl_postgres_execute(akl_postgres_connection *connection, const char *script,
                                    PGresult **result);

/** The result of what has just been sent, to clear; or NULL, with the error text set. */
PGresult *akl_postgres_await(akl_postgres_connection *connection, bool sent);

/** Whether the statement succeeded. If not, sets the error text. */
bool akl_postgres_succeeded(const PGconn *link, const PGresult *result);

ackline_status akl_postgres_run(void *running, akl_sql_call *call);
ackline_status akl_postgres_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call);

#endif

/* The PostgreSQL store's connections. No wait for the server is without a deadline. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_POSTGRES_CONNECTION_H
#define ACKLINE_ENGINE_OUTBOX_STORES_POSTGRES_CONNECTION_H

#include "engine/outbox/stores/sql/driver.h"

#include <libpq-fe.h>

typedef struct akl_postgres_store akl_postgres_store;

typedef struct akl_postgres_connection {
    struct akl_postgres_connection *next_idle;
    akl_postgres_store *store;
    PGconn *link;
    bool pooled; /* its session may change between transactions, so nothing is prepared */
    bool prepared[AKL_SQL_STATEMENTS];
} akl_postgres_connection;

struct akl_postgres_store {
    akl_sql_store base;
    char *url;
    uint32_t timeout_ms;
    akl_postgres_connection *idle; /* under the base's lock */
};

extern const akl_sql_driver akl_postgres_driver;
extern const char *const akl_postgres_texts[AKL_SQL_STATEMENTS];
extern const char akl_postgres_schema[];

/** Run statements that have no parameters. `result`, unless NULL, gets the last one's, to clear. */
ackline_status akl_postgres_execute(akl_postgres_connection *connection, const char *script,
                                    PGresult **result);

/** The result of what has just been sent, to clear; or NULL, with the error text set. */
PGresult *akl_postgres_await(akl_postgres_connection *connection, bool sent);

/** Whether it succeeded. If not, sets the error text. */
bool akl_postgres_succeeded(const PGconn *link, const PGresult *result);

ackline_status akl_postgres_run(void *running, akl_sql_call *call);
ackline_status akl_postgres_run_joined(akl_sql_store *store, void *transaction, akl_sql_call *call);

#endif

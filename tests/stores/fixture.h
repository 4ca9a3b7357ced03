/*
 * A fresh database for each test's process, made on first use. Link one of
 * ackline-store-fixture-memory, -sqlite and -postgres; the last runs under tests/servers/postgres.
 */
#ifndef ACKLINE_TESTS_STORES_FIXTURE_H
#define ACKLINE_TESTS_STORES_FIXTURE_H

#include <ackline/outbox.h>
#include <tests/support/support.h>

/** For ackline_store_destroy. Each call opens the same database, except in memory. */
ackline_status fixture_try_open(ackline_engine *engine, ackline_store **out);

static inline ackline_store *fixture_open(ackline_engine *engine)
{
    ackline_store *opened;
    ASSERT_OK(fixture_try_open(engine, &opened));
    return opened;
}

void fixture_clean_up(void);

/* The rest is for the SQL stores. */

/** The file's path, or the URL. */
const char *fixture_address(void);

/** Before first use: share not even commit hints with other tests. It costs PostgreSQL 50 ms. */
void fixture_isolate(void);

/** Run statements on a connection of the test's own, which stays open. They must succeed. */
void fixture_sql(const char *script);
bool fixture_try_sql(const char *script);
int64_t fixture_number(const char *query);

/** That connection, as a `sqlite3 *` or a `PGconn *`. */
void *fixture_connection(void);

/** ackline_sqlite_schedule or ackline_postgres_schedule, on that connection. */
ackline_status fixture_schedule(ackline_outbox *outbox, const ackline_message *message);

/** Copy the database to, or before first use from, `stem` with ".sqlite" or ".sql" added. */
void fixture_save(const char *stem);
void fixture_load(const char *stem);

/** Run a client program, which must succeed. */
void fixture_run(const char *const *arguments);

/** SQL for the time 2,000 seconds after the start of 1970. */
extern const char fixture_time_2000[];

#endif

/* The outbox's store for many machines, in a PostgreSQL database. Link ackline-postgres. */
#ifndef ACKLINE_POSTGRES_H
#define ACKLINE_POSTGRES_H

#include <ackline/outbox.h>

ACKLINE_BEGIN_DECLS

struct pg_conn; /* libpq's PGconn */

#define ACKLINE_POSTGRES_MUST_EXIST 1u /* do not create the tables */
#define ACKLINE_POSTGRES_NO_HINTS 2u   /* neither LISTEN nor NOTIFY; other relays poll */

typedef struct ackline_postgres_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t timeout_ns; /* for each statement, and for connecting; default 30 s */
    const char *schema;  /* of the tables, as ?schema=NAME in the URL; NULL uses the search path */
} ackline_postgres_options;

#define ACKLINE_POSTGRES_OPTIONS(...) ACKLINE_INIT(ackline_postgres_options, __VA_ARGS__)

/**
 * Connect to the first listed host that takes writes, and create the schema and the tables if they
 * are missing. `url` is a `postgresql://` URL or a libpq connection string. `options` may be NULL.
 * The engine must outlive the store, which keeps a connection for each call that overlaps another,
 * and replaces those it loses.
 *
 * @retval ACKLINE_INVALID The URL or the schema is malformed. No error text holds the password.
 * @retval ACKLINE_STORE   The server cannot be reached, or the tables are not an outbox's or need
 *                         a newer Ackline. `*out` is NULL after any failure.
 */
ACKLINE_API ackline_status ackline_postgres_store_open(ackline_engine *engine, const char *url,
                                                       const ackline_postgres_options *options,
                                                       ackline_store **out);

/**
 * ackline_outbox_schedule inside the open transaction of `connection`, so that the records exist
 * if and only if the caller commits. It waits for as long as the server takes. Unless the store has
 * a `schema`, the connection's search path must find the tables. It sends no NOTIFY: call
 * ackline_outbox_wake after the commit, or add `NOTIFY ackline_outbox` to the transaction.
 *
 * @retval ACKLINE_INVALID No transaction is open, or it has failed.
 * @retval ACKLINE_STORE   Nothing was stored, and the transaction can only be rolled back.
 */
ACKLINE_API ackline_status ackline_postgres_schedule(ackline_outbox *outbox,
                                                     struct pg_conn *connection,
                                                     const ackline_message *message,
                                                     const ackline_schedule_options *options,
                                                     ackline_receipt *receipt);

ACKLINE_END_DECLS

#endif

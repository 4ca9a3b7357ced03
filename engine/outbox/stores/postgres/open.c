/* The public calls, and how the tables are made, recognised or refused. */
#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <ackline/postgres.h>
#include <stdio.h>

#include "engine/base/structs.h"

#define DEFAULT_TIMEOUT_MS 30000
#define LONGEST_TIMEOUT_MS 2000000000 /* the server's settings and poll take an int */
#define KNOWN_FLAGS (ACKLINE_POSTGRES_MUST_EXIST | ACKLINE_POSTGRES_NO_HINTS)

static ackline_status create_tables(akl_postgres_connection *connection, bool has_schema)
{
    /* Not IF NOT EXISTS, which needs the right to create schemas even if this one exists. */
    if (connection->quoted_schema && !has_schema) {
        char statement[32 + 2 * AKL_POSTGRES_MAX_NAME_BYTES];
        snprintf(statement, sizeof statement, "CREATE SCHEMA %s", connection->quoted_schema);
        if (akl_postgres_execute(connection, statement, NULL) != ACKLINE_OK)
            return ACKLINE_STORE;
    }
    return akl_postgres_execute(connection, akl_postgres_schema, NULL);
}

static ackline_status prepare_tables(akl_postgres_connection *connection, uint32_t flags)
{
    /* The lock makes programs that start together take turns. Its key spells "ackline". */
    PGresult *found;
    ackline_status status = akl_postgres_execute(
        connection,
        "SELECT pg_advisory_xact_lock(x'61636b6c696e65'::bigint);"
        "SELECT EXISTS (SELECT FROM pg_class"
        "        WHERE relname = 'ackline_schema' AND pg_table_is_visible(oid)),"
        "    current_schema IS NOT NULL, current_setting('search_path')",
        &found);
    if (status != ACKLINE_OK)
        return status;
    bool has_tables = *PQgetvalue(found, 0, 0) == 't', has_schema = *PQgetvalue(found, 0, 1) == 't';
    if (has_tables)
        status = akl_sql_check_version(&connection->store->base, connection);
    else if (flags & ACKLINE_POSTGRES_MUST_EXIST)
        status = ackline_set_error(
            ACKLINE_STORE, "the database \"%s\" is not an outbox; its search path, %s, has %s",
            PQdb(connection->link), PQgetvalue(found, 0, 2),
            has_schema ? "no table ackline_schema"
                       : "no schema that exists and that the user may use");
    else
        status = create_tables(connection, has_schema);
    PQclear(found);
    return status;
}

static ackline_status open_database(akl_postgres_store *store, uint32_t flags)
{
    void *connection;
    ackline_status status = akl_postgres_driver.begin(&store->base, AKL_SQL_WRITE, &connection);
    if (status != ACKLINE_OK)
        return status;
    status = prepare_tables(connection, flags);
    ackline_status ended = akl_postgres_driver.end(connection, status == ACKLINE_OK);
    return status == ACKLINE_OK ? ended : status;
}

static uint32_t timeout_ms(uint64_t timeout_ns)
{
    uint64_t rounded_up = timeout_ns ? (timeout_ns - 1) / AKL_NS_PER_MS + 1 : DEFAULT_TIMEOUT_MS;
    return rounded_up < LONGEST_TIMEOUT_MS ? (uint32_t)rounded_up : LONGEST_TIMEOUT_MS;
}

ackline_status ackline_postgres_store_open(ackline_engine *engine, const char *url,
                                           const ackline_postgres_options *given,
                                           ackline_store **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_postgres_options options;
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = akl_read_struct(&options, sizeof options, given, "ackline_postgres_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(options.flags, KNOWN_FLAGS, "ackline_postgres_options");
    if (status != ACKLINE_OK)
        return status;

    akl_postgres_store *store = akl_sql_store_create(engine, &akl_postgres_driver, sizeof *store);
    if (!store)
        return ACKLINE_NO_MEMORY;
    store->timeout_ms = timeout_ms(options.timeout_ns);
    if (options.flags & ACKLINE_POSTGRES_NO_HINTS)
        store->base.interface.await_commit = NULL;
    status = akl_postgres_set_url(store, url, options.schema);
    if (status == ACKLINE_OK)
        status = open_database(store, options.flags);
    return akl_sql_store_end_open(&store->base, status, out);
}

ackline_status ackline_postgres_schedule(ackline_outbox *outbox, PGconn *connection,
                                         const ackline_message *message,
                                         const ackline_schedule_options *options,
                                         ackline_receipt *receipt)
{
    return ackline_outbox_schedule_in(outbox, akl_postgres_driver.system, connection, message,
                                      options, receipt);
}

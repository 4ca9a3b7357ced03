/* The public calls, and how the tables are made, recognised or refused. */
#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <ackline/postgres.h>
#include <string.h>

#include "engine/base/structs.h"

#define DEFAULT_TIMEOUT_MS 30000
#define LONGEST_TIMEOUT_MS 2000000000 /* the server's settings and poll take an int */
#define KNOWN_FLAGS (ACKLINE_POSTGRES_MUST_EXIST | ACKLINE_POSTGRES_NO_HINTS)

/* libpq's complaints quote what it took for a host or a port, which may be part of a password. */
static ackline_status check_url(const char *url)
{
    PQconninfoOption *parsed = url && url[0] ? PQconninfoParse(url, NULL) : NULL;
    if (!parsed)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the PostgreSQL URL is malformed or has an unknown parameter; the "
                                 "form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE");
    PQconninfoFree(parsed);
    const char *authority =
        strncmp(url, "postgres", strlen("postgres")) ? NULL : strstr(url, "://");
    if (!authority)
        return ACKLINE_OK;
    authority += strlen("://");
    const char *first_delimiter = authority + strcspn(authority, "@/");
    if (*first_delimiter && strchr(first_delimiter + 1, '@'))
        return ackline_set_error(ACKLINE_INVALID,
                                 "the PostgreSQL URL has an @ out of place; in a name, a password "
                                 "or a parameter, write @ as %%40 and / as %%2F");
    return ACKLINE_OK;
}

static ackline_status prepare_tables(akl_postgres_connection *connection, uint32_t flags)
{
    /* The lock makes programs that start together take turns. Its key spells "ackline". */
    PGresult *found;
    ackline_status status = akl_postgres_execute(
        connection,
        "SELECT pg_advisory_xact_lock(x'61636b6c696e65'::bigint);"
        "SELECT FROM pg_class WHERE relname = 'ackline_schema' AND pg_table_is_visible(oid)",
        &found);
    if (status != ACKLINE_OK)
        return status;
    bool exist = PQntuples(found) > 0;
    PQclear(found);
    if (exist)
        return akl_sql_check_version(&connection->store->base, connection);
    if (flags & ACKLINE_POSTGRES_MUST_EXIST)
        return ackline_set_error(ACKLINE_STORE,
                                 "the database \"%s\" is not an outbox; its search path has no "
                                 "table ackline_schema",
                                 PQdb(connection->link));
    return akl_postgres_execute(connection, akl_postgres_schema, NULL);
}

static ackline_status open_database(akl_postgres_store *store, const char *url, uint32_t flags)
{
    size_t url_size = strlen(url) + 1;
    store->url = akl_sql_allocate(&store->base, url_size);
    if (!store->url)
        return ACKLINE_NO_MEMORY;
    memcpy(store->url, url, url_size);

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
    if (status == ACKLINE_OK)
        status = check_url(url);
    if (status != ACKLINE_OK)
        return status;

    akl_postgres_store *store = akl_sql_store_create(engine, &akl_postgres_driver, sizeof *store);
    if (!store)
        return ACKLINE_NO_MEMORY;
    store->timeout_ms = timeout_ms(options.timeout_ns);
    if (options.flags & ACKLINE_POSTGRES_NO_HINTS)
        store->base.interface.await_commit = NULL;
    status = open_database(store, url, options.flags);
    if (status == ACKLINE_OK)
        *out = &store->base.interface;
    else
        ackline_store_destroy(&store->base.interface);
    return status;
}

ackline_status ackline_postgres_schedule(ackline_outbox *outbox, PGconn *connection,
                                         const ackline_message *message,
                                         const ackline_schedule_options *options,
                                         ackline_receipt *receipt)
{
    if (!connection)
        return ackline_set_error(ACKLINE_INVALID, "the connection is NULL");
    return ackline_outbox_schedule_in(outbox, akl_postgres_driver.system, connection, message,
                                      options, receipt);
}

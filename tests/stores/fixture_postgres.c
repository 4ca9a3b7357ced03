/* Each test has a schema of its own, and its connections bear that name too. */
#include "fixture.h"

#include <ackline/postgres.h>
#include <libpq-fe.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <tests/support/support.h>
#include <unistd.h>

const char fixture_time_2000[] = "to_timestamp(2000)";

static char url[1024];
static PGconn *connection;

static bool try_sql(const char *script)
{
    PGresult *result = PQexec(connection, script);
    ExecStatusType status = PQresultStatus(result);
    PQclear(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
}

static void connect_to(const char *address)
{
    PQfinish(connection);
    connection = PQconnectdb(address);
    cr_assert_eq(PQstatus(connection), CONNECTION_OK, "%s", PQerrorMessage(connection));
}

static void create(const char *kind, const char *url_parameter)
{
    const char *server = getenv("ACKLINE_TEST_POSTGRES");
    cr_assert_not_null(server, "run this under tests/servers/postgres");
    char name[64], statement[128];
    snprintf(name, sizeof name, "test_%d_%llu", getpid(), (unsigned long long)real_clock_now());
    snprintf(url, sizeof url, "%s?application_name=%s&%s%s", server, name, url_parameter, name);
    snprintf(statement, sizeof statement, "CREATE %s %s", kind, name);
    connect_to(server);
    bool created = try_sql(statement);
    cr_assert(created, "%s", PQerrorMessage(connection));
    connect_to(url);
}

void fixture_isolate(void)
{
    create("DATABASE", "dbname=");
}

const char *fixture_address(void)
{
    if (!connection)
        create("SCHEMA", "options=-csearch_path%3D");
    return url;
}

ackline_status fixture_try_open(ackline_engine *engine, ackline_store **out)
{
    return ackline_postgres_store_open(engine, fixture_address(), NULL, out);
}

void *fixture_connection(void)
{
    fixture_address();
    return connection;
}

bool fixture_try_sql(const char *script)
{
    fixture_address();
    return try_sql(script);
}

void fixture_sql(const char *script)
{
    bool succeeded = fixture_try_sql(script);
    cr_assert(succeeded, "%s: %s", script, PQerrorMessage(connection));
}

int64_t fixture_number(const char *query)
{
    PGresult *result = PQexec(fixture_connection(), query);
    cr_assert_eq(PQntuples(result), 1, "%s: %s", query, PQerrorMessage(connection));
    int64_t number = strtoll(PQgetvalue(result, 0, 0), NULL, 10);
    PQclear(result);
    return number;
}

ackline_status fixture_schedule(ackline_outbox *outbox, const ackline_message *message)
{
    return ackline_postgres_schedule(outbox, fixture_connection(), message, NULL, NULL);
}

void fixture_save(const char *stem)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s.sql", stem);
    fixture_run((const char *[]){"pg_dump", "--no-owner", "-f", file, fixture_address(), NULL});
    /* Older releases of psql do not know these two commands. */
    fixture_run((const char *[]){"sed", "-i", "/^.\\(un\\)\\?restrict /d", file, NULL});
}

void fixture_load(const char *stem)
{
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s.sql", stem);
    fixture_isolate();
    fixture_run((const char *[]){"psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-o", "/dev/null", "-f",
                                 file, url, NULL});
}

void fixture_clean_up(void)
{
    PQfinish(connection);
    connection = NULL;
}

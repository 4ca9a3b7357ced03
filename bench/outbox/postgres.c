/* The bare connection prepares each statement once, and sends a batch as binary arrays. */
#include "bench/outbox/outbox.h"

#include <ackline/postgres.h>
#include <endian.h>
#include <libpq-fe.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BYTEA_OID = 17,
    INT8_OID = 20,
    BINARY = 1
};

static char url[1024];
static PGconn *connection;

static PGresult *require(PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    bench_require(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK,
                  PQerrorMessage(connection));
    return result;
}

static void execute(const char *script)
{
    PQclear(require(PQexec(connection, script)));
}

static void create(void)
{
    const char *server = getenv("ACKLINE_TEST_POSTGRES");
    bench_require(server != NULL, "running under tests/servers/postgres");
    snprintf(url, sizeof url, "%s?options=-csearch_path%%3Dbench", server);
    connection = PQconnectdb(url);
    /* As for the store: a plan made while the table is empty must not scan it when it is full. */
    execute(
        "SET client_min_messages = warning; SET enable_seqscan = off; CREATE SCHEMA bench;"
        "CREATE TABLE " PLAIN_TABLE " (sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
        "    partition smallint, destination text, id bytea, topic bytea, key bytea, body bytea)");
}

static void drop(void)
{
    execute("DROP SCHEMA bench CASCADE");
    execute("CHECKPOINT");
    PQfinish(connection);
}

static ackline_store *open_store(ackline_engine *engine)
{
    ackline_store *store;
    bench_require_ok(ackline_postgres_store_open(engine, url, NULL, &store), "opening PostgreSQL");
    return store;
}

static void prepare(const char *name, const char *text)
{
    PQclear(require(PQprepare(connection, name, text, 0, NULL)));
}

static void use_table(const char *table)
{
    prepare("insert", bench_text("INSERT INTO %s (destination, topic, id, key, body, partition)"
                                 " SELECT '" DESTINATION "', '" TOPIC "', *"
                                 " FROM unnest($1::bytea[], $2::bytea[], $3::bytea[], $4::int8[])",
                                 table));
    prepare("select",
            bench_text("SELECT sequence, id, topic, key, body FROM %s ORDER BY sequence LIMIT $1",
                       table));
    prepare("delete", bench_text("DELETE FROM %s WHERE sequence = ANY ($1::int8[])", table));
}

typedef struct array {
    int size;
    char bytes[20 + BATCH * (4 + BODY_BYTES)];
} array;

static void start_array(array *self, uint32_t element_oid, size_t length)
{
    const uint32_t header[] = {htobe32(1), 0, htobe32(element_oid), htobe32((uint32_t)length),
                               htobe32(1)};
    memcpy(self->bytes, header, sizeof header);
    self->size = sizeof header;
}

static void add_element(array *self, const void *data, size_t size)
{
    uint32_t prefix = htobe32((uint32_t)size);
    memcpy(self->bytes + self->size, &prefix, sizeof prefix);
    memcpy(self->bytes + self->size + sizeof prefix, data, size);
    self->size += (int)(sizeof prefix + size);
}

static PGresult *run(const char *name, const array *parameters, int count)
{
    const char *values[4];
    int sizes[4], formats[4];
    for (int i = 0; i < count; i++) {
        values[i] = parameters[i].bytes;
        sizes[i] = parameters[i].size;
        formats[i] = BINARY;
    }
    return require(PQexecPrepared(connection, name, count, values, sizes, formats, BINARY));
}

static void insert_rows(const sample *rows, size_t count, bool placed)
{
    static array columns[4];
    for (size_t i = 0; i < 3; i++)
        start_array(&columns[i], BYTEA_OID, count);
    /* unnest fills out a short array with NULL. */
    start_array(&columns[3], INT8_OID, placed ? count : 0);
    for (size_t i = 0; i < count; i++) {
        add_element(&columns[0], rows[i].id, strlen(rows[i].id));
        add_element(&columns[1], rows[i].key, strlen(rows[i].key));
        add_element(&columns[2], rows[i].body, BODY_BYTES);
        if (placed)
            add_element(&columns[3], &(uint64_t){htobe64(rows[i].partition)}, sizeof(uint64_t));
    }
    PQclear(run("insert", columns, 4));
}

static void insert(const sample *rows, size_t count)
{
    insert_rows(rows, count, true);
}

static void insert_plainly(const sample *row)
{
    execute("BEGIN");
    insert_rows(row, 1, false);
    execute("NOTIFY ackline_outbox; COMMIT");
}

static size_t take(size_t limit)
{
    static array parameter;
    parameter.size = sizeof(uint64_t);
    memcpy(parameter.bytes, &(uint64_t){htobe64(limit)}, sizeof(uint64_t));
    PGresult *rows = run("select", &parameter, 1);
    int count = PQntuples(rows);
    start_array(&parameter, INT8_OID, (size_t)count);
    for (int i = 0; i < count; i++)
        add_element(&parameter, PQgetvalue(rows, i, 0), sizeof(uint64_t));
    PQclear(rows);
    PQclear(run("delete", &parameter, 1));
    return (size_t)count;
}

const database postgres_database = {.name = "postgres",
                                    .create = create,
                                    .drop = drop,
                                    .open_store = open_store,
                                    .execute = execute,
                                    .use_table = use_table,
                                    .insert = insert,
                                    .take = take,
                                    .insert_plainly = insert_plainly,
                                    .settle = "CHECKPOINT",
                                    .vacuum = "VACUUM ackline_outbox"};

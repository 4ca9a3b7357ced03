/* Values in PostgreSQL's binary format. A batch is one statement, with an array for each value. */
#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BINARY 1
#define EPOCH_US INT64_C(946684800000000) /* PostgreSQL counts from the year 2000 */
#define LARGE_REQUEST_BYTES 131072
#define LARGEST_MESSAGE (1000 * 1000 * 1000)

/* From pg_type. They never change. */
enum {
    BYTEA_OID = 17,
    INT8_OID = 20,
    TEXT_OID = 25,
    BYTEA_ARRAY_OID = 1001,
    TEXT_ARRAY_OID = 1009,
    INT8_ARRAY_OID = 1016,
    TIMESTAMPTZ_OID = 1184,
    TIMESTAMPTZ_ARRAY_OID = 1185,
};

static const struct {
    Oid one, array;
} oids[] = {[AKL_SQL_INTEGER] = {INT8_OID, INT8_ARRAY_OID},
            [AKL_SQL_TIME] = {TIMESTAMPTZ_OID, TIMESTAMPTZ_ARRAY_OID},
            [AKL_SQL_NAME] = {TEXT_OID, TEXT_ARRAY_OID},
            [AKL_SQL_STRING] = {BYTEA_OID, BYTEA_ARRAY_OID},
            [AKL_SQL_BLOB] = {BYTEA_OID, BYTEA_ARRAY_OID},
            [AKL_SQL_SEQUENCES] = {INT8_ARRAY_OID, 0}};

/* One parameter. While `data` is NULL, writing only measures. */
typedef struct parameter {
    Oid type;
    char *data;
    size_t size;
} parameter;

static void put(parameter *to, const void *bytes, size_t size)
{
    if (to->data && size)
        memcpy(to->data + to->size, bytes, size);
    to->size += size;
}

static void put_32(parameter *to, size_t number)
{
    uint32_t wire = htobe32((uint32_t)number);
    put(to, &wire, sizeof wire);
}

static void put_scalar(parameter *to, const akl_sql_value *value, bool as_element)
{
    uint64_t wire = htobe64((uint64_t)(value->number - (value->type == AKL_SQL_TIME) * EPOCH_US));
    bool is_number = value->type == AKL_SQL_INTEGER || value->type == AKL_SQL_TIME;
    ackline_bytes bytes = is_number ? (ackline_bytes){&wire, sizeof wire} : value->bytes;
    if (as_element)
        put_32(to, bytes.size);
    put(to, bytes.data, bytes.size);
}

static void start_array(parameter *to, akl_sql_type element, size_t length)
{
    const size_t dimensions = 1, has_nulls = 0, first_index = 1;
    const size_t header[] = {dimensions, has_nulls, oids[element].one, length, first_index};
    to->type = oids[element].array;
    for (size_t i = 0; i < sizeof header / sizeof *header; i++)
        put_32(to, header[i]);
}

static void put_value(parameter *to, const akl_sql_value *value)
{
    to->type = oids[value->type].one;
    if (value->type != AKL_SQL_SEQUENCES) {
        put_scalar(to, value, false);
        return;
    }
    const uint64_t *sequences = value->bytes.data;
    size_t length = value->bytes.size / sizeof *sequences;
    start_array(to, AKL_SQL_INTEGER, length);
    for (size_t i = 0; i < length; i++)
        put_scalar(to, &(akl_sql_value){.number = (int64_t)sequences[i]}, true);
}

/* Returns how many parameters there are. */
static size_t put_call(parameter *parameters, const akl_sql_call *call)
{
    for (size_t i = 0; i < call->value_count; i++)
        put_value(&parameters[i], &call->values[i]);
    parameter *arrays = parameters + call->value_count;
    size_t width = 0;
    for (size_t item = 0; call->describe && item < call->item_count; item++) {
        akl_sql_value values[AKL_SQL_MAX_VALUES];
        width = call->describe(item, values, call->user);
        for (size_t i = 0; i < width; i++) {
            if (item == 0)
                start_array(&arrays[i], values[i].type, call->item_count);
            put_scalar(&arrays[i], &values[i], true);
        }
    }
    return call->value_count + width;
}

/* As libpq takes them. */
typedef struct request {
    char *memory;
    size_t size;
    int count;
    Oid types[AKL_SQL_MAX_VALUES];
    const char *values[AKL_SQL_MAX_VALUES];
    int sizes[AKL_SQL_MAX_VALUES], formats[AKL_SQL_MAX_VALUES];
} request;

static ackline_status encode(akl_sql_store *store, const akl_sql_call *call, request *out)
{
    parameter parameters[AKL_SQL_MAX_VALUES] = {0};
    size_t count = put_call(parameters, call), total = 0;
    for (size_t i = 0; i < count; i++)
        total += parameters[i].size;
    *out = (request){.size = total, .count = (int)count};
    if (total > LARGEST_MESSAGE)
        return ackline_set_error(ACKLINE_STORE, "PostgreSQL cannot take %zu bytes at once", total);
    out->memory = akl_sql_allocate(store, total);
    if (!out->memory)
        return ACKLINE_STORE;

    char *next = out->memory;
    for (size_t i = 0; i < count; i++) {
        out->types[i] = parameters[i].type;
        out->values[i] = next;
        out->sizes[i] = (int)parameters[i].size;
        out->formats[i] = BINARY;
        parameters[i] = (parameter){.data = next};
        next += out->sizes[i];
    }
    put_call(parameters, call);
    return ACKLINE_OK;
}

static akl_sql_value decode(const PGresult *result, int row, int column)
{
    const unsigned char *data = (const unsigned char *)PQgetvalue(result, row, column);
    akl_sql_value value = {.bytes = {data, (size_t)PQgetlength(result, row, column)}};
    Oid type = PQftype(result, column);
    if (type == BYTEA_OID || type == TEXT_OID || !value.bytes.size)
        return value;
    /* Of the narrower integers, none that the store reads is negative. */
    uint64_t number = 0;
    for (size_t i = 0; i < value.bytes.size; i++)
        number = number << 8 | data[i];
    value.number = (int64_t)number;
    if (type == TIMESTAMPTZ_OID && __builtin_add_overflow(value.number, EPOCH_US, &value.number))
        value.number = INT64_MAX;
    return value;
}

/* A batch's statement answers with the ordinals of the items that changed a row. */
static ackline_status consume(PGresult *result, akl_sql_call *call)
{
    call->changed = strtoull(PQcmdTuples(result), NULL, 10);
    int rows = PQntuples(result), width = PQnfields(result);
    for (int row = 0; call->item_changed && row < rows; row++)
        call->item_changed[decode(result, row, 0).number - 1] = true;
    for (int row = 0; call->visit && row < rows; row++) {
        akl_sql_value columns[AKL_SQL_MAX_VALUES];
        for (int column = 0; column < width; column++)
            columns[column] = decode(result, row, column);
        if (!call->visit(columns, call->user))
            break;
    }
    PQclear(result);
    return ACKLINE_OK;
}

static PGresult *submit(akl_postgres_connection *connection, akl_sql_statement statement,
                        const request *sent)
{
    PGconn *link = connection->link;
    const char *text = akl_sql_text(&akl_postgres_driver, statement);
    if (connection->pooled)
        return akl_postgres_await(
            connection, PQsendQueryParams(link, text, sent->count, sent->types, sent->values,
                                          sent->sizes, sent->formats, BINARY));

    char name[32];
    snprintf(name, sizeof name, "ackline-%d", (int)statement);
    if (!connection->prepared[statement]) {
        PGresult *prepared = akl_postgres_await(
            connection, PQsendPrepare(link, name, text, sent->count, sent->types));
        if (!prepared)
            return NULL;
        PQclear(prepared);
        connection->prepared[statement] = true;
    }
    return akl_postgres_await(connection, PQsendQueryPrepared(link, name, sent->count, sent->values,
                                                              sent->sizes, sent->formats, BINARY));
}

/* The server counts a transaction as idle until the whole of a request has arrived. */
static PGresult *submit_large(akl_postgres_connection *connection, akl_sql_statement statement,
                              const request *sent)
{
    if (akl_postgres_allow_for(connection, sent->size) != ACKLINE_OK)
        return NULL;
    PGresult *result = submit(connection, statement, sent);
    if (!result || akl_postgres_allow_for(connection, 0) == ACKLINE_OK)
        return result;
    PQclear(result);
    return NULL;
}

ackline_status akl_postgres_run(void *running, akl_sql_call *call)
{
    akl_postgres_connection *connection = running;
    akl_sql_store *store = &connection->store->base;
    request sent;
    if (encode(store, call, &sent) != ACKLINE_OK)
        return ACKLINE_STORE;
    PGresult *result = sent.size < LARGE_REQUEST_BYTES
                           ? submit(connection, call->statement, &sent)
                           : submit_large(connection, call->statement, &sent);
    ackline_engine_release(store->engine, sent.memory);
    return result ? consume(result, call) : ACKLINE_STORE;
}

static ackline_status run_on(akl_sql_store *store, PGconn *link, akl_sql_call *call)
{
    request sent;
    if (encode(store, call, &sent) != ACKLINE_OK)
        return ACKLINE_STORE;
    PGresult *result = PQexecParams(link, akl_sql_text(store->driver, call->statement), sent.count,
                                    sent.types, sent.values, sent.sizes, sent.formats, BINARY);
    ackline_engine_release(store->engine, sent.memory);
    if (akl_postgres_succeeded(link, result))
        return consume(result, call);
    PQclear(result);
    return ACKLINE_STORE;
}

/* The result, to clear; or NULL, with the error text set. */
static PGresult *query_with(PGconn *link, const char *text, const char *value)
{
    PGresult *result = PQexecParams(link, text, 1, NULL, &value, NULL, NULL, 0);
    if (akl_postgres_succeeded(link, result))
        return result;
    PQclear(result);
    return NULL;
}

/* After a failure, the caller's rollback restores the search path. */
static ackline_status run_in_schema(akl_postgres_store *store, PGconn *link, akl_sql_call *call)
{
    PGresult *callers =
        query_with(link,
                   "SELECT path, set_config('search_path', quote_ident($1), true)"
                   " FROM (SELECT current_setting('search_path') OFFSET 0) AS callers (path)",
                   store->schema);
    if (!callers)
        return ACKLINE_STORE;
    ackline_status status = run_on(&store->base, link, call);
    if (PQtransactionStatus(link) == PQTRANS_INTRANS) {
        PGresult *restored = query_with(link, "SELECT set_config('search_path', $1, true)",
                                        PQgetvalue(callers, 0, 0));
        if (!restored)
            status = ACKLINE_STORE;
        PQclear(restored);
    }
    PQclear(callers);
    return status;
}

ackline_status akl_postgres_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call)
{
    akl_postgres_store *store = (akl_postgres_store *)base;
    PGconn *link = transaction;
    if (PQtransactionStatus(link) != PQTRANS_INTRANS)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the connection has no open transaction, or it has failed");
    return store->schema[0] ? run_in_schema(store, link, call) : run_on(base, link, call);
}

/* Checking a store's URL, and taking from it the one parameter that is not libpq's: `schema`. */
#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>

#define SCHEMA_PARAMETER "schema="

static ackline_status refuse_malformed(void)
{
    return ackline_set_error(ACKLINE_INVALID,
                             "the PostgreSQL URL is malformed or has an unknown parameter; the "
                             "form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE");
}

/* NULL for a connection string. */
static char *find_authority(char *url)
{
    char *separator = strncmp(url, "postgres", strlen("postgres")) ? NULL : strstr(url, "://");
    return separator ? separator + strlen("://") : NULL;
}

/* libpq's complaints quote what it took for a host or a port, which may be part of a password. */
static ackline_status check_url(char *url)
{
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    if (!parsed)
        return refuse_malformed();
    PQconninfoFree(parsed);
    const char *authority = find_authority(url);
    if (!authority)
        return ACKLINE_OK;
    const char *first_delimiter = authority + strcspn(authority, "@/");
    if (*first_delimiter && strchr(first_delimiter + 1, '@'))
        return ackline_set_error(ACKLINE_INVALID,
                                 "the PostgreSQL URL has an @ out of place; in a name, a password "
                                 "or a parameter, write @ as %%40 and / as %%2F");
    return ACKLINE_OK;
}

static ackline_status refuse_schema(void)
{
    return ackline_set_error(ACKLINE_INVALID, "a schema's name has 1 to %d bytes",
                             AKL_POSTGRES_MAX_NAME_BYTES);
}

static ackline_status set_schema(akl_postgres_store *store, const char *name)
{
    size_t size = strlen(name);
    if (size == 0 || size > AKL_POSTGRES_MAX_NAME_BYTES)
        return refuse_schema();
    if (strcmp(name, "$user") == 0)
        return ackline_set_error(ACKLINE_INVALID, "write the schema's own name in place of $user");
    memcpy(store->schema, name, size + 1);
    return ACKLINE_OK;
}

/* libpq decodes the value, under the name of a parameter that it knows. */
static ackline_status decode_schema(akl_postgres_store *store, const char *value, size_t size)
{
    char url[32 + 3 * AKL_POSTGRES_MAX_NAME_BYTES];
    if (size > (size_t)3 * AKL_POSTGRES_MAX_NAME_BYTES)
        return refuse_schema();
    snprintf(url, sizeof url, "postgresql:///?dbname=%.*s", (int)size, value);
    PQconninfoOption *parsed = PQconninfoParse(url, NULL);
    if (!parsed)
        return refuse_malformed();
    const char *name = "";
    for (const PQconninfoOption *option = parsed; option->keyword; option++)
        if (strcmp(option->keyword, "dbname") == 0 && option->val)
            name = option->val;
    ackline_status status = set_schema(store, name);
    PQconninfoFree(parsed);
    return status;
}

static ackline_status cut_schema(akl_postgres_store *store)
{
    char *authority = find_authority(store->url);
    if (!authority)
        return ACKLINE_OK;
    /* A password may hold a question mark. */
    char *first_delimiter = authority + strcspn(authority, "@/");
    char *query = strchr(*first_delimiter == '@' ? first_delimiter : authority, '?');
    for (char *parameter = query ? query + 1 : NULL; parameter && *parameter;) {
        size_t size = strcspn(parameter, "&"), name_size = strlen(SCHEMA_PARAMETER);
        char *next = parameter + size + (parameter[size] == '&');
        if (strncmp(parameter, SCHEMA_PARAMETER, name_size) != 0) {
            parameter = next;
            continue;
        }
        ackline_status status = decode_schema(store, parameter + name_size, size - name_size);
        if (status != ACKLINE_OK)
            return status;
        memmove(parameter, next, strlen(next) + 1);
    }
    return ACKLINE_OK;
}

ackline_status akl_postgres_set_url(akl_postgres_store *store, const char *url, const char *schema)
{
    if (!url || !url[0])
        return refuse_malformed();
    store->url_size = strlen(url) + 1;
    store->url = akl_sql_allocate(&store->base, store->url_size);
    if (!store->url)
        return ACKLINE_NO_MEMORY;
    memcpy(store->url, url, store->url_size);

    ackline_status status = cut_schema(store);
    if (status == ACKLINE_OK)
        status = check_url(store->url);
    if (status != ACKLINE_OK || !schema)
        return status;
    if (store->schema[0] && strcmp(store->schema, schema) != 0)
        return ackline_set_error(ACKLINE_INVALID, "the URL and the options name different schemas");
    return set_schema(store, schema);
}

#include "engine/url/store_url.h"

#include "engine/url/number.h"
#include "engine/url/resolve.h"

#include <ackline/extension.h>
#include <ackline/postgres.h>
#include <ackline/sqlite.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct settings {
    bool creates, joins, has_hints;
    uint64_t timeout_ns;
    const char *user, *password, *schema;
} settings;

typedef ackline_status store_opener(ackline_engine *engine, const char *url, const settings *given,
                                    ackline_store **out);

#ifdef ACKLINE_WITH_SQLITE
static ackline_status open_sqlite(ackline_engine *engine, const char *url, const settings *given,
                                  ackline_store **out)
{
    const ackline_sqlite_options options =
        ACKLINE_SQLITE_OPTIONS(.flags = (given->creates ? 0 : ACKLINE_SQLITE_MUST_EXIST) |
                                        (given->joins ? ACKLINE_SQLITE_JOIN : 0),
                               .timeout_ns = given->timeout_ns);
    return ackline_sqlite_store_open(engine, url + strlen("sqlite:"), &options, out);
}
#else
#define open_sqlite NULL
#endif

#ifdef ACKLINE_WITH_POSTGRES
/* libpq lets a query parameter replace what the URL said before it. A NULL value adds nothing. */
static char *add_parameter(char *end, char *separator, const char *name, const char *value)
{
    if (!value)
        return end;
    if (end[-1] != *separator)
        *end++ = *separator;
    *separator = '&';
    end = stpcpy(end, name);
    for (; *value; value++)
        end += snprintf(end, sizeof "%00", "%%%02X", (unsigned char)*value);
    return end;
}

static ackline_status open_postgres(ackline_engine *engine, const char *url, const settings *given,
                                    ackline_store **out)
{
    const size_t size = strlen(url) + sizeof "?user=&password=" +
                        3 * (ackline_text(given->user).size + ackline_text(given->password).size);
    char *whole = malloc(size);
    if (!whole)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a PostgreSQL URL");

    /* libpq reads up to an '@' that comes before any '/' as the login, a '?' in it included. */
    const char *authority = strstr(url, "://") + strlen("://");
    const char *mark = authority + strcspn(authority, "@/");
    const char *query = strchr(*mark == '@' ? mark : authority, '?');
    char separator = query && query[1] ? '&' : '?';
    char *end = add_parameter(stpcpy(whole, url), &separator, "user=", given->user);
    add_parameter(end, &separator, "password=", given->password);

    const ackline_postgres_options options =
        ACKLINE_POSTGRES_OPTIONS(.flags = (given->creates ? 0 : ACKLINE_POSTGRES_MUST_EXIST) |
                                          (given->has_hints ? 0 : ACKLINE_POSTGRES_NO_HINTS),
                                 .timeout_ns = given->timeout_ns, .schema = given->schema);
    const ackline_status status = ackline_postgres_store_open(engine, whole, &options, out);
    explicit_bzero(whole, size);
    free(whole);
    return status;
}
#else
#define open_postgres NULL
#endif

typedef struct scheme {
    const char *prefix;
    store_opener *open; /* NULL when it is not built */
    const char *build_switch;
    bool is_server;
} scheme;

static const scheme schemes[] = {
    {"sqlite:", open_sqlite, "ACKLINE_WITH_SQLITE", false},
    {"postgresql://", open_postgres, "ACKLINE_WITH_POSTGRES", true},
    {"postgres://", open_postgres, "ACKLINE_WITH_POSTGRES", true},
};

static const scheme *find_scheme(const char *url)
{
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (strncmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

static ackline_status take(const scheme *found, ackline_property property, settings *out)
{
    const char *name = property.name, *value = property.value;

    if (strcmp(name, "create") == 0)
        return akl_parse_switch(name, value, &out->creates);
    if (strcmp(name, "join") == 0)
        return akl_parse_switch(name, value, &out->joins);
    if (strcmp(name, "timeout_ms") == 0)
        return akl_parse_ms(name, value, INT32_MAX, &out->timeout_ns);
    if (found->is_server && strcmp(name, "hints") == 0)
        return akl_parse_switch(name, value, &out->has_hints);

    const char **text = strcmp(name, "user") == 0       ? &out->user
                        : strcmp(name, "password") == 0 ? &out->password
                        : strcmp(name, "schema") == 0   ? &out->schema
                                                        : NULL;
    if (!text || !found->is_server)
        return ackline_set_error(ACKLINE_INVALID, "%s has no property \"%s\"", found->prefix, name);
    *text = value;
    return ACKLINE_OK;
}

static ackline_status read_settings(const char *url, const ackline_property *properties,
                                    size_t count, settings *out)
{
    const scheme *found = find_scheme(url);
    if (!found)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the outbox's URL must start with sqlite: or postgresql://");
    if (!found->open)
        return ackline_set_error(ACKLINE_INVALID, "%s is not in this build; build with -D%s=ON",
                                 found->prefix, found->build_switch);
    /* Elsewhere sqlite://a.db and sqlite:///a.db mean a relative path as often as an absolute. */
    if (strncmp(url, "sqlite://", strlen("sqlite://")) == 0)
        return ackline_set_error(ACKLINE_INVALID, "write sqlite:PATH with no //, such as "
                                                  "sqlite:outbox.db or sqlite:/var/lib/outbox.db");

    ackline_status status = ACKLINE_OK;
    *out = (settings){.creates = true, .has_hints = true};
    for (size_t i = 0; i < count && status == ACKLINE_OK; i++)
        status = take(found, properties[i], out);
    return status;
}

ackline_status akl_store_check(const char *url, const ackline_property *properties, size_t count)
{
    settings unused;
    return read_settings(url, properties, count, &unused);
}

ackline_status ackline_store_open(ackline_engine *engine, const char *url,
                                  const ackline_property *properties, size_t count,
                                  ackline_store **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    if (!url)
        return ackline_set_error(ACKLINE_INVALID, "url is NULL");

    akl_resolved resolved = {0};
    settings given;
    ackline_status status = akl_resolve(&resolved, properties, count);
    if (status == ACKLINE_OK)
        status = read_settings(url, resolved.items, resolved.count, &given);
    if (status == ACKLINE_OK)
        status = find_scheme(url)->open(engine, url, &given, out);
    akl_resolved_release(&resolved);
    return status;
}

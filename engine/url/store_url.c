#include "engine/url/store_url.h"

#include <ackline/extension.h>
#include <ackline/postgres.h>
#include <ackline/sqlite.h>
#include <string.h>

typedef ackline_status store_opener(ackline_engine *engine, const char *url, akl_store_mode mode,
                                    ackline_store **out);

#ifdef ACKLINE_WITH_SQLITE
static ackline_status open_sqlite(ackline_engine *engine, const char *url, akl_store_mode mode,
                                  ackline_store **out)
{
    static const uint32_t flags[] = {
        [AKL_STORE_EXISTING] = ACKLINE_SQLITE_MUST_EXIST, [AKL_STORE_JOIN] = ACKLINE_SQLITE_JOIN};
    ackline_sqlite_options options = ACKLINE_SQLITE_OPTIONS(.flags = flags[mode]);
    return ackline_sqlite_store_open(engine, url + strlen("sqlite:"), &options, out);
}
#else
#define open_sqlite NULL
#endif

#ifdef ACKLINE_WITH_POSTGRES
static ackline_status open_postgres(ackline_engine *engine, const char *url, akl_store_mode mode,
                                    ackline_store **out)
{
    ackline_postgres_options options =
        ACKLINE_POSTGRES_OPTIONS(.flags =
                                     mode == AKL_STORE_EXISTING ? ACKLINE_POSTGRES_MUST_EXIST : 0);
    return ackline_postgres_store_open(engine, url, &options, out);
}
#else
#define open_postgres NULL
#endif

typedef struct scheme {
    const char *prefix;
    store_opener *open; /* NULL when it is not built */
    const char *build_switch;
} scheme;

static const scheme schemes[] = {
    {"sqlite:", open_sqlite, "ACKLINE_WITH_SQLITE"},
    {"postgresql://", open_postgres, "ACKLINE_WITH_POSTGRES"},
    {"postgres://", open_postgres, "ACKLINE_WITH_POSTGRES"},
};

static const scheme *find_scheme(const char *url)
{
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (strncmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

ackline_status akl_store_check_url(const char *url)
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
    return ACKLINE_OK;
}

ackline_status akl_store_open(ackline_engine *engine, const char *url, akl_store_mode mode,
                              ackline_store **out)
{
    *out = NULL;
    const ackline_status status = akl_store_check_url(url);
    return status == ACKLINE_OK ? find_scheme(url)->open(engine, url, mode, out) : status;
}

#include "engine/base/structs.h"
#include "engine/url/resolve.h"
#include "engine/url/scheme.h"

#include <ackline/extension.h>
#include <string.h>
#include <strings.h>

#ifdef ACKLINE_WITH_KAFKA
#define OPEN_KAFKA akl_scheme_open_kafka
#else
#define OPEN_KAFKA NULL
#endif

#ifdef ACKLINE_WITH_RABBITMQ
#define OPEN_RABBITMQ akl_scheme_open_rabbitmq
#else
#define OPEN_RABBITMQ NULL
#endif

typedef struct scheme {
    const char *prefix;
    akl_scheme_open *open; /* NULL when it is not built */
    const char *build_switch;
} scheme;

static const scheme schemes[] = {
    {"memory://", akl_scheme_open_memory, ""},
    {"kafka://", OPEN_KAFKA, "ACKLINE_WITH_KAFKA"},
    {"amqp://", OPEN_RABBITMQ, "ACKLINE_WITH_RABBITMQ"},
    {"amqps://", OPEN_RABBITMQ, "ACKLINE_WITH_RABBITMQ"},
};

static const scheme *find_scheme(const char *url)
{
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (strncasecmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return &schemes[i];
    return NULL;
}

static ackline_status open_resolved(ackline_engine *engine, const char *url,
                                    const ackline_producer_options *options,
                                    const ackline_property *properties, ackline_producer **out)
{
    const scheme *found = find_scheme(url);
    if (!found)
        return ackline_set_error(
            ACKLINE_INVALID, "the URL must start with memory://, kafka://, amqp:// or amqps://");
    if (!found->open)
        return ackline_set_error(ACKLINE_INVALID, "%s is not in this build; build with -D%s=ON",
                                 found->prefix, found->build_switch);

    akl_scheme_request request = {
        .url = url, .address = url + strlen(found->prefix), .properties = properties};
    ackline_status status = akl_read_struct(&request.options, sizeof request.options, options,
                                            "ackline_producer_options");
    request.options.struct_size = sizeof request.options;
    if (status == ACKLINE_OK)
        status = akl_properties_apply(properties, &request.options);
    return status == ACKLINE_OK ? found->open(engine, &request, out) : status;
}

ackline_status ackline_producer_open_with(ackline_engine *engine, const char *url,
                                          const ackline_producer_options *options,
                                          const ackline_property *properties, size_t count,
                                          ackline_producer **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    if (!url)
        return ackline_set_error(ACKLINE_INVALID, "url is NULL");

    akl_resolved resolved = {0};
    ackline_status status = akl_resolve(&resolved, properties, count);
    if (status == ACKLINE_OK)
        status = open_resolved(engine, url, options, resolved.items, out);
    akl_resolved_release(&resolved);
    return status;
}

ackline_status ackline_producer_open(ackline_engine *engine, const char *url,
                                     const ackline_property *properties, size_t count,
                                     ackline_producer **out)
{
    return ackline_producer_open_with(engine, url, NULL, properties, count, out);
}

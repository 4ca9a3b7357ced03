#include "engine/url/url.h"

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

ackline_status akl_producer_open(ackline_engine *engine, const char *url,
                                 const akl_property *properties, ackline_producer **out)
{
    *out = NULL;
    const scheme *found = find_scheme(url);
    if (!found)
        return ackline_set_error(
            ACKLINE_INVALID, "the URL must start with memory://, kafka://, amqp:// or amqps://");
    if (!found->open)
        return ackline_set_error(ACKLINE_INVALID, "%s is not in this build; build with -D%s=ON",
                                 found->prefix, found->build_switch);

    akl_scheme_request request = {.url = url,
                                  .address = url + strlen(found->prefix),
                                  .properties = properties,
                                  .options = ACKLINE_PRODUCER_OPTIONS()};
    ackline_status status = akl_properties_apply(properties, &request.options);
    return status == ACKLINE_OK ? found->open(engine, &request, out) : status;
}

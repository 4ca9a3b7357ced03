/* memory:// acks and discards. Each fail_topic=T property makes it reject that topic. */
#include "engine/base/bytes.h"
#include "engine/url/scheme.h"

#include <ackline/extension.h>
#include <ackline/memory.h>
#include <string.h>

static bool is_fail_topic(const akl_property *property)
{
    return strcmp(property->name, "fail_topic") == 0;
}

static bool topic_is_listed(const ackline_message *message, void *user)
{
    for (const akl_property *p = user; p->name; p++)
        if (is_fail_topic(p) && akl_bytes_equal(ackline_text(p->value), message->topic))
            return true;
    return false;
}

ackline_status akl_scheme_open_memory(ackline_engine *engine, const akl_scheme_request *request,
                                      ackline_producer **out)
{
    if (*request->address)
        return ackline_set_error(ACKLINE_INVALID, "nothing may follow memory://");

    const akl_property *first = akl_scheme_property(request->properties);
    for (const akl_property *p = first; p; p = akl_scheme_property(p + 1))
        if (!is_fail_topic(p))
            return ackline_set_error(ACKLINE_INVALID, "memory:// has no property \"%s\"", p->name);

    ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.should_fail = first ? topic_is_listed : NULL,
                               .user = (void *)first);
    return ackline_memory_producer_create(engine, &request->options, &memory, out);
}

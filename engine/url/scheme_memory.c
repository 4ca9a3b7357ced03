/* memory:// acks and discards. Each fail_topic=T property makes it reject that topic. */
#include "engine/base/bytes.h"
#include "engine/url/resolve.h"
#include "engine/url/scheme.h"

#include <ackline/extension.h>
#include <ackline/memory.h>
#include <stdlib.h>
#include <string.h>

static bool topic_is_listed(const ackline_message *message, void *user)
{
    const akl_resolved *failing = user;

    for (size_t i = 0; i < failing->count; i++)
        if (akl_bytes_equal(ackline_text(failing->items[i].value), message->topic))
            return true;
    return false;
}

static void destroy(void *failing)
{
    akl_resolved_release(failing);
    free(failing);
}

ackline_status akl_scheme_open_memory(ackline_engine *engine, const akl_scheme_request *request,
                                      ackline_producer **out)
{
    if (*request->address)
        return ackline_set_error(ACKLINE_INVALID, "nothing may follow memory://");
    akl_resolved *failing = calloc(1, sizeof *failing);
    if (!failing)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a producer");

    ackline_status status = ACKLINE_OK;
    for (const ackline_property *p = akl_scheme_property(request->properties);
         p && status == ACKLINE_OK; p = akl_scheme_property(p + 1))
        status =
            strcmp(p->name, "fail_topic") == 0
                ? akl_resolved_add(failing, *p)
                : ackline_set_error(ACKLINE_INVALID, "memory:// has no property \"%s\"", p->name);
    const ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.should_fail = failing->count ? topic_is_listed : NULL,
                               .user = failing, .destroy = destroy);
    if (status == ACKLINE_OK)
        status = ackline_memory_producer_create(engine, &request->options, &memory, out);
    if (status != ACKLINE_OK)
        destroy(failing);
    return status;
}

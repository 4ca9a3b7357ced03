#include "engine/url/broker_properties.h"

#include "engine/url/number.h"

#include <ackline/extension.h>
#include <string.h>

static const char topology_name[] = "topology";
static const char timeout_name[] = "delivery_timeout_ms";

bool akl_is_broker_property(const ackline_property *property)
{
    return strcmp(property->name, topology_name) == 0 || strcmp(property->name, timeout_name) == 0;
}

static ackline_status parse_topology(const char *text, ackline_topology *out)
{
    static const char *const words[] = {[ACKLINE_TOPOLOGY_ASSUME] = "assume",
                                        [ACKLINE_TOPOLOGY_VALIDATE] = "validate",
                                        [ACKLINE_TOPOLOGY_CREATE] = "create"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcmp(text, words[i]) == 0) {
            *out = (ackline_topology)i;
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "topology must be assume, validate or create");
}

ackline_status akl_broker_properties_apply(const ackline_property *list, ackline_topology *topology,
                                           uint64_t *delivery_timeout_ns)
{
    ackline_status status = ACKLINE_OK;
    for (; list && list->name && status == ACKLINE_OK; list++) {
        if (strcmp(list->name, topology_name) == 0) {
            status = parse_topology(list->value, topology);
        } else if (strcmp(list->name, timeout_name) == 0) {
            status = akl_parse_ms(timeout_name, list->value, INT32_MAX, delivery_timeout_ns);
        }
    }
    return status;
}

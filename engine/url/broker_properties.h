/* The properties that every broker's scheme has: topology and delivery_timeout_ms. */
#ifndef ACKLINE_ENGINE_URL_BROKER_PROPERTIES_H
#define ACKLINE_ENGINE_URL_BROKER_PROPERTIES_H

#include "engine/url/properties.h"

#include <ackline/topology.h>

bool akl_is_broker_property(const ackline_property *property);

/** Set what the list names, and leave the rest. The list may be NULL. */
ackline_status akl_broker_properties_apply(const ackline_property *list, ackline_topology *topology,
                                           uint64_t *delivery_timeout_ns);

#endif

/* Opening a producer from a URL and a list of properties. */
#ifndef ACKLINE_ENGINE_URL_URL_H
#define ACKLINE_ENGINE_URL_URL_H

#include "engine/url/properties.h"

/**
 * Add to `engine` the producer that `url` names. Never waits for the network.
 *
 * Ownership: `properties` (or NULL) and its strings must outlive the producer.
 * Errors:    `*out` is NULL, and ackline_last_error names the cause without any password.
 */
ackline_status akl_producer_open(ackline_engine *engine, const char *url,
                                 const akl_property *properties, ackline_producer **out);

#endif

/* What can be told of a store's URL and properties without touching the database. */
#ifndef ACKLINE_ENGINE_URL_STORE_URL_H
#define ACKLINE_ENGINE_URL_STORE_URL_H

#include <ackline/url.h>

/** The checks of ackline_store_open, for properties that are already resolved. */
ackline_status akl_store_check(const char *url, const ackline_property *properties, size_t count);

#endif

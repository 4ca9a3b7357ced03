/* name=value settings of a producer. Some are the same for every scheme; the rest are its own. */
#ifndef ACKLINE_ENGINE_URL_PROPERTIES_H
#define ACKLINE_ENGINE_URL_PROPERTIES_H

#include <ackline/url.h>

/** A list is an array that ends with a NULL name. When a name repeats, the last one holds. */
typedef ackline_property akl_property;

/** Cut "name=value" at its first '=', in place. */
ackline_status akl_property_split(char *text, akl_property *out);

/** Set the options that the list names. Other names are skipped. The list may be NULL. */
ackline_status akl_properties_apply(const akl_property *list, ackline_producer_options *options);

/**
 * The first property, from `from` on, that is left for the scheme; or NULL.
 *
 *     for (const akl_property *p = akl_scheme_property(list); p; p = akl_scheme_property(p + 1))
 */
const akl_property *akl_scheme_property(const akl_property *from);

#endif

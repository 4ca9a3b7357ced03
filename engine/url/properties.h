/* name=value settings of a producer. Some are the same for every scheme; the rest are its own. */
#ifndef ACKLINE_ENGINE_URL_PROPERTIES_H
#define ACKLINE_ENGINE_URL_PROPERTIES_H

#include <ackline/url.h>

/* A list is an array that ends with a NULL name. When a name repeats, the last one holds. */

/** Cut "name=value" at its first '=', in place. */
ackline_status akl_property_split(char *text, ackline_property *out);

/** Set the options that the list names. Other names are skipped. The list may be NULL. */
ackline_status akl_properties_apply(const ackline_property *list,
                                    ackline_producer_options *options);

/** The header that the producer takes ids from. The list may be NULL. */
const char *akl_properties_id_header(const ackline_property *list);

/**
 * The first property, from `from` on, that is left for the scheme; or NULL.
 *
 *     for (p = akl_scheme_property(list); p; p = akl_scheme_property(p + 1))
 */
const ackline_property *akl_scheme_property(const ackline_property *from);

#endif

/* What each URL scheme provides to url.c. */
#ifndef ACKLINE_ENGINE_URL_SCHEME_H
#define ACKLINE_ENGINE_URL_SCHEME_H

#include "engine/url/properties.h"

/** Lasts only for the call. The URL and the values may hold passwords: keep them out of errors. */
typedef struct akl_scheme_request {
    const char *url;                    /* whole */
    const char *address;                /* what follows "://" */
    const ackline_property *properties; /* walk with akl_scheme_property; refuse unknown names */
    ackline_producer_options options;   /* with the common properties applied */
} akl_scheme_request;

typedef ackline_status akl_scheme_open(ackline_engine *engine, const akl_scheme_request *request,
                                       ackline_producer **out);

akl_scheme_open akl_scheme_open_memory;
akl_scheme_open akl_scheme_open_kafka;
akl_scheme_open akl_scheme_open_rabbitmq;

#endif

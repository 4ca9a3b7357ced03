/* The body of an export request, built a span at a time in memory set aside at the start. */
#ifndef ACKLINE_ENGINE_OTLP_REQUEST_H
#define ACKLINE_ENGINE_OTLP_REQUEST_H

#include "settings.h"

typedef struct akl_otlp_request akl_otlp_request;

/** One block, for ackline_engine_release. */
ackline_status akl_otlp_request_create(ackline_engine *engine, const akl_otlp_settings *settings,
                                       akl_otlp_request **out);

void akl_otlp_request_begin(akl_otlp_request *request);

/** Add an encoded span. False if the request is full. The first span always fits. */
bool akl_otlp_request_add(akl_otlp_request *request, ackline_bytes span);

/** Valid until the next begin. */
ackline_bytes akl_otlp_request_finish(akl_otlp_request *request);

#endif

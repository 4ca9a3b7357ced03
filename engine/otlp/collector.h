/* The HTTP connection to the collector. One thread at a time. */
#ifndef ACKLINE_ENGINE_OTLP_COLLECTOR_H
#define ACKLINE_ENGINE_OTLP_COLLECTOR_H

#include <curl/curl.h>

#include "settings.h"

typedef struct akl_otlp_collector {
    CURL *curl;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    size_t response_size;
    uint8_t response[4096];
} akl_otlp_collector;

typedef struct akl_otlp_answer {
    bool accepted;
    bool retriable;
    uint64_t rejected_spans; /* of an accepted request */
    uint64_t retry_after_ns; /* zero if the collector did not say */
    char problem[320];       /* may be set on an accepted request too; never holds the URL */
} akl_otlp_answer;

/** Dials nothing yet. `collector` starts zeroed, and must be closed whatever the result. */
ackline_status akl_otlp_collector_open(akl_otlp_collector *collector,
                                       const akl_otlp_settings *settings);

/** May write to the socket, so SIGPIPE must be blocked once anything was posted. Idempotent. */
void akl_otlp_collector_close(akl_otlp_collector *collector);

akl_otlp_answer akl_otlp_collector_post(akl_otlp_collector *collector, ackline_bytes body,
                                        uint64_t timeout_ns);

#endif

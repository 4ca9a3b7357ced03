/* The module's configuration, which the master reads and each worker inherits. */
#ifndef AKL_NGINX_MODULE_H
#define AKL_NGINX_MODULE_H

/* nginx requires this order. */
#include <ngx_config.h>

#include <ngx_core.h>
#include <ngx_http.h>

#include "engine/base/deadline.h"
#include "engine/url/properties.h"
#include "engine/url/resolve.h"

#include <ackline/ackline.h>

#define AKL_MS_PER_SECOND 1000
#define AKL_UUID_SIZE 37

#define AKL_NO_SUCH_PRODUCER "no ackline_producer has this name"
#define AKL_NO_OUTBOX "ack=durable needs an ackline_outbox"
#define AKL_TOO_MANY_HEADERS "there are more than 124 headers"

/** Messages that the module refused in a producer's stead, by the producer's own causes. */
typedef struct akl_refusals {
    uint64_t full, closed, tripped, too_large, invalid;
} akl_refusals;

/** One ackline_producer. */
typedef struct akl_producer_conf {
    const char *name, *url;
    akl_resolved *properties;
    ackline_bytes default_topic, id_header;
    size_t max_message_bytes;
    ackline_producer *producer; /* in a worker; NULL if it could not be opened there */
    akl_refusals refused;
} akl_producer_conf;

typedef enum akl_ack {
    AKL_ACK_ACCEPTED = 1,
    AKL_ACK_CONFIRMED,
    AKL_ACK_DURABLE,
} akl_ack;

/** Where messages go, and how long their answer may take. */
typedef struct akl_route {
    akl_producer_conf *target;
    akl_ack ack;
    ngx_msec_t timeout_ms; /* zero for none */
} akl_route;

/** Where a directive stands, for the checks that wait until the whole file has been read. */
typedef struct akl_directive {
    const char *name;
    ngx_str_t file;
    ngx_uint_t line;
} akl_directive;

typedef struct akl_template akl_template;

typedef struct akl_header_conf {
    ackline_bytes name;
    ngx_http_complex_value_t *value;
} akl_header_conf;

/** One ackline_pass or ackline_log. A parameter that was not given is NULL. */
typedef struct akl_pass_conf {
    akl_route route;
    ngx_http_complex_value_t *topic, *key, *id, *condition;
    akl_template *body;
    bool splits_lines, intercepts_errors;
    ngx_array_t headers;  /* of akl_header_conf */
    ngx_array_t prefixes; /* of ngx_str_t */
    const char *target_name;
    akl_directive directive;
} akl_pass_conf;

/** One ackline_ready. */
typedef struct akl_ready_conf {
    akl_directive directive;
    size_t count; /* zero means every producer */
    struct {
        const char *name;
        const akl_producer_conf *producer;
    } names[];
} akl_ready_conf;

typedef struct akl_location_conf {
    akl_pass_conf *pass;
    akl_ready_conf *ready;
    ngx_array_t *logs; /* of pointers to akl_pass_conf; empty for "off", and NULL for none */
    ngx_http_handler_pt handler; /* NULL unless `directive` set one in this very location */
    akl_directive directive;
} akl_location_conf;

typedef struct akl_main_conf {
    ngx_array_t producers; /* of akl_producer_conf */
    ngx_array_t passes;    /* of pointers to akl_pass_conf */
    ngx_array_t readies;   /* of pointers to akl_ready_conf */
    bool has_logs;
    const char *outbox_url;
    ackline_property *store_properties;
    size_t store_property_count;
    ackline_outbox_options outbox; /* only what the directive sets */
    ngx_shm_zone_t *metrics_zone;  /* NULL unless some location has ackline_metrics */
} akl_main_conf;

extern ngx_module_t ngx_http_ackline_module;

static inline ackline_bytes akl_bytes_of(ngx_str_t text)
{
    return (ackline_bytes){text.data, text.len};
}

/** Compares without regard to case. */
static inline bool akl_is_named(ackline_bytes text, const char *name)
{
    return text.size == strlen(name) && strncasecmp(text.data, name, text.size) == 0;
}

#endif

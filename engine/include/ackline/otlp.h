/* An observer that sends spans to an OpenTelemetry collector. Link ackline-otlp. */
#ifndef ACKLINE_OTLP_H
#define ACKLINE_OTLP_H

#include <ackline/base.h>

ACKLINE_BEGIN_DECLS

typedef struct ackline_otlp ackline_otlp;

#define ACKLINE_OTLP_NO_ENVIRONMENT 1u /* read no OTEL_* variable */

/** A field left at zero takes its OTEL_* variable, and failing that the default. */
typedef struct ackline_otlp_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *endpoint;            /* the whole URL, as in http://localhost:4318/v1/traces */
    const char *headers;             /* "name=value,name=value", percent-encoded */
    const char *service_name;        /* default "unknown_service:" and the program's name */
    const char *resource_attributes; /* written as `headers` is */
    const char *tls_ca_file;         /* PEM; default: the system's authorities */
    const char *tls_cert_file;       /* PEM; the client's own chain; default none */
    const char *tls_key_file;        /* PEM; its key */
    uint32_t queue_spans;            /* default 2,048, at most 2^20; 4.6 KiB reserved for each */
    uint32_t batch_spans;            /* in one request; default 512 */
    uint64_t batch_delay_ns;         /* the longest that a span waits for its batch; default 5 s */
    uint64_t timeout_ns;             /* for one request, and for the last flush; default 10 s */
    uint64_t batch_timeout_ns;       /* for one batch with its retries; default 30 s */
} ackline_otlp_options;

#define ACKLINE_OTLP_OPTIONS(...) ACKLINE_INIT(ackline_otlp_options, __VA_ARGS__)

/**
 * Export the engine's sampled spans as OTLP/HTTP protobuf, from a thread that this call starts. A
 * span that finds the queue full is dropped and counted; no sender waits for the collector.
 * OTEL_TRACES_SAMPLER, if set, is passed to ackline_engine_sample; with always_off nothing is
 * exported, not even a failure.
 *
 * Ownership: the engine's. ackline_engine_destroy sends what is queued, then frees the exporter.
 *
 * @retval ACKLINE_OK      With no endpoint, or with export turned off in the environment, nothing
 *                         was done and `*out` is NULL. `out` itself may be NULL.
 * @retval ACKLINE_INVALID A setting is malformed, or the engine has started.
 */
ACKLINE_API ackline_status ackline_otlp_create(ackline_engine *engine,
                                               const ackline_otlp_options *options,
                                               ackline_otlp **out);

/**
 * Send now, and wait until each span that ended before the call is exported or dropped. NULL has
 * nothing to wait for.
 *
 * Threads: any, but not inside `on_log`.
 */
ACKLINE_API ackline_status ackline_otlp_flush(ackline_otlp *exporter, uint64_t timeout_ns);

typedef struct ackline_otlp_stats {
    uint32_t struct_size; /* set by the caller */
    uint32_t queued;      /* waiting, or in the request under way */
    uint64_t exported;
    uint64_t dropped_full;   /* the queue had no room */
    uint64_t dropped_failed; /* the collector refused them, or could not be reached in time */
    uint64_t retries;        /* of requests */
} ackline_otlp_stats;

#define ACKLINE_OTLP_STATS(...) ACKLINE_INIT(ackline_otlp_stats, __VA_ARGS__)

/** Any thread. NULL reads as all zero. */
ACKLINE_API ackline_status ackline_otlp_read_stats(ackline_otlp *exporter,
                                                   ackline_otlp_stats *stats);

ACKLINE_END_DECLS

#endif

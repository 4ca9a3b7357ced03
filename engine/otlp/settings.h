/* What the exporter is to do: the caller's options, then the OTEL_* variables, then defaults. */
#ifndef ACKLINE_ENGINE_OTLP_SETTINGS_H
#define ACKLINE_ENGINE_OTLP_SETTINGS_H

#include <ackline/otlp.h>

#include "pairs.h"

typedef struct akl_otlp_settings {
    ackline_otlp_options options; /* with no number left at zero */
    const char *endpoint_source;  /* the option or variable that it came from, for errors */
    const char *headers_source;
    bool endpoint_is_base; /* "v1/traces" is still to be added */
    akl_otlp_pairs headers, resource;
    bool has_sampler;
    bool is_sampler_off; /* always_off, with or without parentbased_ */
    double sample_ratio;
    uint32_t sample_flags;

    /* Trimmed copies of the variables. */
    size_t copied_bytes;
    char copies[4 * AKL_OTLP_MAX_LIST_BYTES];
} akl_otlp_settings;

/** `out->options.endpoint` is NULL if nothing is to be exported. */
ackline_status akl_otlp_settings_read(ackline_engine *engine, const ackline_otlp_options *options,
                                      akl_otlp_settings *out);

#endif

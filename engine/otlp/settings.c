/*
 * As OpenTelemetry asks, an empty variable is an unset one, and a number or a sampler that cannot
 * be read gives a warning and the default. What would send spans to the wrong place, or under the
 * wrong name, is an error.
 */
#include "settings.h"

#include <ackline/extension.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/base/structs.h"

#define MAX_SPANS (UINT32_C(1) << 20)
#define MAX_MILLISECONDS INT32_MAX

/* Each of the exporter's variables has a twin for traces alone, which wins. */
#define EXPORTER_VARIABLE(from, suffix)                                                            \
    either(from, "OTEL_EXPORTER_OTLP_TRACES_" suffix, "OTEL_EXPORTER_OTLP_" suffix)

typedef struct reader {
    ackline_engine *engine;
    akl_otlp_settings *settings;
    const char *too_long; /* the name of a variable that could not be copied */
} reader;

typedef struct variable {
    const char *name;
    const char *value; /* NULL if unset */
} variable;

static variable named(reader *from, const char *name)
{
    akl_otlp_settings *settings = from->settings;
    variable found = {name, NULL};
    const char *value = secure_getenv(name);
    if (!value || (settings->options.flags & ACKLINE_OTLP_NO_ENVIRONMENT))
        return found;

    char *copy = settings->copies + settings->copied_bytes;
    if (!memccpy(copy, value, '\0', sizeof settings->copies - settings->copied_bytes)) {
        from->too_long = name;
        return found;
    }
    settings->copied_bytes += strlen(copy) + 1;
    copy = akl_otlp_trim(copy);
    found.value = *copy ? copy : NULL;
    return found;
}

static variable either(reader *from, const char *preferred, const char *other)
{
    variable found = named(from, preferred);
    return found.value ? found : named(from, other);
}

static variable option_or(const char *option_name, const char *option, variable fallback)
{
    return option && *option ? (variable){option_name, option} : fallback;
}

static bool says(variable setting, const char *word)
{
    return setting.value && strcasecmp(setting.value, word) == 0;
}

static void ignore(reader *from, variable setting, const char *expected)
{
    ackline_engine_log(from->engine, ACKLINE_LOG_WARNING, "%s=%.64s is ignored: expected %s",
                       setting.name, setting.value, expected);
}

/* False, with `*out` untouched, if it is unset or unusable. */
static bool read_whole(reader *from, variable setting, uint64_t least, uint64_t most,
                       const char *expected, uint64_t *out)
{
    if (!setting.value)
        return false;
    uint64_t number = strtoull(setting.value, NULL, 10);
    if (setting.value[strspn(setting.value, "0123456789")] || number < least || number > most) {
        ignore(from, setting, expected);
        return false;
    }
    *out = number;
    return true;
}

static void default_spans(reader *from, uint32_t *option, variable setting, uint64_t spans)
{
    if (*option)
        return;
    read_whole(from, setting, 1, MAX_SPANS, "a number from 1 to 1048576", &spans);
    *option = (uint32_t)spans;
}

static void default_duration(reader *from, uint64_t *option_ns, variable setting,
                             uint64_t milliseconds, uint64_t zero_means_ns)
{
    if (*option_ns)
        return;
    read_whole(from, setting, 0, MAX_MILLISECONDS, "whole milliseconds", &milliseconds);
    *option_ns = milliseconds ? milliseconds * AKL_NS_PER_MS : zero_means_ns;
}

static ackline_status read_batching(reader *from)
{
    ackline_otlp_options *options = &from->settings->options;
    if (options->queue_spans > MAX_SPANS)
        return ackline_set_error(ACKLINE_INVALID, "queue_spans is %u; the limit is %u",
                                 options->queue_spans, MAX_SPANS);

    default_spans(from, &options->queue_spans, named(from, "OTEL_BSP_MAX_QUEUE_SIZE"), 2048);
    default_spans(from, &options->batch_spans, named(from, "OTEL_BSP_MAX_EXPORT_BATCH_SIZE"), 512);
    if (options->batch_spans > options->queue_spans)
        options->batch_spans = options->queue_spans;

    default_duration(from, &options->batch_delay_ns, named(from, "OTEL_BSP_SCHEDULE_DELAY"), 5000,
                     AKL_NS_PER_MS);
    default_duration(from, &options->timeout_ns, EXPORTER_VARIABLE(from, "TIMEOUT"), 10000,
                     ACKLINE_FOREVER);
    default_duration(from, &options->batch_timeout_ns, named(from, "OTEL_BSP_EXPORT_TIMEOUT"),
                     30000, ACKLINE_FOREVER);
    return ACKLINE_OK;
}

static double read_ratio(reader *from)
{
    variable setting = named(from, "OTEL_TRACES_SAMPLER_ARG");
    if (!setting.value)
        return 1;

    /* The host's locale may write a half as 0,5. glibc hands out "C" without allocating. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end = NULL;
    double ratio = strtod_l(setting.value, &end, plain);
    freelocale(plain);
    if (!*end && ratio >= 0 && ratio <= 1)
        return ratio;
    ignore(from, setting, "a number from 0 to 1");
    return 1;
}

static void read_sampler(reader *from)
{
    static const char parent_based[] = "parentbased_";
    akl_otlp_settings *settings = from->settings;
    variable sampler = named(from, "OTEL_TRACES_SAMPLER");
    if (!sampler.value)
        return;

    variable root = sampler;
    if (strncasecmp(sampler.value, parent_based, strlen(parent_based)) == 0)
        root.value += strlen(parent_based);
    else
        settings->sample_flags = ACKLINE_SAMPLE_IGNORE_PARENT;

    if (says(root, "always_on")) {
        settings->sample_ratio = 1;
    } else if (says(root, "always_off")) {
        settings->sample_ratio = 0;
        settings->is_sampler_off = true;
    } else if (says(root, "traceidratio")) {
        settings->sample_ratio = read_ratio(from);
    } else {
        ignore(from, sampler,
               "always_on, always_off or traceidratio, with or without parentbased_");
        return;
    }
    settings->has_sampler = true;
}

static void read_endpoint(reader *from)
{
    akl_otlp_settings *settings = from->settings;
    variable endpoint = option_or("endpoint", settings->options.endpoint,
                                  named(from, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"));
    if (!endpoint.value) {
        endpoint = named(from, "OTEL_EXPORTER_OTLP_ENDPOINT");
        settings->endpoint_is_base = true;
    }

    variable exporters = named(from, "OTEL_TRACES_EXPORTER");
    bool wanted = !says(named(from, "OTEL_SDK_DISABLED"), "true") &&
                  (!exporters.value || strcasestr(exporters.value, "otlp"));
    settings->options.endpoint = wanted ? endpoint.value : NULL;
    settings->endpoint_source = endpoint.name;
}

static void default_text(const char **option, variable setting)
{
    *option = option_or(NULL, *option, setting).value;
}

static ackline_status read_connection(reader *from)
{
    akl_otlp_settings *settings = from->settings;
    ackline_otlp_options *options = &settings->options;

    variable protocol = EXPORTER_VARIABLE(from, "PROTOCOL");
    if (protocol.value && !says(protocol, "http/protobuf"))
        return ackline_set_error(ACKLINE_INVALID, "%s=%.64s: only http/protobuf is supported",
                                 protocol.name, protocol.value);
    variable compression = EXPORTER_VARIABLE(from, "COMPRESSION");
    if (compression.value && !says(compression, "none"))
        ignore(from, compression, "none");

    default_text(&options->tls_ca_file, EXPORTER_VARIABLE(from, "CERTIFICATE"));
    default_text(&options->tls_cert_file, EXPORTER_VARIABLE(from, "CLIENT_CERTIFICATE"));
    default_text(&options->tls_key_file, EXPORTER_VARIABLE(from, "CLIENT_KEY"));

    variable headers = option_or("headers", options->headers, EXPORTER_VARIABLE(from, "HEADERS"));
    settings->headers_source = headers.name;
    return akl_otlp_pairs_parse(headers.name, headers.value, &settings->headers);
}

static ackline_status read_resource(reader *from)
{
    ackline_otlp_options *options = &from->settings->options;
    default_text(&options->service_name, named(from, "OTEL_SERVICE_NAME"));
    variable list = option_or("resource_attributes", options->resource_attributes,
                              named(from, "OTEL_RESOURCE_ATTRIBUTES"));
    return akl_otlp_pairs_parse(list.name, list.value, &from->settings->resource);
}

static ackline_status read_all(reader *from)
{
    read_endpoint(from);
    if (!from->settings->options.endpoint)
        return ACKLINE_OK;

    read_sampler(from);
    ackline_status status = read_connection(from);
    if (status == ACKLINE_OK)
        status = read_resource(from);
    return status == ACKLINE_OK ? read_batching(from) : status;
}

ackline_status akl_otlp_settings_read(ackline_engine *engine, const ackline_otlp_options *options,
                                      akl_otlp_settings *out)
{
    memset(out, 0, sizeof *out);
    ackline_status status =
        akl_read_struct(&out->options, sizeof out->options, options, "ackline_otlp_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(out->options.flags, ACKLINE_OTLP_NO_ENVIRONMENT,
                                 "ackline_otlp_options");
    if (status != ACKLINE_OK)
        return status;

    reader from = {.engine = engine, .settings = out};
    status = read_all(&from);
    if (from.too_long)
        return ackline_set_error(ACKLINE_INVALID, "%s is too long", from.too_long);
    return status;
}

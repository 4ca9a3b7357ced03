#include "request.h"

#include <ackline/extension.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/utf8.h"
#include "otlp.pb-c.h"

enum {
    MAX_SERVICE_NAME_BYTES = 1024,
    OWN_RESOURCE_ATTRIBUTES = 4,
    MAX_ATTRIBUTES = AKL_OTLP_MAX_PAIRS + OWN_RESOURCE_ATTRIBUTES,

    /* Repair triples a text at worst. A fourth share covers the tags and lengths. */
    MAX_RESOURCE_BYTES = 4 * (AKL_OTLP_MAX_LIST_BYTES + MAX_SERVICE_NAME_BYTES),
    /* Collectors commonly refuse more than 4 MiB, and proxies more than 1 MiB. */
    MAX_BODY_BYTES = 1024 * 1024,
    MAX_SPANS_BYTES = MAX_BODY_BYTES - MAX_RESOURCE_BYTES - 64,
};

struct akl_otlp_request {
    /* The resource's attributes and repaired texts, until it is packed. */
    size_t attribute_count, repaired_size;
    AklOtlp__Attribute *attribute_list[MAX_ATTRIBUTES];
    AklOtlp__Attribute attributes[MAX_ATTRIBUTES];
    AklOtlp__Value values[MAX_ATTRIBUTES];
    uint8_t repaired[MAX_RESOURCE_BYTES];

    size_t resource_size, spans_size;
    uint8_t resource[MAX_RESOURCE_BYTES];
    uint8_t spans[MAX_SPANS_BYTES];
    uint8_t body[MAX_BODY_BYTES];
};

static ProtobufCBinaryData binary(const void *data, size_t size)
{
    return (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
}

/* One byte that is not UTF-8 would make the collector refuse the whole batch. */
static ProtobufCBinaryData as_utf8(akl_otlp_request *request, ackline_bytes text)
{
    uint8_t *start = request->repaired + request->repaired_size;
    const size_t size = akl_utf8_repair(start, text);
    request->repaired_size += size;
    return binary(start, size);
}

static void add_text(akl_otlp_request *request, const char *name, const char *value)
{
    const size_t index = request->attribute_count++;
    request->attributes[index].name = as_utf8(request, ackline_text(name));
    request->values[index].text = as_utf8(request, ackline_text(value));
}

static void pack_resource(akl_otlp_request *request, const akl_otlp_settings *settings)
{
    const akl_otlp_pairs *given = &settings->resource;
    const char *service = settings->options.service_name;
    char unknown_service[128];
    snprintf(unknown_service, sizeof unknown_service, "unknown_service:%s",
             program_invocation_short_name);
    const char *const defaults[OWN_RESOURCE_ATTRIBUTES][2] = {
        {"service.name", service ? service : unknown_service},
        {"telemetry.sdk.name", "ackline"},
        {"telemetry.sdk.language", "cpp"}, /* the conventions have no value for C */
        {"telemetry.sdk.version", ackline_version()},
    };

    request->attribute_count = request->repaired_size = 0;
    for (size_t i = 0; i < OWN_RESOURCE_ATTRIBUTES; i++) {
        if (!akl_otlp_pairs_find(given, defaults[i][0]))
            add_text(request, defaults[i][0], defaults[i][1]);
    }
    for (size_t i = 0; i < given->count; i++) {
        bool overridden = service && strcmp(given->items[i].name, "service.name") == 0;
        add_text(request, given->items[i].name, overridden ? service : given->items[i].value);
    }

    AklOtlp__Resource resource = AKL_OTLP__RESOURCE__INIT;
    resource.n_attributes = request->attribute_count;
    resource.attributes = request->attribute_list;
    request->resource_size = akl_otlp__resource__pack(&resource, request->resource);
}

ackline_status akl_otlp_request_create(ackline_engine *engine, const akl_otlp_settings *settings,
                                       akl_otlp_request **out)
{
    if (ackline_text(settings->options.service_name).size > MAX_SERVICE_NAME_BYTES)
        return ackline_set_error(ACKLINE_INVALID, "the service name is longer than %d bytes",
                                 MAX_SERVICE_NAME_BYTES);
    akl_otlp_request *request = ackline_engine_allocate(engine, sizeof *request);
    if (!request)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the OTLP exporter's requests");

    for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
        akl_otlp__value__init(&request->values[i]);
        akl_otlp__attribute__init(&request->attributes[i]);
        request->attributes[i].value = &request->values[i];
        request->attribute_list[i] = &request->attributes[i];
    }
    pack_resource(request, settings);
    *out = request;
    return ACKLINE_OK;
}

void akl_otlp_request_begin(akl_otlp_request *request)
{
    AklOtlp__Scope scope = AKL_OTLP__SCOPE__INIT;
    scope.name = "ackline";
    scope.version = (char *)ackline_version();
    AklOtlp__ScopeSpans part = AKL_OTLP__SCOPE_SPANS__INIT;
    part.scope = &scope;
    request->spans_size = akl_otlp__scope_spans__pack(&part, request->spans);
}

bool akl_otlp_request_add(akl_otlp_request *request, ackline_bytes span)
{
    if (span.size > sizeof request->spans - request->spans_size)
        return false;
    memcpy(request->spans + request->spans_size, span.data, span.size);
    request->spans_size += span.size;
    return true;
}

ackline_bytes akl_otlp_request_finish(akl_otlp_request *request)
{
    AklOtlp__ResourceSpans spans = AKL_OTLP__RESOURCE_SPANS__INIT;
    spans.resource = binary(request->resource, request->resource_size);
    spans.scope_spans = binary(request->spans, request->spans_size);
    AklOtlp__Request whole = AKL_OTLP__REQUEST__INIT;
    whole.resource_spans = &spans;
    return (ackline_bytes){request->body, akl_otlp__request__pack(&whole, request->body)};
}

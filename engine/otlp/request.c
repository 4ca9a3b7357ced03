#include "request.h"

#include <ackline/extension.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/utf8.h"
#include "otlp.pb-c.h"

enum {
    STATUS_CODE_ERROR = 2,
    MAX_SERVICE_NAME_BYTES = 1024,
    OWN_RESOURCE_ATTRIBUTES = 4,
    MAX_ATTRIBUTES = AKL_OTLP_MAX_PAIRS + OWN_RESOURCE_ATTRIBUTES,

    /* Repair triples a text at worst. A fourth share covers the tags, lengths and numbers. */
    MAX_SPAN_BYTES = 4 * sizeof(akl_otlp_record),
    MAX_RESOURCE_BYTES = 4 * (AKL_OTLP_MAX_LIST_BYTES + MAX_SERVICE_NAME_BYTES),
    /* Collectors commonly refuse more than 4 MiB, and proxies more than 1 MiB. */
    MAX_BODY_BYTES = 1024 * 1024,
    MAX_SPANS_BYTES = MAX_BODY_BYTES - MAX_RESOURCE_BYTES - 64,
};

_Static_assert(AKL_OTLP_MAX_ATTRIBUTES <= MAX_ATTRIBUTES, "spans and the resource share a list");

struct akl_otlp_request {
    /* The attributes and repaired texts of the one span or resource being packed. */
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

static bool is_ascii(ackline_bytes text)
{
    const uint8_t *bytes = text.data;
    uint64_t seen = 0;
    size_t i = 0;
    for (uint64_t word; i + sizeof word <= text.size; i += sizeof word) {
        memcpy(&word, bytes + i, sizeof word);
        seen |= word;
    }
    for (; i < text.size; i++)
        seen |= bytes[i];
    return !(seen & UINT64_C(0x8080808080808080));
}

/* One byte that is not UTF-8 would make the collector refuse the whole batch. */
static ProtobufCBinaryData as_utf8(akl_otlp_request *request, ackline_bytes text)
{
    if (is_ascii(text))
        return binary(text.data, text.size);

    uint8_t *start = request->repaired + request->repaired_size;
    const size_t size = akl_utf8_repair(start, text);
    request->repaired_size += size;
    return binary(start, size);
}

static void begin_message(akl_otlp_request *request)
{
    request->attribute_count = 0;
    request->repaired_size = 0;
}

static void add_attribute(akl_otlp_request *request, ackline_bytes name, ackline_bytes text,
                          int64_t number)
{
    size_t index = request->attribute_count++;
    request->attributes[index].name = as_utf8(request, name);

    AklOtlp__Value *value = &request->values[index];
    if (text.data) {
        value->kind_case = AKL_OTLP__VALUE__KIND_TEXT;
        value->text = as_utf8(request, text);
    } else {
        value->kind_case = AKL_OTLP__VALUE__KIND_NUMBER;
        value->number = number;
    }
}

static void add_text(akl_otlp_request *request, const char *name, const char *value)
{
    add_attribute(request, ackline_text(name), ackline_text(value), 0);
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

    begin_message(request);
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

static bool is_set(const uint8_t span_id[8])
{
    static const uint8_t none[8];
    return memcmp(span_id, none, sizeof none) != 0;
}

static void read_texts(akl_otlp_request *request, const akl_otlp_record *record,
                       AklOtlp__Span *span, AklOtlp__Status *status)
{
    const uint8_t *cursor = record->fields;
    int64_t number = 0;

    begin_message(request);
    span->name = as_utf8(request, akl_otlp_record_next(&cursor, &number));
    status->message = as_utf8(request, akl_otlp_record_next(&cursor, &number));
    for (uint16_t i = 0; i < record->attribute_count; i++) {
        ackline_bytes name = akl_otlp_record_next(&cursor, &number);
        ackline_bytes text = akl_otlp_record_next(&cursor, &number);
        add_attribute(request, name, text, number);
    }
    span->n_attributes = request->attribute_count;
    span->attributes = request->attribute_list;
}

bool akl_otlp_request_add(akl_otlp_request *request, const akl_otlp_record *record)
{
    if (request->spans_size + MAX_SPAN_BYTES > sizeof request->spans)
        return false;

    AklOtlp__Link link = AKL_OTLP__LINK__INIT;
    link.trace_id = binary(record->link.trace_id, sizeof record->link.trace_id);
    link.span_id = binary(record->link.span_id, sizeof record->link.span_id);
    link.flags = record->link.flags;

    AklOtlp__Status status = AKL_OTLP__STATUS__INIT;
    status.code = STATUS_CODE_ERROR;

    AklOtlp__Span span = AKL_OTLP__SPAN__INIT;
    span.trace_id = binary(record->context.trace_id, sizeof record->context.trace_id);
    span.span_id = binary(record->context.span_id, sizeof record->context.span_id);
    span.flags = record->context.flags;
    span.has_parent_span_id = is_set(record->parent_span_id);
    span.parent_span_id = binary(record->parent_span_id, sizeof record->parent_span_id);
    span.kind = record->kind;
    span.start_unix_ns = record->start_unix_ns;
    span.end_unix_ns = record->end_unix_ns;
    span.has_dropped_attributes = record->dropped_attributes != 0;
    span.dropped_attributes = record->dropped_attributes;
    span.link = is_set(record->link.span_id) ? &link : NULL;
    span.status = record->failed ? &status : NULL;
    read_texts(request, record, &span, &status);

    AklOtlp__ScopeSpans part = AKL_OTLP__SCOPE_SPANS__INIT;
    part.span = &span;
    request->spans_size += akl_otlp__scope_spans__pack(&part, request->spans + request->spans_size);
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

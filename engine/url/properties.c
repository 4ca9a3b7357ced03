#include "engine/url/properties.h"

#include "engine/base/headers.h"
#include "engine/url/number.h"

#include <ackline/extension.h>
#include <string.h>

typedef enum field_type {
    TEXT,
    SIZE,
    COUNT,
    MILLISECONDS,
    FAIL_FAST
} field_type;

typedef struct field {
    const char *name;
    field_type type;
    size_t offset;
} field;

#define AT(member) offsetof(ackline_producer_options, member)

static const field fields[] = {
    {"name", TEXT, AT(name)},
    {"topic", TEXT, AT(topic)},
    {"ring_bytes", SIZE, AT(ring_bytes)},
    {"max_in_flight", SIZE, AT(max_in_flight)},
    {"max_message_bytes", SIZE, AT(max_message_bytes)},
    {"fail_fast", FAIL_FAST, AT(flags)},
    {"breaker_threshold", COUNT, AT(breaker_threshold)},
    {"breaker_failure_percent", SIZE, AT(breaker_failure_percent)},
    {"breaker_max_topics", COUNT, AT(breaker_max_topics)},
    {"breaker_cooldown_ms", MILLISECONDS, AT(breaker_cooldown_ns)},
    {"breaker_max_cooldown_ms", MILLISECONDS, AT(breaker_max_cooldown_ns)},
};

static const field *find_field(const char *name)
{
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (strcmp(fields[i].name, name) == 0)
            return &fields[i];
    return NULL;
}

static ackline_status set_flag(const ackline_property *property, uint32_t flag, uint32_t *flags)
{
    bool on = false;
    ackline_status status = akl_parse_switch(property->name, property->value, &on);
    *flags = on ? *flags | flag : *flags & ~flag;
    return status;
}

/* Zero is refused: the library would read it as "the default", which is not what was typed. */
static ackline_status set_number(const ackline_property *property, field_type type, void *target)
{
    if (type == COUNT)
        return akl_parse_count(property->name, property->value, 1, UINT32_MAX, target);
    if (type == MILLISECONDS)
        return akl_parse_ms(property->name, property->value, UINT32_MAX, target);
    uint32_t size;
    ackline_status status = akl_parse_count(property->name, property->value, 1, UINT32_MAX, &size);
    *(size_t *)target = size;
    return status;
}

static ackline_status apply(const ackline_property *property, ackline_producer_options *options)
{
    const field *known = find_field(property->name);
    if (!known)
        return ACKLINE_OK;
    void *target = (char *)options + known->offset;
    if (known->type == FAIL_FAST)
        return set_flag(property, ACKLINE_PRODUCER_FAIL_FAST, target);
    if (known->type != TEXT)
        return set_number(property, known->type, target);
    *(const char **)target = property->value;
    return ACKLINE_OK;
}

ackline_status akl_properties_apply(const ackline_property *list, ackline_producer_options *options)
{
    ackline_status status = ACKLINE_OK;
    for (; list && list->name && status == ACKLINE_OK; list++)
        status = apply(list, options);
    return status;
}

const char *akl_properties_id_header(const ackline_property *list)
{
    const char *name = AKL_DEFAULT_ID_HEADER;
    for (; list && list->name; list++)
        if (strcmp(list->name, "id_header") == 0)
            name = list->value;
    return name;
}

const ackline_property *akl_scheme_property(const ackline_property *from)
{
    for (; from && from->name; from++)
        if (!find_field(from->name))
            return from;
    return NULL;
}

ackline_status akl_property_split(char *text, ackline_property *out)
{
    char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return ackline_set_error(ACKLINE_INVALID, "a property is written name=value");
    *equals = '\0';
    *out = (ackline_property){text, equals + 1};
    return ACKLINE_OK;
}

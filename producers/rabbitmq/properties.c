#include "properties.h"

#include <ackline/extension.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "engine/base/bytes.h"

#define ENTRY_OVERHEAD 6                            /* a table entry's two lengths and its type */
#define LONGEST_EXPIRATION_MS INT64_C(315360000000) /* RabbitMQ's limit: ten years */

static const char exchange_header[] = "amqp.exchange";

/* Each is a short string. A content header is matched in any case, and stays a header too. */
static const struct text_property {
    const char *header;
    amqp_flags_t flag;
    size_t offset;
} text_properties[] = {
#define FIELD(name) offsetof(amqp_basic_properties_t, name)
    {"content-type", AMQP_BASIC_CONTENT_TYPE_FLAG, FIELD(content_type)},
    {"content-encoding", AMQP_BASIC_CONTENT_ENCODING_FLAG, FIELD(content_encoding)},
    {"amqp.correlation_id", AMQP_BASIC_CORRELATION_ID_FLAG, FIELD(correlation_id)},
    {"amqp.reply_to", AMQP_BASIC_REPLY_TO_FLAG, FIELD(reply_to)},
    {"amqp.expiration", AMQP_BASIC_EXPIRATION_FLAG, FIELD(expiration)},
    {"amqp.type", AMQP_BASIC_TYPE_FLAG, FIELD(type)},
    {"amqp.app_id", AMQP_BASIC_APP_ID_FLAG, FIELD(app_id)},
#undef FIELD
};

static bool is(ackline_bytes bytes, const char *text)
{
    return akl_bytes_equal(bytes, ackline_text(text));
}

static bool is_in_any_case(ackline_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && strncasecmp(bytes.data, text, bytes.size) == 0;
}

static bool is_content(const struct text_property *property)
{
    return property->flag & (AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_CONTENT_ENCODING_FLAG);
}

static const struct text_property *find_text_property(ackline_bytes name)
{
    for (size_t i = 0; i < sizeof text_properties / sizeof *text_properties; i++) {
        const struct text_property *property = &text_properties[i];
        if (is_content(property) ? is_in_any_case(name, property->header)
                                 : is(name, property->header))
            return property;
    }
    return NULL;
}

/* Not strtoll, since the text has no NUL, and spaces are not to be skipped. */
static bool read_integer(ackline_bytes text, int64_t *out)
{
    const char *digits = text.data;
    const bool is_negative = text.size && *digits == '-';
    *out = 0;
    for (size_t i = is_negative; i < text.size; i++) {
        const int digit = digits[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, is_negative ? -digit : digit, out))
            return false;
    }
    return text.size > is_negative;
}

static ackline_status read_whole(const ackline_header *header, int64_t most, int64_t *out)
{
    if (read_integer(header->value, out) && *(const char *)header->value.data != '-' &&
        *out <= most)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID, "%.*s must be a whole number from 0 to %lld",
                             (int)header->name.size, (const char *)header->name.data,
                             (long long)most);
}

static ackline_status check_short(const char *name, ackline_bytes value)
{
    if (value.size > AKL_AMQP_SHORT_STRING_MAX)
        return ackline_set_error(ACKLINE_TOO_LARGE, "an AMQP %s is at most 255 bytes", name);
    return ACKLINE_OK;
}

static ackline_status set_text(akl_amqp_properties *properties,
                               const struct text_property *property, const ackline_header *header)
{
    const amqp_bytes_t value = akl_amqp_borrow(header->value);
    memcpy((char *)&properties->basic + property->offset, &value, sizeof value);
    properties->basic._flags |= property->flag;
    if (property->flag == AMQP_BASIC_CONTENT_ENCODING_FLAG)
        properties->size_bound += 1 + value.len;

    if (property->flag == AMQP_BASIC_REPLY_TO_FLAG && is(header->value, "amq.rabbitmq.reply-to"))
        return ackline_set_error(ACKLINE_INVALID,
                                 "amqp.reply_to cannot be amq.rabbitmq.reply-to, which needs a "
                                 "consumer on the producer's channel; name a queue");
    const ackline_status status = check_short(property->header, header->value);
    if (status == ACKLINE_OK && property->flag == AMQP_BASIC_EXPIRATION_FLAG)
        return read_whole(header, LONGEST_EXPIRATION_MS, &(int64_t){0});
    return status;
}

static ackline_status set_priority(amqp_basic_properties_t *basic, const ackline_header *header)
{
    int64_t priority;
    const ackline_status status = read_whole(header, UINT8_MAX, &priority);
    basic->priority = (uint8_t)priority;
    basic->_flags |= AMQP_BASIC_PRIORITY_FLAG;
    return status;
}

/* 32 bits where they do, as other clients send, since pika reads the wider type as unsigned. */
static amqp_field_value_t integer_value(int64_t number)
{
    if (number >= INT32_MIN && number <= INT32_MAX)
        return (amqp_field_value_t){AMQP_FIELD_KIND_I32, {.i32 = (int32_t)number}};
    return (amqp_field_value_t){AMQP_FIELD_KIND_I64, {.i64 = number}};
}

static ackline_status mistyped(const ackline_header *header, const char *type)
{
    return ackline_set_error(ACKLINE_INVALID, "the header \"%.*s\" must be %s",
                             (int)header->name.size, (const char *)header->name.data, type);
}

static ackline_status add_entry(akl_amqp_properties *properties, const akl_amqp_settings *settings,
                                const ackline_header *header)
{
    if (header->name.size > AKL_AMQP_SHORT_STRING_MAX)
        return ackline_set_error(ACKLINE_TOO_LARGE, "an AMQP header's name is at most 255 bytes");
    if (is(header->name, "CC") || is(header->name, "BCC"))
        return ackline_set_error(ACKLINE_INVALID,
                                 "RabbitMQ keeps the headers \"CC\" and \"BCC\" for routing");

    amqp_table_entry_t *entry = &properties->entries[properties->basic.headers.num_entries++];
    amqp_field_value_t *value = &entry->value;
    entry->key = akl_amqp_borrow(header->name);
    if (akl_amqp_list_has(settings->integer_headers, header->name)) {
        properties->size_bound += sizeof(int64_t);
        int64_t number;
        if (!read_integer(header->value, &number))
            return mistyped(header, "a 64-bit integer, as it is among the integer_headers");
        *value = integer_value(number);
    } else if (akl_amqp_list_has(settings->boolean_headers, header->name)) {
        value->kind = AMQP_FIELD_KIND_BOOLEAN;
        value->value.boolean = is_in_any_case(header->value, "true");
        if (!value->value.boolean && !is_in_any_case(header->value, "false"))
            return mistyped(header, "true or false, as it is among the boolean_headers");
    } else {
        value->kind = AMQP_FIELD_KIND_UTF8;
        value->value.bytes = akl_amqp_borrow(header->value);
    }
    return ACKLINE_OK;
}

static ackline_status read_header(akl_amqp_properties *properties,
                                  const akl_amqp_settings *settings, const ackline_header *header)
{
    properties->size_bound += ENTRY_OVERHEAD + header->name.size + header->value.size;
    if (is(header->name, exchange_header))
        return check_short(exchange_header, header->value);
    if (is(header->name, "amqp.priority"))
        return set_priority(&properties->basic, header);

    const struct text_property *property = find_text_property(header->name);
    const ackline_status status = property ? set_text(properties, property, header) : ACKLINE_OK;
    if (status != ACKLINE_OK || (property && !is_content(property)))
        return status;
    return add_entry(properties, settings, header);
}

ackline_status akl_amqp_properties_read(akl_amqp_properties *properties,
                                        const akl_amqp_settings *settings,
                                        const ackline_message *message)
{
    properties->basic = (amqp_basic_properties_t){.headers.entries = properties->entries};
    properties->size_bound = 0;
    ackline_status status = ACKLINE_OK;
    for (size_t i = 0; i < message->header_count && status == ACKLINE_OK; i++)
        status = read_header(properties, settings, &message->headers[i]);
    return status;
}

ackline_bytes akl_amqp_exchange_of(const akl_amqp_settings *settings,
                                   const ackline_message *message)
{
    for (size_t i = message->header_count; i--;)
        if (is(message->headers[i].name, exchange_header))
            return message->headers[i].value;
    return ackline_text(settings->exchange);
}

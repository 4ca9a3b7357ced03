#include "publish.h"

#include <ackline/extension.h>
#include <assert.h>
#include <string.h>
#include <strings.h>

#include "engine/base/bytes.h"

#define TRACEPARENT_BYTES 55
#define CONTENT_HEAD_BYTES 12 /* class, weight and body size */
#define ENTRY_OVERHEAD 6      /* a table entry's two lengths and its type */
/* Upper bounds: basic.publish's frame; the properties' frame but for the caller's headers. */
#define METHOD_FRAME_BYTES 544
#define PROPERTIES_FRAME_BYTES 640

static bool is_named(const ackline_header *header, const char *name)
{
    return akl_bytes_equal(header->name, ackline_text(name));
}

static bool is_content_type(const ackline_header *header)
{
    static const char name[] = "content-type";
    return header->name.size == strlen(name) &&
           strncasecmp(header->name.data, name, strlen(name)) == 0;
}

static size_t properties_frame_bound(const ackline_message *message)
{
    size_t size = PROPERTIES_FRAME_BYTES;
    for (size_t i = 0; i < message->header_count; i++)
        size += ENTRY_OVERHEAD + message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

static ackline_status check_header(const ackline_header *header)
{
    if (header->name.size > AKL_AMQP_SHORT_STRING_MAX)
        return ackline_set_error(ACKLINE_TOO_LARGE, "an AMQP header's name is at most 255 bytes");
    if (is_content_type(header) && header->value.size > AKL_AMQP_SHORT_STRING_MAX)
        return ackline_set_error(ACKLINE_TOO_LARGE, "an AMQP content-type is at most 255 bytes");
    if (is_named(header, "traceparent"))
        return ackline_set_error(ACKLINE_INVALID, "the producer writes the header \"traceparent\" "
                                                  "itself, from the message's parent");
    /* The broker would close the channel, with other messages on it. */
    if (is_named(header, "CC") || is_named(header, "BCC"))
        return ackline_set_error(ACKLINE_INVALID,
                                 "RabbitMQ keeps the headers \"CC\" and \"BCC\" for routing");
    return ACKLINE_OK;
}

ackline_status akl_amqp_publish_check(const ackline_message *message, void *unused)
{
    (void)unused;
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_status status = check_header(&message->headers[i]);
        if (status != ACKLINE_OK)
            return status;
    }
    const size_t size = properties_frame_bound(message);
    if (size > AKL_AMQP_FRAME_MAX)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the headers need %zu bytes, and an AMQP frame holds %d", size,
                                 AKL_AMQP_FRAME_MAX);
    return ACKLINE_OK;
}

static amqp_bytes_t borrow(ackline_bytes bytes)
{
    return (amqp_bytes_t){.len = bytes.size, .bytes = (void *)bytes.data};
}

static amqp_table_entry_t text_entry(ackline_bytes name, ackline_bytes value)
{
    return (amqp_table_entry_t){borrow(name), {AMQP_FIELD_KIND_UTF8, {.bytes = borrow(value)}}};
}

static amqp_bytes_t append_properties(akl_amqp_output *output, const akl_amqp_settings *settings,
                                      const ackline_message *message)
{
    amqp_table_entry_t entries[ACKLINE_MAX_HEADERS + 1];
    amqp_basic_properties_t properties = {
        ._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
        .delivery_mode = settings->flags & ACKLINE_RABBITMQ_TRANSIENT ? AMQP_DELIVERY_NONPERSISTENT
                                                                      : AMQP_DELIVERY_PERSISTENT,
        .message_id = borrow(message->id),
        .headers.entries = entries};
    int *count = &properties.headers.num_entries;

    char traceparent[TRACEPARENT_BYTES + 1];
    ackline_traceparent_format(&message->parent, traceparent);
    if (*traceparent)
        entries[(*count)++] = text_entry(ackline_text("traceparent"), ackline_text(traceparent));
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_header *header = &message->headers[i];
        entries[(*count)++] = text_entry(header->name, header->value);
        if (is_content_type(header)) {
            properties._flags |= AMQP_BASIC_CONTENT_TYPE_FLAG;
            properties.content_type = borrow(header->value);
        }
    }
    if (*count)
        properties._flags |= AMQP_BASIC_HEADERS_FLAG;
    if (message->id.size)
        properties._flags |= AMQP_BASIC_MESSAGE_ID_FLAG;

    const amqp_bytes_t room = akl_amqp_output_payload(output);
    unsigned char *at = akl_amqp_put(room.bytes, AMQP_BASIC_CLASS, 2);
    at = akl_amqp_put(at, 0, 2);
    at = akl_amqp_put(at, message->body.size, 8);
    const int size = amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                                            (amqp_bytes_t){room.len - CONTENT_HEAD_BYTES, at});
    assert(size >= 0);
    akl_amqp_output_frame(output, AMQP_FRAME_HEADER, AKL_AMQP_CHANNEL,
                          CONTENT_HEAD_BYTES + (size_t)size);
    return (amqp_bytes_t){(size_t)size, at};
}

static void append_body(akl_amqp_output *output, ackline_bytes body, size_t piece_max)
{
    for (size_t done = 0; done < body.size; done += piece_max) {
        const size_t size = body.size - done < piece_max ? body.size - done : piece_max;
        memcpy(akl_amqp_output_payload(output).bytes, (const char *)body.data + done, size);
        akl_amqp_output_frame(output, AMQP_FRAME_BODY, AKL_AMQP_CHANNEL, size);
    }
}

bool akl_amqp_publish_encode(akl_amqp_output *output, const akl_amqp_settings *settings,
                             size_t frame_max, const ackline_message *message,
                             amqp_bytes_t *properties, akl_amqp_error *error)
{
    const size_t properties_bound = properties_frame_bound(message);
    if (properties_bound > frame_max)
        return akl_amqp_error_set(error, ACKLINE_CAUSE_TOO_LARGE,
                                  "the headers need %zu bytes, and the broker's frame_max is %zu",
                                  properties_bound, frame_max);

    const size_t piece_max = frame_max - AKL_AMQP_FRAME_OVERHEAD;
    const size_t body_bound =
        message->body.size + (message->body.size / piece_max + 1) * AKL_AMQP_FRAME_OVERHEAD;
    if (!akl_amqp_output_reserve(output, METHOD_FRAME_BYTES + properties_bound + body_bound))
        return akl_amqp_error_set(error, ACKLINE_CAUSE_REJECTED, "no memory to encode it");

    amqp_basic_publish_t method = {.exchange = amqp_cstring_bytes(settings->exchange),
                                   .routing_key = borrow(message->topic),
                                   .mandatory =
                                       !(settings->flags & ACKLINE_RABBITMQ_NOT_MANDATORY)};
    akl_amqp_output_method(output, AKL_AMQP_CHANNEL, AMQP_BASIC_PUBLISH_METHOD, &method);
    *properties = append_properties(output, settings, message);
    append_body(output, message->body, piece_max);
    return true;
}

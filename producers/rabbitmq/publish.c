#include "publish.h"

#include "properties.h"

#include <ackline/extension.h>
#include <assert.h>
#include <string.h>

#include "engine/base/clock.h"

#define TRACEPARENT_BYTES 55
#define CONTENT_HEAD_BYTES 12 /* class, weight and body size */
/* Upper bounds: basic.publish's frame; the properties' frame but for the caller's headers. */
#define METHOD_FRAME_BYTES 544
#define PROPERTIES_FRAME_BYTES 640

ackline_status akl_amqp_publish_check(const akl_amqp_settings *settings,
                                      const ackline_message *message)
{
    akl_amqp_properties properties;
    const ackline_status status = akl_amqp_properties_read(&properties, settings, message);
    if (status != ACKLINE_OK)
        return status;
    const size_t size = PROPERTIES_FRAME_BYTES + properties.size_bound;
    if (size > settings->frame_max)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the headers need %zu bytes, and an AMQP frame holds %u", size,
                                 settings->frame_max);
    return ACKLINE_OK;
}

static amqp_bytes_t append_properties(akl_amqp_output *output, const akl_amqp_settings *settings,
                                      const ackline_message *message,
                                      akl_amqp_properties *properties)
{
    amqp_basic_properties_t *basic = &properties->basic;
    basic->_flags |= AMQP_BASIC_DELIVERY_MODE_FLAG;
    basic->delivery_mode = settings->flags & ACKLINE_RABBITMQ_TRANSIENT
                               ? AMQP_DELIVERY_NONPERSISTENT
                               : AMQP_DELIVERY_PERSISTENT;
    basic->message_id = akl_amqp_borrow(message->id);
    if (message->id.size)
        basic->_flags |= AMQP_BASIC_MESSAGE_ID_FLAG;
    basic->timestamp = message->timestamp_unix_ns / AKL_NS_PER_SECOND;
    if (message->timestamp_unix_ns)
        basic->_flags |= AMQP_BASIC_TIMESTAMP_FLAG;

    char traceparent[TRACEPARENT_BYTES + 1];
    ackline_traceparent_format(&message->parent, traceparent);
    if (*traceparent)
        properties->entries[basic->headers.num_entries++] = (amqp_table_entry_t){
            amqp_cstring_bytes("traceparent"),
            {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(traceparent)}}};
    if (basic->headers.num_entries)
        basic->_flags |= AMQP_BASIC_HEADERS_FLAG;

    const amqp_bytes_t room = akl_amqp_output_payload(output);
    unsigned char *at = akl_amqp_put(room.bytes, AMQP_BASIC_CLASS, 2);
    at = akl_amqp_put(at, 0, 2);
    at = akl_amqp_put(at, message->body.size, 8);
    const int size = amqp_encode_properties(AMQP_BASIC_CLASS, basic,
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
    akl_amqp_properties read;
    if (akl_amqp_properties_read(&read, settings, message) != ACKLINE_OK)
        return akl_amqp_error_set(error, ACKLINE_CAUSE_REJECTED, "%s", ackline_last_error());
    const size_t properties_bound = PROPERTIES_FRAME_BYTES + read.size_bound;
    if (properties_bound > frame_max)
        return akl_amqp_error_set(error, ACKLINE_CAUSE_TOO_LARGE,
                                  "the headers need %zu bytes, and the broker's frame_max is %zu",
                                  properties_bound, frame_max);

    const size_t piece_max = frame_max - AKL_AMQP_FRAME_OVERHEAD;
    const size_t body_bound =
        message->body.size + (message->body.size / piece_max + 1) * AKL_AMQP_FRAME_OVERHEAD;
    if (!akl_amqp_output_reserve(output, METHOD_FRAME_BYTES + properties_bound + body_bound))
        return akl_amqp_error_set(error, ACKLINE_CAUSE_REJECTED, "no memory to encode it");

    amqp_basic_publish_t method = {
        .exchange = akl_amqp_borrow(akl_amqp_exchange_of(settings, message)),
        .routing_key = akl_amqp_borrow(message->topic),
        .mandatory = !(settings->flags & ACKLINE_RABBITMQ_NOT_MANDATORY)};
    akl_amqp_output_method(output, AKL_AMQP_CHANNEL, AMQP_BASIC_PUBLISH_METHOD, &method);
    *properties = append_properties(output, settings, message, &read);
    append_body(output, message->body, piece_max);
    return true;
}

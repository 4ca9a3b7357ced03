#include "engine/dispatch/measure.h"

static const char *find_dangling_field(const ackline_message *message)
{
    if (message->header_count && !message->headers)
        return "headers";
    for (size_t i = 0; i < message->header_count; i++)
        if (akl_is_dangling(message->headers[i].name) || akl_is_dangling(message->headers[i].value))
            return "header";
    return akl_is_dangling(message->id)      ? "id"
           : akl_is_dangling(message->topic) ? "topic"
           : akl_is_dangling(message->key)   ? "key"
           : akl_is_dangling(message->body)  ? "body"
                                             : NULL;
}

static ackline_status check_fields(const ackline_message *message)
{
    if (message->id.size > ACKLINE_MAX_ID_BYTES)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the id has %zu bytes; the limit is %d",
                                 message->id.size, ACKLINE_MAX_ID_BYTES);
    if (message->topic.size > ACKLINE_MAX_TOPIC_BYTES)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the topic has %zu bytes; the limit is %d",
                                 message->topic.size, ACKLINE_MAX_TOPIC_BYTES);
    if (message->header_count > ACKLINE_MAX_HEADERS)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the message has %zu headers; the limit is %d",
                                 message->header_count, ACKLINE_MAX_HEADERS);

    const char *dangling = find_dangling_field(message);
    if (dangling)
        return ackline_set_error(ACKLINE_INVALID, "the message's %s has a size but NULL data",
                                 dangling);
    if (akl_has_nul(message->topic))
        return ackline_set_error(ACKLINE_INVALID, "the topic contains a NUL byte");
    return message->flags
               ? akl_check_flags(message->flags, ACKLINE_MESSAGE_PARTITION, "ackline_message")
               : ACKLINE_OK;
}

static uint64_t count_bytes(const ackline_message *message)
{
    uint64_t bytes = akl_add_saturating(message->id.size + message->topic.size,
                                        akl_add_saturating(message->key.size, message->body.size));
    for (size_t i = 0; i < message->header_count; i++)
        bytes = akl_add_saturating(bytes, akl_add_saturating(message->headers[i].name.size,
                                                             message->headers[i].value.size));
    return bytes;
}

static ackline_status ask_transport(const ackline_producer *producer,
                                    const ackline_message *message)
{
    if (!producer->transport.check)
        return ACKLINE_OK;
    if (message->topic.size)
        return producer->transport.check(message, producer->state);

    ackline_message addressed = *message;
    addressed.topic = producer->topic;
    return producer->transport.check(&addressed, producer->state);
}

ackline_status akl_measure(const ackline_producer *producer, const ackline_message *message,
                           bool needs_extras, akl_measured *out)
{
    if (!message) {
        ackline_set_error(ACKLINE_INVALID, "message is NULL");
        return ACKLINE_INVALID;
    }
    if (message->struct_size != sizeof *message) {
        if (akl_read_struct(&out->upgraded, sizeof out->upgraded, message, "ackline_message"))
            return ACKLINE_INVALID;
        out->upgraded.struct_size = sizeof out->upgraded;
        message = &out->upgraded;
    }
    out->message = message;
    out->is_extended = needs_extras || producer->is_timed || message->flags ||
                       message->timeout_ns || message->header_count ||
                       message->key.size > AKL_SHORT_KEY_BYTES;
    out->lines = 0;

    ackline_status status = check_fields(message);
    if (status != ACKLINE_OK)
        return status;

    const uint64_t bytes = count_bytes(message);
    if (bytes > producer->max_message_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the message has %zu bytes; the limit (max_message_bytes) is %zu",
                                 (size_t)bytes, producer->max_message_bytes);

    /* As if extended, so that the answer does not depend on the breaker. */
    const size_t stored = (size_t)bytes + message->header_count * AKL_HEADER_OVERHEAD;
    if (akl_record_lines(stored, true) > producer->max_record_lines)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the message needs %zu bytes of the ring; ring_bytes is %zu",
                                 akl_record_lines(stored, true) * AKL_LINE,
                                 (size_t)producer->max_record_lines * AKL_LINE);
    out->lines = (uint32_t)akl_record_lines(stored, out->is_extended);

    status = ask_transport(producer, message);
    return status == ACKLINE_OK || status == ACKLINE_TOO_LARGE ? status : ACKLINE_INVALID;
}

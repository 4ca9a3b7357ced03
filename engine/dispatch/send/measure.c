#include "engine/dispatch/send/measure.h"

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
    return ACKLINE_OK;
}

ackline_status akl_check_extras(const ackline_producer *producer, const ackline_message *message)
{
    const bool is_tombstone = message->flags & ACKLINE_MESSAGE_TOMBSTONE;
    const uint32_t carried = producer->transport.flags;

    if (is_tombstone && message->body.size)
        return ackline_set_error(ACKLINE_INVALID, "a tombstone cannot have a body");
    if (is_tombstone && !(carried & ACKLINE_TRANSPORT_TOMBSTONES))
        return ackline_set_error(ACKLINE_INVALID, "%s cannot carry a tombstone", producer->system);
    if (message->timestamp_unix_ns && !(carried & ACKLINE_TRANSPORT_TIMESTAMPS))
        return ackline_set_error(ACKLINE_INVALID, "%s cannot carry a timestamp", producer->system);
    return akl_check_flags(message->flags, ACKLINE_MESSAGE_PARTITION | ACKLINE_MESSAGE_TOMBSTONE,
                           "ackline_message");
}

static uint64_t add_up_sizes(const ackline_message *message)
{
    uint64_t bytes = akl_add_saturating(message->id.size + message->topic.size,
                                        akl_add_saturating(message->key.size, message->body.size));
    for (size_t i = 0; i < message->header_count; i++)
        bytes = akl_add_saturating(bytes, akl_add_saturating(message->headers[i].name.size,
                                                             message->headers[i].value.size));
    return bytes;
}

static bool needs_lifting(const ackline_producer *producer, const ackline_message *message)
{
    for (size_t i = 0; i < message->header_count; i++)
        if (akl_is_traceparent(&message->headers[i]))
            return true;
    return akl_has_id_in_header(producer, message);
}

const ackline_message *akl_lift(const ackline_producer *producer, const ackline_message *message,
                                akl_lifted *out)
{
    out->message = *message;
    return akl_lift_headers(&out->message, out->headers, producer->id_header) == ACKLINE_OK
               ? &out->message
               : NULL;
}

ackline_status akl_explain_refusal(const ackline_producer *producer, const ackline_message *message)
{
    const ackline_status status = check_fields(message);
    if (status != ACKLINE_OK)
        return status;
    if (needs_lifting(producer, message))
        return AKL_NEEDS_LIFTING;

    const uint64_t bytes = add_up_sizes(message);
    if (bytes > producer->max_message_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the message has %zu bytes; the limit (max_message_bytes) is %zu",
                                 (size_t)bytes, producer->max_message_bytes);
    return ackline_set_error(
        ACKLINE_TOO_LARGE, "the message needs %zu bytes of the ring; ring_bytes is %zu",
        (size_t)akl_add_saturating(bytes, message->header_count * AKL_HEADER_OVERHEAD +
                                              AKL_RECORD_MOST_OVERHEAD),
        producer->max_stored_bytes + AKL_RECORD_MOST_OVERHEAD);
}

const ackline_message *akl_upgrade_message(const ackline_message *theirs, ackline_message *ours)
{
    if (!theirs) {
        ackline_set_error(ACKLINE_INVALID, "message is NULL");
        return NULL;
    }
    if (akl_read_struct(ours, sizeof *ours, theirs, "ackline_message") != ACKLINE_OK)
        return NULL;
    ours->struct_size = sizeof *ours;
    return ours;
}

ackline_status akl_check_with_default_topic(const ackline_producer *producer,
                                            const ackline_message *message)
{
    ackline_message addressed = *message;

    addressed.topic = producer->topic;
    return producer->transport.check(&addressed, producer->state);
}

ackline_status akl_read_and_measure(const ackline_producer *producer,
                                    const ackline_message **message, akl_lifted *spare,
                                    akl_layout *layout)
{
    *message = akl_read_message(*message, &spare->message);
    for (; *message; *message = akl_lift(producer, *message, spare)) {
        const ackline_status status = akl_measure(producer, *message, layout);
        if (status != AKL_NEEDS_LIFTING)
            return status;
    }
    return ACKLINE_INVALID;
}

ackline_status akl_check_message(const ackline_producer *producer, const ackline_message *message)
{
    akl_lifted spare;
    akl_layout layout;

    return akl_read_and_measure(producer, &message, &spare, &layout);
}

ackline_bytes akl_producer_id_header(const ackline_producer *producer)
{
    return producer->id_header;
}

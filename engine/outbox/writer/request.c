#include "engine/outbox/writer/request.h"

#include "engine/base/headers.h"
#include "engine/outbox/codec.h"
#include "engine/outbox/dead_letter.h"

/* Saturates, and is false for bytes that have a size and no data. */
static bool add_size(uint64_t *total, ackline_bytes bytes)
{
    *total = akl_add_saturating(*total, bytes.size);
    return bytes.data || !bytes.size;
}

static ackline_status check_sizes(const ackline_outbox *outbox, const akl_request *call)
{
    const ackline_message *message = &call->message;
    if (message->header_count > ACKLINE_MAX_HEADERS)
        return ackline_set_error(ACKLINE_TOO_LARGE, "the message has %zu headers; the limit is %d",
                                 message->header_count, ACKLINE_MAX_HEADERS);

    uint64_t total = 0;
    bool has_data = add_size(&total, message->id) && add_size(&total, message->topic) &&
                    add_size(&total, message->key) && add_size(&total, message->body) &&
                    (message->headers || !message->header_count);
    for (size_t i = 0; has_data && i < message->header_count; i++)
        has_data = add_size(&total, message->headers[i].name) &&
                   add_size(&total, message->headers[i].value);
    if (!has_data)
        return ackline_set_error(ACKLINE_INVALID, "a part of the message has a size but NULL data");

    const char *problem = akl_names_fault(message->id, message->topic, message->key,
                                          ackline_text(call->options.type));
    if (problem)
        return ackline_set_error(ACKLINE_TOO_LARGE, "%s", problem);
    if (total > outbox->options.max_message_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the message has %llu bytes; the limit (max_message_bytes) is %zu",
                                 (unsigned long long)total, outbox->options.max_message_bytes);
    return ACKLINE_OK;
}

static ackline_status check_request(const ackline_outbox *outbox, const akl_request *call)
{
    const ackline_message *message = &call->message;
    ackline_status status = akl_check_flags(call->options.flags, 0, "ackline_schedule_options");
    if (status == ACKLINE_OK)
        status =
            akl_check_flags(message->flags, ACKLINE_MESSAGE_PARTITION | ACKLINE_MESSAGE_TOMBSTONE,
                            "ackline_message");
    if (status == ACKLINE_OK)
        status = check_sizes(outbox, call);
    if (status != ACKLINE_OK)
        return status;
    if (message->timeout_ns || message->confirm_timeout_ns)
        return ackline_set_error(ACKLINE_INVALID, "a stored message cannot have a timeout");
    if (message->flags & ACKLINE_MESSAGE_TOMBSTONE && message->body.size)
        return ackline_set_error(ACKLINE_INVALID, "a tombstone cannot have a body");
    if (message->flags & ACKLINE_MESSAGE_PARTITION &&
        (message->partition < 0 || message->partition > INT32_MAX))
        return ackline_set_error(ACKLINE_INVALID, "the partition is not from 0 to 2^31 - 1");
    if ((message->flags || message->timestamp_unix_ns) &&
        !(outbox->store.flags & ACKLINE_STORE_WHOLE_MESSAGES))
        return ackline_set_error(
            ACKLINE_INVALID, "the store (%s) cannot keep a tombstone, a timestamp or a partition",
            outbox->store.system);
    if (!message->topic.size || memchr(message->topic.data, 0, message->topic.size))
        return ackline_set_error(ACKLINE_INVALID,
                                 "a stored message needs a topic, without NUL bytes");
    if (call->options.not_before_unix_ns > INT64_MAX)
        return ackline_set_error(ACKLINE_INVALID, "not_before_unix_ns is after the year 2262");
    return ACKLINE_OK;
}

static bool is_subscriber(const ackline_destination *destination, const akl_request *call)
{
    return (!call->options.destination ||
            strcmp(destination->id, call->options.destination) == 0) &&
           akl_destination_subscribes(destination, call->message.topic);
}

/* From the header that one of the subscribers' producers names; or no bytes. */
static ackline_bytes id_for_producers(const ackline_outbox *outbox, const akl_request *call)
{
    const size_t count = atomic_load(&outbox->destination_count);
    ackline_bytes id = {0};

    for (size_t i = 0; i < count && !id.size; i++) {
        const ackline_destination *destination = outbox->destinations[i];
        if (destination->producer && is_subscriber(destination, call))
            id = akl_header_value(&call->message, akl_producer_id_header(destination->producer));
    }
    return id;
}

ackline_status akl_request_read(const ackline_outbox *outbox, const ackline_message *message,
                                const ackline_schedule_options *options, akl_request *call)
{
    ackline_status status =
        akl_read_struct(&call->message, sizeof call->message, message, "ackline_message");
    call->message.struct_size = sizeof call->message;
    if (status == ACKLINE_OK)
        status = akl_read_struct(&call->options, sizeof call->options, options,
                                 "ackline_schedule_options");
    if (status == ACKLINE_OK)
        status = check_request(outbox, call);
    if (status != ACKLINE_OK)
        return status;

    const bool had_id = call->message.id.size;
    if (!had_id)
        call->message.id = id_for_producers(outbox, call);
    status = akl_lift_headers(&call->message, call->headers, ackline_text(AKL_DEFAULT_ID_HEADER));
    if (status != ACKLINE_OK)
        return status;
    if (call->message.id.size)
        return had_id ? ACKLINE_OK : check_sizes(outbox, call);
    ackline_uuid7(call->generated_id);
    call->message.id = ackline_text(call->generated_id);
    return ACKLINE_OK;
}

static bool fallback_could_take(const ackline_destination *destination,
                                const ackline_message *message)
{
    akl_dead_letter letter;

    if (!destination->dead_letter_producer)
        return destination->fallback != NULL;
    return akl_check_message(destination->dead_letter_producer,
                             akl_dead_letter_make(&letter, destination, message, "")) == ACKLINE_OK;
}

/* Stored, such a record would fail, and block its key. */
static ackline_status check_deliverable(const ackline_destination *destination,
                                        const akl_request *call)
{
    if (!destination->producer ||
        (!call->options.destination && fallback_could_take(destination, &call->message)))
        return ACKLINE_OK;
    return akl_check_message(destination->producer, &call->message);
}

ackline_status akl_request_find_subscribers(const ackline_outbox *outbox, akl_request *call)
{
    char topic[AKL_ESCAPED_NAME_SIZE];

    call->subscriber_count = 0;
    for (size_t i = 0; i < outbox->destination_count; i++) {
        const ackline_destination *destination = outbox->destinations[i];
        if (!is_subscriber(destination, call))
            continue;
        const ackline_status status = check_deliverable(destination, call);
        if (status != ACKLINE_OK)
            return status;
        call->subscribers[call->subscriber_count++] = destination->id;
    }
    if (call->subscriber_count)
        return ACKLINE_OK;
    akl_escape(topic, sizeof topic, call->message.topic);
    if (call->options.destination)
        return ackline_set_error(ACKLINE_NOT_FOUND,
                                 "no destination \"%s\" subscribes to the topic \"%s\"",
                                 call->options.destination, topic);
    return ackline_set_error(ACKLINE_NOT_FOUND, "no destination subscribes to the topic \"%s\"",
                             topic);
}

#include "record.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/bytes.h"

_Static_assert(sizeof(void *) >= sizeof(ackline_delivery), "a delivery travels as a pointer");

#define MOST_TOPIC_BYTES 249
#define TRACEPARENT_BYTES 55
/* Upper bounds on the framing, which librdkafka counts against message.max.bytes. */
#define RECORD_FRAMING_BYTES 36
#define HEADER_FRAMING_BYTES 10

static const ackline_bytes traceparent_name = {"traceparent", sizeof "traceparent" - 1};

static ackline_bytes id_header(const akl_kafka_settings *settings)
{
    return (ackline_bytes){settings->id_header, settings->id_header_size};
}

static bool is_legal_topic(ackline_bytes topic)
{
    const unsigned char *name = topic.data;
    if (topic.size == 0 || topic.size > MOST_TOPIC_BYTES)
        return false;
    for (size_t i = 0; i < topic.size; i++) {
        const unsigned char c = name[i], lower = c | 0x20;
        if (!(lower >= 'a' && lower <= 'z') && !(c >= '0' && c <= '9') && c != '.' && c != '_' &&
            c != '-')
            return false;
    }
    return topic.size > 2 || name[0] != '.' || name[topic.size - 1] != '.';
}

static ackline_status check_size(const akl_kafka_settings *settings, const ackline_message *message,
                                 size_t header_bytes)
{
    /* An observer may yet add a context, so there is always room for one. */
    const size_t size = RECORD_FRAMING_BYTES + message->key.size + message->body.size +
                        header_bytes + (message->header_count + 2) * HEADER_FRAMING_BYTES +
                        settings->id_header_size + message->id.size + traceparent_name.size +
                        TRACEPARENT_BYTES;
    if (size > settings->max_record_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the Kafka record needs %zu bytes, and message.max.bytes is %zu",
                                 size, settings->max_record_bytes);
    if (message->body.size > settings->max_body_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the body is %zu bytes, and queue.buffering.max.kbytes holds %zu",
                                 message->body.size, settings->max_body_bytes);
    return ACKLINE_OK;
}

ackline_status akl_kafka_record_check(const akl_kafka_settings *settings,
                                      const ackline_message *message)
{
    if (!is_legal_topic(message->topic))
        return ackline_set_error(ACKLINE_INVALID,
                                 "a Kafka topic is 1 to 249 letters, digits, '.', '_' or '-', and "
                                 "not \".\" or \"..\"; this one is \"%.*s\"",
                                 (int)message->topic.size,
                                 message->topic.size ? (const char *)message->topic.data : "");
    if ((message->flags & ACKLINE_MESSAGE_PARTITION) &&
        (message->partition < 0 || message->partition > INT32_MAX))
        return ackline_set_error(ACKLINE_INVALID, "a Kafka partition is from 0 to 2147483647");
    /* librdkafka would take zero milliseconds to mean now. */
    if (message->timestamp_unix_ns && message->timestamp_unix_ns < AKL_NS_PER_MS)
        return ackline_set_error(ACKLINE_INVALID, "a Kafka timestamp is at least 1 ms after 1970");

    size_t header_bytes = 0;
    for (size_t i = 0; i < message->header_count; i++)
        header_bytes += message->headers[i].name.size + message->headers[i].value.size;
    return check_size(settings, message, header_bytes);
}

/* Kafka tells empty from null, and a null body deletes its key from a compacted topic. */
static void *never_null(ackline_bytes bytes)
{
    return (void *)(bytes.size ? bytes.data : "");
}

static void add_header(rd_kafka_headers_t *headers, ackline_bytes name, ackline_bytes value)
{
    rd_kafka_header_add(headers, never_null(name), (ssize_t)name.size, never_null(value),
                        (ssize_t)value.size);
}

/* The message's own value, or else that of its first header of this name. */
static ackline_bytes own_or_header(ackline_bytes own, const ackline_message *message,
                                   ackline_bytes name)
{
    for (size_t i = 0; !own.size && i < message->header_count; i++)
        if (akl_bytes_equal(message->headers[i].name, name))
            own = message->headers[i].value;
    return own;
}

static rd_kafka_headers_t *make_headers(const akl_kafka_settings *settings,
                                        const ackline_message *message)
{
    char text[TRACEPARENT_BYTES + 1];
    ackline_traceparent_format(&message->parent, text);
    const ackline_bytes parent = own_or_header(ackline_text(text), message, traceparent_name);
    const ackline_bytes id = own_or_header(message->id, message, id_header(settings));
    const size_t count = message->header_count + (id.size != 0) + (parent.size != 0);
    if (count == 0)
        return NULL;

    rd_kafka_headers_t *headers = rd_kafka_headers_new(count);
    if (id.size)
        add_header(headers, id_header(settings), id);
    if (parent.size)
        add_header(headers, traceparent_name, parent);
    for (size_t i = 0; i < message->header_count; i++) {
        const ackline_header *header = &message->headers[i];
        if (!akl_bytes_equal(header->name, id_header(settings)) &&
            !akl_bytes_equal(header->name, traceparent_name))
            add_header(headers, header->name, header->value);
    }
    return headers;
}

rd_kafka_resp_err_t akl_kafka_record_produce(const akl_kafka_settings *settings, rd_kafka_t *handle,
                                             rd_kafka_topic_t *topic,
                                             const ackline_message *message,
                                             ackline_delivery delivery)
{
    const int32_t partition = message->flags & ACKLINE_MESSAGE_PARTITION
                                  ? (int32_t)message->partition
                                  : RD_KAFKA_PARTITION_UA;
    const void *key = message->key.size ? message->key.data : NULL;
    void *value = message->flags & ACKLINE_MESSAGE_TOMBSTONE ? NULL : never_null(message->body);
    const int64_t timestamp_ms = (int64_t)(message->timestamp_unix_ns / AKL_NS_PER_MS);
    void *opaque = (void *)(uintptr_t)delivery;
    rd_kafka_headers_t *headers = make_headers(settings, message);

    /* Not produceva, which can free the headers twice. */
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        handle, RD_KAFKA_V_RKT(topic), RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key, message->key.size),
        RD_KAFKA_V_VALUE(value, message->body.size), RD_KAFKA_V_TIMESTAMP(timestamp_ms),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_OPAQUE(opaque), RD_KAFKA_V_END);
    if (error && headers)
        rd_kafka_headers_destroy(headers);
    return error;
}

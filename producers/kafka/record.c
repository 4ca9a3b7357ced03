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

/* The message's own value, or else that of its first header of this name. */
static ackline_bytes own_or_header(ackline_bytes own, const ackline_message *message,
                                   ackline_bytes name)
{
    for (size_t i = 0; !own.size && i < message->header_count; i++)
        if (akl_bytes_equal(message->headers[i].name, name))
            own = message->headers[i].value;
    return own;
}

/* The producer writes these itself, once. */
static bool is_ours(const akl_kafka_settings *settings, ackline_bytes name)
{
    return akl_bytes_equal(name, id_header(settings)) || akl_bytes_equal(name, traceparent_name);
}

size_t akl_kafka_record_most_bytes(const akl_kafka_settings *settings,
                                   const ackline_message *message)
{
    /* An observer may yet add a context, so there is always room for one. */
    size_t size = RECORD_FRAMING_BYTES + message->key.size + message->body.size +
                  (message->header_count + 2) * HEADER_FRAMING_BYTES + settings->id_header_size +
                  message->id.size + traceparent_name.size + TRACEPARENT_BYTES;
    for (size_t i = 0; i < message->header_count; i++)
        size += message->headers[i].name.size + message->headers[i].value.size;
    return size;
}

size_t akl_kafka_record_reported_bytes(const rd_kafka_message_t *report)
{
    size_t bytes = report->key_len + report->len;
    rd_kafka_headers_t *headers;
    if (rd_kafka_message_headers(report, &headers))
        return bytes;
    const char *name;
    ackline_bytes value;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &value.data, &value.size); i++)
        if (!akl_bytes_equal(ackline_text(name), traceparent_name))
            bytes += strlen(name) + value.size;
    return bytes;
}

static ackline_status check_topic_limit(const akl_kafka_settings *settings,
                                        const akl_kafka_size_limits *limits,
                                        const ackline_message *message)
{
    const ackline_bytes id = own_or_header(message->id, message, id_header(settings));
    size_t size =
        message->key.size + message->body.size + (id.size ? settings->id_header_size + id.size : 0);
    for (size_t i = 0; i < message->header_count; i++)
        if (!is_ours(settings, message->headers[i].name))
            size += message->headers[i].name.size + message->headers[i].value.size;
    const size_t limit = akl_kafka_size_limits_get(limits, message->topic);
    if (size <= limit)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_TOO_LARGE,
                             "the Kafka record holds %zu bytes, and the max.message.bytes of %.*s "
                             "leaves room for at most %zu",
                             size, (int)message->topic.size, (const char *)message->topic.data,
                             limit);
}

static ackline_status check_size(const akl_kafka_settings *settings,
                                 const akl_kafka_size_limits *limits,
                                 const ackline_message *message)
{
    const size_t size = akl_kafka_record_most_bytes(settings, message);
    if (size > settings->max_record_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the Kafka record needs %zu bytes, and message.max.bytes is %zu",
                                 size, settings->max_record_bytes);
    if (message->body.size > settings->max_body_bytes)
        return ackline_set_error(ACKLINE_TOO_LARGE,
                                 "the body is %zu bytes, and queue.buffering.max.kbytes holds %zu",
                                 message->body.size, settings->max_body_bytes);
    return size > atomic_load_explicit(&limits->least, memory_order_relaxed)
               ? check_topic_limit(settings, limits, message)
               : ACKLINE_OK;
}

ackline_status akl_kafka_record_check(const akl_kafka_settings *settings,
                                      const akl_kafka_size_limits *limits,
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
    return check_size(settings, limits, message);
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
        if (!is_ours(settings, header->name))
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

static uint64_t timestamp_unix_ns(const rd_kafka_message_t *report)
{
    /* librdkafka hides the timestamp of a record that has an error. */
    rd_kafka_message_t *record = (rd_kafka_message_t *)report;
    const rd_kafka_resp_err_t error = record->err;
    record->err = RD_KAFKA_RESP_ERR_NO_ERROR;
    const int64_t timestamp_ms = rd_kafka_message_timestamp(record, NULL);
    record->err = error;
    return timestamp_ms > 0 ? (uint64_t)timestamp_ms * AKL_NS_PER_MS : 0;
}

bool akl_kafka_record_read(const rd_kafka_message_t *report, ackline_message *message,
                           ackline_header headers[AKL_KAFKA_MOST_HEADERS])
{
    *message = (ackline_message)ACKLINE_MESSAGE(
            .flags = (report->partition != RD_KAFKA_PARTITION_UA ? ACKLINE_MESSAGE_PARTITION : 0) |
                     (report->payload ? 0 : ACKLINE_MESSAGE_TOMBSTONE),
            .topic = ackline_text(rd_kafka_topic_name(report->rkt)),
            .key = {report->key, report->key_len}, .body = {report->payload, report->len},
            .headers = headers, .partition = report->partition,
            .timestamp_unix_ns = timestamp_unix_ns(report));
    rd_kafka_headers_t *list;
    if (rd_kafka_message_headers(report, &list))
        return true;
    message->header_count = rd_kafka_header_cnt(list);
    if (message->header_count > AKL_KAFKA_MOST_HEADERS) /* a plug-in has added some */
        return false;
    for (size_t i = 0; i < message->header_count; i++) {
        const char *name;
        ackline_bytes *value = &headers[i].value, last;
        rd_kafka_header_get_all(list, i, &name, &value->data, &value->size);
        headers[i].name = ackline_text(name);
        /* A name with a NUL in it comes back cut short, and so is not found. */
        if (rd_kafka_header_get_last(list, name, &last.data, &last.size))
            return false;
    }
    return true;
}

/* The RabbitMQ producer for the conformance suite. Topics are queues on the default exchange. */
#include "producers.h"

typedef struct inbox {
    received_message *messages;
    size_t capacity;
} inbox;

static const char *accepting_topic(void)
{
    return make_queue(CLASSIC);
}

/* No queue has the name. A nack would not do, since it leaves the outcome unknown. */
static const char *refusing_topic(void)
{
    return unique_name();
}

static ackline_status open_producer(ackline_engine *on, const ackline_producer_options *options,
                                    ackline_producer **out)
{
    const ackline_rabbitmq_options rabbitmq = with_test_defaults(RABBITMQ());
    return ackline_rabbitmq_producer_create(on, options, &rabbitmq, out);
}

static ackline_status open_at(ackline_engine *on, const ackline_producer_options *options,
                              uint16_t port, uint64_t delivery_timeout_ns, ackline_producer **out)
{
    const ackline_rabbitmq_options rabbitmq =
        RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", port),
                 .delivery_timeout_ns = delivery_timeout_ns);
    return ackline_rabbitmq_producer_create(on, options, &rabbitmq, out);
}

static void copy_bytes(void *to, size_t capacity, amqp_bytes_t from)
{
    REQUIRE(from.len < capacity);
    if (from.len)
        memcpy(to, from.bytes, from.len);
}

static void keep(const amqp_message_t *message, size_t index, void *user)
{
    const inbox *into = user;
    REQUIRE(index < into->capacity);
    received_message *copy = &into->messages[index];
    const amqp_basic_properties_t *properties = &message->properties;
    copy_bytes(copy->body, sizeof copy->body, message->body);
    copy->body_size = message->body.len;
    if (properties->_flags & AMQP_BASIC_MESSAGE_ID_FLAG)
        copy_bytes(copy->id, sizeof copy->id, properties->message_id);
    if (!(properties->_flags & AMQP_BASIC_HEADERS_FLAG))
        return;
    for (int i = 0; i < properties->headers.num_entries; i++) {
        const amqp_table_entry_t *entry = &properties->headers.entries[i];
        const ackline_bytes name = {entry->key.bytes, entry->key.len};
        if (bytes_are(name, "traceparent"))
            copy_bytes(copy->traceparent, sizeof copy->traceparent, entry->value.value.bytes);
        else if (bytes_are(name, CONFORMANCE_HEADER))
            copy_bytes(copy->header, sizeof copy->header, entry->value.value.bytes);
    }
}

static size_t read_topic(const char *topic, received_message *messages, size_t capacity)
{
    return drain_queue(topic, keep, &(inbox){messages, capacity});
}

const transport_fixture fixture = {.end = broker_disconnect,
                                   .accepting_topic = accepting_topic,
                                   .refusing_topic = refusing_topic,
                                   .open = open_producer,
                                   .open_at = open_at,
                                   .read = read_topic};

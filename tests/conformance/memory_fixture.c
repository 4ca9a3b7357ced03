/* The memory producer, with on_message as its consumer. */
#include "fixture.h"

#include <tests/support/support.h>

static received_message delivered[1000];
static size_t delivered_count;

static const char *accepting_topic(void)
{
    return "accepting";
}

static const char *refusing_topic(void)
{
    return "refusing";
}

static bool is_refused(const ackline_message *message, void *user)
{
    (void)user;
    return bytes_are(message->topic, refusing_topic());
}

static void copy_bytes(void *to, size_t capacity, ackline_bytes from)
{
    REQUIRE(from.size < capacity);
    if (from.size)
        memcpy(to, from.data, from.size);
}

static void keep(const ackline_message *message, void *user)
{
    (void)user;
    REQUIRE(delivered_count < COUNT_OF(delivered));
    received_message *copy = &delivered[delivered_count++];
    copy_bytes(copy->id, sizeof copy->id, message->id);
    copy_bytes(copy->key, sizeof copy->key, message->key);
    copy_bytes(copy->body, sizeof copy->body, message->body);
    copy->body_size = message->body.size;
    ackline_traceparent_format(&message->parent, copy->traceparent);
    for (size_t i = 0; i < message->header_count; i++)
        if (bytes_are(message->headers[i].name, CONFORMANCE_HEADER))
            copy_bytes(copy->header, sizeof copy->header, message->headers[i].value);
}

static ackline_status open_producer(ackline_engine *engine, const ackline_producer_options *options,
                                    ackline_producer **out)
{
    const ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.should_fail = is_refused, .on_message = keep);
    return ackline_memory_producer_create(engine, options, &memory, out);
}

static size_t read_topic(const char *topic, received_message *messages, size_t capacity)
{
    REQUIRE(strcmp(topic, accepting_topic()) == 0 && delivered_count <= capacity);
    memcpy(messages, delivered, delivered_count * sizeof *delivered);
    return delivered_count;
}

const transport_fixture fixture = {.carries_keys = true,
                                   .accepting_topic = accepting_topic,
                                   .refusing_topic = refusing_topic,
                                   .open = open_producer,
                                   .read = read_topic};

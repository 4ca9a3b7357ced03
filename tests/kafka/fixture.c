/* The Kafka producer in the conformance suite, with kcat as its consumer. */
#include "cluster.h"

#include <stdlib.h>

static const char *accepting_topic(void)
{
    return "orders";
}

/*
 * With any other error the mock lists the topic's partitions too, which a broker never does.
 * librdkafka 2.3 and 2.8 then look those partitions up, and crash.
 */
static const char *refusing_topic(void)
{
    rd_kafka_mock_topic_set_error(cluster, "missing", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    return "missing";
}

static ackline_status open_producer(ackline_engine *owner, const ackline_producer_options *options,
                                    ackline_producer **out)
{
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.topology = ACKLINE_TOPOLOGY_VALIDATE);
    return cluster_connect(owner, options, kafka, out);
}

static ackline_status open_at(ackline_engine *owner, const ackline_producer_options *options,
                              uint16_t port, uint64_t delivery_timeout_ns, ackline_producer **out)
{
    char broker[32];
    snprintf(broker, sizeof broker, "127.0.0.1:%u", port);
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = broker, .delivery_timeout_ns = delivery_timeout_ns);
    return cluster_connect(owner, options, kafka, out);
}

static void take_headers(char *list, received_message *message)
{
    while (list && *list) {
        char *value = strsep(&list, ",");
        const char *name = strsep(&value, "=");
        if (strcmp(name, "MessageId") == 0) {
            snprintf(message->id, sizeof message->id, "%s", value);
        } else if (strcmp(name, "traceparent") == 0) {
            snprintf(message->traceparent, sizeof message->traceparent, "%s", value);
        } else {
            REQUIRE(strcmp(name, CONFORMANCE_HEADER) == 0);
            snprintf(message->header, sizeof message->header, "%s", value);
        }
    }
}

static size_t read_topic(const char *topic, received_message *messages, size_t capacity)
{
    const ackline_bytes output = kcat_read(topic, "%k\n%h\n%S\n%s");
    char *next = (char *)output.data;
    size_t count = 0;
    for (const char *end = next + output.size; next < end; count++) {
        REQUIRE(count < capacity);
        received_message *message = &messages[count];
        snprintf(message->key, sizeof message->key, "%s", strsep(&next, "\n"));
        take_headers(strsep(&next, "\n"), message);
        /* A null body has the size -1, and fails here. */
        message->body_size = strtoul(strsep(&next, "\n"), NULL, 10);
        REQUIRE(message->body_size <= sizeof message->body);
        memcpy(message->body, next, message->body_size);
        next += message->body_size;
    }
    return count;
}

const transport_fixture fixture = {.carries_keys = true,
                                   .begin = cluster_begin,
                                   .end = cluster_end,
                                   .accepting_topic = accepting_topic,
                                   .refusing_topic = refusing_topic,
                                   .open = open_producer,
                                   .open_at = open_at,
                                   .read = read_topic};

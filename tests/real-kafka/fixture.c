/* The Kafka producer in the conformance suite, on the broker of tests/servers/apache-kafka. */
#include <ackline/kafka.h>
#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <tests/conformance/stage.h>

#define GUARD_MS ((int)(GUARD_NS / MILLISECOND_NS))
#define NAME_SIZE 32

static rd_kafka_t *consumer;

static const char *brokers(void)
{
    const char *list = getenv("TEST_KAFKA_BROKERS");
    cr_assert_not_null(list, "run this under tests/servers/apache-kafka");
    return list;
}

static void begin(void)
{
    const ackline_kafka_property properties[] = {{"bootstrap.servers", brokers()},
                                                 {"enable.partition.eof", "true"},
                                                 {"fetch.wait.max.ms", "10"}};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        REQUIRE(!rd_kafka_conf_set(conf, properties[i].name, properties[i].value, NULL, 0));
    consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, NULL, 0);
    REQUIRE(consumer != NULL);
}

static void end(void)
{
    rd_kafka_destroy(consumer);
}

static const char *new_name(char name[NAME_SIZE])
{
    unsigned long long number;
    REQUIRE(getrandom(&number, sizeof number, 0) == sizeof number);
    snprintf(name, NAME_SIZE, "orders-%llx", number);
    return name;
}

static bool broker_lists(const char *name)
{
    const struct rd_kafka_metadata *metadata;
    REQUIRE(!rd_kafka_metadata(consumer, true, NULL, &metadata, GUARD_MS));
    bool is_listed = false;
    for (int i = 0; i < metadata->topic_cnt; i++)
        is_listed |= strcmp(metadata->topics[i].topic, name) == 0;
    rd_kafka_metadata_destroy(metadata);
    return is_listed;
}

static const char *accepting_topic(void)
{
    static char name[NAME_SIZE];
    rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(new_name(name), 1, 1, NULL, 0);
    rd_kafka_queue_t *answers = rd_kafka_queue_new(consumer);
    rd_kafka_CreateTopics(consumer, &topic, 1, NULL, answers);
    rd_kafka_event_t *answer = rd_kafka_queue_poll(answers, GUARD_MS);
    REQUIRE(answer && !rd_kafka_event_error(answer));
    rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(answers);
    rd_kafka_NewTopic_destroy(topic);

    /* The controller answers before the broker has heard, and `validate` would not wait. */
    for (int tries = 0; !broker_lists(name); tries++)
        REQUIRE(tries < 100000);
    return name;
}

static const char *refusing_topic(void)
{
    static char name[NAME_SIZE];
    return new_name(name);
}

static ackline_status open_producer(ackline_engine *owner, const ackline_producer_options *options,
                                    ackline_producer **out)
{
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = brokers(), .topology = ACKLINE_TOPOLOGY_VALIDATE,
                              .delivery_timeout_ns = GUARD_NS);
    return ackline_kafka_producer_create(owner, options, &kafka, out);
}

static ackline_status open_at(ackline_engine *owner, const ackline_producer_options *options,
                              uint16_t port, uint64_t delivery_timeout_ns, ackline_producer **out)
{
    char broker[32];
    snprintf(broker, sizeof broker, "127.0.0.1:%u", port);
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = broker, .delivery_timeout_ns = delivery_timeout_ns);
    return ackline_kafka_producer_create(owner, options, &kafka, out);
}

static void copy(void *to, size_t capacity, const void *from, size_t size)
{
    REQUIRE(size < capacity);
    if (size)
        memcpy(to, from, size);
}

static void take_record(const rd_kafka_message_t *record, received_message *message)
{
    REQUIRE(record->payload != NULL); /* null would be a tombstone */
    copy(message->body, sizeof message->body, record->payload, record->len);
    message->body_size = record->len;
    copy(message->key, sizeof message->key, record->key, record->key_len);

    rd_kafka_headers_t *headers;
    if (rd_kafka_message_headers(record, &headers))
        return;
    const char *name;
    const void *value;
    for (size_t i = 0, size; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++) {
        if (strcmp(name, "MessageId") == 0) {
            copy(message->id, sizeof message->id, value, size);
        } else if (strcmp(name, "traceparent") == 0) {
            copy(message->traceparent, sizeof message->traceparent, value, size);
        } else {
            REQUIRE(strcmp(name, CONFORMANCE_HEADER) == 0);
            copy(message->header, sizeof message->header, value, size);
        }
    }
}

static size_t read_topic(const char *name, received_message *messages, size_t capacity)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, name, NULL);
    REQUIRE(topic && rd_kafka_consume_start(topic, 0, 0) == 0);
    size_t count = 0;
    for (bool is_at_end = false; !is_at_end;) {
        rd_kafka_message_t *record = rd_kafka_consume(topic, 0, GUARD_MS);
        REQUIRE(record != NULL);
        is_at_end = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
        if (!is_at_end) {
            REQUIRE(!record->err && count < capacity);
            take_record(record, &messages[count++]);
        }
        rd_kafka_message_destroy(record);
    }
    rd_kafka_consume_stop(topic, 0);
    rd_kafka_topic_destroy(topic);
    return count;
}

const transport_fixture fixture = {.carries_keys = true,
                                   .begin = begin,
                                   .end = end,
                                   .accepting_topic = accepting_topic,
                                   .refusing_topic = refusing_topic,
                                   .open = open_producer,
                                   .open_at = open_at,
                                   .read = read_topic};

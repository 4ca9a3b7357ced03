/* A mock cluster in the test's process, producers that send to it, and kcat to read it back. */
#ifndef ACKLINE_TESTS_KAFKA_CLUSTER_H
#define ACKLINE_TESTS_KAFKA_CLUSTER_H

#include <ackline/kafka.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <tests/conformance/stage.h>

#define EVERY_BROKER (-1)
#define PRODUCE_REQUEST 0

/* Three brokers, and the topic "orders", whose one partition broker 1 leads. */
extern rd_kafka_mock_cluster_t *cluster;

void cluster_begin(void);
void cluster_end(void);

/* For ACKLINE_KAFKA_OPTIONS: PROPERTIES({"linger.ms", "0"}, ...). */
#define PROPERTIES(...)                                                                            \
    .properties = (const ackline_kafka_property[]){__VA_ARGS__},                                   \
    .property_count = COUNT_OF(((const ackline_kafka_property[]){__VA_ARGS__}))

/* Defaults to this cluster and a delivery timeout of GUARD_NS, and shortens the back-offs. */
ackline_status cluster_connect(ackline_engine *owner, const ackline_producer_options *options,
                               ackline_kafka_options kafka, ackline_producer **out);

/* The same on the stage's engine, for a call that must succeed. */
ackline_producer *cluster_producer(const ackline_producer_options *options,
                                   ackline_kafka_options kafka);
#define OPEN_PRODUCER(...)                                                                         \
    cluster_producer(NULL, (ackline_kafka_options)ACKLINE_KAFKA_OPTIONS(__VA_ARGS__))

/* Send a numbered message, flush, and return its confirmation. */
const recorded_confirmation *round_trip(ackline_producer *producer, const char *topic,
                                        uint32_t number);
void expect_ack(ackline_producer *producer, const char *topic, uint32_t number);

/* All that the topic holds, each record in kcat's `format`. Valid until the next call. */
ackline_bytes kcat_read(const char *topic, const char *format);
#define KCAT_TEXT(topic, format) ((const char *)kcat_read(topic, format).data)

#endif

/* The Kafka producer, on librdkafka. Link ackline-kafka. */
#ifndef ACKLINE_KAFKA_H
#define ACKLINE_KAFKA_H

#include <ackline/producer.h>
#include <ackline/topology.h>

ACKLINE_BEGIN_DECLS

/** One of librdkafka's configuration properties, global or topic. */
typedef struct ackline_kafka_property {
    const char *name, *value;
} ackline_kafka_property;

typedef struct ackline_kafka_options {
    uint32_t struct_size;
    ackline_topology topology;
    const char *brokers; /* "HOST[:PORT],..."; required */
    /* Applied in order, over what the other options set. Those that would leave a message without
     * the broker's answer, such as acks=0, are refused. */
    const ackline_kafka_property *properties;
    size_t property_count;
    uint64_t delivery_timeout_ns; /* from acceptance; default 10 s; may be ACKLINE_FOREVER */
    const char *id_header;        /* carries the id; default "MessageId" */
    uint32_t partitions;          /* of a topic that it creates; default: the broker's */
    uint32_t replication_factor;  /* the same */
    size_t max_topics; /* past this many it reconnects, to free them all; default 8,192 */
} ackline_kafka_options;

#define ACKLINE_KAFKA_OPTIONS(...) ACKLINE_INIT(ackline_kafka_options, __VA_ARGS__)

/**
 * Add a Kafka producer. Checks the properties and the files that they name, but does not touch the
 * network, and leaves no thread behind. On failure `*out` is NULL.
 *
 * A confirmation's `transport_code` is an rd_kafka_resp_err_t: the broker's error code if it is
 * -1 or more, and otherwise librdkafka's own.
 */
ACKLINE_API ackline_status ackline_kafka_producer_create(ackline_engine *engine,
                                                         const ackline_producer_options *options,
                                                         const ackline_kafka_options *kafka,
                                                         ackline_producer **out);

ACKLINE_END_DECLS

#endif

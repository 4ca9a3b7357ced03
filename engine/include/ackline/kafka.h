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

/** A SASL login. What it points to must last until the next call, or the producer's destruction. */
typedef struct ackline_kafka_credentials {
    uint32_t struct_size;
    uint32_t extension_count;
    const char *secret;            /* the password, or the OAUTHBEARER token; required */
    const char *username;          /* arrives as sasl.username, or "" */
    uint64_t expires_unix_ns;      /* of a token; without it, the next is asked for in 8 s */
    const char *const *extensions; /* of a token: a name and a value, `extension_count` times */
} ackline_kafka_credentials;

/**
 * Fill in the current login, or return an error from ackline_set_error. Called before connecting,
 * before a token expires, and once a second while logins are refused.
 *
 * Threads: the producer's pump, which sends and settles nothing meanwhile. So hand over a token
 * that another thread keeps fresh.
 */
typedef ackline_status ackline_kafka_credentials_fn(ackline_kafka_credentials *credentials,
                                                    void *user);

/** librdkafka's statistics. The JSON is valid during the call. Threads: the producer's pump. */
typedef void ackline_kafka_statistics_fn(ackline_producer *producer, const char *json, void *user);

typedef struct ackline_kafka_options {
    uint32_t struct_size;
    ackline_topology topology;
    const char *brokers; /* "HOST[:PORT],...", IPv6 in brackets; required; default port 9092 */
    /* Applied in order, over what the other options set. Those that would leave a message without
     * the broker's answer, such as acks=0, are refused. */
    const ackline_kafka_property *properties;
    size_t property_count;
    /* From acceptance; may be ACKLINE_FOREVER. By default, a message waits for as long as the
     * broker keeps answering, and 10 s more. */
    uint64_t delivery_timeout_ns;
    const char *id_header;       /* carries the id; default "MessageId" */
    uint32_t partitions;         /* of a topic that it creates; default: the broker's */
    uint32_t replication_factor; /* the same */
    size_t max_topics;           /* past this many it reconnects, to free them all; default 8,192 */
    const ackline_kafka_property
        *topic_settings; /* of a topic that it creates: cleanup.policy... */
    size_t topic_setting_count;
    /* At most one of these three. A file holds only the secret, of up to 32 KiB, and is read again
     * as it runs. Its final line break and byte order mark are dropped. */
    const char *token_file, *password_file;
    ackline_kafka_credentials_fn *on_credentials;
    ackline_kafka_statistics_fn *on_statistics; /* each statistics.interval.ms; default 10 s */
    void *user;                                 /* for the two callbacks */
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

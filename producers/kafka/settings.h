/* A Kafka producer's options, checked and with their defaults. Constant once read. */
#ifndef AKL_KAFKA_SETTINGS_H
#define AKL_KAFKA_SETTINGS_H

#include <ackline/kafka.h>
#include <librdkafka/rdkafka.h>

#include "engine/base/clock.h"

/* Taken to fit any topic. It is also the least message.max.bytes that librdkafka allows. */
#define AKL_KAFKA_LEAST_BATCH_BYTES 1000

typedef struct akl_kafka_settings {
    rd_kafka_conf_t *conf; /* owned; each handle gets a copy */
    uint64_t delivery_timeout_ns;
    uint64_t longest_pause_ns; /* of a partition that works: a linger and a retry's back-off */
    bool is_patient; /* the timeout is the default, and runs only while no broker answers */
    bool is_idempotent, compresses, uses_tls, uses_scram, uses_token;
    size_t max_record_bytes, max_body_bytes, max_topics, batch_bytes;
    size_t max_queued; /* messages; zero for no limit */
    ackline_topology topology;
    int partitions, replication_factor;     /* -1 for the broker's */
    ackline_kafka_property *topic_settings; /* owned, in one block with all the texts */
    size_t topic_setting_count;
    const char *username, *secret_file; /* the second may be NULL */
    ackline_kafka_credentials_fn *on_credentials;
    ackline_kafka_statistics_fn *on_statistics;
    void *user;
    size_t id_header_size;
    char id_header[256];
} akl_kafka_settings;

/** On failure there is nothing to release. */
ackline_status akl_kafka_settings_read(akl_kafka_settings *settings, ackline_engine *engine,
                                       const ackline_kafka_options *options);

void akl_kafka_settings_release(akl_kafka_settings *settings, ackline_engine *engine);

static inline bool akl_kafka_has_secret_source(const akl_kafka_settings *settings)
{
    return settings->secret_file || settings->on_credentials;
}

/** The batch.size for a topic's limit. Compression can make a batch a little larger. */
static inline size_t akl_kafka_batch_bytes_under(size_t limit)
{
    return limit - limit / 64;
}

#endif

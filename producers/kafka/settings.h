/* A Kafka producer's options, checked and with their defaults. Constant once read. */
#ifndef AKL_KAFKA_SETTINGS_H
#define AKL_KAFKA_SETTINGS_H

#include <ackline/kafka.h>
#include <librdkafka/rdkafka.h>

#include "engine/base/clock.h"

typedef struct akl_kafka_settings {
    rd_kafka_conf_t *conf; /* owned; each handle gets a copy */
    uint64_t delivery_timeout_ns;
    size_t max_record_bytes, max_body_bytes, max_topics;
    ackline_topology topology;
    int partitions, replication_factor; /* -1 for the broker's */
    size_t id_header_size;
    char id_header[256];
} akl_kafka_settings;

/** On failure there is nothing to free. */
ackline_status akl_kafka_settings_read(akl_kafka_settings *settings,
                                       const ackline_kafka_options *options);

#endif

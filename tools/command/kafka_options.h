/* kcat's ways to name a Kafka cluster and its settings: -b, -F and bootstrap.servers. */
#ifndef AKL_COMMAND_KAFKA_OPTIONS_H
#define AKL_COMMAND_KAFKA_OPTIONS_H

#include "command/target.h"

/** Zero names none. */
typedef struct akl_kafka_options {
    const char *brokers;
    char *url; /* made from them; the caller frees it after the target */
} akl_kafka_options;

/* clang-format off */
#define AKL_KAFKA_OPTIONS(self, target)                                                            \
    {"brokers", "HOST:PORT,...", "short for --to kafka://HOST:PORT,...", .letter = 'b',            \
     .text = &(self)->brokers, .is_single = true},                                                 \
    {"properties", "FILE", "read properties, and bootstrap.servers, from NAME=VALUE lines",        \
     .letter = 'F', .call = akl_take_properties_file, .user = (target)}
/* clang-format on */

/** An error names the line, and never repeats a value. */
ackline_status akl_take_properties_file(char *path, void *target);

/** Give the target its URL: that of --to or -b, or else of its last bootstrap.servers. */
ackline_status akl_kafka_options_apply(akl_kafka_options *options, akl_target *target);

#endif

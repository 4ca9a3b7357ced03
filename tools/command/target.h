/* Where messages go: a URL and its properties, gathered from options or a configuration file. */
#ifndef AKL_COMMAND_TARGET_H
#define AKL_COMMAND_TARGET_H

#include "command/console.h"
#include "engine/url/properties.h"

#include <stdio.h>

/** Zero is memory:// with no properties. */
typedef struct akl_target {
    const char *url;
    ackline_property *properties;
    size_t count;
} akl_target;

/** The rows of an akl_option list that fill in a target. */
/* clang-format off */
#define AKL_TARGET_OPTIONS(target)                                                                 \
    {"to", "URL", "kafka://HOST:PORT, amqp[s]://..., or memory://, which discards",                   \
     .text = &(target)->url, .is_single = true},                                                   \
    {"property", "NAME=VALUE", "set a property of the producer; may be repeated",                  \
     .letter = 'X', .call = akl_target_take_property, .user = (target)},                           \
    {"secret", "NAME=VARIABLE", "the same, with the value from the environment",                   \
     .letter = 'E', .call = akl_target_take_secret, .user = (target)},                             \
    AKL_VERBOSE_OPTION

#define AKL_FAIL_TOPIC_OPTION(target)                                                              \
    {"fail-topic", "TOPIC", "make memory:// reject this topic; may be repeated",                   \
     .call = akl_target_take_fail_topic, .user = (target)}
/* clang-format on */

ackline_status akl_target_take_property(char *text, void *target);
ackline_status akl_target_take_secret(char *text, void *target);
ackline_status akl_target_take_fail_topic(char *topic, void *target);

/** Both strings are copied. */
void akl_target_set(akl_target *target, const char *name, const char *value);

/** The same, after reading an env.NAME or a file.NAME. */
ackline_status akl_target_resolve(akl_target *target, ackline_property given);

/** The producer options that the properties set, with `max_message_bytes` always filled in. */
ackline_status akl_target_read_options(const akl_target *target, ackline_producer_options *out);

ackline_status akl_target_open(const akl_target *target, ackline_engine *engine,
                               ackline_producer **out);

/** A summary's last line, if no URL was given: "acked" must not pass for delivered. */
void akl_target_print_default(const akl_target *target, FILE *to);

void akl_target_release(akl_target *target);

#endif

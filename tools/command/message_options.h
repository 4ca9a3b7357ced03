/* The options that shape every message of `ackline send`, with kcat's letters and meanings. */
#ifndef AKL_COMMAND_MESSAGE_OPTIONS_H
#define AKL_COMMAND_MESSAGE_OPTIONS_H

#include <ackline/message.h>

/** Zero changes nothing. It points into the program's arguments. */
typedef struct akl_message_options {
    ackline_bytes key_delimiter;
    const char *key;
    ackline_header headers[ACKLINE_MAX_HEADERS]; /* these, and then room for one message's own */
    size_t header_count;
    bool is_partition_given;
    int64_t partition; /* -1 leaves it to the producer */
    bool empty_is_null;
} akl_message_options;

/* clang-format off */
#define AKL_HEADER_OPTION(self)                                                                    \
    {"header", "NAME=VALUE", "add a header to every message; may be repeated",                     \
     .letter = 'H', .call = akl_take_header, .user = (self)}

#define AKL_MESSAGE_OPTIONS(self)                                                                  \
    {"key-delimiter", "TEXT", "what comes before it in a line is the key; takes \\t and \\xNN",    \
     .letter = 'K', .call = akl_take_key_delimiter, .user = (self)},                               \
    {"key", "KEY", "the key of messages that have none", .letter = 'k', .text = &(self)->key},     \
    AKL_HEADER_OPTION(self),                                                                       \
    {"partition", "N", "the Kafka partition; -1 leaves it to the partitioner",                     \
     .letter = 'p', .call = akl_take_partition, .user = (self)},                                   \
    {"tombstones", NULL, "send an empty body as a tombstone",                                      \
     .letter = 'Z', .flag = &(self)->empty_is_null}
/* clang-format on */

ackline_status akl_take_key_delimiter(char *text, void *options);
ackline_status akl_take_header(char *text, void *options);
ackline_status akl_take_partition(char *text, void *options);

/**
 * Add what the options say. The message's headers are valid until the next call.
 *
 * @retval ACKLINE_INVALID There are too many headers; see ackline_last_error.
 */
ackline_status akl_message_options_apply(akl_message_options *options, ackline_message *message);

#endif

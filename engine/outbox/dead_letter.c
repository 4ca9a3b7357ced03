/*
 * Whatever routes a message or ends its life was meant for its first topic. On a dead letter it
 * would pick the wrong exchange or partition, or have the broker drop it, as Kafka's retention does
 * for an old timestamp. So each of these becomes a plain header.
 */
#include "engine/outbox/dead_letter.h"

#include <inttypes.h>
#include <stdio.h>

#include "engine/base/bytes.h"
#include "engine/base/clock.h"

static ackline_bytes inert_name(ackline_bytes name)
{
    if (akl_bytes_equal(name, ackline_text("amqp.exchange")))
        return ackline_text("ackline-exchange");
    if (akl_bytes_equal(name, ackline_text("amqp.expiration")))
        return ackline_text("ackline-expiration");
    return name;
}

static void add_if_room(akl_dead_letter *letter, const char *name, ackline_bytes value)
{
    if (letter->message.header_count < ACKLINE_MAX_HEADERS)
        letter->headers[letter->message.header_count++] =
            (ackline_header){ackline_text(name), value};
}

const ackline_message *akl_dead_letter_make(akl_dead_letter *letter,
                                            const ackline_destination *destination,
                                            const ackline_message *original, const char *reason)
{
    ackline_message *message = &letter->message;

    *message = *original;
    message->topic = ackline_text(destination->dead_letter_topic);
    message->flags &= ~ACKLINE_MESSAGE_PARTITION;
    message->partition = 0;
    message->timestamp_unix_ns = 0;
    message->headers = letter->headers;
    for (size_t i = 0; i < original->header_count; i++)
        letter->headers[i] =
            (ackline_header){inert_name(original->headers[i].name), original->headers[i].value};

    add_if_room(letter, "ackline-topic", original->topic);
    add_if_room(letter, "ackline-reason", ackline_text(reason));
    if (original->flags & ACKLINE_MESSAGE_PARTITION) {
        snprintf(letter->partition, sizeof letter->partition, "%" PRId64, original->partition);
        add_if_room(letter, "ackline-partition", ackline_text(letter->partition));
    }
    if (original->timestamp_unix_ns) {
        snprintf(letter->timestamp_ms, sizeof letter->timestamp_ms, "%" PRIu64,
                 (uint64_t)(original->timestamp_unix_ns / AKL_NS_PER_MS));
        add_if_room(letter, "ackline-timestamp", ackline_text(letter->timestamp_ms));
    }
    return message;
}

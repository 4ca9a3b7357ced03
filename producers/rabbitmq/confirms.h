/* The messages on the channel that the broker has not answered, by delivery tag. */
#ifndef AKL_RABBITMQ_CONFIRMS_H
#define AKL_RABBITMQ_CONFIRMS_H

#include "codec.h"
#include "error.h"
#include "settings.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/** What a returned message is known by. */
typedef struct akl_amqp_fingerprint {
    uint64_t content;    /* routing key, id and body */
    uint64_t properties; /* as encoded, headers included */
} akl_amqp_fingerprint;

typedef struct akl_amqp_confirms {
    const akl_amqp_settings *settings;
    ackline_producer *producer;

    struct akl_amqp_pending *window; /* indexed by tag & mask */
    uint64_t mask;
    uint64_t oldest, next;     /* the tags from `oldest` up to `next` are in the window */
    uint64_t oldest_unsettled; /* every tag before it is settled */

    struct akl_amqp_return *returns; /* those that await their ack, oldest first */
    size_t first_return, return_count;
    akl_amqp_error return_reason;

    struct {
        uint8_t expected_frame; /* zero between returns */
        bool may_be_delivered;
        uint64_t body_left, key_hash, properties_hash;
        XXH64_state_t content;
    } arriving;
} akl_amqp_confirms;

/** `confirms` must be zeroed, and needs releasing even after false, which means no memory. */
bool akl_amqp_confirms_init(akl_amqp_confirms *confirms, const akl_amqp_settings *settings);
void akl_amqp_confirms_release(akl_amqp_confirms *confirms);

static inline size_t akl_amqp_confirms_span(const akl_amqp_confirms *confirms)
{
    return confirms->next - confirms->oldest;
}

static inline bool akl_amqp_confirms_full(const akl_amqp_confirms *confirms)
{
    return akl_amqp_confirms_span(confirms) >= confirms->settings->max_unconfirmed;
}

/** Give it the next tag. The broker can have it once `end_offset` bytes are written. */
void akl_amqp_confirms_add(akl_amqp_confirms *confirms, ackline_delivery delivery,
                           const ackline_message *message, amqp_bytes_t properties,
                           uint64_t end_offset);

/** Take an ack, a nack or any frame of a return. False if it makes no sense. */
bool akl_amqp_confirms_receive(akl_amqp_confirms *confirms, const amqp_frame_t *frame);

/** Settle as unknown what is past its deadline, and return the time to the next one. */
uint64_t akl_amqp_confirms_expire(akl_amqp_confirms *confirms, const akl_amqp_error *last_error);

/** Whether the window is held shut by a message whose deadline has passed. */
bool akl_amqp_confirms_stalled(const akl_amqp_confirms *confirms);

/** The connection is gone after `written` bytes. Settle everything, and count from 1 again. */
void akl_amqp_confirms_abandon(akl_amqp_confirms *confirms, const akl_amqp_error *error,
                               uint64_t written);

/** The broker closed the channel over a publish. Fail what it certainly discarded. */
void akl_amqp_confirms_fail_discarded(akl_amqp_confirms *confirms, const akl_amqp_error *error);

#endif

/* The messages on the channel that the broker has not answered, and when to give up on them. */
#ifndef AKL_RABBITMQ_CONFIRMS_H
#define AKL_RABBITMQ_CONFIRMS_H

#include "returns.h"
#include "routes.h"
#include "settings.h"

/** Its times are on the engine's clock. */
typedef struct akl_amqp_pending {
    uint64_t tag;
    ackline_delivery delivery; /* zero once this transport has settled it */
    uint64_t end_offset;       /* the broker can have it once this many bytes are written */
    akl_amqp_route route;
    akl_amqp_fingerprint fingerprint;
    uint64_t published_ns;
    uint64_t since_ns; /* what its deadline counts from */
    uint64_t confirm_timeout_ns;
    uint64_t hurry_ns; /* from then on it waits for no trial of a key */
    size_t frames_size;
    uint32_t body_size;
    bool is_answered;
    bool awaits_twins; /* it is acked, but a return may be its own or another's */
} akl_amqp_pending;

typedef struct akl_amqp_confirms {
    const akl_amqp_settings *settings;
    ackline_producer *producer;
    akl_amqp_returns returns;

    akl_amqp_pending *window;     /* in the order of their tags */
    size_t first, unsettled, end; /* the oldest unanswered, the oldest unsettled, the next */
    size_t unanswered;
    uint64_t last_tag;
    uint64_t taken_offset; /* the broker has taken every message that ends by here */

    uint64_t answered_ns;   /* the latest answer */
    uint64_t advanced_ns;   /* the latest answer to a message ahead of `unsettled` */
    uint64_t round_trip_ns; /* of the latest answer */
    bool is_silent;         /* a message has timed out, with no answer to any for as long */
    bool was_held;          /* the last connection was given up over a stalled queue */

    uint64_t events, events_seen, seen_ns; /* publishes and answers; real time */
    akl_amqp_routes routes;
} akl_amqp_confirms;

/** `confirms` must be zeroed, and needs releasing even after false, which means no memory. */
bool akl_amqp_confirms_init(akl_amqp_confirms *confirms, const akl_amqp_settings *settings);
void akl_amqp_confirms_release(akl_amqp_confirms *confirms);

static inline bool akl_amqp_confirms_full(const akl_amqp_confirms *confirms)
{
    return confirms->unanswered >= confirms->settings->max_unconfirmed;
}

/** A channel is ready. If a stalled queue held the last one, that counts as progress. */
void akl_amqp_confirms_begin(akl_amqp_confirms *confirms);

/** Give it the next tag. Its `since_ns` is when it was accepted. */
void akl_amqp_confirms_add(akl_amqp_confirms *confirms, akl_amqp_pending *entry);

/** Take an ack, a nack or any frame of a return. False if it makes no sense. */
bool akl_amqp_confirms_receive(akl_amqp_confirms *confirms, const amqp_frame_t *frame);

bool akl_amqp_confirms_awaits(const akl_amqp_confirms *confirms, uint64_t tag);

/** The deadline of a message that is still in the ring. */
uint64_t akl_amqp_confirms_unsent_due_ns(const akl_amqp_confirms *confirms, uint64_t accepted_ns);

/** Settle as unknown what is past its deadline, and return the time to the next one. */
uint64_t akl_amqp_confirms_expire(akl_amqp_confirms *confirms, const akl_amqp_error *last_error);

/** The time until the connection should be given up, if no answer comes. Call it after `expire`. */
uint64_t akl_amqp_confirms_stall_in(akl_amqp_confirms *confirms);

/** The time until no answer is worth waiting for: all are in, or none has come for `gap_ns`. */
uint64_t akl_amqp_confirms_quiet_in(akl_amqp_confirms *confirms, uint64_t gap_ns);

/** Does nothing if it is settled. */
void akl_amqp_confirms_settle(akl_amqp_confirms *confirms, akl_amqp_pending *entry,
                              const akl_amqp_error *error, ackline_outcome outcome);

/** The channel is gone after `written` bytes. Settle everything, and count from 1 again. */
void akl_amqp_confirms_abandon(akl_amqp_confirms *confirms, const akl_amqp_error *error,
                               uint64_t written);

#endif

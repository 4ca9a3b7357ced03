/* The messages that the broker has returned as unroutable, and has yet to ack. */
#ifndef AKL_RABBITMQ_RETURNS_H
#define AKL_RABBITMQ_RETURNS_H

#include "codec.h"
#include "error.h"

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#define AKL_AMQP_KEY_START_BYTES 64

/** Hashes of where a message goes. */
typedef struct akl_amqp_route {
    uint64_t exchange;
    uint64_t key;       /* of the exchange and the routing key together */
    uint64_t key_start; /* of a long key's first bytes, or zero */
} akl_amqp_route;

/** What a returned message is known by. */
typedef struct akl_amqp_fingerprint {
    uint64_t content;    /* route, id and body */
    uint64_t properties; /* as encoded, headers included */
} akl_amqp_fingerprint;

typedef struct akl_amqp_return {
    akl_amqp_fingerprint fingerprint;
    uint64_t last_tag; /* when the latest came, so no later message is among them */
    uint32_t count;    /* of returns that were the same */
    bool may_be_delivered;
    bool is_altered; /* the broker changed its properties, so only the content counts */
} akl_amqp_return;

typedef struct akl_amqp_returns {
    akl_amqp_return *all; /* no message matches two */
    size_t count;
    akl_amqp_error reason; /* of the latest */

    akl_amqp_return arriving;
    uint8_t expected_frame; /* zero between returns */
    uint64_t body_left, key_hash;
    XXH64_state_t content;
} akl_amqp_returns;

akl_amqp_route akl_amqp_route_of(ackline_bytes exchange, ackline_bytes key);

akl_amqp_fingerprint akl_amqp_fingerprint_of(akl_amqp_route route, const ackline_message *message,
                                             amqp_bytes_t properties);

void akl_amqp_returns_begin(akl_amqp_returns *returns, const amqp_basic_return_t *method);

/** False if the frame is out of place. `arriving` is whole once `expected_frame` is zero. */
bool akl_amqp_returns_receive(akl_amqp_returns *returns, const amqp_frame_t *frame);

/** Keep `arriving` until its ack. There must be room. */
void akl_amqp_returns_keep(akl_amqp_returns *returns);

static inline bool akl_amqp_return_matches(const akl_amqp_return *returned,
                                           akl_amqp_fingerprint fingerprint)
{
    return returned->fingerprint.content == fingerprint.content &&
           (returned->is_altered || returned->fingerprint.properties == fingerprint.properties);
}

/** The one that matches, or NULL. */
akl_amqp_return *akl_amqp_returns_find(const akl_amqp_returns *returns,
                                       akl_amqp_fingerprint fingerprint);

void akl_amqp_returns_remove(akl_amqp_returns *returns, akl_amqp_return *returned);

#endif

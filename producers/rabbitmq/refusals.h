/* Keeps the cost of a publish that closes the channel to the message that caused it. */
#ifndef AKL_RABBITMQ_REFUSALS_H
#define AKL_RABBITMQ_REFUSALS_H

#include "resends.h"

#include <stdatomic.h>

#define AKL_AMQP_REMEMBERED 256

typedef struct akl_amqp_refused_route {
    uint64_t until_ns; /* zero once it has been given another trial */
    uint64_t period_ns;
    akl_amqp_error error;
} akl_amqp_refused_route;

/** The latest hashes that were added. */
typedef struct akl_amqp_hashes {
    size_t added;
    uint64_t all[AKL_AMQP_REMEMBERED];
} akl_amqp_hashes;

typedef enum akl_amqp_trial {
    AKL_AMQP_NO_TRIAL,
    AKL_AMQP_KEY_TRIAL, /* only for its new routing key, so within an allowance */
    AKL_AMQP_FULL_TRIAL,
} akl_amqp_trial;

/** Its times are real, but for the allowance, which is on the engine's clock. */
typedef struct akl_amqp_refusals {
    uint64_t own_exchange, default_exchange;
    size_t tried_size; /* the largest body that is not expected to be refused */
    uint64_t trial_tag, trial_until_ns;
    akl_amqp_trial trial;
    struct {
        uint64_t left_ns, held_ns; /* of waiting; since when the ring has been waiting */
        uint32_t keys;
        bool is_holding;
    } allowance;
    akl_amqp_hashes tried_exchanges;
    akl_amqp_hashes refused; /* of exchanges and of keys; `routes` has the same indexes */
    akl_amqp_refused_route routes[AKL_AMQP_REMEMBERED];
    /* Senders read it, so it lies away from what each publish writes. Relaxed: a message that
     * slips past a stale value is failed by the pump. */
    _Atomic size_t body_limit;
    akl_amqp_error too_large;
} akl_amqp_refusals;

/** `refusals` must be zeroed. */
void akl_amqp_refusals_init(akl_amqp_refusals *refusals, const akl_amqp_settings *settings);

/** Refuse a body over the limit that the broker has named. Any thread. */
ackline_status akl_amqp_refusals_check(const akl_amqp_refusals *refusals,
                                       const ackline_message *message);

/** The refusal that it would meet, or else NULL and the trial that it needs. */
const akl_amqp_error *akl_amqp_refusals_recall(const akl_amqp_refusals *refusals,
                                               akl_amqp_confirms *confirms,
                                               const akl_amqp_pending *entry,
                                               akl_amqp_trial *trial);

/** How long the next message must wait, at most, so that each trial is alone on the channel. */
uint64_t akl_amqp_refusals_hold_ns(akl_amqp_refusals *refusals, akl_amqp_confirms *confirms,
                                   const akl_amqp_pending *entry, akl_amqp_trial trial,
                                   uint64_t engine_now_ns);

void akl_amqp_refusals_begin_trial(akl_amqp_refusals *refusals, const akl_amqp_pending *entry,
                                   akl_amqp_trial trial);

/**
 * The broker closed the channel over a publish. Move the innocent messages that it discarded to
 * `resends`, settle the rest, and answer whether other messages can go on at once.
 */
bool akl_amqp_refusals_blame(akl_amqp_refusals *refusals, akl_amqp_confirms *confirms,
                             const akl_amqp_error *error, akl_amqp_resends *resends,
                             const akl_amqp_output *output, size_t frame_max);

void akl_amqp_refusals_end_channel(akl_amqp_refusals *refusals);

/** The next broker, or this one once it has restarted, may have another limit. */
void akl_amqp_refusals_end_connection(akl_amqp_refusals *refusals);

#endif

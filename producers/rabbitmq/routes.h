/* What the broker has answered for each routing key, to tell a stalled queue from a slow broker. */
#ifndef AKL_RABBITMQ_ROUTES_H
#define AKL_RABBITMQ_ROUTES_H

#include "error.h"

#define AKL_AMQP_ROUTES 1024

/** Its times are on the engine's clock. */
typedef struct akl_amqp_route_state {
    uint64_t key;
    uint64_t answered_ns;
    uint64_t first_tag;    /* the oldest of the `pending` */
    uint64_t overtaken_ns; /* when a later tag was seen to be answered */
    uint64_t probe_ns;     /* when a stalled route may publish once more */
    uint32_t pending;      /* published since its latest answer */
    bool was_answered, is_overtaken, is_stalled;
} akl_amqp_route_state;

typedef struct akl_amqp_routes {
    uint64_t last_key, last_tag;
    uint64_t other_tag; /* the latest with a key other than `last_key` */
    uint64_t highest_answered;
    uint64_t polled_ns; /* answers that came before this have been read */
    akl_amqp_route_state all[AKL_AMQP_ROUTES];
} akl_amqp_routes;

void akl_amqp_routes_publish(akl_amqp_routes *routes, uint64_t key, uint64_t tag, uint64_t now_ns);
void akl_amqp_routes_answer(akl_amqp_routes *routes, uint64_t key, uint64_t tag, uint64_t now_ns);

/** False too for a key that has been forgotten. */
bool akl_amqp_routes_was_answered(akl_amqp_routes *routes, uint64_t key);

/** The error that a message with this key fails with, or else NULL and how long it must wait. */
const akl_amqp_error *akl_amqp_routes_check(akl_amqp_routes *routes, uint64_t key, uint64_t now_ns,
                                            uint64_t *wait_ns);

void akl_amqp_routes_end_channel(akl_amqp_routes *routes);

#endif

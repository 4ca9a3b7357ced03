/* A blocking connection to a target's RabbitMQ, for declarations, which the producer
 * never makes. */
#ifndef AKL_COMMAND_BENCH_AMQP_ADMIN_H
#define AKL_COMMAND_BENCH_AMQP_ADMIN_H

#include "command/target.h"
#include "engine/url/resolve.h"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#define AKL_AMQP_ADMIN_CHANNEL 1

typedef struct akl_amqp_admin {
    amqp_connection_state_t connection;
    bool is_logged_in;
    akl_resolved settings; /* the URL's query, and then the properties */
    const char *exchange;  /* may be empty */
    char error[512];
} akl_amqp_admin;

/**
 * Connect and open the channel. `admin` is zeroed, and a producer has accepted `target`. False sets
 * `error`. Close it either way.
 */
bool akl_amqp_admin_open(akl_amqp_admin *admin, const akl_target *target);

/** Whether the last call on the channel succeeded. False sets `error`. */
bool akl_amqp_admin_check(akl_amqp_admin *admin);

void akl_amqp_admin_close(akl_amqp_admin *admin);

#endif

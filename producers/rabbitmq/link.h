/* Keeps a session connected: dialling, failover, reading and writing, heartbeats and back-off. */
#ifndef AKL_RABBITMQ_LINK_H
#define AKL_RABBITMQ_LINK_H

#include "health.h"
#include "lookup.h"
#include "session.h"
#include "stream.h"
#include "tls.h"

/** Its times are real, whatever clock the engine has, since the broker's are. */
typedef struct akl_amqp_link {
    akl_amqp_session session;
    akl_amqp_stream stream;
    akl_amqp_tls tls;
    akl_amqp_health health;

    size_t host, hosts_tried; /* the one in use; how many have failed since the last pause */
    akl_amqp_error refusal;   /* by one of those */
    bool has_one_address;
    akl_amqp_lookup *lookup;
    uint64_t lookup_due_ns;         /* to move on, if there is another host */
    const struct addrinfo *untried; /* the addresses after the one in use */

    akl_amqp_phase timed_phase; /* the phase that `due_ns` was set for */
    uint64_t due_ns;            /* of the next attempt, or of the end of this one */
    uint64_t backoff_ns;
    uint64_t ready_ns, last_read_ns, last_write_ns;
    bool may_have_input;
    akl_amqp_error write_error; /* acted on once the broker's last words are read */
} akl_amqp_link;

/** Write what the socket will take. */
void akl_amqp_link_flush(akl_amqp_link *link);

/** Do all that can be done without waiting, and say what to wait for. */
void akl_amqp_link_poll(akl_amqp_link *link, ackline_watch *watch);

/** Hang up for the session's `error`, and dial again after a pause. */
void akl_amqp_link_drop(akl_amqp_link *link);

/** Hang up for good, and settle everything. */
void akl_amqp_link_stop(akl_amqp_link *link);

static inline void akl_amqp_wake_within(ackline_watch *watch, uint64_t timeout_ns)
{
    if (timeout_ns < watch->timeout_ns)
        watch->timeout_ns = timeout_ns;
}

#endif

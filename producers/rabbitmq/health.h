/* Tells the producer, and its log, how the connection is. */
#ifndef AKL_RABBITMQ_HEALTH_H
#define AKL_RABBITMQ_HEALTH_H

#include "session.h"

/** Its times are real, whatever clock the engine has. */
typedef struct akl_amqp_health {
    ackline_health_state state; /* as last reported; zero before that */
    bool has_failed;            /* since the channel was last ready */
    uint64_t failed_hosts;      /* a bit for each that has */
    uint64_t down_ns;           /* set when the last of them does */
    bool has_news;
    char reason[256];
    uint64_t logged[AKL_AMQP_MOST_HOSTS]; /* a hash of each host's latest warning, or zero */
} akl_amqp_health;

/** The session's error ended a connection or an attempt: to the whole host, or to one address. */
void akl_amqp_health_fail(akl_amqp_health *health, const akl_amqp_session *session, size_t host,
                          bool is_whole_host);

/** The broker closed the channel, as any other of its cluster would. */
void akl_amqp_health_fail_everywhere(akl_amqp_health *health, const akl_amqp_session *session,
                                     size_t host);

/** Report what has changed, and return the time until something would by itself. */
uint64_t akl_amqp_health_report(akl_amqp_health *health, const akl_amqp_session *session,
                                size_t host);

#endif

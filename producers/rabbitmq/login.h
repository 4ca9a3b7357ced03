/* The user name and password, which may be replaced while the producer runs. */
#ifndef AKL_RABBITMQ_LOGIN_H
#define AKL_RABBITMQ_LOGIN_H

#include "settings.h"

#define AKL_AMQP_LOGIN_BYTES 32768 /* the user name and password together */

typedef struct akl_amqp_login {
    size_t size;
    char response[AKL_AMQP_LOGIN_BYTES + 8]; /* SASL PLAIN's, with room to see one too long */
} akl_amqp_login;

typedef struct akl_amqp_logins {
    bool has_next;
    bool has_previous; /* no broker has accepted `current` yet */
    bool is_unreadable;
    uint64_t read_again_ns; /* real time */
    akl_amqp_login current, next, previous;
} akl_amqp_logins;

ackline_status akl_amqp_login_read(akl_amqp_login *login, const akl_amqp_settings *settings);

/** Read the login if it is time to, or before dialling. Only the first failure of a run is told. */
ackline_status akl_amqp_logins_refresh(akl_amqp_logins *logins, const akl_amqp_settings *settings,
                                       bool is_dialling);

/** Use the next login. */
void akl_amqp_logins_advance(akl_amqp_logins *logins);

/** The broker accepted the current login. */
void akl_amqp_logins_accept(akl_amqp_logins *logins);

/** The broker refused it. Go back to the previous one for a while, if there is one. */
bool akl_amqp_logins_fall_back(akl_amqp_logins *logins);

#endif

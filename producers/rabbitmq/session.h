/* The AMQP conversation on one connection: frames come in and frames go out, with no I/O. */
#ifndef AKL_RABBITMQ_SESSION_H
#define AKL_RABBITMQ_SESSION_H

#include "confirms.h"
#include "login.h"
#include "output.h"
#include "refusals.h"

typedef enum akl_amqp_phase {
    AKL_AMQP_OFFLINE,
    AKL_AMQP_LOGGING_IN,
    AKL_AMQP_NO_CHANNEL,
    AKL_AMQP_OPENING_CHANNEL,
    AKL_AMQP_READY,
    AKL_AMQP_CLOSING,
} akl_amqp_phase;

typedef struct akl_amqp_session {
    const akl_amqp_settings *settings;
    akl_amqp_output output;
    akl_amqp_confirms confirms;
    akl_amqp_refusals refusals;
    akl_amqp_resends resends;
    akl_amqp_logins logins;
    amqp_connection_state_t decoder;

    akl_amqp_phase phase;
    amqp_method_number_t awaited; /* the next step of the set-up, or zero */
    size_t frame_max;
    uint16_t heartbeat_seconds;
    bool is_blocked;
    bool exchange_was_missing;
    /* Why it cannot publish, if that is known. It lasts until it can. */
    akl_amqp_error error;
    /* The broker refused the set-up, so there is no point in waiting for it. */
    bool is_refused;
} akl_amqp_session;

/* Each call that answers false has set `error`, and the connection must be ended. */

/** Greet the broker on a new connection. */
bool akl_amqp_session_begin(akl_amqp_session *session);

bool akl_amqp_session_receive(akl_amqp_session *session, amqp_bytes_t bytes);

/** In AKL_AMQP_NO_CHANNEL. */
bool akl_amqp_session_open_channel(akl_amqp_session *session);

bool akl_amqp_session_heartbeat(akl_amqp_session *session);

/** Say goodbye. `receive` answers false once the broker has replied. */
bool akl_amqp_session_close(akl_amqp_session *session);

/** The connection is gone, for `error`. Settles what was on it. */
void akl_amqp_session_end(akl_amqp_session *session);

#endif

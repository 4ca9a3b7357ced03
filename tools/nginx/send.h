/* Handing messages to a producer or the outbox, and collecting their answers. On the event loop. */
#ifndef AKL_NGINX_SEND_H
#define AKL_NGINX_SEND_H

#include "nginx/answer.h"

typedef struct akl_send akl_send;

/** Gets an answer for each message. The send is freed when it returns, so do not abandon it. */
typedef void akl_send_handler(void *owner, const akl_answer *answers);

void akl_sends_start(ngx_log_t *log);

/** Once the loop has ended: send what is still held back. No handler runs after this. */
void akl_sends_stop(void);

/**
 * Send `count` messages, at least one, by the end of this turn of the event loop. It sets their
 * tokens and timeouts, and keeps no pointer to them. NULL without memory, and then none is sent.
 *
 * `handler` runs once, from the loop, unless the send is abandoned first. A send does not keep a
 * stopping worker's loop running: Lua abandons its own only when it collects them.
 */
akl_send *akl_send_begin(const akl_route *route, ackline_message *messages, size_t count,
                         akl_send_handler *handler, void *owner);

/** The same, where nobody waits. False without memory. */
bool akl_send_unwatched(const akl_route *route, ackline_message *messages, size_t count);

/** Count and log a message that the module refuses, where no client will hear of it. */
void akl_note_drop(akl_producer_conf *target, akl_answer refusal);

/** The handler will not run. The messages go on. */
void akl_send_abandon(akl_send *send);

/** For ack=accepted, where the caller cannot wait for the end of the turn. */
akl_answer akl_send_now(const akl_route *route, ackline_message *message);

/* The engine's and the outbox's callbacks. */
void akl_send_on_confirm(const ackline_confirmation *confirmation, void *user);
void akl_send_on_stored(const ackline_receipt *receipt, void *user);

#endif

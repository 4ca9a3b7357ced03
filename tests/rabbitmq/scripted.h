/* A broker that the test's thread plays frame by frame, for answers that a real one
 * gives rarely. */
#ifndef ACKLINE_TESTS_RABBITMQ_SCRIPTED_H
#define ACKLINE_TESTS_RABBITMQ_SCRIPTED_H

#include "producers.h"

/* Listen on a free loopback port, and return it. */
uint16_t script_listen(void);

/* Take the next connection as far as connection.start, and return its socket. */
int script_accept(void);

/* Take it on until it can publish. `vhost` and `login` ("|user|password") are what it must say. */
void script_log_in(const char *vhost, const char *login, uint32_t frame_max);
void script_open_channel(void);

/* The same, with the answers from tuning on in one write, so no heartbeat falls due among them. */
void script_log_in_at_once(int fd);

/* Skip to the next method, which must be this one, and return its fields. */
void *script_expect(amqp_method_number_t id);
void script_expect_publishes(uint32_t count);

void script_say(amqp_method_number_t id, void *fields);
void script_ack(uint64_t tag, bool multiple);
void script_nack(uint64_t tag, bool multiple);
/* `id` may be empty. */
void script_return(const char *key, const char *id, const char *body);

void script_hang_up(void);

#endif

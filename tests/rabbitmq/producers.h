/* Opening RabbitMQ producers on the conformance suite's engine, and checking what they confirm. */
#ifndef ACKLINE_TESTS_RABBITMQ_PRODUCERS_H
#define ACKLINE_TESTS_RABBITMQ_PRODUCERS_H

#include "broker.h"

#include <ackline/rabbitmq.h>
#include <tests/conformance/stage.h>

#define RABBITMQ(...) ((ackline_rabbitmq_options)ACKLINE_RABBITMQ_OPTIONS(__VA_ARGS__))
#define MESSAGE(...) (&(const ackline_message)ACKLINE_MESSAGE(__VA_ARGS__))

/* The URL defaults to the server's, and the timeouts to ones that only a hang reaches. */
ackline_rabbitmq_options with_test_defaults(ackline_rabbitmq_options options);
ackline_producer *open_rabbitmq(ackline_rabbitmq_options options);

void flush(void);

ackline_health_state health_state(ackline_producer *producer);
bool is_tripped(ackline_producer *producer, const char *topic);

/* Replace the file in one step, as a store of secrets does. */
void replace_file(const char *path, const char *text);

/* Send messages with the tokens from `first` up to `end`. */
void send_range(ackline_producer *producer, const char *topic, uint32_t first, uint32_t end);

/* Send until the ring stays full, and return the next token. */
uint32_t send_until_full(ackline_producer *producer, const char *topic, uint32_t first);

/* Send one at a time until one is acked, and return the next token. */
uint32_t send_until_acked(ackline_producer *producer, const char *topic, uint32_t first);

void expect_acked(uint32_t first, uint32_t end);

/* `words` are part of the reason. It must be retriable unless it is too large. */
void expect_not_acked(uint32_t token, ackline_outcome outcome, ackline_cause cause, int64_t code,
                      const char *words);

#endif

/* The server that tests/servers/rabbitmq started, as seen through rabbitmq-c's own client. */
#ifndef ACKLINE_TESTS_RABBITMQ_BROKER_H
#define ACKLINE_TESTS_RABBITMQ_BROKER_H

#include <producers/rabbitmq/codec.h>

#if __has_include(<rabbitmq-c/tcp_socket.h>)
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_tcp_socket.h>
#endif

typedef enum queue_kind {
    CLASSIC,
    QUORUM,
    REJECTS_ALL /* full from the start, so that the broker nacks */
} queue_kind;

/* Text that lasts for the next 63 calls. */
const char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* TEST_RABBITMQ_<name>. */
const char *broker_setting(const char *name);
const char *broker_file(const char *name);

/* Run the server's script: broker_command("ctl", "status"). */
#define broker_command(...) broker_run((const char *[]){"rabbitmq", __VA_ARGS__, NULL})
void broker_run(const char **arguments);

/* A name that no other test has, and that lasts as long as this one. */
const char *unique_name(void);

/* A durable queue with a unique name. */
const char *make_queue(queue_kind kind);
void make_exchange(const char *name, const char *type);
void delete_exchange(const char *name);
/* With `tenant`, for a headers exchange: takes the messages whose "tenant" header is that. */
void bind_queue(const char *queue, const char *exchange, const char *key, const char *tenant);

/* Consume all that the queue holds, and return how many. `visit` may be NULL. */
size_t drain_queue(const char *queue, void (*visit)(const amqp_message_t *, size_t index, void *),
                   void *user);

/* Become a client of direct reply-to, and return the topic that reaches it. */
const char *listen_for_direct_reply(void);
void await_direct_reply(const char *body);

/* Also needed before using a server that was restarted. */
void broker_disconnect(void);

#endif

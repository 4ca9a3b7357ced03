/* The RabbitMQ producer, on rabbitmq-c. Link ackline-rabbitmq. */
#ifndef ACKLINE_RABBITMQ_H
#define ACKLINE_RABBITMQ_H

#include <ackline/producer.h>
#include <ackline/topology.h>

ACKLINE_BEGIN_DECLS

#define ACKLINE_RABBITMQ_TRANSIENT 1u     /* a broker restart may lose acked messages */
#define ACKLINE_RABBITMQ_NOT_MANDATORY 2u /* a message that no queue takes is acked */
#define ACKLINE_RABBITMQ_NO_TLS_VERIFY 4u /* trust any certificate, for any name */
#define ACKLINE_RABBITMQ_SASL_EXTERNAL 8u /* log in by the client's certificate */

/**
 * Point at the current login, or return an error from ackline_set_error. Both arrive as the
 * options' own, and are copied before the next call.
 *
 * Threads: the creating thread first. Then the producer's pump, which sends and settles nothing
 * meanwhile, before it dials and at most once a second otherwise.
 */
typedef ackline_status ackline_rabbitmq_credentials_fn(const char **username, const char **password,
                                                       void *user);

typedef struct ackline_rabbitmq_options {
    uint32_t struct_size;
    uint32_t flags;
    /* "amqp[s]://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/VHOST][?NAME=VALUE&...]"; required
     */
    const char *url;
    const char *username, *password; /* replace the URL's; default "guest" */
    const char *exchange;      /* replaces the URL's; default "", which routes by queue name */
    const char *exchange_type; /* of an exchange that it creates; default "topic" */
    ackline_topology topology;
    uint32_t max_unconfirmed; /* awaiting the broker's answer; default 4,096, at most 2^20 */
    /* From acceptance; may be ACKLINE_FOREVER. By default a message waits for as long as the broker
     * answers those ahead of it, and then 10 s. */
    uint64_t delivery_timeout_ns;
    uint64_t connect_timeout_ns; /* for each address; default 10 s, or 3 s with several hosts */
    uint64_t heartbeat_ns;       /* rounded up to seconds; default 30 s; ACKLINE_FOREVER: none */
    const char *tls_ca_file;     /* PEM; default: the system's authorities */
    const char *tls_cert_file;   /* PEM; the client's own chain; default none */
    const char *tls_key_file;    /* PEM; default: `tls_cert_file` */
    const char *tls_key_password;
    /* Replace `username` and `password`. When one changes, the producer lets the broker answer what
     * it has sent, and logs in again. */
    const char *username_file, *password_file;
    ackline_rabbitmq_credentials_fn *on_credentials; /* the same, in place of those files */
    void *user;
    /* "NAME,NAME...": headers to send as integers, and as booleans */
    const char *integer_headers, *boolean_headers;
} ackline_rabbitmq_options;

#define ACKLINE_RABBITMQ_OPTIONS(...) ACKLINE_INIT(ackline_rabbitmq_options, __VA_ARGS__)

/**
 * Add a RabbitMQ producer. Checks the URL and reads the files, but does not touch the network.
 * On failure `*out` is NULL.
 *
 * A message's topic is its routing key, and its key is not sent. The headers amqp.correlation_id,
 * amqp.reply_to, amqp.expiration, amqp.priority, amqp.type and amqp.app_id become those properties,
 * and amqp.exchange replaces the exchange. A confirmation's `transport_code`
 * is the broker's AMQP reply code, such as 312 or 404, or zero if it gave none.
 */
ACKLINE_API ackline_status
ackline_rabbitmq_producer_create(ackline_engine *engine, const ackline_producer_options *options,
                                 const ackline_rabbitmq_options *rabbitmq, ackline_producer **out);

ACKLINE_END_DECLS

#endif

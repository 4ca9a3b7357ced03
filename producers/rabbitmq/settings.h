/* A producer's options: checked, with their defaults, and owning their strings. */
#ifndef AKL_RABBITMQ_SETTINGS_H
#define AKL_RABBITMQ_SETTINGS_H

#include <ackline/rabbitmq.h>
#include <openssl/ssl.h>

#define AKL_AMQP_NAME_BYTES 256
#define AKL_AMQP_LOGIN_BYTES 3072

typedef struct akl_amqp_settings {
    ackline_engine *engine;
    uint32_t flags;
    ackline_topology topology;
    uint32_t max_unconfirmed;
    uint16_t port, heartbeat_seconds;
    uint64_t delivery_timeout_ns, connect_timeout_ns;
    SSL_CTX *tls; /* NULL for amqp:// */
    char host[AKL_AMQP_NAME_BYTES], vhost[AKL_AMQP_NAME_BYTES];
    char exchange[AKL_AMQP_NAME_BYTES], exchange_type[AKL_AMQP_NAME_BYTES];
    size_t login_size;
    char login[AKL_AMQP_LOGIN_BYTES]; /* SASL PLAIN's response */
} akl_amqp_settings;

/** `settings` must be zeroed, and needs releasing even after a failure. */
ackline_status akl_amqp_settings_read(akl_amqp_settings *settings, ackline_engine *engine,
                                      const ackline_rabbitmq_options *theirs);

void akl_amqp_settings_release(akl_amqp_settings *settings);

#endif

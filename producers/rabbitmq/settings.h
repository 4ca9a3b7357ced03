/* A producer's options and URL: checked, with their defaults, and owning their strings. */
#ifndef AKL_RABBITMQ_SETTINGS_H
#define AKL_RABBITMQ_SETTINGS_H

#include <ackline/rabbitmq.h>

#define AKL_AMQP_NAME_BYTES 256
#define AKL_AMQP_MOST_HOSTS 32

typedef struct akl_amqp_host {
    char name[AKL_AMQP_NAME_BYTES];
    uint16_t port;
} akl_amqp_host;

typedef struct akl_amqp_settings {
    ackline_engine *engine;
    uint32_t flags;
    ackline_topology topology;
    uint32_t max_unconfirmed, frame_max;
    uint16_t heartbeat_seconds;
    bool is_tls;
    uint64_t delivery_timeout_ns; /* zero: for as long as the broker makes progress */
    uint64_t heartbeat_ns, connect_timeout_ns;

    const char *vhost, *exchange, *exchange_type, *username, *password;
    /* These may be NULL. */
    const char *username_file, *password_file, *integer_headers, *boolean_headers;
    const char *tls_ca_file, *tls_cert_file, *tls_key_file, *tls_key_password, *tls_server_name;
    char *texts; /* holds them all */
    size_t texts_size;
    ackline_rabbitmq_credentials_fn *on_credentials;
    void *user;

    size_t host_count;
    akl_amqp_host hosts[AKL_AMQP_MOST_HOSTS];
} akl_amqp_settings;

/** Opens no file. `settings` must be zeroed, and needs releasing even after a failure. */
ackline_status akl_amqp_settings_read(akl_amqp_settings *settings, ackline_engine *engine,
                                      const ackline_rabbitmq_options *theirs);

void akl_amqp_settings_release(akl_amqp_settings *settings);

/** Whether "NAME,NAME..." has this name. The list may be NULL. */
bool akl_amqp_list_has(const char *list, ackline_bytes name);

#endif

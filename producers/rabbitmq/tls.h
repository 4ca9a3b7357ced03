/* Setting OpenSSL up, and explaining its failures. */
#ifndef AKL_RABBITMQ_TLS_H
#define AKL_RABBITMQ_TLS_H

#include "error.h"
#include "settings.h"

#include <openssl/ssl.h>

typedef struct akl_amqp_tls {
    SSL_CTX *context; /* NULL for amqp:// */
    uint64_t stamp;   /* of the files that it was made from */
} akl_amqp_tls;

/** Read the files, unless they are as they were. After a failure the old context stands. */
ackline_status akl_amqp_tls_load(akl_amqp_tls *tls, const akl_amqp_settings *settings);

/** A client on `fd` that expects `host`, whose first read or write shakes hands; or NULL. */
SSL *akl_amqp_tls_begin(SSL_CTX *context, int fd, const char *host);

/** After SSL_ERROR_SSL. */
void akl_amqp_tls_explain(const SSL *tls, akl_amqp_error *error);

#endif

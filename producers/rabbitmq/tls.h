/* Setting OpenSSL up, and explaining its failures. */
#ifndef AKL_RABBITMQ_TLS_H
#define AKL_RABBITMQ_TLS_H

#include "error.h"

#include <ackline/rabbitmq.h>
#include <openssl/ssl.h>

/** Reads the files. `*out` needs SSL_CTX_free even after a failure. */
ackline_status akl_amqp_tls_create(const ackline_rabbitmq_options *options, SSL_CTX **out);

/** A client on `fd` that expects `host`, whose first read or write shakes hands; or NULL. */
SSL *akl_amqp_tls_begin(SSL_CTX *context, int fd, const char *host);

/** After SSL_ERROR_SSL. */
void akl_amqp_tls_explain(const SSL *tls, akl_amqp_error *error);

#endif

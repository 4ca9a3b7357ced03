/* A TCP connection, with or without TLS, on which no call waits. */
#ifndef AKL_RABBITMQ_STREAM_H
#define AKL_RABBITMQ_STREAM_H

#include "error.h"

#include <netdb.h>
#include <openssl/ssl.h>

typedef struct akl_amqp_stream {
    int fd; /* -1 while closed */
    SSL *tls;
    uint32_t read_awaits, write_awaits; /* poll events: with TLS, either may need the other's */
} akl_amqp_stream;

/** Begin to connect. How that ends shows in the reads and writes, which may begin at once. */
bool akl_amqp_stream_open(akl_amqp_stream *stream, SSL_CTX *tls, const char *tls_name,
                          const struct addrinfo *address, akl_amqp_error *error);

/** Each answers how many bytes it moved: zero for none now, or -1 with `error` set. */
ssize_t akl_amqp_stream_read(akl_amqp_stream *stream, void *data, size_t size,
                             akl_amqp_error *error);
ssize_t akl_amqp_stream_write(akl_amqp_stream *stream, const void *data, size_t size,
                              akl_amqp_error *error);

void akl_amqp_stream_close(akl_amqp_stream *stream);

#endif

#include "stream.h"

#include "tls.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* An error code of zero is the end of the stream. */
static ssize_t fail(akl_amqp_error *error, int code)
{
    akl_amqp_error_set(error, ACKLINE_CAUSE_DISCONNECTED, "%s",
                       code ? strerror(code) : "the broker hung up");
    return -1;
}

bool akl_amqp_stream_open(akl_amqp_stream *stream, SSL_CTX *tls, const char *tls_name,
                          const struct addrinfo *address, akl_amqp_error *error)
{
    const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    *stream = (akl_amqp_stream){.fd = fd, .read_awaits = POLLIN, .write_awaits = POLLOUT};
    const int on = 1;
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        fail(error, errno);
        return false;
    }
    if (tls && !(stream->tls = akl_amqp_tls_begin(tls, fd, tls_name))) {
        fail(error, ENOMEM);
        return false;
    }
    return true;
}

static ssize_t plain_result(ssize_t moved, akl_amqp_error *error)
{
    if (moved > 0)
        return moved;
    if (moved < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    return fail(error, moved ? errno : 0);
}

static ssize_t tls_stopped(const SSL *tls, uint32_t *awaits, akl_amqp_error *error)
{
    const int code = errno;
    switch (SSL_get_error(tls, 0)) {
    case SSL_ERROR_WANT_READ:
        *awaits = POLLIN;
        return 0;
    case SSL_ERROR_WANT_WRITE:
        *awaits = POLLOUT;
        return 0;
    case SSL_ERROR_SSL:
        akl_amqp_tls_explain(tls, error);
        return -1;
    case SSL_ERROR_SYSCALL:
        return fail(error, code);
    default:
        return fail(error, 0);
    }
}

ssize_t akl_amqp_stream_read(akl_amqp_stream *stream, void *data, size_t size,
                             akl_amqp_error *error)
{
    if (!stream->tls)
        return plain_result(recv(stream->fd, data, size, 0), error);
    ERR_clear_error();
    errno = 0;
    size_t moved;
    return SSL_read_ex(stream->tls, data, size, &moved)
               ? (ssize_t)moved
               : tls_stopped(stream->tls, &stream->read_awaits, error);
}

/* OpenSSL's write can raise SIGPIPE, but only on the pump, which blocks every signal. */
ssize_t akl_amqp_stream_write(akl_amqp_stream *stream, const void *data, size_t size,
                              akl_amqp_error *error)
{
    if (!stream->tls)
        return plain_result(send(stream->fd, data, size, MSG_NOSIGNAL), error);
    ERR_clear_error();
    errno = 0;
    size_t moved;
    return SSL_write_ex(stream->tls, data, size, &moved)
               ? (ssize_t)moved
               : tls_stopped(stream->tls, &stream->write_awaits, error);
}

void akl_amqp_stream_close(akl_amqp_stream *stream)
{
    SSL_free(stream->tls);
    if (stream->fd >= 0) {
        /* A forked child may hold the socket too, and would keep the connection open. */
        shutdown(stream->fd, SHUT_RDWR);
        close(stream->fd);
    }
    *stream = (akl_amqp_stream){.fd = -1};
}

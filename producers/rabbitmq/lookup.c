/*
 * getaddrinfo can be neither timed nor cancelled, so a name is looked up on a detached thread. That
 * thread may outlive the engine: it shares only this record, which comes from the C library's
 * allocator and is freed by whichever side lets go last.
 */
#include "lookup.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct akl_amqp_lookup {
    _Atomic int holders;
    _Atomic bool is_over;
    int fd, error;
    struct addrinfo *addresses;
    char port[sizeof "65535"];
    char host[];
};

static bool resolve(akl_amqp_lookup *lookup, int flags)
{
    const struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    lookup->error = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
    return lookup->error == 0;
}

static void finish(akl_amqp_lookup *lookup)
{
    /* [lookup-over] release: the pump must not see the flag before the addresses. */
    atomic_store_explicit(&lookup->is_over, true, memory_order_release);
    eventfd_write(lookup->fd, 1);
    akl_amqp_lookup_release(lookup);
}

static void *resolve_name(void *lookup)
{
    resolve(lookup, 0);
    finish(lookup);
    return NULL;
}

akl_amqp_lookup *akl_amqp_lookup_begin(const char *host, uint16_t port)
{
    const size_t host_size = strlen(host) + 1;
    akl_amqp_lookup *lookup = calloc(1, sizeof *lookup + host_size);
    if (!lookup)
        return NULL;
    atomic_init(&lookup->holders, 2);
    memcpy(lookup->host, host, host_size);
    snprintf(lookup->port, sizeof lookup->port, "%u", port);

    lookup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (lookup->fd >= 0) {
        if (resolve(lookup, AI_NUMERICHOST)) {
            finish(lookup);
            return lookup; /* NOLINT(clang-analyzer-unix.Malloc): the caller still holds it */
        }
        pthread_t thread;
        if (pthread_create(&thread, NULL, resolve_name, lookup) == 0) {
            pthread_detach(thread);
            return lookup;
        }
        close(lookup->fd);
    }
    free(lookup);
    return NULL;
}

int akl_amqp_lookup_fd(const akl_amqp_lookup *lookup)
{
    return lookup->fd;
}

bool akl_amqp_lookup_result(akl_amqp_lookup *lookup, const struct addrinfo **addresses,
                            const char **error)
{
    /* [lookup-over] acquire */
    if (!atomic_load_explicit(&lookup->is_over, memory_order_acquire))
        return false;
    *addresses = lookup->error ? NULL : lookup->addresses;
    *error = gai_strerror(lookup->error);
    return true;
}

void akl_amqp_lookup_release(akl_amqp_lookup *lookup)
{
    /* [lookup-holders] acq_rel, paired with itself: the side that frees follows the other's use. */
    if (!lookup || atomic_fetch_sub_explicit(&lookup->holders, 1, memory_order_acq_rel) != 1)
        return;
    if (!lookup->error)
        freeaddrinfo(lookup->addresses);
    close(lookup->fd);
    free(lookup);
}

/*
 * Connecting, in a way that can be interrupted. Only libpq's blocking call moves on from a host
 * that is silent, and even its polling calls block in name lookups. So the blocking call runs on a
 * thread of its own, which an interrupted caller leaves to finish alone.
 */
#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* From malloc, since it may outlive the engine. */
typedef struct attempt {
    _Atomic uint32_t references;
    int done_fd;
    PGconn *link;
    char timeout_seconds[16];
    char url[];
} attempt;

static void release(attempt *self)
{
    /* [attempt-released] acq_rel: whoever frees it has seen all that the other side wrote. */
    if (atomic_fetch_sub_explicit(&self->references, 1, memory_order_acq_rel) != 1)
        return;
    PQfinish(self->link);
    close(self->done_fd);
    explicit_bzero(self->url, strlen(self->url));
    free(self);
}

static void *run_attempt(void *argument)
{
    attempt *self = argument;
    pthread_setname_np(pthread_self(), "ackline-connect");
    /* The URL comes last, so that it can override the others. */
    const char *names[] = {"fallback_application_name", "connect_timeout", "keepalives_idle",
                           "target_session_attrs",      "dbname",          NULL};
    const char *values[] = {"ackline", self->timeout_seconds, "30", "read-write", self->url, NULL};
    self->link = PQconnectdbParams(names, values, true);
    eventfd_write(self->done_fd, 1);
    release(self);
    return NULL;
}

/* Returns zero or an errno. */
static int start_thread(attempt *self, pthread_t *thread)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(thread, NULL, run_attempt, self);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return error;
}

static bool await_attempt(const attempt *self, int interrupt_fd, int cancel_fd)
{
    struct pollfd watched[] = {{.fd = self->done_fd, .events = POLLIN},
                               {.fd = interrupt_fd, .events = POLLIN},
                               {.fd = cancel_fd, .events = POLLIN}};
    while (poll(watched, 3, -1) < 0 && errno == EINTR)
        continue;
    return watched[0].revents;
}

static PGconn *cannot_start(int error)
{
    char text[128];
    ackline_set_error(ACKLINE_STORE, "PostgreSQL: cannot start to connect: %s",
                      strerror_r(error, text, sizeof text));
    return NULL;
}

PGconn *akl_postgres_connect(const akl_postgres_store *store, int cancel_fd)
{
    if (!akl_sql_sleep(-1, store->base.interrupt_fd, 0)) {
        akl_postgres_report_interrupt();
        return NULL;
    }
    size_t url_size = strlen(store->url) + 1;
    attempt *self = calloc(1, sizeof *self + url_size);
    if (!self)
        return cannot_start(ENOMEM);
    atomic_init(&self->references, 2);
    memcpy(self->url, store->url, url_size);
    snprintf(self->timeout_seconds, sizeof self->timeout_seconds, "%u",
             (store->timeout_ms + 999) / 1000);
    self->done_fd = eventfd(0, EFD_CLOEXEC);

    PGconn *link = NULL;
    pthread_t thread = {0};
    int error = self->done_fd < 0 ? errno : start_thread(self, &thread);
    if (error) {
        atomic_init(&self->references, 1);
        cannot_start(error);
    } else if (await_attempt(self, store->base.interrupt_fd, cancel_fd)) {
        pthread_join(thread, NULL);
        link = self->link;
        self->link = NULL;
        if (!link)
            cannot_start(ENOMEM);
    } else {
        pthread_detach(thread);
        akl_postgres_report_interrupt();
    }
    release(self);
    return link;
}

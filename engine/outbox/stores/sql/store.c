/* A SQL store's life cycle, its schema version and its commit hints. */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Each outbox that shares the store must see every commit, so each has a watcher of its own. */
typedef struct akl_sql_watch {
    struct akl_sql_watch *next;
    int cancel_fd;
    void *watcher;
} akl_sql_watch;

void *akl_sql_allocate(akl_sql_store *store, size_t size)
{
    void *memory = ackline_engine_allocate(store->engine, size ? size : 1);
    if (memory)
        return memset(memory, 0, size);
    ackline_set_error(ACKLINE_STORE, "the store is out of memory");
    return NULL;
}

bool akl_sql_sleep(int fd, int cancel_fd, uint64_t timeout_ns)
{
    struct pollfd watched[] = {{.fd = cancel_fd, .events = POLLIN}, {.fd = fd, .events = POLLIN}};
    const struct timespec timeout = akl_timespec(timeout_ns);
    ppoll(watched, 2, timeout_ns == ACKLINE_FOREVER ? NULL : &timeout, NULL);
    return !watched[0].revents;
}

ackline_status akl_sql_check_version(akl_sql_store *store, void *connection)
{
    akl_transaction transaction = {.store = store, .connection = connection};
    int64_t versions[2];
    akl_transaction_read_numbers(&transaction, (akl_sql_call){.statement = AKL_SQL_READ_VERSION},
                                 versions, 2);
    int64_t version = versions[0], oldest_usable = versions[1];
    if (transaction.status != ACKLINE_OK)
        return transaction.status;
    if (version < 1)
        return ackline_set_error(ACKLINE_STORE, "the table ackline_schema holds no version");
    if (oldest_usable > AKL_SQL_SCHEMA_VERSION)
        return ackline_set_error(ACKLINE_STORE,
                                 "the outbox has schema version %" PRId64
                                 ", which needs a program that knows version %" PRId64
                                 " or later; Ackline %s knows version %d, so upgrade it",
                                 version, oldest_usable, ackline_version(), AKL_SQL_SCHEMA_VERSION);
    return ACKLINE_OK;
}

static akl_sql_watch *take_watch(akl_sql_store *store, int cancel_fd)
{
    pthread_mutex_lock(&store->lock);
    akl_sql_watch **place = &store->watches;
    while (*place && (*place)->cancel_fd != cancel_fd)
        place = &(*place)->next;
    akl_sql_watch *watch = *place;
    if (watch)
        *place = watch->next;
    pthread_mutex_unlock(&store->lock);
    return watch ? watch : akl_sql_allocate(store, sizeof *watch);
}

static void free_watch(akl_sql_store *store, akl_sql_watch *watch)
{
    if (watch->watcher)
        store->driver->free_watcher(watch->watcher);
    ackline_engine_release(store->engine, watch);
}

static bool await_commit(int cancel_fd, void *state)
{
    akl_sql_store *store = state;
    akl_sql_watch *watch = take_watch(store, cancel_fd);
    if (!watch)
        return akl_sql_sleep(-1, cancel_fd, AKL_NS_PER_SECOND);
    if (!akl_sql_sleep(-1, cancel_fd, 0) ||
        !store->driver->await_commit(store, &watch->watcher, cancel_fd)) {
        free_watch(store, watch);
        return false;
    }
    watch->cancel_fd = cancel_fd;
    pthread_mutex_lock(&store->lock);
    watch->next = store->watches;
    store->watches = watch;
    pthread_mutex_unlock(&store->lock);
    return true;
}

static void interrupt(bool is_interrupted, void *state)
{
    const akl_sql_store *store = state;
    /* A forked child shares the descriptor with its parent. */
    if (ackline_engine_check(store->engine) == ACKLINE_FORKED)
        return;
    if (is_interrupted)
        eventfd_write(store->interrupt_fd, 1);
    else
        eventfd_read(store->interrupt_fd, &(eventfd_t){0});
}

static void destroy(void *state)
{
    akl_sql_store *store = state;
    /* Closing a connection here would end the parent's session, or checkpoint its file. */
    if (ackline_engine_check(store->engine) == ACKLINE_FORKED)
        return;
    while (store->watches) {
        akl_sql_watch *watch = store->watches;
        store->watches = watch->next;
        free_watch(store, watch);
    }
    store->driver->close(store);
    close(store->interrupt_fd);
    pthread_mutex_destroy(&store->lock);
    ackline_engine_release(store->engine, store);
}

void *akl_sql_store_create(ackline_engine *engine, const akl_sql_driver *driver, size_t size)
{
    akl_sql_store *store = ackline_engine_allocate(engine, size);
    if (!store) {
        ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the store");
        return NULL;
    }
    memset(store, 0, size);
    store->interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (store->interrupt_fd < 0) {
        char text[128];
        ackline_set_error(ACKLINE_NO_MEMORY, "no descriptor for the store: %s",
                          strerror_r(errno, text, sizeof text));
        ackline_engine_release(engine, store);
        return NULL;
    }
    store->driver = driver;
    store->engine = engine;
    pthread_mutex_init(&store->lock, NULL);

    ackline_store *interface = &store->interface;
    *interface = (ackline_store){.struct_size = sizeof *interface,
                                 .flags = ACKLINE_STORE_WHOLE_MESSAGES,
                                 .system = driver->system,
                                 .state = store,
                                 .await_commit = await_commit,
                                 .destroy = destroy,
                                 .interrupt = interrupt};
    akl_sql_install_leases(interface);
    akl_sql_install_appending(interface);
    akl_sql_install_writing(interface);
    akl_sql_install_fetching(interface);
    akl_sql_install_backlog(interface);
    akl_sql_install_admin(interface);
    return store;
}

ackline_status akl_sql_store_end_open(akl_sql_store *store, ackline_status status,
                                      ackline_store **out)
{
    if (status == ACKLINE_OK)
        *out = &store->interface;
    else
        destroy(store);
    return status;
}

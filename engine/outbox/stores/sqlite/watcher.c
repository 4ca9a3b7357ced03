/*
 * The commit hint. inotify tells of each write to the log, but a commit becomes visible later, once
 * it is synced, through shared memory that raises no event. So after a write the watcher asks for
 * `data_version` at widening intervals, and then goes back to sleep. It takes no write lock.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <sys/inotify.h>
#include <unistd.h>

#define FIRST_POLL_NS 100000
#define GIVE_UP_NS AKL_NS_PER_SECOND /* on a write that was never committed, and after an error */

typedef struct watcher {
    akl_sqlite_connection *connection;
    int events;
    int64_t version;
    uint64_t last_write_ns;
} watcher;

void akl_sqlite_free_watcher(void *freed)
{
    watcher *self = freed;
    ackline_engine *engine = self->connection->store->base.engine;
    if (self->events >= 0)
        close(self->events);
    akl_sqlite_disconnect(self->connection);
    ackline_engine_release(engine, self);
}

static watcher *create_watcher(akl_sqlite_store *store)
{
    watcher *self = akl_sql_allocate(&store->base, sizeof *self);
    akl_sqlite_connection *connection = self ? akl_sqlite_connect(store) : NULL;
    if (!connection) {
        ackline_engine_release(store->base.engine, self);
        return NULL;
    }
    *self = (watcher){.connection = connection,
                      .events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                      .version = -1,
                      .last_write_ns = akl_monotonic_ns()};
    const char *log = sqlite3_filename_wal(sqlite3_db_filename(connection->db, "main"));
    if (self->events < 0 || inotify_add_watch(self->events, log, IN_MODIFY) < 0) {
        akl_sqlite_free_watcher(self);
        return NULL;
    }
    return self;
}

bool akl_sqlite_await_commit(akl_sql_store *store, void **state, int cancel_fd)
{
    if (!*state)
        *state = create_watcher((akl_sqlite_store *)store);
    watcher *self = *state;
    while (self) {
        char events[4096];
        bool written = read(self->events, events, sizeof events) > 0;
        uint64_t now_ns = akl_monotonic_ns();
        if (written)
            self->last_write_ns = now_ns;

        int64_t version;
        if (akl_sqlite_read_number(self->connection->store, self->connection->db,
                                   "PRAGMA data_version", &version) != ACKLINE_OK)
            break;
        if (version != self->version) {
            self->version = version;
            return true;
        }
        /* A large transaction writes hundreds of pages, which should not each wake this thread. */
        uint64_t quiet_ns = now_ns - self->last_write_ns;
        if (!akl_sql_sleep(written ? -1 : self->events, cancel_fd,
                           quiet_ns < GIVE_UP_NS ? FIRST_POLL_NS + quiet_ns / 4 : ACKLINE_FOREVER))
            return false;
    }
    return akl_sql_sleep(-1, cancel_fd, GIVE_UP_NS);
}

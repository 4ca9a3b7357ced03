#include "engine/outbox/stores/postgres/connection.h"

#include <ackline/extension.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GRACE_MS 1000 /* for the server to report its own timeout, which says more than ours */
#define SLOWEST_BYTES_PER_MS 16 /* 128 kbit/s */
#define LISTEN_RETRY_NS (1000 * AKL_NS_PER_MS)

static void set_failure(const char *text)
{
    ackline_set_error(ACKLINE_STORE, "PostgreSQL: %.*s", (int)strcspn(text, "\n"), text);
}

void akl_postgres_report_interrupt(void)
{
    set_failure("the wait for the server was interrupted");
}

bool akl_postgres_succeeded(const PGconn *link, const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return true;
    /* Not the detail, which can quote a whole row. */
    const char *text = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    set_failure(text ? text : PQerrorMessage(link));
    return false;
}

static void disconnect(void *closed)
{
    akl_postgres_connection *connection = closed;
    PQfreemem(connection->quoted_schema);
    PQfinish(connection->link);
    ackline_engine_release(connection->store->base.engine, connection);
}

/* libpq would print them. */
static void ignore_notice(void *user, const char *text)
{
    (void)user;
    (void)text;
}

/* A pooler greets its clients with a process id of its own making. */
static bool look_for_pooler(akl_postgres_connection *connection)
{
    PGresult *result;
    if (akl_postgres_execute(connection, "SELECT pg_backend_pid()", &result) != ACKLINE_OK)
        return false;
    connection->pooled =
        strtol(PQgetvalue(result, 0, 0), NULL, 10) != PQbackendPID(connection->link);
    PQclear(result);
    return true;
}

static bool set_up(akl_postgres_connection *connection)
{
    PGconn *link = connection->link;
    const char *schema = connection->store->schema;
    bool is_usable = PQstatus(link) == CONNECTION_OK && PQsetnonblocking(link, true) == 0;
    if (is_usable && schema[0]) {
        connection->quoted_schema = PQescapeIdentifier(link, schema, strlen(schema));
        is_usable = connection->quoted_schema != NULL;
    }
    if (!is_usable) {
        set_failure(PQerrorMessage(link));
        return false;
    }
    PQsetNoticeProcessor(link, ignore_notice, NULL);
    return look_for_pooler(connection);
}

static akl_postgres_connection *connect_to_server(akl_postgres_store *store, int cancel_fd)
{
    akl_postgres_connection *connection = akl_sql_allocate(&store->base, sizeof *connection);
    if (!connection)
        return NULL;
    connection->store = store;
    connection->cancel_fd = cancel_fd;
    connection->link = akl_postgres_connect(store, cancel_fd);
    if (connection->link && set_up(connection))
        return connection;
    disconnect(connection);
    return NULL;
}

/* The limit is on silence, not on the whole exchange, which a slow link can make long. */
static bool await_socket(const akl_postgres_connection *connection, short events)
{
    const akl_postgres_store *store = connection->store;
    struct pollfd watched[] = {{.fd = PQsocket(connection->link), .events = events},
                               {.fd = store->base.interrupt_fd, .events = POLLIN},
                               {.fd = connection->cancel_fd, .events = POLLIN}};
    uint64_t deadline_ns = akl_monotonic_ns() + (store->timeout_ms + GRACE_MS) * AKL_NS_PER_MS;
    int ready;
    do {
        uint64_t now_ns = akl_monotonic_ns();
        ready = poll(watched, 3,
                     now_ns < deadline_ns ? (int)((deadline_ns - now_ns) / AKL_NS_PER_MS) : 0);
    } while (ready < 0 && errno == EINTR);
    if (watched[1].revents || watched[2].revents) {
        akl_postgres_report_interrupt();
        return false;
    }
    if (ready <= 0)
        ackline_set_error(ACKLINE_STORE, "PostgreSQL: no answer from the server in %u ms",
                          store->timeout_ms);
    return ready > 0;
}

/* Write and read until PQgetResult would not wait. False, with the error text set, otherwise. */
static bool exchange(const akl_postgres_connection *connection)
{
    PGconn *link = connection->link;
    for (;;) {
        int unsent = PQflush(link);
        if (PQstatus(link) != CONNECTION_OK || !PQisBusy(link))
            return true;
        if (unsent >= 0 && !await_socket(connection, unsent ? POLLIN | POLLOUT : POLLIN))
            return false;
        if (unsent < 0 || (!PQconsumeInput(link) && PQstatus(link) == CONNECTION_OK)) {
            set_failure(PQerrorMessage(link));
            return false;
        }
    }
}

PGresult *akl_postgres_await(akl_postgres_connection *connection, bool sent)
{
    PGconn *link = connection->link;
    if (!sent) {
        set_failure(PQerrorMessage(link));
        return NULL;
    }
    PGresult *last = NULL;
    bool failed = false;
    while (exchange(connection)) {
        PGresult *next = PQgetResult(link);
        if (!next && !failed && !last)
            set_failure(PQerrorMessage(link));
        if (!next)
            return last;
        PQclear(last);
        failed = failed || !akl_postgres_succeeded(link, next);
        last = failed ? NULL : next;
        if (failed)
            PQclear(next);
        if (failed && PQstatus(link) != CONNECTION_OK)
            return NULL;
    }
    PQclear(last);
    return NULL;
}

ackline_status akl_postgres_execute(akl_postgres_connection *connection, const char *script,
                                    PGresult **result)
{
    PGresult *last = akl_postgres_await(connection, PQsendQuery(connection->link, script));
    ackline_status status = last ? ACKLINE_OK : ACKLINE_STORE;
    if (result)
        *result = last;
    else
        PQclear(last);
    return status;
}

static void drop_idle(akl_sql_store *base)
{
    akl_postgres_store *store = (akl_postgres_store *)base;
    pthread_mutex_lock(&base->lock);
    akl_postgres_connection *idle = store->idle;
    store->idle = NULL;
    pthread_mutex_unlock(&base->lock);
    while (idle) {
        akl_postgres_connection *next = idle->next_idle;
        disconnect(idle);
        idle = next;
    }
}

static akl_postgres_connection *take_idle(akl_postgres_store *store)
{
    pthread_mutex_lock(&store->base.lock);
    akl_postgres_connection *connection = store->idle;
    if (connection)
        store->idle = connection->next_idle;
    pthread_mutex_unlock(&store->base.lock);
    return connection;
}

/* Settings last for one transaction, so that a pooler may hand the session to someone else. */
#define PLANNER_SETTINGS                                                                           \
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;"      \
    "SET LOCAL plan_cache_mode = force_generic_plan;"
#define STATEMENT_LIMIT "SET LOCAL statement_timeout = %u;"

/* A paused process must not keep its locks: the others' hand-overs would wait for it. */
#define IDLE_LIMIT "SET LOCAL idle_in_transaction_session_timeout = %u;"
#define IDLE_LIMIT_MS 3000u

#define DURABLE                                                                                    \
    "SELECT set_config('synchronous_commit', 'on', true)"                                          \
    " WHERE current_setting('synchronous_commit') = 'off';"

static unsigned extend_limit(uint32_t limit_ms, size_t bytes)
{
    size_t extended = limit_ms + bytes / SLOWEST_BYTES_PER_MS;
    return extended < INT_MAX ? (unsigned)extended : INT_MAX;
}

ackline_status akl_postgres_allow_for(akl_postgres_connection *connection, size_t bytes)
{
    char script[128];
    snprintf(script, sizeof script, STATEMENT_LIMIT IDLE_LIMIT,
             extend_limit(connection->store->timeout_ms, bytes),
             extend_limit(IDLE_LIMIT_MS, bytes));
    return akl_postgres_execute(connection, script, NULL);
}

static bool try_begin(akl_postgres_connection *connection, akl_sql_access access)
{
    char script[1024];
    uint32_t timeout_ms = connection->store->timeout_ms;
    int size =
        access == AKL_SQL_WRITE
            ? snprintf(script, sizeof script,
                       "BEGIN ISOLATION LEVEL READ COMMITTED;" PLANNER_SETTINGS STATEMENT_LIMIT
                           IDLE_LIMIT DURABLE,
                       timeout_ms, IDLE_LIMIT_MS)
            : snprintf(script, sizeof script,
                       "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;" PLANNER_SETTINGS
                           STATEMENT_LIMIT,
                       timeout_ms);
    if (connection->quoted_schema)
        snprintf(script + size, sizeof script - (size_t)size, "SET LOCAL search_path = %s",
                 connection->quoted_schema);
    if (akl_postgres_execute(connection, script, NULL) == ACKLINE_OK)
        return true;
    disconnect(connection);
    return false;
}

static ackline_status begin(akl_sql_store *base, akl_sql_access access, void **out)
{
    akl_postgres_store *store = (akl_postgres_store *)base;
    akl_postgres_connection *connection = take_idle(store);
    if (connection && !try_begin(connection, access)) {
        /* Whatever ended this one, a restart say, has most likely ended the others. */
        drop_idle(base);
        connection = NULL;
    }
    if (!connection) {
        connection = connect_to_server(store, -1);
        if (!connection || !try_begin(connection, access))
            return ACKLINE_STORE;
    }
    *out = connection;
    return ACKLINE_OK;
}

static ackline_status end(void *ended, bool commit)
{
    akl_postgres_connection *connection = ended;
    /* Disconnecting rolls back without a wait, and gets us off a server that has become
     * a standby. */
    ackline_status status = commit ? akl_postgres_execute(connection, "COMMIT", NULL) : ACKLINE_OK;
    if (!commit || status != ACKLINE_OK) {
        disconnect(connection);
        return status;
    }
    akl_postgres_store *store = connection->store;
    pthread_mutex_lock(&store->base.lock);
    connection->next_idle = store->idle;
    store->idle = connection;
    pthread_mutex_unlock(&store->base.lock);
    return ACKLINE_OK;
}

static bool take_notifications(PGconn *link)
{
    bool any = false;
    for (PGnotify *notification; (notification = PQnotifies(link)); any = true)
        PQfreemem(notification);
    return any;
}

static bool await_commit(akl_sql_store *store, void **watcher, int cancel_fd)
{
    akl_postgres_connection *listener = *watcher;
    if (!listener) {
        *watcher = listener = connect_to_server((akl_postgres_store *)store, cancel_fd);
        /* A pooler would hand the listening session, and its notifications, to other clients. */
        if (listener && listener->pooled) {
            disconnect(listener);
            *watcher = NULL;
            return akl_sql_sleep(-1, cancel_fd, ACKLINE_FOREVER);
        }
        /* There may have been commits while nobody listened. */
        if (listener && akl_postgres_execute(listener, "LISTEN ackline_outbox", NULL) == ACKLINE_OK)
            return true;
    } else {
        while (PQconsumeInput(listener->link)) {
            if (take_notifications(listener->link))
                return true;
            if (!akl_sql_sleep(PQsocket(listener->link), cancel_fd, ACKLINE_FOREVER))
                return false;
        }
    }
    if (listener)
        disconnect(listener);
    *watcher = NULL;
    return akl_sql_sleep(-1, cancel_fd, LISTEN_RETRY_NS);
}

static void close_store(akl_sql_store *base)
{
    akl_postgres_store *store = (akl_postgres_store *)base;
    drop_idle(base);
    if (store->url)
        explicit_bzero(store->url, store->url_size);
    ackline_engine_release(base->engine, store->url);
}

const akl_sql_driver akl_postgres_driver = {.system = "postgresql",
                                            .texts = akl_postgres_texts,
                                            .begin = begin,
                                            .run = akl_postgres_run,
                                            .end = end,
                                            .run_joined = akl_postgres_run_joined,
                                            .await_commit = await_commit,
                                            .free_watcher = disconnect,
                                            .close = close_store};

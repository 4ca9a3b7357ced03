#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define LOCK_RETRY_NS 500000
#define CHECKPOINT_PAGES 4000
#define COMMIT_PAGES 16 /* that a commit may still write once the cache has been flushed */

ackline_status akl_sqlite_failure(const akl_sqlite_store *store, sqlite3 *db)
{
    int code = sqlite3_errcode(db) & 0xff, cause = sqlite3_system_errno(db);
    if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
        char text[128];
        return ackline_set_error(ACKLINE_STORE, "SQLite: %s (%s): %s", sqlite3_errmsg(db),
                                 strerror_r(cause, text, sizeof text), store->path);
    }
    return ackline_set_error(ACKLINE_STORE, "SQLite: %s: %s", sqlite3_errmsg(db), store->path);
}

ackline_status akl_sqlite_execute(const akl_sqlite_store *store, sqlite3 *db, const char *script)
{
    return sqlite3_exec(db, script, NULL, NULL, NULL) == SQLITE_OK ? ACKLINE_OK
                                                                   : akl_sqlite_failure(store, db);
}

bool akl_sqlite_await_lock(const akl_sqlite_connection *connection)
{
    return akl_monotonic_ns() < connection->deadline_ns &&
           akl_sql_sleep(-1, connection->store->base.interrupt_fd, LOCK_RETRY_NS);
}

/* SQLite's own handler backs off to 100 ms, and so would lose every turn to a busy process. */
static int handle_busy(void *connection, int tries)
{
    (void)tries;
    return akl_sqlite_await_lock(connection);
}

/* Having this hook also turns off SQLite's own checkpoints. */
static int note_wal_size(void *user, sqlite3 *db, const char *schema, int pages)
{
    (void)db;
    (void)schema;
    ((akl_sqlite_connection *)user)->wal_pages = pages;
    return SQLITE_OK;
}

static int compare_sequences(const void *left, const void *right)
{
    uint64_t a, b;
    memcpy(&a, left, sizeof a);
    memcpy(&b, right, sizeof b);
    return (a > b) - (a < b);
}

/* ackline_among(sequence, sequences) */
static void among(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    uint64_t sequence = (uint64_t)sqlite3_value_int64(arguments[0]);
    const void *list = sqlite3_value_blob(arguments[1]);
    size_t length = (size_t)sqlite3_value_bytes(arguments[1]) / sizeof sequence;
    sqlite3_result_int(
        context, length && bsearch(&sequence, list, length, sizeof sequence, compare_sequences));
}

/* ackline_fits(body size): spends the write's room. The first row always fits. */
static void fits(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    akl_sqlite_connection *writer = sqlite3_user_data(context);
    const uint64_t bytes = (uint64_t)sqlite3_value_int64(arguments[0]) + AKL_SQL_ROW_OVERHEAD_BYTES;

    (void)count;
    sqlite3_result_int(context, writer->room_bytes > 0);
    writer->room_bytes -= akl_least(writer->room_bytes, bytes);
}

akl_sqlite_connection *akl_sqlite_connect(akl_sqlite_store *store)
{
    if (akl_sqlite_check_files(store) != ACKLINE_OK)
        return NULL;
    akl_sqlite_connection *connection = akl_sql_allocate(&store->base, sizeof *connection);
    if (!connection)
        return NULL;
    connection->store = store;
    connection->reserve_fd = -1;
    connection->deadline_ns = akl_monotonic_ns() + store->timeout_ns;
    if (sqlite3_open_v2(store->path, &connection->db,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE,
                        NULL) != SQLITE_OK ||
        sqlite3_create_function(connection->db, "ackline_among", 2, SQLITE_UTF8, NULL, among, NULL,
                                NULL) != SQLITE_OK ||
        sqlite3_create_function(connection->db, "ackline_fits", 1, SQLITE_UTF8, connection, fits,
                                NULL, NULL) != SQLITE_OK) {
        akl_sqlite_failure(store, connection->db);
        akl_sqlite_disconnect(connection);
        return NULL;
    }
    sqlite3_busy_handler(connection->db, handle_busy, connection);
    sqlite3_wal_hook(connection->db, note_wal_size, connection);
    return connection;
}

void akl_sqlite_disconnect(akl_sqlite_connection *connection)
{
    for (size_t i = 0; i < AKL_SQL_STATEMENTS; i++)
        sqlite3_finalize(connection->prepared[i]);
    if (connection->db && !akl_sqlite_may_checkpoint_on_close(connection->store))
        sqlite3_db_config(connection->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    akl_sqlite_unlock_reserve(connection);
    sqlite3_close(connection->db);
    ackline_engine_release(connection->store->base.engine, connection);
}

/* Any connection may be the one that checkpoints, if only as the last to close. */
static akl_sqlite_connection *take_reader(akl_sqlite_store *store)
{
    pthread_mutex_lock(&store->base.lock);
    akl_sqlite_connection *reader = store->idle;
    if (reader)
        store->idle = reader->next_idle;
    pthread_mutex_unlock(&store->base.lock);
    if (reader)
        return reader;
    reader = akl_sqlite_connect(store);
    if (reader &&
        akl_sqlite_execute(store, reader->db, "PRAGMA synchronous = FULL") != ACKLINE_OK) {
        akl_sqlite_disconnect(reader);
        return NULL;
    }
    return reader;
}

static akl_sqlite_connection *take_writer(akl_sqlite_store *store)
{
    pthread_mutex_lock(&store->base.lock);
    for (uint64_t ticket = store->tickets++; store->turn != ticket;)
        pthread_cond_wait(&store->turn_ended, &store->base.lock);
    pthread_mutex_unlock(&store->base.lock);
    return store->writer;
}

static void give_back(akl_sqlite_connection *connection)
{
    akl_sqlite_store *store = connection->store;
    pthread_mutex_lock(&store->base.lock);
    if (connection == store->writer) {
        store->turn++;
        pthread_cond_broadcast(&store->turn_ended);
    } else {
        connection->next_idle = store->idle;
        store->idle = connection;
    }
    pthread_mutex_unlock(&store->base.lock);
}

static void roll_back(akl_sqlite_connection *connection)
{
    if (!sqlite3_get_autocommit(connection->db))
        sqlite3_exec(connection->db, "ROLLBACK", NULL, NULL, NULL);
}

/* The first commit after a checkpoint cuts the log to its limit. This one changes no value. */
static void shorten_log(akl_sqlite_connection *writer)
{
    sqlite3_exec(writer->db,
                 "PRAGMA journal_size_limit = 0; UPDATE ackline_schema SET rowid = rowid", NULL,
                 NULL, NULL);
    sqlite3_exec(writer->db, AKL_SQLITE_USUAL_LOG_LIMIT, NULL, NULL, NULL);
}

/*
 * Before SQLite 3.51.3, a checkpoint that races another connection's write can corrupt the file,
 * and even a FULL checkpoint goes ahead when it cannot get the write lock. So the writer holds that
 * lock while a second connection checkpoints. A failure costs nothing: the next write tries again.
 */
static void checkpoint(akl_sqlite_connection *writer)
{
    akl_sqlite_connection *reader = take_reader(writer->store);
    if (!reader)
        return;
    bool is_reserve_short = false;
    if (sqlite3_exec(writer->db, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK) {
        const bool is_lent = akl_sqlite_lend_reserve(writer).size;
        sqlite3_exec(reader->db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
        is_reserve_short = is_lent && !akl_sqlite_take_reserve(writer);
        roll_back(writer);
        writer->wal_pages = 0;
    }
    give_back(reader);
    if (is_reserve_short) {
        shorten_log(writer);
        akl_sqlite_take_reserve(writer);
    }
}

static ackline_status begin_write(akl_sqlite_connection *writer)
{
    const akl_sqlite_store *store = writer->store;
    /* Before a write, not after one, so that it delays no answer that is already known. */
    if (writer->wal_pages >= CHECKPOINT_PAGES || akl_sqlite_is_short_of_space(store))
        checkpoint(writer);
    writer->change = AKL_SQLITE_CHANGES_ROWS;
    ackline_status status = akl_sqlite_execute(store, writer->db, "BEGIN IMMEDIATE");
    if (status != ACKLINE_OK)
        return status;
    status = akl_sqlite_measure(store, writer->db, &writer->size_at_begin);
    if (status == ACKLINE_OK)
        writer->loan = akl_sqlite_lend_reserve(writer);
    writer->room_bytes = writer->loan.bytes ? 1 + writer->loan.bytes / 4 : UINT64_MAX;
    return status;
}

/* A loan of the reserve ends here, under the write lock. New rows get none of it. */
static ackline_status find_room_to_commit(akl_sqlite_connection *writer)
{
    const akl_sqlite_store *store = writer->store;
    const bool uses_loan = writer->loan.size && writer->change != AKL_SQLITE_ADDS_ROWS;

    if (writer->loan.size && !uses_loan)
        akl_sqlite_take_reserve(writer);
    const ackline_status status = akl_sqlite_reserve_space(store, writer->db, writer->size_at_begin,
                                                           writer->change, !uses_loan);
    if (status != ACKLINE_OK || !uses_loan)
        return status;
    const int code = sqlite3_db_cacheflush(writer->db);
    if (code != SQLITE_OK)
        return ackline_set_error(ACKLINE_STORE, "SQLite: %s: %s", sqlite3_errstr(code),
                                 store->path);
    akl_sqlite_reduce_loan(writer, COMMIT_PAGES * (uint64_t)store->page_bytes);
    return ACKLINE_OK;
}

/* What a write took from the reserve is now in the log, and a checkpoint gives it back. */
static void refill_reserve(akl_sqlite_connection *writer)
{
    const bool was_lent = writer->loan.size;

    writer->loan = (akl_sqlite_loan){0};
    if (writer->store->has_whole_reserve && !was_lent)
        return;
    if (!akl_sqlite_take_reserve(writer) && was_lent &&
        akl_sqlite_check_files(writer->store) == ACKLINE_OK)
        checkpoint(writer);
}

static ackline_status commit_write(akl_sqlite_connection *writer)
{
    akl_sqlite_store *store = writer->store;
    /* Before new spare pages can hide a file that has shrunk. */
    akl_sqlite_detect_overwrite(store);
    ackline_status status = find_room_to_commit(writer);
    if (status == ACKLINE_OK)
        status = akl_sqlite_execute(store, writer->db, "COMMIT");
    akl_sqlite_detect_overwrite(store);
    return status == ACKLINE_OK ? akl_sqlite_check_files(store) : status;
}

static ackline_status begin(akl_sql_store *base, akl_sql_access access, void **out)
{
    akl_sqlite_store *store = (akl_sqlite_store *)base;
    /* From before the queue, so that callers who meet a stuck lock fail together. */
    uint64_t deadline_ns = akl_monotonic_ns() + store->timeout_ns;
    bool writing = access == AKL_SQL_WRITE;
    akl_sqlite_connection *connection = writing ? take_writer(store) : take_reader(store);
    if (!connection)
        return ACKLINE_STORE;
    connection->deadline_ns = deadline_ns;

    if (writing)
        akl_sqlite_detect_overwrite(store);
    ackline_status status = akl_sqlite_check_files(store);
    if (status == ACKLINE_OK)
        status =
            writing ? begin_write(connection) : akl_sqlite_execute(store, connection->db, "BEGIN");
    if (status == ACKLINE_OK) {
        *out = connection;
    } else {
        roll_back(connection);
        give_back(connection);
    }
    return status;
}

static ackline_status end(void *ended, bool commit)
{
    akl_sqlite_connection *connection = ended;
    bool writing = connection == connection->store->writer;
    ackline_status status = ACKLINE_OK;
    if (commit)
        status = writing ? commit_write(connection)
                         : akl_sqlite_execute(connection->store, connection->db, "COMMIT");
    roll_back(connection);
    /* If the disk is full, a checkpoint lets the next write use the log's space again. */
    if (writing && (!commit || status != ACKLINE_OK))
        connection->wal_pages = CHECKPOINT_PAGES;
    if (writing && (connection->loan.size || (commit && status == ACKLINE_OK)))
        refill_reserve(connection);
    give_back(connection);
    return status;
}

static void close_store(akl_sql_store *base)
{
    akl_sqlite_store *store = (akl_sqlite_store *)base;
    while (store->idle) {
        akl_sqlite_connection *reader = store->idle;
        store->idle = reader->next_idle;
        akl_sqlite_disconnect(reader);
    }
    if (store->writer)
        akl_sqlite_disconnect(store->writer);
    akl_sqlite_unregister(store);
    pthread_cond_destroy(&store->turn_ended);
    sqlite3_free(store->path);
}

const akl_sql_driver akl_sqlite_driver = {.system = "sqlite",
                                          .texts = akl_sqlite_texts,
                                          .begin = begin,
                                          .run = akl_sqlite_run,
                                          .end = end,
                                          .run_joined = akl_sqlite_run_joined,
                                          .adoption_bytes = akl_sqlite_adoption_bytes,
                                          .await_commit = akl_sqlite_await_commit,
                                          .free_watcher = akl_sqlite_free_watcher,
                                          .close = close_store};

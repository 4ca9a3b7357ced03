/* The public calls, and how a file is made, recognised or refused. */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <ackline/sqlite.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/base/structs.h"

#define DEFAULT_TIMEOUT_NS (10 * AKL_NS_PER_SECOND)
#define LONGEST_TIMEOUT_NS (UINT64_MAX / 2)
#define KNOWN_FLAGS (ACKLINE_SQLITE_MUST_EXIST | ACKLINE_SQLITE_JOIN)

static ackline_status find_file(akl_sqlite_store *store, const char *path, bool create)
{
    /* Not open and close: closing any descriptor drops all of this process's locks on a file. */
    struct stat file;
    if ((create && mknod(path, S_IFREG | 0600, 0) != 0 && errno != EEXIST) ||
        stat(path, &file) != 0) {
        char text[128];
        return ackline_set_error(ACKLINE_STORE, "cannot open the outbox (%s): %s",
                                 strerror_r(errno, text, sizeof text), path);
    }
    if (!S_ISREG(file.st_mode))
        return ackline_set_error(ACKLINE_STORE, "the outbox must be a regular file: %s", path);
    return akl_sqlite_register(store, path, &file);
}

/* Only reads. Sets `*found` if the tables are there, and fails unless they are or may be made. */
static ackline_status inspect(akl_sqlite_connection *connection, uint32_t flags, bool *found)
{
    enum {
        EMPTY,
        FOREIGN,
        WIDE,
        OURS
    };
    int64_t kind;
    ackline_status status = akl_sqlite_read_number(
        connection->store, connection->db,
        "SELECT CASE WHEN EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'ackline_schema') THEN 3"
        "    WHEN (SELECT encoding FROM pragma_encoding) <> 'UTF-8' THEN 2"
        "    ELSE EXISTS (SELECT 1 FROM sqlite_master) END",
        &kind);
    const char *path = connection->store->path;
    *found = kind == OURS;
    if (status != ACKLINE_OK)
        return status;
    if (kind == OURS)
        return akl_sql_check_version(&connection->store->base, connection);
    if (kind == WIDE)
        return ackline_set_error(ACKLINE_STORE, "an outbox needs a UTF-8 database: %s", path);
    if (kind == FOREIGN && (flags & KNOWN_FLAGS) != ACKLINE_SQLITE_JOIN)
        return ackline_set_error(
            ACKLINE_STORE, "this database is not an outbox; it has only other tables: %s", path);
    if (flags & ACKLINE_SQLITE_MUST_EXIST)
        return ackline_set_error(ACKLINE_STORE, "this file is not an outbox; it is empty: %s",
                                 path);
    return ACKLINE_OK;
}

static ackline_status inspect_untouched(akl_sqlite_connection *connection, uint32_t flags,
                                        bool had_log, bool *found)
{
    /* SQLite takes a file of one byte for an empty database, and would overwrite it. */
    const char *path = sqlite3_db_filename(connection->db, "main");
    struct stat file;
    if (stat(path, &file) == 0 && file.st_size == 1)
        return ackline_set_error(ACKLINE_STORE, "SQLite: file is not a database: %s", path);

    ackline_status status = inspect(connection, flags, found);
    /* Closing would otherwise fold another program's log into its database. */
    if (status != ACKLINE_OK && had_log)
        sqlite3_db_config(connection->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return status;
}

static int note_wal_mode(void *user, int count, char **values, char **names)
{
    (void)names;
    *(bool *)user = count == 1 && values[0] && strcmp(values[0], "wal") == 0;
    return 0;
}

static ackline_status configure(akl_sqlite_connection *writer)
{
    bool wal = false;
    int code;
    /* Changing the mode does not wait for locks, which processes that start together do meet. */
    do
        code = sqlite3_exec(writer->db, "PRAGMA journal_mode = WAL", note_wal_mode, &wal, NULL);
    while (code == SQLITE_BUSY && akl_sqlite_await_lock(writer));
    if (code != SQLITE_OK)
        return akl_sqlite_failure(writer->store, writer->db);
    if (!wal)
        return ackline_set_error(ACKLINE_STORE, "SQLite cannot use WAL mode for %s",
                                 writer->store->path);
    /* Debian's default would log zeros over every deleted body, which a full disk cannot take.
     * The last statement reads, and so opens the log. */
    ackline_status status =
        akl_sqlite_execute(writer->store, writer->db,
                           "PRAGMA synchronous = FULL; PRAGMA cache_size = -16384;"
                           "PRAGMA temp_store = MEMORY;" AKL_SQLITE_USUAL_LOG_LIMIT ";"
                           "PRAGMA secure_delete = FAST; PRAGMA page_count");
    if (status != ACKLINE_OK)
        return status;
    return akl_sqlite_read_number(writer->store, writer->db, "PRAGMA page_size",
                                  &writer->store->page_bytes);
}

static ackline_status create_tables(akl_sqlite_store *store, uint32_t flags)
{
    void *writer;
    ackline_status status = akl_sqlite_driver.begin(&store->base, AKL_SQL_WRITE, &writer);
    if (status != ACKLINE_OK)
        return status;
    bool made_meanwhile;
    status = inspect(writer, flags, &made_meanwhile);
    if (status == ACKLINE_OK && !made_meanwhile)
        status = akl_sqlite_execute(store, store->writer->db, akl_sqlite_schema);
    ackline_status ended = akl_sqlite_driver.end(writer, status == ACKLINE_OK);
    return status == ACKLINE_OK ? ended : status;
}

static ackline_status set_path(akl_sqlite_store *store, const char *prefix, const char *path)
{
    sqlite3_free(store->path);
    store->path = sqlite3_mprintf("%s%s", prefix, path);
    return store->path ? ACKLINE_OK : ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a path");
}

static ackline_status open_file(akl_sqlite_store *store, const char *path, uint32_t flags)
{
    ackline_status status = find_file(store, path, !(flags & ACKLINE_SQLITE_MUST_EXIST));
    /* The prefix keeps ":memory:" and "file:" from meaning more than a name. */
    if (status == ACKLINE_OK)
        status = set_path(store, path[0] == '/' ? "" : "./", path);
    if (status != ACKLINE_OK)
        return status;
    store->writer = akl_sqlite_connect(store);
    if (!store->writer)
        return ACKLINE_STORE;

    /* Later connections must find it even if the process changes its directory. */
    status = set_path(store, "", sqlite3_db_filename(store->writer->db, "main"));
    if (status != ACKLINE_OK)
        return status;
    /* With no log, nobody is writing, and opening needs room for the log's index. */
    const bool has_log =
        access(sqlite3_filename_wal(sqlite3_db_filename(store->writer->db, "main")), F_OK) == 0;
    const bool is_lent = !has_log && akl_sqlite_lend_reserve(store->writer).size;
    bool found = false;
    status = inspect_untouched(store->writer, flags, has_log, &found);
    if (status == ACKLINE_OK)
        status = configure(store->writer);
    if (status == ACKLINE_OK)
        status = akl_sqlite_remember_files(store);
    if (status == ACKLINE_OK && (is_lent || (found && !(flags & ACKLINE_SQLITE_MUST_EXIST))))
        akl_sqlite_take_reserve(store->writer);
    return status == ACKLINE_OK && !found ? create_tables(store, flags) : status;
}

ackline_status ackline_sqlite_store_open(ackline_engine *engine, const char *path,
                                         const ackline_sqlite_options *given, ackline_store **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_sqlite_options options;
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = akl_read_struct(&options, sizeof options, given, "ackline_sqlite_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(options.flags, KNOWN_FLAGS, "ackline_sqlite_options");
    if (status != ACKLINE_OK)
        return status;
    if (!path || !path[0])
        return ackline_set_error(ACKLINE_INVALID, "the outbox's path is empty");

    akl_sqlite_store *store = akl_sql_store_create(engine, &akl_sqlite_driver, sizeof *store);
    if (!store)
        return ACKLINE_NO_MEMORY;
    pthread_cond_init(&store->turn_ended, NULL);
    store->timeout_ns = options.timeout_ns ? options.timeout_ns : DEFAULT_TIMEOUT_NS;
    if (store->timeout_ns > LONGEST_TIMEOUT_NS)
        store->timeout_ns = LONGEST_TIMEOUT_NS;
    status = open_file(store, path, options.flags);
    return akl_sql_store_end_open(&store->base, status, out);
}

ackline_status ackline_sqlite_schedule(ackline_outbox *outbox, sqlite3 *connection,
                                       const ackline_message *message,
                                       const ackline_schedule_options *options,
                                       ackline_receipt *receipt)
{
    return ackline_outbox_schedule_in(outbox, akl_sqlite_driver.system, connection, message,
                                      options, receipt);
}

/*
 * Keeping the disk space that a relay needs to drain a full outbox.
 *
 * Deleting a row takes space in the log. The log is reused only after a checkpoint, which needs
 * space in the database for the pages that the log added. If rows could take the last block, none
 * could ever leave. So space is allocated before each commit:
 *
 * - Every page has its place in the database file, so that a checkpoint cannot run out.
 * - New rows must also leave spare pages, and a log that holds a relay's batch.
 * - A relay's changes to rows may use the spare pages, but for a few that are kept for leases.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define KIB INT64_C(1024)
#define STEP_BYTES (32 * KIB) /* files grow by multiples of this */
#define LEASE_SPARE_BYTES (64 * KIB)
#define MIN_SPARE_BYTES (256 * KIB)
#define MAX_SPARE_BYTES (2048 * KIB)
#define MAX_LOG_BYTES (16384 * KIB)

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t whole_steps(int64_t bytes)
{
    return (bytes + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
}

ackline_status akl_sqlite_measure(const akl_sqlite_store *store, sqlite3 *db, akl_sqlite_size *size)
{
    int64_t pages, free_pages;
    if (akl_sqlite_read_number(store, db, "PRAGMA main.page_count", &pages) != ACKLINE_OK ||
        akl_sqlite_read_number(store, db, "PRAGMA main.freelist_count", &free_pages) != ACKLINE_OK)
        return ACKLINE_STORE;
    *size = (akl_sqlite_size){pages * store->page_bytes, (pages - free_pages) * store->page_bytes};
    return ACKLINE_OK;
}

/* Returns zero or an errno. The log holds no locks, so a descriptor of it is safe to close. */
static int extend_log(sqlite3 *db, int64_t bytes)
{
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(db, "main"));
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    if (file.st_size >= bytes)
        return 0;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error;
    do
        error = posix_fallocate(fd, file.st_size, bytes - file.st_size);
    while (error == EINTR);
    /* A part of it would only take space from the database. */
    if (error && ftruncate(fd, file.st_size) != 0)
        error = errno;
    close(fd);
    return error;
}

/*
 * Through SQLite's descriptor, since closing another would drop the process's locks. Not below
 * `committed_bytes`, where another program's checkpoint may be writing. Returns the size reached.
 */
static int64_t extend_database(sqlite3 *db, int64_t committed_bytes, int64_t bytes)
{
    static const char zeros[STEP_BYTES];
    sqlite3_file *file;
    sqlite3_int64 size;
    if (sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file) != SQLITE_OK ||
        file->pMethods->xFileSize(file, &size) != SQLITE_OK)
        return 0;
    size = larger(size, committed_bytes);
    while (size < bytes && file->pMethods->xWrite(file, zeros, STEP_BYTES, size) == SQLITE_OK)
        size += STEP_BYTES;
    return size;
}

ackline_status akl_sqlite_reserve_space(const akl_sqlite_store *store, sqlite3 *db,
                                        akl_sqlite_size before, akl_sqlite_change change,
                                        bool may_allocate_ahead)
{
    akl_sqlite_size after;
    if (akl_sqlite_measure(store, db, &after) != ACKLINE_OK)
        return ACKLINE_STORE;
    int64_t spare = smaller(MIN_SPARE_BYTES + after.used_bytes / 16, MAX_SPARE_BYTES);
    int64_t wanted = larger(after.total_bytes, after.used_bytes + spare);
    int64_t needed = after.total_bytes;
    if (change == AKL_SQLITE_ADDS_ROWS)
        needed = wanted;
    else if (change == AKL_SQLITE_CHANGES_ROWS && after.used_bytes > before.used_bytes)
        needed = larger(needed, after.used_bytes + LEASE_SPARE_BYTES);

    const int64_t log_bytes = whole_steps(smaller(after.used_bytes + spare, MAX_LOG_BYTES));
    int error = may_allocate_ahead ? extend_log(db, log_bytes) : 0;
    if (error && change == AKL_SQLITE_ADDS_ROWS) {
        char text[128];
        return ackline_set_error(ACKLINE_STORE, "SQLite: no disk space for the log (%s): %s",
                                 strerror_r(error, text, sizeof text), store->path);
    }
    if (extend_database(db, before.total_bytes, may_allocate_ahead && !error ? wanted : needed) <
        needed)
        return ackline_set_error(ACKLINE_STORE, "SQLite: no disk space for the database: %s",
                                 store->path);
    return ACKLINE_OK;
}

bool akl_sqlite_is_short_of_space(const akl_sqlite_store *store)
{
    const uint64_t ample_bytes = 2 * MAX_LOG_BYTES;
    struct rlimit limit;
    return akl_sqlite_free_disk_bytes(store) < ample_bytes ||
           (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < ample_bytes);
}

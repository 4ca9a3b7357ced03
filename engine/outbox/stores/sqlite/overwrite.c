/*
 * Noticing a database that was overwritten in place, as by `cp`, which keeps its inode.
 *
 * In WAL mode only a checkpoint changes the file's header or shortens it, and each checkpoint shows
 * in the log's index. So a change with no checkpoint was not SQLite's. A copy of a closed database
 * always makes one: it has another page count in its header, or lacks this file's spare pages.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include <string.h>

/* From SQLite's "WAL-mode File Format", in 32-bit words. The salts change when the log restarts. */
enum {
    SALT_1 = 8,
    SALT_2 = 9,
    FRAMES_COPIED = 24,
    FRAMES_TO_COPY = 32,
};
#define INDEX_REGION_BYTES 32768

/* False during a checkpoint. */
static bool read_checkpoint(const volatile void *index, akl_sqlite_checkpoint *out)
{
    /* The partners are SQLite's stores, which system calls order with its writes to the file. */
    const volatile _Atomic uint32_t *words = index;
    *out = (akl_sqlite_checkpoint){{words[SALT_1], words[SALT_2]}, words[FRAMES_COPIED]};
    return words[FRAMES_TO_COPY] == out->frames_copied;
}

static bool is_same(const akl_sqlite_checkpoint *a, const akl_sqlite_checkpoint *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool take_snapshot(sqlite3 *db, akl_sqlite_snapshot *out)
{
    sqlite3_file *file;
    volatile void *index = NULL;
    if (sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file) != SQLITE_OK ||
        file->pMethods->xShmMap(file, 0, INDEX_REGION_BYTES, false, &index) != SQLITE_OK || !index)
        return false;
    akl_sqlite_checkpoint after;
    return read_checkpoint(index, &out->checkpoint) &&
           file->pMethods->xFileSize(file, &out->size) == SQLITE_OK &&
           file->pMethods->xRead(file, out->header, sizeof out->header, 0) == SQLITE_OK &&
           read_checkpoint(index, &after) && is_same(&out->checkpoint, &after);
}

void akl_sqlite_detect_overwrite(akl_sqlite_store *store)
{
    akl_sqlite_snapshot now, *last = &store->snapshot;
    if (!take_snapshot(store->writer->db, &now))
        return;
    /* Relaxed: the flag publishes nothing else. */
    if (last->size && is_same(&now.checkpoint, &last->checkpoint) &&
        (now.size < last->size || memcmp(now.header, last->header, sizeof now.header) != 0))
        atomic_store_explicit(&store->is_overwritten, true, memory_order_relaxed);
    *last = now;
}

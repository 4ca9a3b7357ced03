/*
 * Whether the store's files are still the ones that other processes see.
 *
 * SQLite works through open descriptors, so it goes on committing to files that have been removed
 * or replaced. The store compares them with their paths around each transaction. It does not
 * reopen them: the sequences and epochs in flight would name other rows in another file.
 *
 * SQLite also records, for each file, the locks that the process holds. A fork copies that record
 * but not the locks, so a child's new connection would take none, and the next process to close the
 * file would delete the log under it. The list of open stores lets the child refuse instead.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include <ackline/extension.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char *const suffixes[AKL_SQLITE_FILES] = {
    [AKL_SQLITE_DATABASE] = "", [AKL_SQLITE_LOG] = "-wal", [AKL_SQLITE_LOG_INDEX] = "-shm"};

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static akl_sqlite_store *open_stores;
static int fork_hook_error;

static void lock_list(void)
{
    pthread_mutex_lock(&list_lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&list_lock);
}

static void register_fork_hooks(void)
{
    fork_hook_error = pthread_atfork(lock_list, unlock_list, unlock_list);
}

static akl_sqlite_file_id id_of(const struct stat *file)
{
    return (akl_sqlite_file_id){file->st_dev, file->st_ino};
}

static bool is_same(akl_sqlite_file_id id, const struct stat *file)
{
    return id.device == file->st_dev && id.inode == file->st_ino;
}

ackline_status akl_sqlite_register(akl_sqlite_store *store, const char *path,
                                   const struct stat *database)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_hooks);
    if (fork_hook_error)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the store's fork handlers");

    lock_list();
    bool is_inherited = false;
    for (const akl_sqlite_store *other = open_stores; other; other = other->next_open)
        is_inherited |= is_same(other->files[AKL_SQLITE_DATABASE], database) &&
                        ackline_engine_check(other->base.engine) == ACKLINE_FORKED;
    if (!is_inherited) {
        store->files[AKL_SQLITE_DATABASE] = id_of(database);
        store->next_open = open_stores;
        open_stores = store;
    }
    unlock_list();
    if (is_inherited)
        return ackline_set_error(ACKLINE_STORE,
                                 "this process was forked while its parent had the outbox open, so "
                                 "SQLite cannot lock it; fork before opening it, or exec: %s",
                                 path);
    return ACKLINE_OK;
}

void akl_sqlite_unregister(akl_sqlite_store *store)
{
    lock_list();
    akl_sqlite_store **place = &open_stores;
    while (*place && *place != store)
        place = &(*place)->next_open;
    if (*place)
        *place = store->next_open;
    unlock_list();
}

/* Returns zero or an errno. */
static int stat_file(const akl_sqlite_store *store, size_t which, struct stat *file)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", store->path, suffixes[which]);
    return stat(path, file) == 0 ? 0 : errno;
}

static ackline_status report_change(const akl_sqlite_store *store, size_t which, const char *cause)
{
    return ackline_set_error(ACKLINE_STORE,
                             "a file of the outbox was removed or replaced while in use (%s); "
                             "restart the program: %s%s",
                             cause, store->path, suffixes[which]);
}

static ackline_status report_error(const akl_sqlite_store *store, size_t which, int error)
{
    char text[128];
    return report_change(store, which, strerror_r(error, text, sizeof text));
}

ackline_status akl_sqlite_remember_files(akl_sqlite_store *store)
{
    for (size_t i = AKL_SQLITE_LOG; i < AKL_SQLITE_FILES; i++) {
        struct stat file;
        int error = stat_file(store, i, &file);
        if (error)
            return report_error(store, i, error);
        store->files[i] = id_of(&file);
    }
    store->is_open = true;
    akl_sqlite_detect_overwrite(store);
    return akl_sqlite_check_files(store);
}

ackline_status akl_sqlite_check_files(const akl_sqlite_store *store)
{
    if (atomic_load_explicit(&store->is_overwritten, memory_order_relaxed))
        return report_change(store, AKL_SQLITE_DATABASE, "it was overwritten");
    for (size_t i = 0; store->is_open && i < AKL_SQLITE_FILES; i++) {
        struct stat file;
        int error = stat_file(store, i, &file);
        if (error)
            return report_error(store, i, error);
        if (!is_same(store->files[i], &file))
            return report_change(store, i, "another file is in its place");
        /* The next process to open an empty database deletes the log. */
        if (i == AKL_SQLITE_DATABASE && file.st_size == 0)
            return report_change(store, i, "it is empty");
    }
    return ACKLINE_OK;
}

bool akl_sqlite_may_checkpoint_on_close(const akl_sqlite_store *store)
{
    struct stat file;
    if (atomic_load_explicit(&store->is_overwritten, memory_order_relaxed))
        return false;
    /* With no log at the path, the checkpoint saves the records of the one that was removed. */
    if (!store->is_open || stat_file(store, AKL_SQLITE_LOG, &file) == ENOENT)
        return true;
    for (size_t i = 0; i < AKL_SQLITE_FILES; i++)
        if (stat_file(store, i, &file) != 0 || !is_same(store->files[i], &file))
            return false;
    return true;
}

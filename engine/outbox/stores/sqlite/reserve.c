/*
 * The *reserve*: a file beside the database that holds disk space for the relay.
 *
 * space.c covers the rows that Ackline writes. A plain INSERT takes the last block, and leaves a
 * log that can neither grow nor be checkpointed. So on a full disk the reserve is *lent*, by
 * freeing its blocks, for each checkpoint and write. It is taken back before the write lock is
 * released, or a program that goes on inserting would fill that space too.
 *
 * The file's size is what it should hold, and its blocks are what it does hold. It has no data. A
 * lock on it, held for the length of a loan, keeps other stores from refilling it meanwhile.
 */
#include "engine/outbox/stores/sqlite/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* To checkpoint the longest log that space.c allocates, and then to write. */
#define RESERVE_BYTES (UINT64_C(20) << 20)
#define STAT_BLOCK_BYTES 512
/* Once rows have gone, new ones reuse their pages and need only a log. They get this share. */
#define LOG_SHARE 6

uint64_t akl_sqlite_free_disk_bytes(const akl_sqlite_store *store)
{
    struct statvfs disk;
    /* Some file systems do not count their blocks. */
    if (statvfs(store->path, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    return (uint64_t)(geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize;
}

/* -1 on failure. Like the log, a new one gets the database's owner and mode. */
static int open_reserve(const akl_sqlite_store *store, bool may_create, struct stat *file)
{
    const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW;
    char path[PATH_MAX];
    struct rlimit limit;

    /* Passing that limit raises a signal. */
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < 2 * RESERVE_BYTES)
        return -1;
    /* The file gets truncated, so its name must be one that no user would choose. */
    snprintf(path, sizeof path, "%s-ackline-reserve", store->path);
    int fd = open(path, flags);
    const bool is_forbidden = fd < 0 && errno == EACCES, is_missing = fd < 0 && errno == ENOENT;
    if (!may_create || !(is_forbidden || is_missing) || stat(store->path, file) != 0 ||
        faccessat(AT_FDCWD, store->path, W_OK, AT_EACCESS) != 0)
        return fd;
    if (is_forbidden)
        unlink(path); /* the database has changed hands without it */
    fd = open(path, flags | O_CREAT | O_EXCL, 0600);
    if (fd >= 0) {
        (void)!fchown(fd, geteuid() == 0 ? file->st_uid : (uid_t)-1, file->st_gid);
        fchmod(fd, file->st_mode & 0666);
    }
    return fd;
}

void akl_sqlite_unlock_reserve(akl_sqlite_connection *writer)
{
    if (writer->reserve_fd < 0)
        return;
    flock(writer->reserve_fd, LOCK_UN); /* a forked child may share the descriptor */
    close(writer->reserve_fd);
    writer->reserve_fd = -1;
}

/* Only a loan waits for the lock: whoever has it will refill the reserve. */
static bool lock_reserve(akl_sqlite_connection *writer, bool is_for_loan, struct stat *file)
{
    if (writer->reserve_fd < 0)
        writer->reserve_fd = open_reserve(writer->store, !is_for_loan, file);
    if (writer->reserve_fd < 0)
        return false;
    int result;
    do
        result = flock(writer->reserve_fd, LOCK_EX | LOCK_NB);
    while (result != 0 && errno == EWOULDBLOCK && is_for_loan && akl_sqlite_await_lock(writer));
    if (result == 0 && fstat(writer->reserve_fd, file) == 0 && S_ISREG(file->st_mode))
        return true;
    akl_sqlite_unlock_reserve(writer);
    return false;
}

static uint64_t held_bytes(const struct stat *file)
{
    return (uint64_t)file->st_blocks * STAT_BLOCK_BYTES;
}

static bool keep_only(int fd, uint64_t bytes, uint64_t size)
{
    return ftruncate(fd, (off_t)bytes) == 0 && ftruncate(fd, (off_t)size) == 0;
}

akl_sqlite_loan akl_sqlite_lend_reserve(akl_sqlite_connection *writer)
{
    struct stat file;
    if (!akl_sqlite_is_short_of_space(writer->store) || !lock_reserve(writer, true, &file))
        return (akl_sqlite_loan){0};
    if (file.st_size && keep_only(writer->reserve_fd, 0, (uint64_t)file.st_size))
        return (akl_sqlite_loan){(uint64_t)file.st_size, held_bytes(&file)};
    akl_sqlite_unlock_reserve(writer);
    return (akl_sqlite_loan){0};
}

/* Returns what it got. By trial, as a file system counts as free some blocks that it withholds. */
static uint64_t allocate_up_to(int fd, uint64_t bytes, uint64_t block_bytes)
{
    uint64_t got = 0;

    for (uint64_t step = bytes; got < bytes && step >= block_bytes;) {
        step = akl_least(step, bytes - got);
        const int error = posix_fallocate(fd, (off_t)got, (off_t)step);
        if (!error)
            got += step;
        else if (error != EINTR)
            step /= 2;
    }
    return got;
}

static uint64_t free_page_bytes(const akl_sqlite_connection *writer)
{
    akl_sqlite_size size;
    if (akl_sqlite_measure(writer->store, writer->db, &size) != ACKLINE_OK)
        return 0;
    return (uint64_t)(size.total_bytes - size.used_bytes);
}

static bool refill(akl_sqlite_connection *writer, uint64_t leave_bytes)
{
    akl_sqlite_store *store = writer->store;
    struct stat file;
    if (akl_sqlite_free_disk_bytes(store) == UINT64_MAX || !lock_reserve(writer, false, &file))
        return true;
    const int fd = writer->reserve_fd;

    /* On a small disk it is most of the space, and so enough to checkpoint the rest. */
    const uint64_t space = akl_add_saturating(akl_sqlite_free_disk_bytes(store), held_bytes(&file));
    const uint64_t size =
        akl_least(RESERVE_BYTES, akl_greatest((uint64_t)file.st_size, space / 3 * 2));
    /* Not the first few: a relay's rewrites free those, and would take more from the reserve. */
    uint64_t free_pages = free_page_bytes(writer);
    free_pages -= akl_least(free_pages, size / LOG_SHARE);
    const uint64_t wanted =
        size + akl_greatest(leave_bytes, akl_least(free_pages, size / LOG_SHARE));
    const uint64_t got = allocate_up_to(fd, akl_least(wanted, space), (uint64_t)file.st_blksize);
    leave_bytes =
        akl_greatest(leave_bytes, akl_least(free_pages, akl_least(got, size) / LOG_SHARE));
    const uint64_t held = got - akl_least(got, leave_bytes);
    const bool is_whole = keep_only(fd, akl_least(held, size), size) && held >= size;
    store->has_whole_reserve = is_whole && size == RESERVE_BYTES;
    return is_whole;
}

void akl_sqlite_reduce_loan(akl_sqlite_connection *writer, uint64_t bytes)
{
    refill(writer, bytes);
}

bool akl_sqlite_take_reserve(akl_sqlite_connection *writer)
{
    const bool is_whole = refill(writer, 0);
    akl_sqlite_unlock_reserve(writer);
    return is_whole;
}

/* Adopting makes rows longer and delivers none, so it must leave room to record results. */
uint64_t akl_sqlite_adoption_bytes(void *connection)
{
    const akl_sqlite_connection *writer = connection;
    const akl_sqlite_loan loan = writer->loan;
    if (!loan.bytes)
        return UINT64_MAX;
    const uint64_t for_pages = loan.bytes + free_page_bytes(writer);
    return akl_least(loan.bytes, for_pages - akl_least(for_pages, loan.size / 8)) / 4;
}

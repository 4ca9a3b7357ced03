/* The SQLite store's connections: one that writes, and as many as overlap that read. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQLITE_CONNECTION_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQLITE_CONNECTION_H

#include "engine/outbox/stores/sql/driver.h"

#include <sqlite3.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define AKL_SQLITE_USUAL_LOG_LIMIT "PRAGMA journal_size_limit = 67108864"

typedef struct akl_sqlite_store akl_sqlite_store;

enum {
    AKL_SQLITE_DATABASE,
    AKL_SQLITE_LOG,
    AKL_SQLITE_LOG_INDEX,
    AKL_SQLITE_FILES
};

typedef struct akl_sqlite_file_id {
    dev_t device;
    ino_t inode;
} akl_sqlite_file_id;

/* How far checkpoints have come. */
typedef struct akl_sqlite_checkpoint {
    uint32_t salts[2], frames_copied;
} akl_sqlite_checkpoint;

/* Of the database file, between checkpoints. */
typedef struct akl_sqlite_snapshot {
    akl_sqlite_checkpoint checkpoint;
    unsigned char header[100];
    sqlite3_int64 size;
} akl_sqlite_snapshot;

/* Of the database, as a transaction sees it. */
typedef struct akl_sqlite_size {
    int64_t total_bytes, used_bytes;
} akl_sqlite_size;

/* What a transaction does, which decides how much disk space it must leave. */
typedef enum akl_sqlite_change {
    AKL_SQLITE_CHANGES_ROWS,
    AKL_SQLITE_ADDS_ROWS,
    AKL_SQLITE_RENEWS_LEASE,
} akl_sqlite_change;

/* Of the reserve: its size, and how much of that it held. All zero if it was not lent. */
typedef struct akl_sqlite_loan {
    uint64_t size, bytes;
} akl_sqlite_loan;

typedef struct akl_sqlite_connection {
    struct akl_sqlite_connection *next_idle;
    akl_sqlite_store *store;
    sqlite3 *db;
    uint64_t deadline_ns; /* for other connections' locks */
    int wal_pages;        /* after its last commit */
    akl_sqlite_size size_at_begin;
    akl_sqlite_change change;
    int reserve_fd;       /* while it has the reserve locked; otherwise -1 */
    akl_sqlite_loan loan; /* to this write */
    uint64_t room_bytes;  /* for the rows that this write makes ready */
    sqlite3_stmt *prepared[AKL_SQL_STATEMENTS];
} akl_sqlite_connection;

struct akl_sqlite_store {
    akl_sql_store base;
    char *path; /* SQLite's memory; absolute once the store is open */
    uint64_t timeout_ns;
    int64_t page_bytes;
    akl_sqlite_file_id files[AKL_SQLITE_FILES];
    bool is_open;                /* all of `files` are known */
    akl_sqlite_store *next_open; /* under the lock of files.c */
    atomic_bool is_overwritten;
    /* These two belong to whoever has the writer. */
    akl_sqlite_snapshot snapshot;
    bool has_whole_reserve;
    akl_sqlite_connection *writer;
    /* Under the base's lock. Writers take turns in order, so a heartbeat cannot be starved. */
    akl_sqlite_connection *idle;
    pthread_cond_t turn_ended;
    uint64_t tickets, turn;
};

extern const akl_sql_driver akl_sqlite_driver;
extern const char *const akl_sqlite_texts[AKL_SQL_STATEMENTS];
extern const char akl_sqlite_schema[];

/** Neither creates nor reads the file. NULL, with the error text set, on failure. */
akl_sqlite_connection *akl_sqlite_connect(akl_sqlite_store *store);
void akl_sqlite_disconnect(akl_sqlite_connection *connection);

/** Set the error text from the connection's last failure, and return ACKLINE_STORE. */
ackline_status akl_sqlite_failure(const akl_sqlite_store *store, sqlite3 *db);

ackline_status akl_sqlite_execute(const akl_sqlite_store *store, sqlite3 *db, const char *script);

/** The first column of the first row. */
ackline_status akl_sqlite_read_number(const akl_sqlite_store *store, sqlite3 *db, const char *query,
                                      int64_t *number);

/** Pause before another try for a lock. False if the time is up, or the store is interrupted. */
bool akl_sqlite_await_lock(const akl_sqlite_connection *connection);

/** Before the first connection. Refuses a file that the process inherited open. */
ackline_status akl_sqlite_register(akl_sqlite_store *store, const char *path,
                                   const struct stat *database);
void akl_sqlite_unregister(akl_sqlite_store *store);

/** Note which files are at the paths, once the writer has read in WAL mode. */
ackline_status akl_sqlite_remember_files(akl_sqlite_store *store);

/** Fails unless the same files are still there. */
ackline_status akl_sqlite_check_files(const akl_sqlite_store *store);

/** With the writer in hand. Once it finds an overwrite, akl_sqlite_check_files fails for good. */
void akl_sqlite_detect_overwrite(akl_sqlite_store *store);

/** That checkpoint ends by deleting the log at the path, which by now may be another process's. */
bool akl_sqlite_may_checkpoint_on_close(const akl_sqlite_store *store);

ackline_status akl_sqlite_measure(const akl_sqlite_store *store, sqlite3 *db,
                                  akl_sqlite_size *size);

/** Before a commit, under the write lock. After a failure the changes must be rolled back. */
ackline_status akl_sqlite_reserve_space(const akl_sqlite_store *store, sqlite3 *db,
                                        akl_sqlite_size before, akl_sqlite_change change,
                                        bool may_allocate_ahead);

/** Whether the log might be unable to grow to its usual size. */
bool akl_sqlite_is_short_of_space(const akl_sqlite_store *store);

/** UINT64_MAX if it is not known. */
uint64_t akl_sqlite_free_disk_bytes(const akl_sqlite_store *store);

/** Only if the disk is short of space. */
akl_sqlite_loan akl_sqlite_lend_reserve(akl_sqlite_connection *writer);

/** Take back all but `bytes` of a loan. */
void akl_sqlite_reduce_loan(akl_sqlite_connection *writer, uint64_t bytes);

/** Make or refill the reserve, and end any loan. False if it fell short. */
bool akl_sqlite_take_reserve(akl_sqlite_connection *writer);
void akl_sqlite_unlock_reserve(akl_sqlite_connection *writer);

uint64_t akl_sqlite_adoption_bytes(void *connection);

ackline_status akl_sqlite_run(void *running, akl_sql_call *call);
ackline_status akl_sqlite_run_joined(akl_sql_store *base, void *transaction, akl_sql_call *call);

bool akl_sqlite_await_commit(akl_sql_store *store, void **state, int cancel_fd);
void akl_sqlite_free_watcher(void *freed);

#endif

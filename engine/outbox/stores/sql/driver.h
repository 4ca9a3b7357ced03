/*
 * What a SQL database supplies to become a store: transactions, and a text for each statement.
 * The rest of this folder holds the store's logic, and is compiled into each SQL library.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQL_DRIVER_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQL_DRIVER_H

#include <ackline/store.h>
#include <pthread.h>

#include "engine/base/deadline.h"

#define AKL_SQL_SCHEMA_VERSION 1
#define AKL_SQL_ROW_OVERHEAD_BYTES 512 /* a row's other columns, and its index entries */
#define AKL_SQL_MAX_VALUES 18          /* parameters of a statement, or columns of its result */

typedef enum akl_sql_type {
    AKL_SQL_INTEGER,
    AKL_SQL_TIME,      /* microseconds since 1970, in `number` */
    AKL_SQL_NAME,      /* a destination or an instance; a NUL follows it */
    AKL_SQL_STRING,    /* any bytes, but most often text */
    AKL_SQL_BLOB,      /* any bytes */
    AKL_SQL_SEQUENCES, /* ascending uint64_t, in `bytes`; never in a result */
} akl_sql_type;

/** In a result `type` is not set, and NULL reads as zero and no bytes. */
typedef struct akl_sql_value {
    akl_sql_type type;
    int64_t number;
    ackline_bytes bytes;
} akl_sql_value;

/*
 * Parameters are $1, $2 and so on, in the order given here; a text need not use them all. Those in
 * [brackets] come once for each item of a batch. "fence" stands for two: a destination, and a blob
 * with a byte for each partition, 1 inside and 0 outside. "states" is a union of ACKLINE_ROWS().
 */
typedef enum akl_sql_statement {
    AKL_SQL_READ_VERSION, /* -> version, oldest usable version */
    AKL_SQL_READ_CLOCK,   /* -> time */

    /* Locks last until the transaction ends. A database with one writer needs none. */
    AKL_SQL_LOCK_HEARTBEAT, /* destination; excludes itself */
    AKL_SQL_LOCK_HAND_OVER, /* destination; excludes LOCK_FENCE */
    AKL_SQL_LOCK_FENCE,     /* destination */

    AKL_SQL_RENEW_INSTANCE,   /* destination, instance, expiry */
    AKL_SQL_FORGET_INSTANCES, /* destination, clock */
    AKL_SQL_READ_INSTANCES,   /* destination -> instance, expiry */
    AKL_SQL_READ_PARTITIONS,  /* destination, instance, clock -> partition, epoch, mine, live */
    AKL_SQL_HAND_OVER,        /* destination, [partition, epoch, instance or empty] */
    AKL_SQL_READ_OWNERS,      /* clock -> destination, partition, instance, epoch, expiry */

    /* [destination, id, topic, key, type, body, headers, context, partition, state,
     * created, due] */
    AKL_SQL_INSERT,
    /* [destination, id, topic, key, type, body, item] -> item, whether the stored row differs,
     * its headers */
    AKL_SQL_COMPARE,
    AKL_SQL_UNDO_INSERT, /* [destination, id] */
    AKL_SQL_HINT,        /* tells other connections of the commit; may have no text */

    /* fence -> first sequence to adopt, any timed row, earliest due time, any blocker */
    AKL_SQL_READ_SUMMARY,
    AKL_SQL_READ_UNADOPTED, /* destination, limit -> sequence, key, id, headers, body size */
    AKL_SQL_TAKE_ID,        /* destination, [sequence, id]; unless another row has that id */
    AKL_SQL_ADOPT,          /* now, [sequence, partition, id if it has none] */
    AKL_SQL_WAKE_DUE,       /* fence, now, limit */
    /* fence, blocking states or zero, skip, limit, byte limit, after sequence, keys to pass over
     * (each in angle brackets) -> row, its blocker's sequence or NULL */
    AKL_SQL_READ_READY,
    /* fence, awaitable states, [sequence, blocker]; keeps the blockers as they are until the end */
    AKL_SQL_PARK,

    AKL_SQL_DELETE_READY, /* fence, [sequence] */
    AKL_SQL_UPDATE_READY, /* fence, [sequence, state, attempts, crashes, claim, due, reason] */
    AKL_SQL_ANY_BLOCKER,  /* destination -> whether */
    AKL_SQL_ADVANCE,      /* [destination, key] */

    AKL_SQL_RESUME_HELD,         /* fence, limit */
    AKL_SQL_RESUME_TRIPPED,      /* fence, limit, topic */
    AKL_SQL_RESUME_RETRIES,      /* fence, limit, after */
    AKL_SQL_READ_STRANDED,       /* destination, awaitable states, limit -> sequence */
    AKL_SQL_READ_TRIPPED_TOPICS, /* destination, after, limit -> topic */
    AKL_SQL_READ_UNSERVED,       /* now, clock -> destination */
    AKL_SQL_ANY_DELIVERABLE,     /* destination, now -> whether */

    /* states, destination or empty, after sequence, limit, with bodies, id, byte limit -> row */
    AKL_SQL_LIST,
    AKL_SQL_LIST_BY_ID,
    AKL_SQL_REQUEUE,         /* states, [sequence] */
    AKL_SQL_DISCARD,         /* the same */
    AKL_SQL_CLEAR,           /* the same */
    AKL_SQL_FIRST_PURGEABLE, /* through, from, destination or empty -> 1, its time */
    AKL_SQL_PURGE,           /* through, from, destination or empty, limit */
    /* -> destination, pending, held, failed, completed, pending bytes, oldest pending */
    AKL_SQL_READ_BACKLOG,

    AKL_SQL_STATEMENTS,
} akl_sql_statement;

typedef struct akl_sql_call {
    akl_sql_statement statement;
    const akl_sql_value *values;
    size_t value_count;

    /* Rows of the result, until it answers false. */
    bool (*visit)(const akl_sql_value *columns, void *user);
    void *user;

    /* A batch, unless `describe` is NULL. It fills in one item's values, and returns how many. */
    size_t (*describe)(size_t item, akl_sql_value *values, void *user);
    size_t item_count;
    bool *item_changed; /* or NULL; set for each item that changed a row */

    uint64_t changed; /* result: rows */
} akl_sql_call;

typedef enum akl_sql_access {
    AKL_SQL_READ,  /* one snapshot */
    AKL_SQL_WRITE, /* each statement sees what was committed before it; durable */
} akl_sql_access;

typedef struct akl_sql_store akl_sql_store;

/** A failure sets the error text. `connection` is the driver's own type, as is `watcher`. */
typedef struct akl_sql_driver {
    const char *system;
    const char *const *texts; /* by statement; NULL falls back on the common text, if any */
    ackline_status (*begin)(akl_sql_store *store, akl_sql_access access, void **connection);
    ackline_status (*run)(void *connection, akl_sql_call *call);
    /* Gives the connection back, whatever happens. A rollback does not fail. */
    ackline_status (*end)(void *connection, bool commit);
    /* Run a batch, all or none, in the transaction of a connection that belongs to the caller. */
    ackline_status (*run_joined)(akl_sql_store *store, void *transaction, akl_sql_call *call);
    /* How many bytes of rows this transaction has room to adopt. NULL: any number. */
    uint64_t (*adoption_bytes)(void *connection);
    /* As the store's await_commit. `*watcher` starts as NULL, and is kept for each caller. */
    bool (*await_commit)(akl_sql_store *store, void **watcher, int cancel_fd);
    void (*free_watcher)(void *watcher);
    /* Free what the driver added to the store. */
    void (*close)(akl_sql_store *store);
} akl_sql_driver;

/** The first member of a driver's own store. */
struct akl_sql_store {
    ackline_store interface;
    const akl_sql_driver *driver;
    ackline_engine *engine;
    pthread_mutex_t lock; /* for `watches`, and for the driver's idle connections */
    struct akl_sql_watch *watches;
    int interrupt_fd; /* readable while the store is interrupted; every wait watches it */
};

/** A zeroed store of `size` bytes, for ackline_store_destroy; or NULL, with the error text set. */
void *akl_sql_store_create(ackline_engine *engine, const akl_sql_driver *driver, size_t size);

/** Ends an open: sets `*out` if `status` is OK, and otherwise destroys the store. */
ackline_status akl_sql_store_end_open(akl_sql_store *store, ackline_status status,
                                      ackline_store **out);

/** NULL if the database needs no such statement. */
const char *akl_sql_text(const akl_sql_driver *driver, akl_sql_statement statement);

/** Refuse tables that need a newer Ackline. `connection` is inside a transaction. */
ackline_status akl_sql_check_version(akl_sql_store *store, void *connection);

/** Zeroed memory; or NULL, with the error text set. */
void *akl_sql_allocate(akl_sql_store *store, size_t size);

/** Sleep until `fd` (or -1) or `cancel_fd` is readable, or the time is up. False if cancelled. */
bool akl_sql_sleep(int fd, int cancel_fd, uint64_t timeout_ns);

#endif

/* The outbox's store in one SQLite file, which processes may share. Link ackline-sqlite. */
#ifndef ACKLINE_SQLITE_H
#define ACKLINE_SQLITE_H

#include <ackline/outbox.h>

ACKLINE_BEGIN_DECLS

struct sqlite3;

#define ACKLINE_SQLITE_MUST_EXIST 1u /* create neither the file nor the tables */
#define ACKLINE_SQLITE_JOIN 2u       /* add the tables to a database that has others */

typedef struct ackline_sqlite_options {
    uint32_t struct_size;
    uint32_t flags;
    uint64_t timeout_ns; /* how long a call waits for another connection's lock; default 10 s */
} ackline_sqlite_options;

#define ACKLINE_SQLITE_OPTIONS(...) ACKLINE_INIT(ackline_sqlite_options, __VA_ARGS__)

/**
 * Open the store in the file at `path`, and put the file in WAL mode. A missing file is created
 * with mode 0600, and "-ackline-reserve" beside it holds space for a full disk. `options` may be
 * NULL. The engine must outlive the store. If the database or its log is removed or replaced, every
 * call fails until the store is opened again.
 *
 * @retval ACKLINE_STORE The file cannot be opened, is not an outbox, or needs a newer Ackline; or
 *                       this process was forked while a store had it open. Unless it is an outbox
 *                       that can be used, it is left as it was. `*out` is NULL after any failure.
 */
ACKLINE_API ackline_status ackline_sqlite_store_open(ackline_engine *engine, const char *path,
                                                     const ackline_sqlite_options *options,
                                                     ackline_store **out);

/**
 * ackline_outbox_schedule inside the open transaction of `connection`, so that the records exist
 * if and only if the caller commits. It leaves nothing prepared and changes no setting. The commit
 * is as durable as the connection's `PRAGMA synchronous`.
 *
 * @retval ACKLINE_INVALID No transaction is open; the main database is not the store's file; or
 *                         SQLite is older than 3.51.3, which made checkpoints safe, and
 *                         `PRAGMA wal_autocheckpoint = 0` has not been run on the connection.
 * @retval ACKLINE_STORE   Nothing was stored. SQLite may have rolled the transaction back.
 */
ACKLINE_API ackline_status ackline_sqlite_schedule(ackline_outbox *outbox,
                                                   struct sqlite3 *connection,
                                                   const ackline_message *message,
                                                   const ackline_schedule_options *options,
                                                   ackline_receipt *receipt);

ACKLINE_END_DECLS

#endif

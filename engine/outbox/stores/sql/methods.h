/* What the files of the SQL store's logic share. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQL_METHODS_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQL_METHODS_H

#include "engine/outbox/stores/sql/transaction.h"

/** The partitions that a statement may touch. */
typedef struct akl_sql_fence {
    const char *destination;
    uint8_t inside[ACKLINE_OUTBOX_PARTITIONS];
} akl_sql_fence;

#define AKL_FENCE_VALUES(fence)                                                                    \
    akl_name((fence).destination),                                                                 \
        akl_blob((ackline_bytes){(fence).inside, ACKLINE_OUTBOX_PARTITIONS})

/** For reading: it takes the caller's epochs on trust. */
akl_sql_fence akl_sql_fence_assume(akl_transaction *transaction, const ackline_fence *fence);

/** For writing: no partition changes hands until the transaction ends. */
akl_sql_fence akl_sql_fence_hold(akl_transaction *transaction, const ackline_fence *fence);

/** `clock_unix_ns`, or the database's clock if that is zero. */
uint64_t akl_sql_clock(akl_transaction *transaction, uint64_t clock_unix_ns);

#define AKL_SQL_ROW_COLUMN_COUNT 17

/** From the columns of AKL_SQL_ROW_COLUMNS, whose bytes it borrows. */
ackline_row akl_sql_row(const akl_sql_value *columns);

/** The rows of a result, copied so that they can be visited after their transaction has ended. */
typedef struct akl_sql_buffer {
    akl_sql_store *store;
    size_t width; /* columns */
    size_t rows, bytes;
    bool is_out_of_memory;
    struct akl_sql_buffered_row *first, *last;
} akl_sql_buffer;

/** Add the call's rows to the buffer, until it holds `limit_bytes`. */
void akl_sql_buffer_fill(akl_sql_buffer *buffer, akl_transaction *transaction, akl_sql_call call,
                         size_t limit_bytes);

/** Visit the rows until `visit` answers false, and free them all. A NULL `visit` only frees. */
void akl_sql_buffer_drain(akl_sql_buffer *buffer,
                          bool (*visit)(const akl_sql_value *columns, void *user), void *user);

/** Run the call as the transaction's last statement, end that, and only then visit the rows. */
ackline_status akl_sql_end_and_visit(akl_transaction *transaction, akl_sql_call call, size_t width);

/** Step 1 of a fetch. False if the disk has no room for it. */
bool akl_sql_adopt(akl_transaction *transaction, const char *destination,
                   const ackline_fetch *fetch);

/* Each sets its file's methods. */
void akl_sql_install_leases(ackline_store *interface);
void akl_sql_install_appending(ackline_store *interface);
void akl_sql_install_writing(ackline_store *interface);
void akl_sql_install_fetching(ackline_store *interface);
void akl_sql_install_backlog(ackline_store *interface);
void akl_sql_install_admin(ackline_store *interface);

#endif

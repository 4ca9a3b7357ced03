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

/* Each sets its file's methods. */
void akl_sql_install_leases(ackline_store *interface);
void akl_sql_install_writing(ackline_store *interface);
void akl_sql_install_fetching(ackline_store *interface);
void akl_sql_install_surveying(ackline_store *interface);
void akl_sql_install_operating(ackline_store *interface);

#endif

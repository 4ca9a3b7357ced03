/* Transactions for the store's logic. The first failure sticks, and later statements do nothing. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_SQL_TRANSACTION_H
#define ACKLINE_ENGINE_OUTBOX_STORES_SQL_TRANSACTION_H

#include "engine/outbox/stores/sql/driver.h"

typedef struct akl_transaction {
    akl_sql_store *store;
    void *connection;
    ackline_status status;
} akl_transaction;

akl_transaction akl_transaction_begin(akl_sql_store *store, akl_sql_access access);

/** Commit, or roll back if anything failed. */
ackline_status akl_transaction_end(akl_transaction *transaction);

/** Returns how many rows it changed. */
uint64_t akl_transaction_run(akl_transaction *transaction, akl_sql_call call);

/** The first `count` columns of the result's only row; zeros if there is none. */
void akl_transaction_read_numbers(akl_transaction *transaction, akl_sql_call call, int64_t *numbers,
                                  size_t count);
int64_t akl_transaction_read_number(akl_transaction *transaction, akl_sql_call call);

/** Zeroed memory for ackline_engine_release; or NULL, and the transaction has failed. */
void *akl_transaction_allocate(akl_transaction *transaction, size_t size);

/** One statement in a transaction of its own. `changed` may be NULL. */
ackline_status akl_sql_run_alone(akl_sql_store *store, akl_sql_access access, akl_sql_call call,
                                 uint64_t *changed);

/* The members of an akl_sql_call that give its parameters. */
#define AKL_VALUES(...)                                                                            \
    .values = (akl_sql_value[]){__VA_ARGS__},                                                      \
    .value_count = sizeof((akl_sql_value[]){__VA_ARGS__}) / sizeof(akl_sql_value)

static inline akl_sql_value akl_integer(uint64_t number)
{
    return (akl_sql_value){.type = AKL_SQL_INTEGER,
                           .number = number > INT64_MAX ? INT64_MAX : (int64_t)number};
}

static inline akl_sql_value akl_time(uint64_t unix_ns)
{
    return (akl_sql_value){.type = AKL_SQL_TIME, .number = (int64_t)(unix_ns / 1000)};
}

/* Another program may have stored any time at all. */
static inline uint64_t akl_ns_from_us(int64_t unix_us)
{
    const int64_t latest_us = INT64_MAX / 1000;
    return unix_us < 0 ? 0 : (uint64_t)(unix_us > latest_us ? latest_us : unix_us) * 1000;
}

static inline akl_sql_value akl_name(const char *name)
{
    return (akl_sql_value){.type = AKL_SQL_NAME, .bytes = ackline_text(name)};
}

static inline akl_sql_value akl_string(ackline_bytes bytes)
{
    return (akl_sql_value){.type = AKL_SQL_STRING, .bytes = bytes};
}

static inline akl_sql_value akl_blob(ackline_bytes bytes)
{
    return (akl_sql_value){.type = AKL_SQL_BLOB, .bytes = bytes};
}

#endif

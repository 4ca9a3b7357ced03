#include "engine/outbox/stores/sql/transaction.h"

#include <string.h>

akl_transaction akl_transaction_begin(akl_sql_store *store, akl_sql_access access)
{
    akl_transaction transaction = {.store = store};
    transaction.status = store->driver->begin(store, access, &transaction.connection);
    return transaction;
}

ackline_status akl_transaction_end(akl_transaction *transaction)
{
    if (transaction->connection) {
        bool commit = transaction->status == ACKLINE_OK;
        ackline_status ended = transaction->store->driver->end(transaction->connection, commit);
        if (commit)
            transaction->status = ended;
        transaction->connection = NULL;
    }
    return transaction->status;
}

uint64_t akl_transaction_run(akl_transaction *transaction, akl_sql_call call)
{
    const akl_sql_driver *driver = transaction->store->driver;
    bool empty_batch = call.describe && call.item_count == 0;
    if (transaction->status != ACKLINE_OK || empty_batch || !akl_sql_text(driver, call.statement))
        return 0;
    transaction->status = driver->run(transaction->connection, &call);
    return call.changed;
}

typedef struct number_list {
    int64_t *numbers;
    size_t count;
} number_list;

static bool keep_numbers(const akl_sql_value *columns, void *user)
{
    number_list *list = user;
    for (size_t i = 0; i < list->count; i++)
        list->numbers[i] = columns[i].number;
    return false;
}

void akl_transaction_read_numbers(akl_transaction *transaction, akl_sql_call call, int64_t *numbers,
                                  size_t count)
{
    memset(numbers, 0, count * sizeof *numbers);
    number_list list = {numbers, count};
    call.visit = keep_numbers;
    call.user = &list;
    akl_transaction_run(transaction, call);
}

int64_t akl_transaction_read_number(akl_transaction *transaction, akl_sql_call call)
{
    int64_t number;
    akl_transaction_read_numbers(transaction, call, &number, 1);
    return number;
}

void *akl_transaction_allocate(akl_transaction *transaction, size_t size)
{
    if (transaction->status != ACKLINE_OK)
        return NULL;
    void *memory = akl_sql_allocate(transaction->store, size);
    if (!memory)
        transaction->status = ACKLINE_STORE;
    return memory;
}

ackline_status akl_sql_run_alone(akl_sql_store *store, akl_sql_access access, akl_sql_call call,
                                 uint64_t *changed)
{
    akl_transaction transaction = akl_transaction_begin(store, access);
    uint64_t count = akl_transaction_run(&transaction, call);
    ackline_status status = akl_transaction_end(&transaction);
    if (changed)
        *changed = status == ACKLINE_OK ? count : 0;
    return status;
}

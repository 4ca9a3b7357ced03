/* Results that outlive their transaction, so that a slow visitor holds no snapshot. */
#include "engine/outbox/stores/sql/methods.h"

#include <ackline/extension.h>
#include <string.h>

typedef struct akl_sql_buffered_row {
    struct akl_sql_buffered_row *next;
    akl_sql_value columns[]; /* then their bytes, each followed by a NUL */
} buffered_row;

typedef struct filling {
    akl_sql_buffer *buffer;
    size_t limit_bytes;
} filling;

static bool copy_row(const akl_sql_value *columns, void *user)
{
    const filling *self = user;
    akl_sql_buffer *buffer = self->buffer;
    size_t size = sizeof(buffered_row) + buffer->width * sizeof *columns;
    for (size_t i = 0; i < buffer->width; i++)
        size += columns[i].bytes.size + 1;
    buffered_row *row = akl_sql_allocate(buffer->store, size);
    buffer->is_out_of_memory = !row;
    if (!row)
        return false;

    char *cursor = (char *)(row->columns + buffer->width);
    for (size_t i = 0; i < buffer->width; i++) {
        row->columns[i] = columns[i];
        row->columns[i].bytes.data = cursor;
        if (columns[i].bytes.size)
            memcpy(cursor, columns[i].bytes.data, columns[i].bytes.size);
        cursor += columns[i].bytes.size + 1;
    }
    *(buffer->first ? &buffer->last->next : &buffer->first) = row;
    buffer->last = row;
    buffer->rows++;
    buffer->bytes += size;
    return buffer->bytes < self->limit_bytes;
}

void akl_sql_buffer_fill(akl_sql_buffer *buffer, akl_transaction *transaction, akl_sql_call call,
                         size_t limit_bytes)
{
    filling self = {buffer, limit_bytes};
    call.visit = copy_row;
    call.user = &self;
    akl_transaction_run(transaction, call);
    if (buffer->is_out_of_memory)
        transaction->status = ACKLINE_STORE;
}

void akl_sql_buffer_drain(akl_sql_buffer *buffer,
                          bool (*visit)(const akl_sql_value *columns, void *user), void *user)
{
    for (buffered_row *row; (row = buffer->first);) {
        buffer->first = row->next;
        if (visit && !visit(row->columns, user))
            visit = NULL;
        ackline_engine_release(buffer->store->engine, row);
    }
}

ackline_status akl_sql_end_and_visit(akl_transaction *transaction, akl_sql_call call, size_t width)
{
    akl_sql_buffer buffer = {.store = transaction->store, .width = width};
    akl_sql_buffer_fill(&buffer, transaction, call, SIZE_MAX);
    ackline_status status = akl_transaction_end(transaction);
    akl_sql_buffer_drain(&buffer, status == ACKLINE_OK ? call.visit : NULL, call.user);
    return status;
}

/*
 * Adopting: giving an id and a partition to the rows that other programs inserted.
 *
 * The id is that of the header MessageId. A row that has none, or whose header repeats a stored id,
 * gets a stand-in (see row.h), so that the unique index never refuses a row that is already stored.
 */
#include "engine/outbox/stores/sql/methods.h"

#include "engine/base/headers.h"
#include "engine/outbox/row.h"
#include "engine/outbox/stores/sql/attributes.h"

typedef struct adoptee {
    uint64_t sequence;
    uint32_t partition;
    bool has_key;
    uint8_t header_id_size;
    char header_id[ACKLINE_MAX_ID_BYTES];
    char stand_in[AKL_UUID_LENGTH + 1];
} adoptee;

typedef struct adoption {
    adoptee *rows;
    adoptee **named; /* those with an id header, once for each value */
    bool *took_id;   /* for each of those */
    size_t count, named_count;
    uint64_t bytes, limit_bytes;
} adoption;

static ackline_bytes header_id_of(const adoptee *row)
{
    return (ackline_bytes){row->header_id, row->header_id_size};
}

/* No bytes if there is none that an id could hold. */
static ackline_bytes find_id_header(ackline_bytes stored)
{
    ackline_row row = {.headers = stored};
    ackline_bytes name, value;
    size_t at = 0;

    akl_sql_take_attributes(&row);
    while (akl_read_netstring(row.headers, &at, &name) &&
           akl_read_netstring(row.headers, &at, &value))
        if (value.size && akl_bytes_equal(name, ackline_text(AKL_DEFAULT_ID_HEADER)))
            return value.size <= ACKLINE_MAX_ID_BYTES ? value : (ackline_bytes){0};
    return (ackline_bytes){0};
}

static void note_header_id(adoption *self, adoptee *row, ackline_bytes id)
{
    for (size_t i = 0; i < self->named_count; i++)
        if (akl_bytes_equal(header_id_of(self->named[i]), id))
            return;
    memcpy(row->header_id, id.data, id.size);
    row->header_id_size = (uint8_t)id.size;
    self->named[self->named_count++] = row;
}

static bool place_adoptee(const akl_sql_value *columns, void *user)
{
    adoption *self = user;
    adoptee *row = &self->rows[self->count++];
    ackline_bytes key = columns[1].bytes, id = columns[2].bytes, headers = columns[3].bytes;

    row->sequence = (uint64_t)columns[0].number;
    row->has_key = key.size;
    if (!id.size) {
        const ackline_bytes from_header = find_id_header(headers);
        if (from_header.size)
            note_header_id(self, row, from_header);
        ackline_uuid7(row->stand_in);
        akl_row_mark_stand_in(row->stand_in, row->sequence);
        id = ackline_text(row->stand_in);
    }
    row->partition = ackline_store_partition(key, id);
    self->bytes += AKL_SQL_ROW_OVERHEAD_BYTES + headers.size + (uint64_t)columns[4].number;
    return self->bytes < self->limit_bytes;
}

static size_t describe_header_id(size_t item, akl_sql_value *values, void *user)
{
    const adoptee *row = ((const adoption *)user)->named[item];
    values[0] = akl_integer(row->sequence);
    values[1] = akl_string(header_id_of(row));
    return 2;
}

static size_t describe_adoptee(size_t item, akl_sql_value *values, void *user)
{
    const adoptee *row = &((const adoption *)user)->rows[item];
    values[0] = akl_integer(row->sequence);
    values[1] = akl_integer(row->partition);
    values[2] = akl_string(ackline_text(row->stand_in));
    return 3;
}

static void take_header_ids(adoption *self, akl_transaction *transaction, const char *destination)
{
    akl_transaction_run(
        transaction, (akl_sql_call){AKL_SQL_TAKE_ID, AKL_VALUES(akl_name(destination)),
                                    .describe = describe_header_id, .item_count = self->named_count,
                                    .item_changed = self->took_id, .user = self});
    for (size_t i = 0; i < self->named_count; i++) {
        adoptee *row = self->named[i];
        if (self->took_id[i] && !row->has_key)
            row->partition = ackline_store_partition((ackline_bytes){0}, header_id_of(row));
    }
}

bool akl_sql_adopt(akl_transaction *transaction, const char *destination,
                   const ackline_fetch *fetch)
{
    const akl_sql_store *store = transaction->store;
    adoption self = {.limit_bytes = fetch->limit_bytes};

    if (transaction->status == ACKLINE_OK && store->driver->adoption_bytes) {
        const uint64_t room = store->driver->adoption_bytes(transaction->connection);
        if (!room)
            return false;
        self.limit_bytes = akl_least(self.limit_bytes, room);
    }
    self.rows = akl_transaction_allocate(
        transaction, fetch->limit * (sizeof(adoptee) + sizeof(adoptee *) + sizeof(bool)));
    if (!self.rows)
        return true;
    self.named = (adoptee **)(self.rows + fetch->limit);
    self.took_id = (bool *)(self.named + fetch->limit);

    akl_transaction_run(transaction,
                        (akl_sql_call){AKL_SQL_READ_UNADOPTED,
                                       AKL_VALUES(akl_name(destination), akl_integer(fetch->limit)),
                                       .visit = place_adoptee, .user = &self});
    take_header_ids(&self, transaction, destination);
    akl_transaction_run(transaction,
                        (akl_sql_call){AKL_SQL_ADOPT, AKL_VALUES(akl_time(fetch->now_unix_ns)),
                                       .describe = describe_adoptee, .item_count = self.count,
                                       .user = &self});
    ackline_engine_release(store->engine, self.rows);
    return true;
}

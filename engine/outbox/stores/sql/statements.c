/* The statements that every database spells alike, and the columns of a row. */
#include "engine/outbox/stores/sql/attributes.h"
#include "engine/outbox/stores/sql/methods.h"

static const char *const common_texts[AKL_SQL_STATEMENTS] = {
    [AKL_SQL_READ_VERSION] = "SELECT version, oldest_usable_version FROM ackline_schema",

    [AKL_SQL_RENEW_INSTANCE] =
        "INSERT INTO ackline_instances (destination, instance, expires_at) VALUES ($1, $2, $3) "
        "ON CONFLICT (destination, instance) DO UPDATE SET expires_at = excluded.expires_at",

    [AKL_SQL_FORGET_INSTANCES] =
        "DELETE FROM ackline_instances WHERE destination = $1 AND expires_at <= $2",

    [AKL_SQL_READ_INSTANCES] =
        "SELECT instance, expires_at FROM ackline_instances WHERE destination = $1",

    [AKL_SQL_READ_PARTITIONS] =
        "SELECT partition, epoch, instance = $2, instance IN ("
        "    SELECT instance FROM ackline_instances WHERE destination = $1 AND expires_at > $3) "
        "FROM ackline_partitions WHERE destination = $1",

    [AKL_SQL_READ_OWNERS] = "SELECT destination, partition, instance, epoch, expires_at "
                            "FROM ackline_partitions JOIN ackline_instances "
                            "USING (destination, instance) "
                            "WHERE expires_at > $1 ORDER BY destination, partition",
};

const char *akl_sql_text(const akl_sql_driver *driver, akl_sql_statement statement)
{
    return driver->texts[statement] ? driver->texts[statement] : common_texts[statement];
}

ackline_row akl_sql_row(const akl_sql_value *columns)
{
    ackline_row row = {.struct_size = sizeof(ackline_row),
                       .sequence = (uint64_t)columns[0].number,
                       .state = (ackline_row_state)columns[1].number,
                       .destination = columns[2].bytes.data,
                       .id = columns[3].bytes,
                       .topic = columns[4].bytes,
                       .key = columns[5].bytes,
                       .type = columns[6].bytes,
                       .body = columns[7].bytes,
                       .headers = columns[8].bytes,
                       .context = columns[9].bytes,
                       .reason = columns[10].bytes,
                       .created_unix_ns = akl_ns_from_us(columns[11].number),
                       .due_unix_ns = akl_ns_from_us(columns[12].number),
                       .partition = (uint32_t)columns[13].number,
                       .attempts = (uint32_t)columns[14].number,
                       .crashes = (uint32_t)columns[15].number,
                       .claim = (uint32_t)columns[16].number};
    akl_sql_take_attributes(&row);
    return row;
}

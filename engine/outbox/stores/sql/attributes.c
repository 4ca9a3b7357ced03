#include "engine/outbox/stores/sql/attributes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "engine/outbox/row.h"

#define TOMBSTONE "tombstone;"
#define PARTITION "partition="
#define TIMESTAMP "timestamp_ns="
#define AMQP "amqp;"

static bool has_amqp_header(ackline_bytes headers)
{
    static const char prefix[] = "amqp.";
    ackline_bytes name, value;

    for (size_t at = 0;
         akl_read_netstring(headers, &at, &name) && akl_read_netstring(headers, &at, &value);)
        if (name.size >= strlen(prefix) && memcmp(name.data, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

static size_t write_text(const ackline_row *row, bool is_amqp, char out[AKL_SQL_ATTRIBUTES_SIZE])
{
    const size_t room = AKL_SQL_ATTRIBUTES_SIZE;
    size_t size = 0;

    if (row->message_flags & ACKLINE_MESSAGE_TOMBSTONE)
        size += (size_t)snprintf(out, room, TOMBSTONE);
    if (row->message_flags & ACKLINE_MESSAGE_PARTITION)
        size += (size_t)snprintf(out + size, room - size, PARTITION "%" PRId64 ";",
                                 row->message_partition);
    if (row->timestamp_unix_ns)
        size += (size_t)snprintf(out + size, room - size, TIMESTAMP "%" PRIu64 ";",
                                 row->timestamp_unix_ns);
    if (is_amqp)
        size += (size_t)snprintf(out + size, room - size, AMQP);
    return size;
}

size_t akl_sql_write_attributes(const ackline_row *row, char out[AKL_SQL_ATTRIBUTES_SIZE])
{
    return write_text(row, has_amqp_header(row->headers), out);
}

static bool skip(char **at, const char *word)
{
    const bool is_there = strncmp(*at, word, strlen(word)) == 0;
    if (is_there)
        *at += strlen(word);
    return is_there;
}

void akl_sql_take_attributes(ackline_row *row)
{
    const char *stored = row->headers.data;
    if (!row->headers.size || (*stored >= '0' && *stored <= '9'))
        return;

    char text[AKL_SQL_ATTRIBUTES_SIZE] = "", *at = text;
    ackline_row read = *row;
    memcpy(text, stored, row->headers.size < sizeof text ? row->headers.size : sizeof text - 1);
    if (skip(&at, TOMBSTONE))
        read.message_flags |= ACKLINE_MESSAGE_TOMBSTONE;
    if (skip(&at, PARTITION)) {
        read.message_flags |= ACKLINE_MESSAGE_PARTITION;
        read.message_partition = strtoimax(at, &at, 10);
        skip(&at, ";");
    }
    if (skip(&at, TIMESTAMP)) {
        read.timestamp_unix_ns = strtoumax(at, &at, 10);
        skip(&at, ";");
    }
    const bool is_amqp = skip(&at, AMQP);

    /* Writing them again finds an overflow, a missing digit and the like. */
    const size_t size = write_text(&read, is_amqp, text);
    if (size <= row->headers.size && memcmp(text, stored, size) == 0) {
        read.headers = (ackline_bytes){stored + size, row->headers.size - size};
        *row = read;
    }
}

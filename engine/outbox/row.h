/* Reading a row that was built against an earlier ackline_row. */
#ifndef ACKLINE_ENGINE_OUTBOX_ROW_H
#define ACKLINE_ENGINE_OUTBOX_ROW_H

#include <ackline/store.h>
#include <string.h>

/* The fields that it lacks read as zero. */
static inline ackline_row akl_row_read(const ackline_row *given, uint32_t store_flags)
{
    /* An older store may pass on the `struct_size` of a row that it has copied only in part. */
    const bool is_whole =
        store_flags & ACKLINE_STORE_WHOLE_MESSAGES && given->struct_size >= sizeof *given;
    ackline_row row = {0};

    memcpy(&row, given, is_whole ? sizeof row : offsetof(ackline_row, message_flags));
    row.struct_size = sizeof row;
    return row;
}

/* Whether two rows agree on being tombstones, and on their partitions at the broker. */
static inline bool akl_row_same_attributes(const ackline_row *a, const ackline_row *b)
{
    return a->message_flags == b->message_flags && a->message_partition == b->message_partition;
}

#endif

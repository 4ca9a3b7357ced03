/* What the outbox and its stores both need to read a row. All inline, for the stores' libraries. */
#ifndef ACKLINE_ENGINE_OUTBOX_ROW_H
#define ACKLINE_ENGINE_OUTBOX_ROW_H

#include <ackline/store.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The fields that an earlier ackline_row lacks read as zero. */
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

static inline bool akl_read_netstring(ackline_bytes text, size_t *position, ackline_bytes *out)
{
    const char *characters = text.data;
    size_t at = *position, size = 0;

    for (; at < text.size && characters[at] >= '0' && characters[at] <= '9'; at++) {
        size = size * 10 + (size_t)(characters[at] - '0');
        if (size > text.size)
            return false;
    }
    if (at == *position || text.size - at < size + 2 || characters[at] != ':' ||
        characters[at + 1 + size] != ',')
        return false;
    *out = (ackline_bytes){characters + at + 1, size};
    *position = at + size + 2;
    return true;
}

/*
 * A row that came with no id is given a *stand-in*: a UUIDv7 whose last digits follow from its
 * sequence. By those a relay knows that an id header may take its place.
 */
#define AKL_UUID_LENGTH 36
#define AKL_STAND_IN_DIGITS 8

static inline void akl_row_mark_stand_in(char id[AKL_UUID_LENGTH + 1], uint64_t sequence)
{
    const uint32_t mixed = (uint32_t)(sequence * UINT64_C(0x9e3779b97f4a7c15) >> 32);
    snprintf(id + AKL_UUID_LENGTH - AKL_STAND_IN_DIGITS, AKL_STAND_IN_DIGITS + 1, "%08" PRIx32,
             mixed);
}

static inline bool akl_row_has_stand_in(const ackline_row *row)
{
    char marked[AKL_UUID_LENGTH + 1];

    if (row->id.size != AKL_UUID_LENGTH)
        return false;
    memcpy(marked, row->id.data, AKL_UUID_LENGTH);
    akl_row_mark_stand_in(marked, row->sequence);
    return memcmp(marked, row->id.data, AKL_UUID_LENGTH) == 0;
}

#endif

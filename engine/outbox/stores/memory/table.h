/* The memory store's rows and their indexes. The caller holds the store's lock. */
#ifndef ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_TABLE_H
#define ACKLINE_ENGINE_OUTBOX_STORES_MEMORY_TABLE_H

#include "engine/outbox/stores/memory/tree.h"

#include <ackline/store.h>

#include "engine/base/bytes.h"

typedef enum akl_index {
    AKL_BY_SEQUENCE,
    AKL_BY_ID,    /* id, destination, sequence */
    AKL_BY_STATE, /* destination, state, then due time or topic if the state waits on it, sequence
                   */
    AKL_BY_KEY,   /* destination, key, state, sequence; only rows that might block a key */
    AKL_INDEXES,
} akl_index;

/** Equal destinations are the same pointer. */
typedef struct akl_entry {
    akl_tree_node links[AKL_INDEXES];
    ackline_row row;
    char bytes[]; /* all but the reason, which is a block of its own */
} akl_entry;

typedef struct akl_table {
    akl_tree indexes[AKL_INDEXES];
} akl_table;

void akl_table_init(akl_table *table);
void akl_table_insert(akl_table *table, akl_entry *entry);
void akl_table_remove(akl_table *table, akl_entry *entry);
void akl_table_move(akl_table *table, akl_entry *entry, ackline_row_state state, uint64_t due_ns);

/** The first entry that sorts after `probe`, or NULL. Sequence zero sorts before any entry's. */
akl_entry *akl_table_after(const akl_table *table, akl_index index, const ackline_row *probe);

/** The first entry after `probe` that has its destination and state, or NULL. */
akl_entry *akl_table_next_in_state(const akl_table *table, const ackline_row *probe);

/** The oldest entry in `state` that has the destination and key of `row`, or NULL. */
akl_entry *akl_table_first_of_key(const akl_table *table, const ackline_row *row,
                                  ackline_row_state state);

#endif

#include "engine/outbox/stores/memory/table.h"

#include <string.h>

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static akl_entry *entry_of(const akl_tree_node *node, akl_index index)
{
    return (akl_entry *)(node - index);
}

static int compare_destinations(const ackline_row *a, const ackline_row *b)
{
    return compare_numbers((uintptr_t)a->destination, (uintptr_t)b->destination);
}

static int or_by_sequence(int order, const ackline_row *a, const ackline_row *b)
{
    return order ? order : compare_numbers(a->sequence, b->sequence);
}

static int by_sequence(const akl_tree_node *left, const akl_tree_node *right)
{
    return or_by_sequence(0, &entry_of(left, AKL_BY_SEQUENCE)->row,
                          &entry_of(right, AKL_BY_SEQUENCE)->row);
}

static int by_id(const akl_tree_node *left, const akl_tree_node *right)
{
    const ackline_row *a = &entry_of(left, AKL_BY_ID)->row, *b = &entry_of(right, AKL_BY_ID)->row;
    int order = akl_bytes_compare(a->id, b->id);
    return or_by_sequence(order ? order : compare_destinations(a, b), a, b);
}

static int by_state(const akl_tree_node *left, const akl_tree_node *right)
{
    const ackline_row *a = &entry_of(left, AKL_BY_STATE)->row;
    const ackline_row *b = &entry_of(right, AKL_BY_STATE)->row;
    int order = compare_destinations(a, b);
    if (!order)
        order = compare_numbers(a->state, b->state);
    if (order)
        return order;
    switch (a->state) {
    case ACKLINE_ROW_WAITING:
    case ACKLINE_ROW_HELD:
    case ACKLINE_ROW_COMPLETED:
        return or_by_sequence(compare_numbers(a->due_unix_ns, b->due_unix_ns), a, b);
    case ACKLINE_ROW_TRIPPED:
        return or_by_sequence(akl_bytes_compare(a->topic, b->topic), a, b);
    default:
        return or_by_sequence(0, a, b);
    }
}

static int by_key(const akl_tree_node *left, const akl_tree_node *right)
{
    const ackline_row *a = &entry_of(left, AKL_BY_KEY)->row, *b = &entry_of(right, AKL_BY_KEY)->row;
    int order = compare_destinations(a, b);
    if (!order)
        order = akl_bytes_compare(a->key, b->key);
    return or_by_sequence(order ? order : compare_numbers(a->state, b->state), a, b);
}

void akl_table_init(akl_table *table)
{
    *table = (akl_table){{[AKL_BY_SEQUENCE] = {.compare = by_sequence},
                          [AKL_BY_ID] = {.compare = by_id},
                          [AKL_BY_STATE] = {.compare = by_state},
                          [AKL_BY_KEY] = {.compare = by_key}}};
}

static void for_indexes_from(akl_index first, akl_table *table, akl_entry *entry,
                             void (*change)(akl_tree *tree, akl_tree_node *node))
{
    const ackline_row *row = &entry->row;
    bool might_block =
        row->key.size && row->state != ACKLINE_ROW_READY && row->state != ACKLINE_ROW_COMPLETED;
    for (size_t index = first; index < AKL_INDEXES; index++)
        if (index != AKL_BY_KEY || might_block)
            change(&table->indexes[index], &entry->links[index]);
}

void akl_table_insert(akl_table *table, akl_entry *entry)
{
    for_indexes_from(AKL_BY_SEQUENCE, table, entry, akl_tree_insert);
}

void akl_table_remove(akl_table *table, akl_entry *entry)
{
    for_indexes_from(AKL_BY_SEQUENCE, table, entry, akl_tree_remove);
}

void akl_table_move(akl_table *table, akl_entry *entry, ackline_row_state state, uint64_t due_ns)
{
    for_indexes_from(AKL_BY_STATE, table, entry, akl_tree_remove);
    entry->row.state = state;
    entry->row.due_unix_ns = due_ns;
    for_indexes_from(AKL_BY_STATE, table, entry, akl_tree_insert);
}

akl_entry *akl_table_after(const akl_table *table, akl_index index, const ackline_row *probe)
{
    akl_entry place = {.row = *probe};
    akl_tree_node *node = akl_tree_after(&table->indexes[index], &place.links[index]);
    return node ? entry_of(node, index) : NULL;
}

static bool same_state(const akl_entry *entry, const ackline_row *row)
{
    return entry && entry->row.destination == row->destination && entry->row.state == row->state;
}

akl_entry *akl_table_next_in_state(const akl_table *table, const ackline_row *probe)
{
    akl_entry *entry = akl_table_after(table, AKL_BY_STATE, probe);
    return same_state(entry, probe) ? entry : NULL;
}

akl_entry *akl_table_first_of_key(const akl_table *table, const ackline_row *row,
                                  ackline_row_state state)
{
    if (!table->indexes[AKL_BY_KEY].root)
        return NULL;
    ackline_row probe = {.destination = row->destination, .key = row->key, .state = state};
    akl_entry *entry = akl_table_after(table, AKL_BY_KEY, &probe);
    return same_state(entry, &probe) && akl_bytes_compare(entry->row.key, row->key) == 0 ? entry
                                                                                         : NULL;
}

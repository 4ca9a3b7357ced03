/* The memory store's life cycle, and the calls that add and settle rows. */
#include "engine/outbox/stores/memory/store.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/outbox/row.h"

ackline_status akl_memory_exhausted(void)
{
    return ackline_set_error(ACKLINE_STORE, "the memory store is out of memory");
}

static void *allocate_zeroed(akl_memory_store *store, size_t size)
{
    void *memory = ackline_engine_allocate(store->engine, size ? size : 1);
    return memory ? memset(memory, 0, size) : NULL;
}

static void free_entry(akl_memory_store *store, akl_entry *entry)
{
    ackline_engine_release(store->engine, (void *)entry->row.reason.data);
    ackline_engine_release(store->engine, entry);
}

void akl_memory_delete(akl_memory_store *store, akl_entry *entry)
{
    akl_table_remove(&store->table, entry);
    free_entry(store, entry);
}

akl_entry *akl_memory_first(akl_memory_store *store, const char *destination,
                            ackline_row_state state)
{
    return akl_table_next_in_state(&store->table,
                                   &(ackline_row){.destination = destination, .state = state});
}

void akl_memory_advance(akl_memory_store *store, const ackline_row *row)
{
    akl_entry *next = akl_table_first_of_key(&store->table, row, ACKLINE_ROW_BEHIND);
    if (next)
        akl_table_move(&store->table, next, ACKLINE_ROW_READY, next->row.due_unix_ns);
}

akl_entry *akl_memory_copy(akl_memory_store *store, const ackline_row *given)
{
    size_t size = sizeof(akl_entry) + given->id.size + given->topic.size + given->key.size +
                  given->type.size + given->body.size + given->headers.size + given->context.size +
                  given->reason.size;
    akl_entry *entry = ackline_engine_allocate(store->engine, size);
    if (!entry)
        return NULL;

    ackline_row *row = &entry->row;
    *row = *given;
    ackline_bytes *fields[] = {&row->id,      &row->topic,   &row->key,    &row->type, &row->body,
                               &row->headers, &row->context, &row->reason, NULL};
    char *end = entry->bytes;
    for (ackline_bytes **field = fields; *field; field++) {
        if ((*field)->size)
            memcpy(end, (*field)->data, (*field)->size);
        (*field)->data = end;
        end += (*field)->size;
    }
    return entry;
}

static akl_entry *new_entry(akl_memory_store *store, const ackline_row *given)
{
    akl_memory_destination *destination =
        akl_memory_destination_find(store, given->destination, true);
    ackline_row row = akl_row_read(given, store->interface.flags);
    row.attempts = row.crashes = row.claim = 0;
    row.reason = (ackline_bytes){0};
    row.unreadable = NULL;
    akl_entry *entry = destination ? akl_memory_copy(store, &row) : NULL;
    if (entry) {
        entry->row.destination = destination->name;
        entry->row.reason.data = NULL;
    }
    return entry;
}

/* The stored row with this one's destination and id, or NULL. */
static const ackline_row *find_stored(akl_memory_store *store, const ackline_row *row)
{
    ackline_row probe = {.id = row->id, .destination = row->destination};
    akl_entry *found = akl_table_after(&store->table, AKL_BY_ID, &probe);
    bool is_same = found && found->row.destination == row->destination &&
                   akl_bytes_equal(found->row.id, row->id);
    return is_same ? &found->row : NULL;
}

static bool is_same_message(const ackline_row *a, const ackline_row *b)
{
    return akl_bytes_equal(a->topic, b->topic) && akl_bytes_equal(a->key, b->key) &&
           akl_bytes_equal(a->type, b->type) && akl_bytes_equal(a->body, b->body) &&
           akl_row_same_attributes(a, b);
}

static void delete_after(akl_memory_store *store, uint64_t sequence)
{
    ackline_row probe = {.sequence = sequence};
    for (akl_entry *entry; (entry = akl_table_after(&store->table, AKL_BY_SEQUENCE, &probe));)
        akl_memory_delete(store, entry);
}

static ackline_status append(const ackline_row *const *rows, size_t count, bool *duplicate,
                             void *transaction, void *state)
{
    akl_memory_store *store = state;
    if (transaction)
        return ackline_set_error(ACKLINE_INVALID, "the memory store has no transactions to join");

    ackline_status status = ACKLINE_OK;
    pthread_mutex_lock(&store->lock);
    uint64_t last_before = store->last_sequence;
    for (size_t i = 0; i < count; i++) {
        akl_entry *entry = new_entry(store, rows[i]);
        if (!entry) {
            status = akl_memory_exhausted();
            break;
        }
        const ackline_row *stored = find_stored(store, &entry->row);
        if (!stored) {
            entry->row.sequence = ++store->last_sequence;
            akl_table_insert(&store->table, entry);
            continue;
        }
        bool differs = !is_same_message(stored, &entry->row);
        if (differs && status == ACKLINE_OK) {
            memset(duplicate, 0, i * sizeof *duplicate);
            status = ACKLINE_CONFLICT;
        }
        duplicate[i] = differs || status == ACKLINE_OK;
        free_entry(store, entry);
    }
    if (status != ACKLINE_OK)
        delete_after(store, last_before);
    pthread_mutex_unlock(&store->lock);
    return status;
}

static void free_reasons(akl_memory_store *store, void **reasons, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ackline_engine_release(store->engine, reasons[i]);
    ackline_engine_release(store->engine, reasons);
}

/* Made before any row changes, so that a write cannot fail halfway. */
static void **copy_reasons(akl_memory_store *store, const ackline_row_update *const *updates,
                           size_t count)
{
    void **reasons = allocate_zeroed(store, count * sizeof(void *));
    for (size_t i = 0; reasons && i < count; i++) {
        ackline_bytes reason = updates[i]->reason;
        if (!reason.size)
            continue;
        reasons[i] = ackline_engine_allocate(store->engine, reason.size);
        if (!reasons[i]) {
            free_reasons(store, reasons, i);
            return NULL;
        }
        memcpy(reasons[i], reason.data, reason.size);
    }
    return reasons;
}

/* Swaps `*reason`, if there is one, with the row's. */
static void apply(akl_memory_store *store, akl_entry *entry, const ackline_row_update *update,
                  void **reason)
{
    if (ackline_row_update_deletes(update)) {
        akl_memory_delete(store, entry);
        return;
    }
    akl_table_move(&store->table, entry, update->state, update->due_unix_ns);
    entry->row.attempts = update->attempts;
    entry->row.crashes = update->crashes;
    entry->row.claim = update->claim;
    if (*reason) {
        void *old = (void *)entry->row.reason.data;
        entry->row.reason = (ackline_bytes){*reason, update->reason.size};
        *reason = old;
    }
}

/* NULL unless the row is READY and inside the fence. */
static akl_entry *find_writable(akl_memory_store *store, const char *destination,
                                const bool *inside, uint64_t sequence)
{
    ackline_row before = {.destination = destination, .sequence = sequence - 1};
    akl_entry *entry = akl_table_next_in_state(&store->table, &before);
    return entry && entry->row.sequence == sequence && inside[entry->row.partition] ? entry : NULL;
}

static bool can_wait_for(akl_memory_store *store, const ackline_fence *fence,
                         const ackline_row *row, uint64_t blocker)
{
    const akl_entry *found =
        akl_table_after(&store->table, AKL_BY_SEQUENCE, &(ackline_row){.sequence = blocker - 1});
    return found && found->row.sequence == blocker && blocker < row->sequence &&
           found->row.destination == row->destination && row->key.size &&
           akl_bytes_compare(found->row.key, row->key) == 0 &&
           ackline_fence_awaitable_states(fence) & ACKLINE_ROWS(found->row.state);
}

static ackline_status write_rows(const ackline_fence *fence,
                                 const ackline_row_update *const *updates, size_t count,
                                 bool *applied, void *state)
{
    akl_memory_store *store = state;
    void **reasons = copy_reasons(store, updates, count);
    if (!reasons)
        return akl_memory_exhausted();

    pthread_mutex_lock(&store->lock);
    bool inside[ACKLINE_OUTBOX_PARTITIONS];
    const char *destination = akl_memory_fence(store, fence, inside);
    for (size_t i = 0; i < count; i++) {
        if (updates[i]->state != ACKLINE_ROW_BEHIND)
            continue;
        akl_entry *entry = find_writable(store, destination, inside, updates[i]->sequence);
        applied[i] = entry && can_wait_for(store, fence, &entry->row, updates[i]->blocker);
        if (applied[i])
            akl_table_move(&store->table, entry, ACKLINE_ROW_BEHIND, entry->row.due_unix_ns);
    }
    for (size_t i = 0; i < count; i++) {
        if (updates[i]->state == ACKLINE_ROW_BEHIND)
            continue;
        akl_entry *entry = find_writable(store, destination, inside, updates[i]->sequence);
        applied[i] = entry != NULL;
        if (applied[i])
            apply(store, entry, updates[i], &reasons[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (applied[i] && ackline_row_update_advances(fence, updates[i]))
            akl_memory_advance(store,
                               &(ackline_row){.destination = destination, .key = updates[i]->key});
    pthread_mutex_unlock(&store->lock);

    free_reasons(store, reasons, count);
    return ACKLINE_OK;
}

static void destroy(void *state)
{
    akl_memory_store *store = state;
    /* Another thread may have been halfway through a change when the process forked. */
    if (ackline_engine_check(store->engine) == ACKLINE_FORKED)
        return;
    delete_after(store, 0);
    akl_memory_free_destinations(store);
    pthread_mutex_destroy(&store->lock);
    ackline_engine_release(store->engine, store);
}

ackline_status ackline_memory_store_create(ackline_engine *engine, ackline_store **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;
    akl_memory_store *store = ackline_engine_allocate(engine, sizeof *store);
    if (!store)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the store");

    *store = (akl_memory_store){.interface = {.struct_size = sizeof store->interface,
                                              .flags = ACKLINE_STORE_WHOLE_MESSAGES,
                                              .system = "memory",
                                              .state = store,
                                              .append = append,
                                              .write = write_rows,
                                              .destroy = destroy},
                                .engine = engine};
    pthread_mutex_init(&store->lock, NULL);
    akl_table_init(&store->table);
    akl_memory_install_leases(&store->interface);
    akl_memory_install_sweeping(&store->interface);
    akl_memory_install_admin(&store->interface);
    *out = &store->interface;
    return ACKLINE_OK;
}

/* How the memory store finds rows that can go. */
#include "engine/outbox/stores/memory/store.h"

typedef struct sweep {
    akl_memory_store *store;
    const char *destination;
    bool inside[ACKLINE_OUTBOX_PARTITIONS];
} sweep;

static void begin_sweep(sweep *self, const ackline_fence *fence, akl_memory_store *store)
{
    pthread_mutex_lock(&store->lock);
    self->store = store;
    self->destination = akl_memory_fence(store, fence, self->inside);
}

static akl_entry *next_inside(const sweep *self, const ackline_row *after)
{
    akl_entry *entry = akl_table_next_in_state(&self->store->table, after);
    while (entry && !self->inside[entry->row.partition])
        entry = akl_table_next_in_state(&self->store->table, &entry->row);
    return entry;
}

static akl_entry *first_inside(const sweep *self, ackline_row_state state)
{
    return next_inside(self, &(ackline_row){.destination = self->destination, .state = state});
}

/* Returns the entry that followed it in its old state. */
static akl_entry *move_on(const sweep *self, akl_entry *entry, ackline_row_state state)
{
    akl_entry *next = next_inside(self, &entry->row);
    akl_table_move(&self->store->table, entry, state, entry->row.due_unix_ns);
    return next;
}

static void wake_due(const sweep *self, ackline_fetch *fetch)
{
    akl_entry *waiting = first_inside(self, ACKLINE_ROW_WAITING);
    akl_entry *held = first_inside(self, ACKLINE_ROW_HELD);
    for (uint32_t room = fetch->limit - fetch->limit / 2; waiting || held; room--) {
        bool held_first = !waiting || (held && held->row.due_unix_ns < waiting->row.due_unix_ns);
        akl_entry **earliest = held_first ? &held : &waiting;
        uint64_t due = (*earliest)->row.due_unix_ns;
        if (due > fetch->now_unix_ns || room == 0) {
            fetch->next_due_unix_ns = due ? due : 1;
            fetch->more = due <= fetch->now_unix_ns;
            return;
        }
        *earliest = move_on(self, *earliest, ACKLINE_ROW_READY);
    }
}

static bool is_blocked(const akl_table *table, const ackline_row *row, uint32_t blocking_states)
{
    for (ackline_row_state state = ACKLINE_ROW_WAITING; state <= ACKLINE_ROW_FAILED; state++) {
        if (!(blocking_states & ACKLINE_ROWS(state)))
            continue;
        const akl_entry *first = akl_table_first_of_key(table, row, state);
        if (first && first->row.sequence < row->sequence)
            return true;
    }
    return false;
}

static ackline_status fetch_rows(const ackline_fence *fence, ackline_fetch *fetch, void *state)
{
    sweep self;
    begin_sweep(&self, fence, state);
    wake_due(&self, fetch);

    size_t skipped = 0;
    uint64_t taken = 0, bytes = 0;
    for (akl_entry *entry = first_inside(&self, ACKLINE_ROW_READY); entry;) {
        const ackline_row *row = &entry->row;
        while (skipped < fetch->skip_count && fetch->skip[skipped] < row->sequence)
            skipped++;
        if (skipped < fetch->skip_count && fetch->skip[skipped] == row->sequence) {
            entry = next_inside(&self, row);
            continue;
        }
        if (is_blocked(&self.store->table, row, ackline_fence_blocking_states(fence))) {
            entry = move_on(&self, entry, ACKLINE_ROW_BEHIND);
        } else {
            fetch->visit(row, fetch->user);
            bytes += row->body.size;
            entry = next_inside(&self, row);
        }
        if (++taken == fetch->limit || bytes >= fetch->limit_bytes) {
            fetch->more |= entry != NULL;
            break;
        }
    }
    pthread_mutex_unlock(&self.store->lock);
    return ACKLINE_OK;
}

static ackline_status resume(const ackline_fence *fence, const ackline_bytes *topic, uint32_t limit,
                             uint64_t *changed, void *state)
{
    sweep self;
    begin_sweep(&self, fence, state);
    ackline_row start = {.destination = self.destination, .state = ACKLINE_ROW_HELD};
    if (topic) {
        start.state = ACKLINE_ROW_TRIPPED;
        start.topic = *topic;
    }
    akl_entry *entry = next_inside(&self, &start);
    for (*changed = 0; entry && *changed < limit; ++*changed) {
        if (topic && akl_bytes_compare(entry->row.topic, *topic) != 0)
            break;
        entry = move_on(&self, entry, ACKLINE_ROW_READY);
    }
    pthread_mutex_unlock(&self.store->lock);
    return ACKLINE_OK;
}

static ackline_status resume_retries(const ackline_fence *fence, uint64_t after_unix_ns,
                                     uint32_t limit, uint64_t *changed, void *state)
{
    sweep self;
    begin_sweep(&self, fence, state);
    akl_entry *entry = next_inside(&self, &(ackline_row){.destination = self.destination,
                                                         .state = ACKLINE_ROW_WAITING,
                                                         .due_unix_ns = after_unix_ns,
                                                         .sequence = UINT64_MAX});
    for (*changed = 0; entry && *changed < limit;) {
        bool is_retry = entry->row.attempts;
        *changed += is_retry;
        entry =
            is_retry ? move_on(&self, entry, ACKLINE_ROW_READY) : next_inside(&self, &entry->row);
    }
    pthread_mutex_unlock(&self.store->lock);
    return ACKLINE_OK;
}

static const char *as_rows_spell_it(akl_memory_store *store, const char *destination)
{
    akl_memory_destination *found = akl_memory_destination_find(store, destination, false);
    return found ? found->name : NULL;
}

static ackline_status tripped_topics(const char *destination, ackline_bytes after, uint32_t limit,
                                     void (*visit)(ackline_bytes topic, void *user), void *user,
                                     void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    ackline_row past = {.destination = as_rows_spell_it(store, destination),
                        .state = ACKLINE_ROW_TRIPPED,
                        .topic = after,
                        .sequence = UINT64_MAX};
    for (akl_entry *entry; limit && (entry = akl_table_next_in_state(&store->table, &past));
         limit--) {
        past.topic = entry->row.topic;
        visit(past.topic, user);
    }
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

static bool has_due(akl_memory_store *store, const char *destination, ackline_row_state state,
                    uint64_t now_unix_ns)
{
    const akl_entry *earliest = akl_memory_first(store, destination, state);
    return earliest && earliest->row.due_unix_ns <= now_unix_ns;
}

static ackline_status unserved(uint64_t now_unix_ns, uint64_t clock_unix_ns,
                               void (*visit)(const char *destination, void *user), void *user,
                               void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    for (akl_memory_destination *each = store->destinations; each; each = each->next)
        if (akl_memory_live_instances(each, clock_unix_ns) == 0 &&
            (akl_memory_first(store, each->name, ACKLINE_ROW_READY) ||
             has_due(store, each->name, ACKLINE_ROW_WAITING, now_unix_ns) ||
             has_due(store, each->name, ACKLINE_ROW_HELD, now_unix_ns)))
            visit(each->name, user);
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

static ackline_status deliverable(const char *destination, uint64_t now_unix_ns, bool *any,
                                  void *state)
{
    akl_memory_store *store = state;
    pthread_mutex_lock(&store->lock);
    const char *name = as_rows_spell_it(store, destination);
    *any = akl_memory_first(store, name, ACKLINE_ROW_READY) ||
           akl_memory_first(store, name, ACKLINE_ROW_TRIPPED);
    for (akl_entry *entry = akl_memory_first(store, name, ACKLINE_ROW_WAITING); entry && !*any;
         entry = akl_table_next_in_state(&store->table, &entry->row))
        *any = entry->row.due_unix_ns <= now_unix_ns || entry->row.attempts;
    pthread_mutex_unlock(&store->lock);
    return ACKLINE_OK;
}

void akl_memory_install_sweeping(ackline_store *interface)
{
    interface->fetch = fetch_rows;
    interface->resume = resume;
    interface->resume_retries = resume_retries;
    interface->tripped_topics = tripped_topics;
    interface->unserved = unserved;
    interface->deliverable = deliverable;
}

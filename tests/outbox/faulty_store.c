/* The fixture's store, with the faults of stage.h in front of it. */
#include <ackline/extension.h>

#include "faulty_store.h"

struct faults faults;

static ackline_status refuse(void)
{
    return ackline_set_error(ACKLINE_STORE, "the disk is full");
}

static void pass(_Atomic(gate *) *slot)
{
    gate *at = atomic_load(slot);
    if (at)
        gate_pass(at);
}

static void interrupt(bool is_interrupted, void *state)
{
    (void)state;
    faults.is_interrupted = is_interrupted;
    if (is_interrupted && faults.is_silent)
        gate_open(&faults.silent_gate);
}

static ackline_status await_interrupt(void)
{
    faults.silent_calls++;
    gate_pass(&faults.silent_gate);
    return ackline_set_error(ACKLINE_STORE, "interrupted");
}

static ackline_status backlog(void (*visit)(const ackline_backlog *backlog, void *user), void *user,
                              void *state)
{
    return faults.is_silent ? await_interrupt() : real_store->backlog(visit, user, state);
}

static ackline_status append(const ackline_row *const *rows, size_t count, bool *duplicate,
                             void *transaction, void *state)
{
    if (faults.is_silent)
        return await_interrupt();
    faults.appends++;
    pass(&faults.appends_gate);
    return faults.refuses_appends ? refuse()
                                  : real_store->append(rows, count, duplicate, transaction, state);
}

static void spoil_row(const ackline_row *row, void *user)
{
    const ackline_fetch *original = user;
    const char *unreadable_id = faults.unreadable_id;
    const char *uncommitted_id = faults.uncommitted_id;
    ackline_row shown = *row;

    if (uncommitted_id && bytes_are(row->id, uncommitted_id))
        return;
    if (unreadable_id && bytes_are(row->id, unreadable_id))
        shown = (ackline_row){.struct_size = sizeof shown,
                              .sequence = row->sequence,
                              .key = row->key,
                              .partition = row->partition,
                              .unreadable = "a column has the wrong type"};
    original->visit(&shown, original->user);
}

static ackline_status fetch_rows(const ackline_fence *fence, ackline_fetch *fetch, void *state)
{
    if (faults.refuses_fetches)
        return refuse();
    ackline_fetch wrapped = *fetch;
    wrapped.visit = spoil_row;
    wrapped.user = fetch;
    const ackline_status status = real_store->fetch(fence, &wrapped, state);
    fetch->more = wrapped.more;
    fetch->next_due_unix_ns = wrapped.next_due_unix_ns;
    return status;
}

static ackline_status write_rows(const ackline_fence *fence,
                                 const ackline_row_update *const *updates, size_t count,
                                 bool *applied, void *state)
{
    bool has_result = false;
    for (size_t i = 0; i < count; i++)
        has_result |= updates[i]->state != ACKLINE_ROW_READY;
    if (has_result)
        pass(&faults.results_gate);
    if (faults.is_cut_off || (has_result && faults.refuses_results))
        return refuse();
    const bool loses_reply = has_result && faults.loses_replies;
    const ackline_status status = real_store->write(fence, updates, count, applied, state);
    return loses_reply ? refuse() : status;
}

static ackline_status renew(ackline_lease *lease, void *state)
{
    if (faults.is_silent)
        return await_interrupt();
    return faults.is_cut_off ? refuse() : real_store->lease(lease, state);
}

static ackline_status deliverable(const char *destination, uint64_t now_unix_ns, bool *any,
                                  void *state)
{
    if (faults.is_silent)
        return await_interrupt();
    const ackline_status status = real_store->deliverable(destination, now_unix_ns, any, state);
    void (*after)(void) = atomic_exchange(&faults.after_deliverable, NULL);
    if (after)
        after();
    return status;
}

ackline_store faulty_store(void)
{
    ackline_store store = *real_store;
    store.append = append;
    store.fetch = fetch_rows;
    store.write = write_rows;
    store.lease = renew;
    store.deliverable = deliverable;
    store.backlog = backlog;
    store.interrupt = interrupt;
    return store;
}

#include "engine/outbox/writer/committer.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "engine/base/bytes.h"
#include "engine/base/error.h"
#include "engine/base/heap.h"
#include "engine/base/thread.h"
#include "engine/outbox/writer/submission.h"

/* The last group of a batch may take it past the mark. */
#define MAX_BATCH_ROWS (AKL_BATCH_ROWS + ACKLINE_OUTBOX_MAX_BATCH_RECORDS)

/* The outbox whose committer this thread is. */
static _Thread_local const ackline_outbox *committing_for;

bool akl_writer_create(ackline_outbox *outbox)
{
    const bool is_polled = outbox->options.flags & ACKLINE_OUTBOX_POLL;
    akl_committer *committer =
        akl_allocate_zeroed(outbox->environment, sizeof *committer, _Alignof(akl_committer));

    outbox->committer = committer;
    if (!committer)
        return false;
    pthread_mutex_init(&committer->lock, NULL);
    akl_parker_init(&committer->parker, false);
    committer->receipts_fd = is_polled ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    return !is_polled || committer->receipts_fd >= 0;
}

void akl_writer_destroy(ackline_outbox *outbox)
{
    akl_committer *committer = outbox->committer;

    if (!committer)
        return;
    if (committer->receipts_fd >= 0)
        close(committer->receipts_fd);
    akl_parker_destroy(&committer->parker);
    pthread_mutex_destroy(&committer->lock);
    ackline_engine_release(outbox->engine, committer);
}

ackline_status akl_committer_submit(ackline_outbox *outbox, akl_submissions group, size_t bytes)
{
    akl_committer *committer = outbox->committer;
    ackline_status status = ACKLINE_OK;
    size_t count = 1;

    for (akl_submission *each = group.first; each != group.last; each = each->next, count++)
        each->is_tied_to_next = true;
    pthread_mutex_lock(&committer->lock);
    const bool was_empty = !committer->queued.first;
    if (committer->closed) {
        status = ackline_set_error(ACKLINE_CLOSED, "the outbox is closed");
    } else if (group.first->is_awaited) {
        akl_submissions_join(&committer->queued, group);
    } else if (committer->queued_bytes &&
               committer->queued_bytes + bytes > outbox->options.max_queued_bytes) {
        status = ackline_set_error(ACKLINE_FULL, "max_queued_bytes are waiting to be stored");
    } else {
        committer->queued_bytes += bytes;
        committer->submitted += count;
        akl_submissions_join(&committer->queued, group);
    }
    pthread_mutex_unlock(&committer->lock);
    if (was_empty)
        akl_unpark(&committer->parker);
    return status;
}

ackline_status akl_committer_commit(ackline_outbox *outbox, akl_submission *submission)
{
    if (committing_for == outbox)
        return ackline_set_error(ACKLINE_INVALID, "`on_stored` may submit, but not schedule");
    submission->is_awaited = true;
    const ackline_status status =
        akl_committer_submit(outbox, (akl_submissions){submission, submission}, submission->size);
    while (status == ACKLINE_OK) {
        const uint32_t key = akl_event_key(&outbox->committer->committed);
        /* [committed] acquire: the result is visible, and the committer has let go. */
        if (atomic_load_explicit(&submission->is_committed, memory_order_acquire))
            break;
        akl_event_wait(&outbox->committer->committed, key, AKL_NEVER);
    }
    return status;
}

void akl_writer_close(ackline_outbox *outbox)
{
    akl_committer *committer = outbox->committer;

    pthread_mutex_lock(&committer->lock);
    committer->closed = true;
    pthread_mutex_unlock(&committer->lock);
    akl_unpark(&committer->parker);
}

/* The end of the batch is marked by a NULL `next`. */
static akl_submission *take_batch(akl_committer *committer, bool *closed)
{
    pthread_mutex_lock(&committer->lock);
    akl_submission *first = committer->queued.first, *last = NULL;
    for (size_t rows = 0, bytes = 0;
         committer->queued.first &&
         ((rows < AKL_BATCH_ROWS && bytes < AKL_BATCH_BYTES) || last->is_tied_to_next);) {
        last = committer->queued.first;
        committer->queued.first = last->next;
        rows += last->row_count;
        bytes += last->size;
    }
    if (last)
        last->next = NULL;
    *closed = committer->closed;
    pthread_mutex_unlock(&committer->lock);
    return first;
}

static ackline_status append(ackline_outbox *outbox, const ackline_row *const *rows, size_t count,
                             bool *duplicate)
{
    akl_committer *committer = outbox->committer;

    pthread_mutex_lock(&committer->lock);
    const bool is_stopped = committer->is_stopped;
    pthread_mutex_unlock(&committer->lock);
    if (is_stopped)
        return ackline_set_error(ACKLINE_STORE, "an earlier message could not be stored");
    const ackline_status status = AKL_STORE_CALL(outbox, append, rows, count, duplicate, NULL);
    if (status == ACKLINE_OK || status == ACKLINE_CONFLICT)
        return status;

    pthread_mutex_lock(&committer->lock);
    committer->is_stopped = outbox->options.flags & ACKLINE_OUTBOX_STOP_AT_FAILURE;
    pthread_mutex_unlock(&committer->lock);
    return ACKLINE_STORE;
}

static bool withdrew_id(const akl_submission *first, const akl_submission *end, ackline_bytes id)
{
    for (; first != end; first = first->next) {
        if (first->was_withdrawn && akl_bytes_equal(first->rows[0].id, id))
            return true;
    }
    return false;
}

static akl_submission *after_group(akl_submission *member)
{
    while (member->is_tied_to_next)
        member = member->next;
    return member->next;
}

/* `differs` has the group's rows, and is moved past them. True if it refused the group. */
static bool judge_group(const akl_submission *batch, akl_submission *group, const bool **differs)
{
    const akl_submission *end = after_group(group);
    const bool has_other_rows = group->is_tied_to_next || group->row_count > 1;
    bool conflicts = false;

    for (akl_submission *each = group; each != end; each = each->next) {
        each->conflicts = akl_submission_count(each, *differs);
        *differs += each->row_count;
        /* What it differed from may have left the batch just now, so the store is asked again. */
        if (each->conflicts && withdrew_id(batch, group, each->rows[0].id))
            each->conflicts = 0;
        conflicts |= each->conflicts > 0;
    }
    for (akl_submission *each = group; conflicts && each != end; each = each->next) {
        each->status = ACKLINE_CONFLICT;
        each->was_withdrawn = has_other_rows;
    }
    return conflicts;
}

/* Takes the groups that the store found in conflict out of the batch. False if there is none. */
static bool refuse_conflicts(akl_submission *batch, const bool *differs)
{
    bool has_refused = false;

    for (akl_submission *each = batch; each; each = each->next)
        each->was_withdrawn = false;
    for (akl_submission *group = batch; group; group = after_group(group)) {
        if (group->status != ACKLINE_CONFLICT)
            has_refused |= judge_group(batch, group, &differs);
    }
    return has_refused;
}

/* `duplicate` gets the rows of the submissions that are not in conflict. */
static ackline_status store_batch(ackline_outbox *outbox, akl_submission *first, bool *duplicate)
{
    const ackline_row *rows[MAX_BATCH_ROWS];

    for (;;) {
        size_t count = 0;
        for (const akl_submission *each = first; each; each = each->next) {
            for (size_t i = 0; each->status != ACKLINE_CONFLICT && i < each->row_count; i++) {
                duplicate[count] = false;
                rows[count++] = &each->rows[i];
            }
        }
        const ackline_status status = count ? append(outbox, rows, count, duplicate) : ACKLINE_OK;
        if (status != ACKLINE_CONFLICT)
            return status;
        if (!refuse_conflicts(first, duplicate))
            return ackline_set_error(ACKLINE_STORE, "the store found a conflict, but named no row");
    }
}

static void commit_batch(ackline_outbox *outbox, akl_submission *first)
{
    bool duplicate[MAX_BATCH_ROWS] = {0};
    char error[2 * ACKLINE_REASON_SIZE] = "";

    const ackline_status status = store_batch(outbox, first, duplicate);
    if (status == ACKLINE_OK) {
        ackline_outbox_wake(outbox);
    } else {
        snprintf(error, sizeof error, "%s", ackline_last_error());
        akl_outbox_store_failed(outbox, "store messages");
    }

    akl_submissions unreported = {0};
    size_t count = 0;
    for (akl_submission *next; first; first = next) {
        next = first->next;
        /* After a failure, the row that it differed from may not have been stored. */
        const bool conflicts = status == ACKLINE_OK && first->status == ACKLINE_CONFLICT;
        akl_submission_settle(outbox, first, conflicts ? ACKLINE_CONFLICT : status, error,
                              duplicate + count);
        count += first->status == ACKLINE_OK || first->status == ACKLINE_DUPLICATE
                     ? first->row_count
                     : 0;
        if (first->is_awaited) /* [committed] release: its caller frees it at once. */
            atomic_store_explicit(&first->is_committed, true, memory_order_release);
        else
            akl_submissions_push(&unreported, first);
    }
    if (unreported.first)
        akl_receipts_deliver(outbox, unreported);
    akl_event_notify(&outbox->committer->committed);
}

static void run_committer(void *argument)
{
    ackline_outbox *outbox = argument;

    committing_for = outbox;
    atomic_store(&outbox->committer->is_running, true);
    for (;;) {
        bool closed;
        akl_submission *batch = take_batch(outbox->committer, &closed);
        if (batch)
            commit_batch(outbox, batch);
        else if (closed)
            break;
        else
            akl_park(&outbox->committer->parker, AKL_NEVER, NULL);
    }
    atomic_store(&outbox->committer->is_running, false);
}

bool akl_writer_runs_elsewhere(const ackline_outbox *outbox)
{
    return committing_for != outbox && atomic_load(&outbox->committer->is_running);
}

ackline_status akl_writer_start(ackline_outbox *outbox)
{
    return akl_outbox_start_thread(outbox, "commit", run_committer, outbox);
}

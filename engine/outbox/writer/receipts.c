/* Running `on_stored` for submitted messages, on the committer or in a poll, and waiting for it. */
#include <sys/eventfd.h>

#include "engine/outbox/writer/submission.h"

static void run_on_stored(ackline_outbox *outbox, const akl_submission *submission)
{
    ackline_receipt receipt;
    akl_frame frame;

    akl_submission_receipt(submission, &receipt);
    akl_frame_enter(&frame, outbox->environment, &submission->span.context);
    outbox->options.on_stored(&receipt, outbox->options.user);
    akl_frame_leave(&frame);
}

/* Frees the submissions, and returns how many there were. */
static size_t report(ackline_outbox *outbox, akl_submission *first)
{
    akl_committer *committer = outbox->committer;
    size_t count = 0, bytes = 0;

    /* Room comes first, so that a callback can use it. */
    for (const akl_submission *submission = first; submission; submission = submission->next)
        bytes += submission->size;
    pthread_mutex_lock(&committer->lock);
    committer->queued_bytes -= bytes;
    pthread_mutex_unlock(&committer->lock);

    for (akl_submission *next; first; first = next, count++) {
        next = first->next;
        if (outbox->options.on_stored)
            run_on_stored(outbox, first);
        ackline_engine_release(outbox->engine, first);
    }
    pthread_mutex_lock(&committer->lock);
    committer->reported += count;
    pthread_mutex_unlock(&committer->lock);
    return count;
}

void akl_receipts_deliver(ackline_outbox *outbox, akl_submissions settled)
{
    akl_committer *committer = outbox->committer;

    if (committer->receipts_fd < 0) {
        report(outbox, settled.first);
        return;
    }
    pthread_mutex_lock(&committer->lock);
    akl_submissions_join(&committer->receipts, settled);
    eventfd_write(committer->receipts_fd, 1);
    pthread_mutex_unlock(&committer->lock);
}

/* Under the lock. What is left signals afresh, for a loop that is edge-triggered. */
static void detach_receipts(akl_committer *committer, size_t limit)
{
    akl_submission *last = limit ? committer->receipts.first : committer->receipts.last;
    eventfd_t signals;

    for (size_t count = 1; count < limit && last->next; count++)
        last = last->next;
    committer->receipts.first = last->next;
    last->next = NULL;
    eventfd_read(committer->receipts_fd, &signals);
    if (committer->receipts.first)
        eventfd_write(committer->receipts_fd, 1);
}

static size_t serve_receipts(ackline_outbox *outbox, size_t limit)
{
    akl_committer *committer = outbox->committer;

    pthread_mutex_lock(&committer->lock);
    akl_submission *first = committer->polling ? NULL : committer->receipts.first;
    if (first) {
        committer->polling = true;
        detach_receipts(committer, limit);
    }
    pthread_mutex_unlock(&committer->lock);
    if (!first)
        return 0;

    const ackline_outbox *outer = akl_current_outbox;
    akl_current_outbox = outbox;
    const size_t served = report(outbox, first);
    akl_current_outbox = outer;

    pthread_mutex_lock(&committer->lock);
    committer->polling = false;
    pthread_mutex_unlock(&committer->lock);
    akl_event_notify(&committer->committed);
    return served;
}

ackline_status akl_writer_flush(ackline_outbox *outbox, uint64_t deadline_ns)
{
    akl_committer *committer = outbox->committer;

    pthread_mutex_lock(&committer->lock);
    const uint64_t submitted = committer->submitted;
    pthread_mutex_unlock(&committer->lock);
    for (;;) {
        const uint32_t key = akl_event_key(&committer->committed);
        serve_receipts(outbox, 0);
        pthread_mutex_lock(&committer->lock);
        const bool is_done = committer->reported >= submitted;
        pthread_mutex_unlock(&committer->lock);
        if (is_done)
            return ACKLINE_OK;
        if (akl_deadline_passed(deadline_ns))
            return ACKLINE_TIMEOUT;
        akl_event_wait(&committer->committed, key, deadline_ns);
    }
}

ackline_status ackline_outbox_flush(ackline_outbox *outbox, uint64_t timeout_ns)
{
    ackline_status status = akl_outbox_check_may_wait(outbox, "flush");
    if (status == ACKLINE_OK)
        status = akl_writer_flush(outbox, akl_deadline_after(timeout_ns));
    if (status != ACKLINE_OK)
        return status;

    akl_committer *committer = outbox->committer;
    pthread_mutex_lock(&committer->lock);
    if (committer->reported == committer->submitted)
        committer->is_stopped = false;
    pthread_mutex_unlock(&committer->lock);
    return ACKLINE_OK;
}

int ackline_outbox_fd(ackline_outbox *outbox)
{
    return akl_outbox_check(outbox) == ACKLINE_OK ? outbox->committer->receipts_fd : -1;
}

ackline_status ackline_outbox_poll(ackline_outbox *outbox, size_t limit, size_t *served)
{
    ackline_status status = akl_outbox_check_may_wait(outbox, "poll");
    if (status == ACKLINE_OK && outbox->committer->receipts_fd < 0)
        status = ackline_set_error(ACKLINE_INVALID, "the outbox lacks ACKLINE_OUTBOX_POLL");
    const size_t count = status == ACKLINE_OK ? serve_receipts(outbox, limit) : 0;
    if (served)
        *served = count;
    return status;
}

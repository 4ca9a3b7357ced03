/* Group commit: whatever is scheduled while one commit is under way shares the next. */
#ifndef ACKLINE_ENGINE_OUTBOX_WRITER_COMMITTER_H
#define ACKLINE_ENGINE_OUTBOX_WRITER_COMMITTER_H

#include <pthread.h>

#include "engine/base/event.h"
#include "engine/base/park.h"
#include "engine/outbox/writer/writer.h"

typedef struct akl_submission akl_submission;

typedef struct akl_submissions {
    akl_submission *first, *last;
} akl_submissions;

struct akl_committer {
    pthread_mutex_t lock;
    akl_submissions queued;
    akl_submissions receipts; /* waiting for a poll */
    size_t queued_bytes;
    uint64_t submitted, reported;
    bool closed;
    bool is_stopped;         /* by a failed commit, with ACKLINE_OUTBOX_STOP_AT_FAILURE */
    bool polling;            /* one thread at a time keeps the receipts in order */
    _Atomic bool is_running; /* its thread; seq_cst, as it changes twice */
    akl_parker parker;
    akl_event committed;
    int receipts_fd; /* -1 without ACKLINE_OUTBOX_POLL */
};

/* After OK, the group is the committer's. `bytes` is the sum of its sizes. */
ackline_status akl_committer_submit(ackline_outbox *outbox, akl_submissions group, size_t bytes);

/* After OK, the submission has its result, and is still the caller's. */
ackline_status akl_committer_commit(ackline_outbox *outbox, akl_submission *submission);

/* receipts.c: reports and frees them, or leaves them for a poll. */
void akl_receipts_deliver(ackline_outbox *outbox, akl_submissions settled);

#endif

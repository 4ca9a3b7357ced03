/* One call to schedule: a copy of its message, as a row for each destination that subscribes. */
#ifndef ACKLINE_ENGINE_OUTBOX_WRITER_SUBMISSION_H
#define ACKLINE_ENGINE_OUTBOX_WRITER_SUBMISSION_H

#include "engine/outbox/spans.h"
#include "engine/outbox/writer/committer.h"

struct akl_submission {
    akl_submission *next;
    size_t size; /* of its allocation */
    uint64_t token;
    bool is_tied_to_next;      /* they are stored both or neither; a run of these is a *group* */
    bool was_withdrawn;        /* refused by the last append, with rows that it would have stored */
    bool is_awaited;           /* by a blocking call, which frees it */
    _Atomic bool is_committed; /* for that call */
    ackline_status status;
    uint32_t row_count, duplicates, conflicts;
    akl_outbox_span span;
    char traceparent[56];
    char error[ACKLINE_REASON_SIZE];
    ackline_row rows[]; /* then the bytes that they share */
};

static inline void akl_submissions_join(akl_submissions *list, akl_submissions more)
{
    *(list->first ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

static inline void akl_submissions_push(akl_submissions *list, akl_submission *submission)
{
    submission->next = NULL;
    akl_submissions_join(list, (akl_submissions){submission, submission});
}

/* Takes the result of the store's `append`, and ends the span. `error` is read only on failure.
 * For ACKLINE_CONFLICT, `conflicts` must already count the rows that differ. */
void akl_submission_settle(ackline_outbox *outbox, akl_submission *submission,
                           ackline_status status, const char *error, const bool *duplicate);

/* How many of its rows have their flag set. */
static inline uint32_t akl_submission_count(const akl_submission *submission, const bool *flags)
{
    uint32_t count = 0;
    for (size_t i = 0; i < submission->row_count; i++)
        count += flags[i];
    return count;
}

void akl_submission_receipt(const akl_submission *submission, ackline_receipt *receipt);

#endif

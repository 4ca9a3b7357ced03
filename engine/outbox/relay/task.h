/* A task is one row in flight. A task set is all of one relay's tasks; only its sweeper
 * touches it. */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_TASK_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_TASK_H

#include "engine/dispatch/client.h"
#include "engine/outbox/spans.h"

/* The values of a row's `claim`. They are stored. */
enum {
    AKL_UNCLAIMED = 0,
    AKL_CLAIMED_IN_BATCH = 1,
    AKL_CLAIMED_ALONE = 2,
};

/* What a task needs next. */
typedef enum akl_step {
    AKL_STEP_CALL,    /* a handler, once the row is claimed */
    AKL_STEP_SEND,    /* a producer */
    AKL_STEP_RECORD,  /* its final write */
    AKL_STEP_ABANDON, /* nothing was tried: the row is to stay as it was */
} akl_step;

typedef struct akl_stalled_topic akl_stalled_topic;

typedef struct akl_task {
    struct akl_task *next; /* in the one queue that holds it */
    struct akl_task *next_in_bucket, *next_probe;
    uint64_t key_hash;
    uint32_t index; /* in the task set */
    uint64_t epoch;
    size_t size;
    uint64_t unanswered_since_ns;     /* on the engine's clock */
    akl_stalled_topic *stalled_topic; /* that counts this send, or NULL */

    akl_step step;
    akl_attempt_outcome outcome;
    uint32_t attempt;   /* zero until one begins */
    bool holds_key;     /* false for a row that is only being put behind another */
    bool is_suspect;    /* its row was claimed when it was fetched */
    bool is_claimed;    /* by us, durably */
    bool is_fallback;   /* the primary is over */
    bool is_processing; /* `process` is open */
    bool is_probe;
    bool is_unanswered; /* its primary send is out */
    bool is_confirming; /* acked; the settle span and `mark` end after the final write */

    ackline_row_update update; /* starts as the row's own values */
    ackline_message message;   /* its parent is the stored context */
    ackline_header *headers;   /* the message's */
    ackline_bytes type;
    ackline_span_context poll_context;

    /* Not zeroed, and mostly never touched. */
    char reason[ACKLINE_REASON_SIZE];
    akl_outbox_span attempt_span, process, mark;
    akl_completion completion;
} akl_task;

typedef struct akl_tasks {
    akl_task *first, *last;
} akl_tasks;

static inline void akl_tasks_push(akl_tasks *queue, akl_task *task)
{
    task->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = task;
    queue->last = task;
}

/* NULL if it is empty. */
static inline akl_task *akl_tasks_pop(akl_tasks *queue)
{
    akl_task *task = queue->first;
    if (task)
        queue->first = task->next;
    return task;
}

static inline akl_tasks akl_tasks_take(akl_tasks *queue)
{
    const akl_tasks all = *queue;
    queue->first = NULL;
    return all;
}

/* Copies what an update needs; and, `with_message`, a row whose headers are known to decode. */
akl_task *akl_task_create(ackline_engine *engine, const ackline_row *row, bool with_message);

/* Sets the text that the final write stores. `reason` may not be the task's own. */
void akl_task_note_reason(akl_task *task, const char *reason);

typedef struct akl_task_set {
    akl_task **tasks;
    akl_task **buckets; /* those that hold a key */
    uint32_t count, capacity, bucket_mask;
    uint64_t seed;
    size_t bytes;
    uint32_t in_partition[ACKLINE_OUTBOX_PARTITIONS];
} akl_task_set;

bool akl_task_set_init(akl_task_set *set, ackline_engine *engine, uint32_t capacity);
void akl_task_set_destroy(akl_task_set *set, ackline_engine *engine);

void akl_task_set_add(akl_task_set *set, akl_task *task, bool holds_key);
void akl_task_set_remove(akl_task_set *set, akl_task *task);

/* The task that holds this key, or NULL. */
const akl_task *akl_task_set_holder(const akl_task_set *set, ackline_bytes key);

/* Writes `set->count` sequences, ascending. */
void akl_task_set_sequences(const akl_task_set *set, uint64_t *out);

#endif

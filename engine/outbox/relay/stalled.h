/*
 * Topics whose sends go unanswered. No failure comes to open their circuits, so they would keep
 * the whole window. When the window is crowded, a topic with a send that has waited a second is
 * called stalled: its sends stop counting against the window, and its other rows are put aside as
 * if its circuit were open. That lasts until one of its sends is acked or fails in isolation, or
 * all are answered.
 *
 * The tasks in flight may grow to twice the window. Half of what stalled topics leave of that is
 * open to the rest, so that there is still room when the next topic stalls. Only the sweeper comes
 * here.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_STALLED_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_STALLED_H

#include "engine/outbox/relay/task.h"

#define AKL_MAX_STALLED_TOPICS 32

struct akl_stalled_topic {
    uint32_t sends; /* zero: this entry is free */
    uint32_t size;
    char text[ACKLINE_MAX_TOPIC_BYTES];
};

typedef struct akl_stalled_topics {
    uint32_t sends; /* over all the topics, as is `bytes` */
    size_t bytes;
    akl_stalled_topic topics[AKL_MAX_STALLED_TOPICS];
} akl_stalled_topics;

bool akl_stalled_contains(akl_stalled_topics *stalled, ackline_bytes topic);

/* Times are the engine's. */
void akl_stalled_find(akl_stalled_topics *stalled, const akl_task_set *set, uint64_t now_ns);

/* Takes a stalled send's confirmation. True if that ended its topic's stall. */
bool akl_stalled_confirm(akl_stalled_topics *stalled, const akl_task_set *set, akl_task *task,
                         uint64_t now_ns);

#endif

/*
 * Topics whose sends go unanswered. No failure comes to open their circuits, so they would keep
 * the whole window. When the window is crowded, a topic with a send that has waited a second is
 * called silent: its sends stop counting against the window, and its other rows are put aside as
 * if its circuit were open. That lasts until one of its sends is acked, or all are answered.
 *
 * The flight may grow to twice the window. Half of what silent topics leave of that is open to the
 * rest, so that there is still room when the next topic falls silent. Only the sweeper comes here.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_STALLED_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_STALLED_H

#include "engine/outbox/relay/task.h"

#define AKL_MAX_SILENT_TOPICS 32

struct akl_silent_topic {
    uint32_t sends; /* zero: this entry is free */
    uint32_t size;
    char text[ACKLINE_MAX_TOPIC_BYTES];
};

typedef struct akl_silence {
    uint32_t sends; /* over all the topics, as is `bytes` */
    size_t bytes;
    akl_silent_topic topics[AKL_MAX_SILENT_TOPICS];
} akl_silence;

bool akl_silence_covers(akl_silence *silence, ackline_bytes topic);

/* Times are the engine's. */
void akl_silence_find(akl_silence *silence, const akl_flight *flight, uint64_t now_ns);

/* Takes a silent send's confirmation. True if that ended its topic's silence. */
bool akl_silence_hear(akl_silence *silence, const akl_flight *flight, akl_task *task,
                      uint64_t now_ns);

#endif

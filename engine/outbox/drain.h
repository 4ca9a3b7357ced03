/*
 * Whether a drain is over is a question for the store, which may not answer. So a thread of the
 * outbox's asks it, and the drain can leave at its timeout.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_DRAIN_H
#define ACKLINE_ENGINE_OUTBOX_DRAIN_H

#include <ackline/outbox.h>
#include <pthread.h>

/* All zero is ready. */
typedef struct akl_drain_checker {
    bool has_thread;      /* under the outbox's lock */
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t asked, answered; /* checks, by number */
    /* Of the last check. */
    ackline_status status;
    bool is_unfinished;
    uint64_t took_ns; /* zero if it failed */
    char error[2 * ACKLINE_REASON_SIZE];
} akl_drain_checker;

/* Once the outbox is closing. Ends the thread, and the waits for it. */
void akl_drain_checker_close(ackline_outbox *outbox);

#endif

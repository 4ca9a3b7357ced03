/*
 * An engine's outboxes, as the metrics see them.
 *
 * Counting a backlog waits for the store, for as long as the store likes. So each outbox gets a
 * reader thread at its first render, which counts when asked and otherwise sleeps.
 */
#ifndef ACKLINE_ENGINE_METRICS_OUTBOXES_H
#define ACKLINE_ENGINE_METRICS_OUTBOXES_H

#include <ackline/outbox.h>
#include <pthread.h>

#include "text.h"

/* Embedded in an outbox. */
typedef struct akl_outbox_watch {
    struct akl_outbox_watch *next;
    ackline_engine *engine;
    ackline_outbox *outbox;
    uint64_t (*now_unix_ns)(const ackline_outbox *outbox);

    bool has_reader, must_stop;
    pthread_t reader;
    uint64_t asked, answered; /* readings, by number */
    uint64_t owed_since_ns;   /* while `answered` is behind; on the engine's clock */
    akl_text backlog;         /* the last reading's lines; empty if it failed */
} akl_outbox_watch;

/* Embedded in the engine; all zero is ready. The mutex guards the list and every watch on it. */
typedef struct akl_outbox_watches {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    akl_outbox_watch *first;
    uint64_t last_number;
} akl_outbox_watches;

void akl_outbox_watch_begin(akl_outbox_watch *watch, ackline_engine *engine, ackline_outbox *outbox,
                            uint64_t (*now_unix_ns)(const ackline_outbox *outbox));

/* Waits for a reading that is under way. */
void akl_outbox_watch_end(akl_outbox_watch *watch);

void akl_outboxes_render(ackline_engine *engine, uint64_t store_wait_ns, akl_text *text);

#endif

/*
 * An outbox's metrics.
 *
 * Counting a backlog waits for the store, for as long as the store likes. So each outbox gets a
 * reader thread at its first render, which counts when asked and otherwise sleeps.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_METRICS_H
#define ACKLINE_ENGINE_OUTBOX_METRICS_H

#include <ackline/outbox.h>

#include "engine/dispatch/client.h"

/* All zero is ready. */
typedef struct akl_backlog_reader {
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    bool has_thread, must_stop;
    pthread_t thread;
    uint64_t asked, answered; /* readings, by number */
    uint64_t owed_since_ns;   /* while `answered` is behind; on the engine's clock */
    akl_text backlog;         /* the last reading's lines; empty if it failed */
} akl_backlog_reader;

/* The outbox's hooks as a client. */
void akl_outbox_prepare_metrics(akl_client *client);
void akl_outbox_add_metrics(akl_client *client, uint64_t deadline_ns, akl_text *text);

/* Waits for a reading that is under way. The hooks then wait for nothing. */
void akl_outbox_stop_metrics(ackline_outbox *outbox);

#endif

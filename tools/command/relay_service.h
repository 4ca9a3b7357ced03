/* A running outbox with its engine, store and producers: the body of relay and send --outbox. */
#ifndef AKL_COMMAND_RELAY_SERVICE_H
#define AKL_COMMAND_RELAY_SERVICE_H

#include "command/input.h"
#include "command/metrics_server.h"
#include "command/relay_plan.h"
#include "command/summary.h"

#include <pthread.h>

typedef struct akl_relay {
    /* Set by the caller, with the rest zero. The plan must outlive the relay. */
    akl_relay_plan *plan;
    bool creates_store;
    bool json, trace;
    bool only_stores;
    const char *metrics_address; /* or NULL */
    /* Finds the line that a confirmation came from. Any thread; may be NULL. */
    bool (*find_place)(const ackline_confirmation *confirmation, akl_place *place, void *user);
    void *user;

    ackline_engine *engine;
    ackline_store *store;
    ackline_outbox *outbox;
    akl_metrics_server *metrics;
    uint64_t start_ns;
    bool has_explained_wait;
    pthread_mutex_t lock; /* guards `summary` until the relay is closed */
    akl_summary summary;
    ackline_outbox_stats stats; /* once closed */
} akl_relay;

/** Returns an exit status. Whatever it is, call akl_relay_release. */
int akl_relay_start(akl_relay *relay);

/** True once a signal or a broken standard output calls for it. */
bool akl_relay_should_stop(void);

void akl_relay_show_progress(akl_relay *relay);

/** Wait until nothing deliverable is pending. False if stopped first, or if records are stuck. */
bool akl_relay_drain(akl_relay *relay);

/** Wait for the receipt of each submit, unless told to give up. */
void akl_relay_flush(akl_relay *relay);

/** Serve the receipts, record the attempts, and hand back the partitions. It may free `outbox`. */
void akl_relay_close(akl_relay *relay);

/** Print the summary of a closed relay. False if it marked any record as failed. */
bool akl_relay_report(akl_relay *relay);

void akl_relay_release(akl_relay *relay);

#endif

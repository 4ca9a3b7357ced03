/*
 * The outbox's parts, and its threads:
 *
 *     committer   one          stores what was scheduled, many calls to a commit
 *     sweeper     each relay   fetches rows, sends them or hands them out, and records the results
 *     confirmer   each relay   runs the confirmations of its sends, and never calls the store
 *     workers     each relay   run handlers
 *     heartbeat   one          keeps the leases, and does nothing else that could delay it
 *     upkeep      one          defers unserved rows, purges, and counts for the caps
 *     listener    one          turns the store's commit hints into sweeps
 *
 * A relay is a destination that is served here. Relays share no thread, so none can starve another.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_OUTBOX_H
#define ACKLINE_ENGINE_OUTBOX_OUTBOX_H

#include <ackline/extension.h>
#include <ackline/store.h>
#include <pthread.h>
#include <stdatomic.h>

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/event.h"
#include "engine/base/park.h"
#include "engine/dispatch/client.h"
#include "engine/outbox/destination.h"
#include "engine/outbox/metrics.h"
#include "engine/outbox/quota.h"
#include "engine/outbox/writer/committer.h"

typedef struct akl_relay akl_relay;

typedef enum akl_attempt_outcome {
    AKL_NO_ATTEMPT,
    AKL_ATTEMPT_COMPLETED,
    AKL_ATTEMPT_RETRY_SCHEDULED,
    AKL_ATTEMPT_FAILED,
    AKL_ATTEMPT_COMPATIBILITY_DEFERRED,
    AKL_ATTEMPT_ERROR,
    AKL_ATTEMPT_OUTCOMES,
} akl_attempt_outcome;

typedef struct akl_outbox_counters {
    _Atomic uint64_t scheduled, duplicates, schedule_errors;
    _Atomic uint64_t attempts[AKL_ATTEMPT_OUTCOMES];
    _Atomic uint64_t holds, sweeps, store_errors;
} akl_outbox_counters;

typedef struct akl_outbox_thread akl_outbox_thread;

struct ackline_outbox {
    ackline_engine *engine;
    const akl_environment *environment; /* the engine's, as are the next two */
    akl_log *log;
    akl_tracing *tracing;
    ackline_store store;
    const ackline_store *given_store; /* only compared */
    ackline_outbox *next_in_process;
    akl_client client;
    ackline_outbox_options options; /* with the defaults filled in */
    char instance[256];

    pthread_mutex_t lock; /* around add, start and the beginning of close */
    ackline_destination *destinations[AKL_MAX_DESTINATIONS];
    akl_relay *relays[AKL_MAX_DESTINATIONS];
    _Atomic size_t destination_count; /* seq_cst: those below it may be read without the lock */
    size_t relay_count;
    akl_relay *unserved; /* the upkeep thread's, for destinations that nobody serves */
    ackline_destination unserved_destination;
    akl_outbox_thread *threads;

    /* These are seq_cst: they change rarely, and pair with the fences of events and parkers. */
    _Atomic bool started; /* the lists above are then fixed, and read without the lock */
    _Atomic bool closing;
    _Atomic bool trying_suspect; /* some relay is running a suspect of a crash */
    _Atomic uint32_t running_threads;
    akl_event progress; /* a relay has gone idle, or a thread has ended */
    akl_parker heartbeat_parker, upkeep_parker;
    int closing_fd; /* readable once closing */

    akl_committer committer;
    akl_quota quota;
    akl_outbox_counters counters;
    akl_backlog_reader backlog_reader;
    _Atomic uint64_t next_store_log_ns;
};

/* The outbox whose thread this is, or whose `on_stored` it is running. */
extern _Thread_local const ackline_outbox *akl_current_outbox;

/* Relaxed: a counter orders nothing. */
static inline void akl_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

/* store.c: between these, ackline_store_destroy refuses its store. False if there is no memory. */
bool akl_store_use_begin(ackline_outbox *outbox);
void akl_store_use_end(ackline_outbox *outbox);

/* Once no thread of its own is left. */
void akl_outbox_free(ackline_outbox *outbox);

ackline_status akl_outbox_check(const ackline_outbox *outbox);
/* Also refuses a caller that the outbox would have to wait for. */
ackline_status akl_outbox_check_may_wait(const ackline_outbox *outbox, const char *call);

uint64_t akl_outbox_unix_ns(const ackline_outbox *outbox);
/* A time that every store can hold. */
uint64_t akl_outbox_unix_after(const ackline_outbox *outbox, uint64_t delay_ns);
/* For `clock_unix_ns`. */
uint64_t akl_outbox_store_clock(const ackline_outbox *outbox);

/* Between heartbeats, at most, and between rounds of upkeep. */
uint64_t akl_outbox_upkeep_interval_ns(const ackline_outbox *outbox);

/* Counts it, and logs ackline_last_error at most once a second. */
void akl_outbox_store_failed(ackline_outbox *outbox, const char *doing);

ackline_status akl_outbox_purge_batch(ackline_outbox *outbox, uint64_t through_unix_ns,
                                      uint64_t *changed);

/* The threads' bodies. Each is given the outbox. */
void akl_heartbeat_run(void *argument);
void akl_upkeep_run(void *argument);
void akl_listener_run(void *argument);

#endif

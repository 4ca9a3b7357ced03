/*
 * The outbox's parts, and its threads:
 *
 *     committer   one          stores what was scheduled, many calls to a commit
 *     sweeper     each relay   fetches rows, sends them or hands them out, and records the results
 *     confirmer   each relay   runs the confirmations of its sends, and never calls the store
 *     workers     each relay   run handlers
 *     heartbeat   one          keeps the leases, and does nothing else that could delay it
 *     upkeep      one          defers unserved rows, releases keys, purges, and counts for the caps
 *     drain       one          asks the store whether a drain is over; the first drain starts it
 *     listener    one          turns the store's commit hints into sweeps
 *
 * writer/ stores messages and relay/ delivers them. They share only what is in this folder.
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
#include "engine/outbox/drain.h"
#include "engine/outbox/metrics.h"
#include "engine/outbox/quota.h"
#include "engine/outbox/store_calls.h"

/* The size of one call to the store. */
#define AKL_BATCH_ROWS 1024
#define AKL_BATCH_BYTES (8u << 20)

typedef struct akl_committer akl_committer; /* writer/writer.h has its calls */
typedef struct akl_relays akl_relays;       /* relay/relays.h has its calls */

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

    pthread_mutex_t start_lock; /* taken before `lock`, which is never held across a store call */
    pthread_mutex_t lock;       /* around add, start and the beginning of close */
    ackline_destination *destinations[AKL_MAX_DESTINATIONS];
    _Atomic size_t destination_count; /* seq_cst: those below it may be read without the lock */
    akl_outbox_thread *threads;

    /* These are seq_cst: they change rarely, and pair with the fences of events and parkers. */
    _Atomic bool started; /* the lists above are then fixed, and read without the lock */
    _Atomic bool closing;
    _Atomic uint32_t running_threads;
    akl_event progress; /* a relay has gone idle, or a thread has ended */
    akl_parker upkeep_parker;
    int closing_fd; /* readable once closing */

    akl_committer *committer;
    akl_relays *relays;
    akl_store_calls store_calls;
    akl_drain_checker drain_checker;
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

/* Why a row is held when nobody serves its destination. Discard knows such rows by this text. */
#define AKL_UNSERVED_REASON "no instance serves the destination"

/* Counts it, and logs ackline_last_error at most once a second. */
void akl_outbox_store_failed(ackline_outbox *outbox, const char *doing);

/* lifecycle.c */

/* Under the lock. Close waits for the thread to end. */
ackline_status akl_outbox_start_thread(ackline_outbox *outbox, const char *role,
                                       void (*run)(void *), void *argument);
/* As akl_outbox_check_may_wait, and also refuses the engine's callbacks. */
ackline_status akl_outbox_check_may_await_relays(const ackline_outbox *outbox, const char *call);
/* Waits for `progress`, and meanwhile serves an engine in poll mode. */
void akl_outbox_await_progress(ackline_outbox *outbox, uint32_t key, uint64_t deadline_ns);

/* upkeep.c: the thread's body, given the outbox. */
void akl_upkeep_run(void *argument);

#endif

/*
 * A relay delivers one destination's rows.
 *
 *     fetch -> admit -+-> claim -> workers -+-> final write
 *                     +-> send -> confirm --+
 *
 * Its sweeper makes every fetch and every write, in turn, so each fetch is in step with the tasks
 * in flight. A key is held by one task from admission until that task's final write has returned,
 * and a fetch shows a key's rows oldest first: together these keep the key's order.
 */
#ifndef ACKLINE_ENGINE_OUTBOX_RELAY_RELAY_H
#define ACKLINE_ENGINE_OUTBOX_RELAY_RELAY_H

#include "engine/outbox/relay/leases.h"
#include "engine/outbox/relay/stalled.h"
#include "engine/outbox/relay/task.h"

typedef struct akl_relay akl_relay;

/* What an outbox's relays share. The list is fixed once it has started. */
struct akl_relays {
    akl_relay *all[AKL_MAX_DESTINATIONS];
    size_t count;
    akl_parker heartbeat_parker;
    /* While a relay runs a suspect, when the others may stop waiting for it, on the engine's clock;
     * otherwise zero. seq_cst, to pair with the fences of their parkers. */
    _Atomic uint64_t suspect_turn_ends_ns;

    /* The upkeep thread's alone. */
    akl_relay *unserved; /* for destinations that nobody serves */
    ackline_destination unserved_destination;
    uint64_t search_at_ns, search_took_ns; /* for stranded keys */
};

struct akl_relay {
    ackline_outbox *outbox;
    const ackline_destination *destination; /* neither producer nor handler: nobody serves it */

    /* Shared with the workers, the pumps and the heartbeat. */
    pthread_mutex_t lock;
    pthread_cond_t has_calls, has_settled;
    akl_tasks calls;     /* for the workers */
    akl_tasks returned;  /* by them */
    akl_tasks settled;   /* by a producer, for the confirmer */
    akl_tasks confirmed; /* by it */
    akl_leases leases;
    bool is_finished;

    /* These are seq_cst, to pair with the fences of the parker and of the outbox's `progress`. */
    akl_parker parker;
    _Atomic bool is_sweep_requested;
    _Atomic bool has_lost_producer; /* it was closed, so the relay stops */
    _Atomic bool has_joined;        /* it has had a heartbeat, and woken the held rows it gained */
    _Atomic uint32_t in_flight;

    uint64_t purge_from_unix_ns; /* the upkeep thread's */

    /* The rest is the sweeper's alone. Times are monotonic. */
    akl_task_set tasks; /* all that are in flight */
    akl_stalled_topics stalled;
    akl_leases known;                          /* `leases` at the start of this turn */
    uint64_t woken[ACKLINE_OUTBOX_PARTITIONS]; /* the epoch in which held rows were last woken */
    akl_tasks sends, dead_letters, suspects;   /* waiting their turn */
    akl_tasks writes;
    akl_task *probes;
    akl_task *running_suspect;
    uint64_t suspect_turn_ends_ns; /* what it set the shared one to */
    uint64_t swept_unix_ns;        /* the wall clock at the last sweep */
    uint64_t look_ahead_at_ns;
    bool wants_sweep;
    uint64_t sweep_at_ns, resume_at_ns, paused_until_ns, find_stalled_at_ns;
    uint32_t store_failures; /* since a final write last succeeded, or there was nothing to do */
    uint64_t renewal_asked_after; /* `heartbeats`, when it last found its leases stale */
    uint64_t next_hold_log_ns, holds_unlogged;
    size_t resume_after_size;
    char resume_after[ACKLINE_MAX_TOPIC_BYTES];

    /* Arguments for the store, each with room for a full task set. */
    uint64_t *sequences;
    const ackline_row_update **updates;
    bool *applied;
};

/* relay.c */

/* NULL if there is no memory. */
akl_relay *akl_relay_create(ackline_outbox *outbox, const ackline_destination *destination);
void akl_relay_destroy(akl_relay *relay);
/* Lets the workers end and the heartbeat leave. */
void akl_relay_finish(akl_relay *relay);

bool akl_relay_is_stopping(const akl_relay *relay);
/* How many more rows may be admitted. */
uint32_t akl_relay_room(const akl_relay *relay);
/* Whether so little of the window is free that a fetch would waste the store's time. */
bool akl_relay_is_crowded(const akl_relay *relay);
/* Whether the task may make its next call or send. An attempt that has begun may finish. */
bool akl_relay_permits(const akl_relay *relay, const akl_leases *leases, const akl_task *task,
                       uint64_t lease_clock_ns);
/* `epochs` is ignored for a destination that nobody serves. */
ackline_fence akl_relay_fence(const akl_relay *relay, const uint64_t *epochs);
/* Queues the task for its step. */
void akl_relay_route(akl_relay *relay, akl_task *task);
/* Takes the task out of the set, and frees it. */
void akl_relay_drop(akl_relay *relay, akl_task *task);
/* Holds back the next sweep, for longer the more often the store has failed. */
void akl_relay_pause(akl_relay *relay);
/* Logs it, and pauses. */
void akl_relay_store_failed(akl_relay *relay, const char *doing);

/* sweeper.c, workers.c and confirmer.c: the threads' bodies, given the relay. */
void akl_sweeper_run(void *argument);
void akl_worker_run(void *argument);
void akl_confirmer_run(void *argument);

/* confirmer.c: each send's `on_settled`. Its `user` is the relay. */
void akl_relay_settled(akl_completion *completion);

/* leases.c: the heartbeat's body, given the outbox. */
void akl_heartbeat_run(void *argument);

/* maintenance.c: lets keys go on whose blockers were deleted. Any thread. */
ackline_status akl_relay_release_keys(akl_relay *relay, bool *any);

/* admission.c: one fetch. True if another, at once, would get further. */
bool akl_relay_fetch(akl_relay *relay, const uint64_t *epochs);

/* sending.c */
void akl_relay_send(akl_relay *relay);
void akl_relay_confirm(akl_relay *relay, akl_task *task);
/* Wakes the rows of topics whose circuits let them go. */
void akl_relay_resume_topics(akl_relay *relay, const uint64_t *epochs);

/* recording.c: one write, of every claim and result that waits. */
void akl_relay_write(akl_relay *relay);

#endif

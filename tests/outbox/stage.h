/*
 * What the outbox's tests share: an engine that records everything, a store that can be made to
 * misbehave, and a handler that follows a script. Both clocks move only with test_clock_advance.
 */
#ifndef ACKLINE_TESTS_OUTBOX_STAGE_H
#define ACKLINE_TESTS_OUTBOX_STAGE_H

#include <ackline/store.h>
#include <tests/support/support.h>

#define LEASE_NS (3600 * SECOND_NS)

extern ackline_engine *engine;
extern ackline_store *real_store; /* what the faults wrap */
extern ackline_outbox *outbox;
extern allocation_counts allocations;

/* Any thread may set these at any time. */
extern struct faults {
    _Atomic bool refuses_appends, refuses_fetches;
    _Atomic bool refuses_results; /* writes that change a row's state fail, and are not made */
    _Atomic bool loses_replies;   /* the same fail, but are made */
    _Atomic bool is_cut_off;      /* every write and heartbeat fails, as if we had died */
    _Atomic bool
        is_silent; /* appends, heartbeats, counts and drains' questions wait for an interrupt */
    _Atomic uint32_t silent_calls; /* that have waited so */
    gate silent_gate;              /* where they wait; they fail when it opens */
    _Atomic bool is_interrupted;
    _Atomic(const char *) unreadable_id;
    _Atomic(const char *) uncommitted_id; /* fetches do not see it */
    _Atomic(gate *) results_gate;         /* where those writes wait first */
    _Atomic uint32_t appends;             /* calls so far */
    _Atomic(gate *) appends_gate;
    _Atomic(void (*)(void)) after_deliverable; /* runs once, when a drain has had an answer */
} faults;

void stage_set_up(void);
void stage_tear_down(void);

#define OUTBOX_SUITE(name) TestSuite(name, .init = stage_set_up, .fini = stage_tear_down)

extern _Atomic uint64_t wall_clock_set_back_ns;
uint64_t stage_unix_ns(void *user);

/* Not started. Zero options get the stage's clock, lease and a short poll interval. */
ackline_outbox *new_outbox(ackline_outbox_options options);
/* The id defaults to "main". */
void add_to(ackline_outbox *to, ackline_destination destination);
/* Replaces `outbox` with a started one that has this destination. */
void serve(ackline_destination destination);
#define SERVE(...) serve((ackline_destination)ACKLINE_DESTINATION(__VA_ARGS__))
#define ADD(to, ...) add_to(to, (ackline_destination)ACKLINE_DESTINATION(__VA_ARGS__))
#define NEW_OUTBOX(...) new_outbox((ackline_outbox_options)ACKLINE_OUTBOX_OPTIONS(__VA_ARGS__))

/* The application's span, which every message here is scheduled under. */
ackline_span_context application(void);
ackline_message message_of(const char *id, const char *key, const char *topic);
/* To the topic "orders", with the id as its body. `key` may be NULL. */
void schedule(const char *id, const char *key);
void schedule_typed(const char *id, const char *key, const char *type);
/* Ids are the prefix and a number from zero; keys are the number modulo `keys`, if that is set. */
void schedule_many(const char *prefix, uint32_t count, uint32_t keys, const char *topic,
                   const char *type);
/* Straight into the store, as another program might. Defaults: "main" and "orders". */
void insert_row(ackline_row row);

void drain(void);
/* Returns once a sweep that began after the call has been acted on. */
void await_sweeps(void);
ackline_outbox_stats stats_of(ackline_outbox *of);
#define STATS stats_of(outbox)

typedef struct stored_row {
    bool exists;
    ackline_row_state state;
    uint32_t attempts, crashes, claim;
    uint64_t due_unix_ns;
    uint64_t sequence;
    char reason[256], context[64];
} stored_row;

stored_row row_of(const char *id);
uint64_t rows_in(uint32_t states);
#define AWAIT_STATE(id, wanted) AWAIT(row_of(id).exists &&row_of(id).state == (wanted))

/* What the handlers and the producer have been given: ids, each followed by a space. */
const char *calls(void);
uint32_t call_count(void);
void note_call(const char *prefix, ackline_bytes id);
#define ASSERT_CALLS(expected) cr_assert_str_eq(calls(), expected)

/*
 * By the id's first word: "retry" fails, "flaky" fails its first attempt, "fatal" gives up, "slow"
 * waits at `slow_gate`; the rest succeed. Once `is_mended` is set, all succeed.
 */
ackline_handler scripted_handler;
extern gate slow_gate;
extern _Atomic bool is_mended;
/* These note "fallback:" and the id. */
ackline_handler good_fallback, bad_fallback;
/* Notes its calls. It fails the topic "dead", and ids that begin "retry", until `is_mended`. */
ackline_producer *scripted_producer(void);

/* The `nth` ended span of this operation, from zero, for the record with this id. */
const recorded_span *record_span(ackline_operation operation, const char *id, uint32_t nth);
uint32_t record_span_count(ackline_operation operation, const char *id);
/*
 * The record's attempts, checked to hang from its schedule span, with their process spans, checked
 * to lie inside them: "1 RETRY_SCHEDULED(primary error) 2 COMPLETED(primary ok) ".
 */
const char *attempts_of(const char *id);
#define ASSERT_ATTEMPTS(id, expected) cr_assert_str_eq(attempts_of(id), expected)

bool same_trace(ackline_span_context a, ackline_span_context b);
/* The first warning that holds `part`. */
const recorded_log *warning_with(const char *part);

#endif

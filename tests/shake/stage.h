/*
 * A host and a broker for the scenarios. They keep a ledger, and check of every message that it
 * arrives whole and in order, and that it is confirmed once, as it was settled, if it was accepted.
 * One thread runs at a time, so the ledger needs no atomics.
 */
#ifndef ACKLINE_TESTS_SHAKE_STAGE_H
#define ACKLINE_TESTS_SHAKE_STAGE_H

#include <ackline/transport.h>

#include "tests/shake/scheduler.h"

#define STAGE_MAX_MESSAGES 128
#define STAGE_TOPIC "orders"

/* Each moment is a number from stage_moment, or zero if it has not come. */
typedef struct stage_entry {
    ackline_message message;
    unsigned char bytes[160];
    ackline_producer *producer;
    uint64_t begun, accepted, refused, offered, confirming, confirmed;
    bool is_delayed;
    uint64_t due_ns;
    ackline_delivery held;
    ackline_outcome settled_as;
    ackline_cause cause; /* as confirmed */
} stage_entry;

extern struct stage {
    /* stage_begin sets these from the seed, and a scenario may change them before stage_open. */
    ackline_engine_options engine_options;
    ackline_producer_options producer_options;
    ackline_transport transport;
    uint64_t failure_odds; /* zero for none */
    bool broker_is_silent, broker_is_prompt, broker_is_busy;
    void (*while_confirming)(stage_entry *entry);

    ackline_engine *engine;
    ackline_producer *producer;
    stage_entry entries[STAGE_MAX_MESSAGES];
    size_t entry_count;
    uint64_t writable_calls, failures;
} stage;

void stage_begin(void);
void stage_open(void);
ackline_producer *stage_add_producer(void);
/* Destroys the engine, and audits the ledger. */
void stage_end(void);

uint64_t stage_moment(void);

/* The transport's `poll`. With it, the broker is sometimes busy, and settles late and out
 * of order. */
void stage_poll_broker(ackline_producer *producer, ackline_watch *watch, void *is_busy);

/* A send is made between these two. */
stage_entry *stage_compose(ackline_producer *producer);
ackline_status stage_note(stage_entry *entry, ackline_status answer);

/* Runs each function, up to a NULL, on a thread of its own, and waits for them all. */
void stage_race(void (*const *parts)(void));
#define STAGE_RACE(...) stage_race((void (*const[])(void)){__VA_ARGS__, NULL})

/* Waits with no call into the engine, which would make up for a lost wake-up. */
void stage_await_confirmations(void);

/* Whether all that was accepted before `moment`, and not delayed, is confirmed. */
bool stage_has_confirmed_all_before(uint64_t moment);

#endif

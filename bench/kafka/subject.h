/* Something that sends the benchmark's messages to Kafka, and hears what became of each. */
#ifndef BENCH_KAFKA_SUBJECT_H
#define BENCH_KAFKA_SUBJECT_H

#include "bench/harness/harness.h"
#include "bench/harness/pace.h"

#include <ackline/kafka.h>

#define TOPIC "orders"
#define PARTITIONS 4
/* Both subjects let this many messages await the broker: Ackline's default. */
#define IN_FLIGHT 65536

typedef struct subject_setup {
    const char *brokers;
    const ackline_kafka_property *properties;
    size_t property_count;
    size_t backlog; /* how many must be accepted with no broker; zero for the defaults */
    /* For a caller that awaits each outcome: the loop polls on a thread of its own. */
    bool is_awaited;
    /* Unless zero, the subject does what it can to answer within this time. */
    uint64_t deadline_ms;
    bool fails_fast; /* Ackline alone can */
    /* Once for each message, on any thread. */
    void (*on_outcome)(uint64_t token, bool is_acked, void *user);
    void *user;
} subject_setup;

typedef struct subject {
    const char *name;
    void *(*open)(const subject_setup *setup);
    /* The one call that hands a message over. False if it is refused. */
    bool (*offer)(void *self, const ackline_message *message);
    /* The same, but it waits for room. */
    void (*send)(void *self, const ackline_message *message);
    /* What the sending thread must do between sends; may be NULL. */
    void (*serve)(void *self);
    void (*flush)(void *self);
    /* Give up on what is left, report it, and free everything. */
    void (*close)(void *self);
} subject;

extern const subject subject_ackline, subject_loop;

/* The gateway job's message, with a key that varies with `token`. One thread only. */
ackline_message gateway_message(uint64_t token);

/* Open a subject, and return once some messages have gone all the way, so that connecting is not
 * measured. `on_outcome` does not hear of them. */
void *open_connected(const subject *opened, const subject_setup *setup);

typedef struct outcome_tally {
    bench_pace *pace;                             /* hears of each outcome; may be NULL */
    _Alignas(BENCH_APART) _Atomic uint64_t acked; /* relaxed: read after a flush or a close */
} outcome_tally;

/* An `on_outcome` whose `user` is a tally. */
void tally_outcome(uint64_t token, bool is_acked, void *user);

/* For the subjects: pass an outcome on. */
void report_outcome(const subject_setup *setup, uint64_t token, bool is_acked);

#endif

/* Something that sends the benchmark's messages to Kafka, and hears what became of each. */
#ifndef BENCH_KAFKA_SUBJECT_H
#define BENCH_KAFKA_SUBJECT_H

#include "bench/harness/harness.h"

#include <ackline/kafka.h>

#define TOPIC "orders"
/* Both subjects let this many messages await the broker: Ackline's default. */
#define IN_FLIGHT 65536

typedef struct subject_setup {
    const char *brokers;
    const ackline_kafka_property *properties;
    size_t property_count;
    size_t backlog; /* how many must be accepted with no broker; zero for the defaults */
    /* Once for each message, on any thread. */
    void (*on_outcome)(uint64_t token, bool is_acked, void *user);
    void *user;
} subject_setup;

typedef struct subject {
    const char *name;
    void *(*open)(const subject_setup *setup);
    /* The one call that hands a message over. False if there is no room. */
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

#endif

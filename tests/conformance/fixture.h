/*
 * What a transport supplies to the conformance suite.
 *
 * Define `fixture` in one file, and link it with ackline-conformance; a transport that has a broker
 * links ackline-conformance-network too. Every test has a process of its own, several may run at
 * once, and each function here runs on the test's thread, so it may assert.
 */
#ifndef ACKLINE_TESTS_CONFORMANCE_FIXTURE_H
#define ACKLINE_TESTS_CONFORMANCE_FIXTURE_H

#include <ackline/ackline.h>

/* The one header of the caller's own that the suite sends and looks for. */
#define CONFORMANCE_HEADER "tenant"

/* A message as a consumer sees it. What it lacks is empty. */
typedef struct received_message {
    char id[256], key[256], traceparent[56];
    char header[256]; /* the value of CONFORMANCE_HEADER */
    size_t body_size;
    unsigned char body[1024];
} received_message;

typedef struct transport_fixture {
    bool carries_keys;
    /* Around each test; either may be NULL. `end` runs after the engine is destroyed. */
    void (*begin)(void);
    void (*end)(void);
    /* Prepare an empty topic that keeps its messages in order, and return its name. Once a test. */
    const char *(*accepting_topic)(void);
    /* The same for a topic whose every message certainly fails. */
    const char *(*refusing_topic)(void);
    ackline_status (*open)(ackline_engine *engine, const ackline_producer_options *options,
                           ackline_producer **out);
    /* For the network tests: a producer whose broker is said to be at 127.0.0.1:port. */
    ackline_status (*open_at)(ackline_engine *engine, const ackline_producer_options *options,
                              uint16_t port, uint64_t delivery_timeout_ns, ackline_producer **out);
    /* Read all that the topic holds, oldest first, into zeroed messages, and return how many. More
     * than `capacity` fails the test. Everything sent has been confirmed by then. */
    size_t (*read)(const char *topic, received_message *messages, size_t capacity);
} transport_fixture;

extern const transport_fixture fixture;

#endif

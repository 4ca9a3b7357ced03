/* A transport that keeps each message until the test settles it. Tokens are below 4,096. */
#ifndef ACKLINE_TESTS_CORE_MANUAL_TRANSPORT_H
#define ACKLINE_TESTS_CORE_MANUAL_TRANSPORT_H

#include "fixture.h"

typedef struct manual_transport {
    ackline_transport callbacks; /* a test may set `flags`, `check` and `stop` before it opens */
    atomic_bool busy;
    latch taken, refused, started, stopped, destroyed;
    ackline_delivery deliveries[4096]; /* by token */
} manual_transport;

extern manual_transport manual;

void open_manual(void);
/* Run `job` inside the transport's poll, and wait for it. One caller at a time. */
void on_pump(void (*job)(void *argument), void *argument);
/* Waits for the transport to take this token. */
ackline_status settle(uint64_t token, const ackline_settlement *settlement);
void settle_as(uint64_t token, ackline_outcome outcome);

#endif

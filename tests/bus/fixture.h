/* One bus, one engine that records, and one producer, for the length of a test. */
#ifndef ACKLINE_TESTS_BUS_FIXTURE_H
#define ACKLINE_TESTS_BUS_FIXTURE_H

#include <tests/support/support.h>

extern ackline_bus *bus;
extern ackline_engine *engine;
extern ackline_producer *producer;
extern allocation_counts bus_memory;

/* The struct sizes, the allocator and the bus are filled in. */
void set_up(ackline_bus_options limits, ackline_memory_options memory);
void set_up_plain(void);
/* Also checks that the bus gave back all its memory. */
void tear_down(void);

/* Any thread. */
void send_to(const char *topic, uint64_t token);
/* Send, and wait for the confirmation. */
const recorded_confirmation *deliver(const char *topic, size_t body_bytes);

/* The token of the topic's next message, or zero if there is none. Any thread. */
uint64_t next_token(const char *topic, uint64_t timeout_ns);

#endif

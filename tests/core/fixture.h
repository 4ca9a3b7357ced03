/*
 * What the core's tests start from: options that a test may edit, and then one engine with one
 * producer. When a test ends the engine is destroyed, and must have returned all its memory.
 */
#ifndef ACKLINE_TESTS_CORE_FIXTURE_H
#define ACKLINE_TESTS_CORE_FIXTURE_H

#include <ackline/extension.h>
#include <ackline/transport.h>
#include <tests/support/support.h>

#define CORE_SUITE(name) TestSuite(name, .init = fixture_begin, .fini = fixture_end)

/* Unlike Criterion's, these work on any thread, and say what the value was. */
#define REQUIRE_EQ(actual, expected)                                                               \
    require_equal((uint64_t)(actual), (uint64_t)(expected), #actual, __FILE__, __LINE__)
#define REQUIRE_ERROR(call, status, part) require_error(call, status, part, __FILE__, __LINE__)
#define REQUIRE_OUTCOME(token, outcome, cause)                                                     \
    require_outcome(token, ACKLINE_##outcome, ACKLINE_CAUSE_##cause, __FILE__, __LINE__)

void require_equal(uint64_t actual, uint64_t expected, const char *what, const char *file,
                   int line);
void require_error(ackline_status actual, ackline_status expected, const char *part,
                   const char *file, int line);
void require_outcome(uint64_t token, ackline_outcome outcome, ackline_cause cause, const char *file,
                     int line);
/* Tokens 0 to count - 1 were each confirmed once, and nothing else was. */
void require_each_confirmed_once(uint32_t count);

void skip_if_sanitized(const char *why);

void fixture_begin(void);
void fixture_end(void);

/* These record confirmations and log entries, and count allocations. The topic is "default". */
extern ackline_engine_options engine_options;
extern ackline_producer_options producer_options;
extern ackline_memory_options memory_options;
extern allocation_counts allocations;
extern latch writable; /* calls of on_writable */

extern ackline_engine *engine;
extern ackline_producer *producer;
extern ackline_breaker *breaker;

void open_engine(void);
/* Both open the engine first, if the test has not. */
void open_memory(void);
void open_transport(const ackline_transport *transport, void *state);
void destroy_engine(void);
void observe(ackline_observer observer);
void flush(void);
ackline_producer_stats stats(void);
ackline_engine_stats engine_stats(void);

/* The memory producer fails a message whose body is "fail", and notes the tokens of the others. */
uint32_t delivered_count(void);
uint64_t delivered_at(uint32_t index);

/* Send a message that keeps the pump inside on_message until pump_gate opens. */
extern gate pump_gate;
void stall_pump(uint64_t token);

/* The confirmation of a message whose id is "hold" waits here, and is recorded afterwards. */
extern gate confirm_gate;
ackline_status send_held(uint64_t token);

ackline_message numbered(uint64_t token); /* with a body of 64 bytes */
ackline_status send_token(uint64_t token);
ackline_status send_to(const char *topic, const char *body, uint64_t token);
/* Send `count` tokens from `first` on, waiting for room. */
void send_run(uint64_t first, uint32_t count);
/* Send tokens from `first` on until the answer is ACKLINE_FULL. Returns the refused token. */
uint32_t fill_ring(uint32_t first);

void use_poll_mode(void);
bool engine_fd_ready(int timeout_ms);
size_t poll_engine(size_t limit);

ackline_span_context some_context(uint8_t flags);

#endif

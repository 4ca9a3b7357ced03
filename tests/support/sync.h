/* Staging threads. A zeroed latch or gate is ready, and a wait that outlasts GUARD_NS aborts. */
#ifndef ACKLINE_TESTS_SYNC_H
#define ACKLINE_TESTS_SYNC_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "clock.h"

/* An assertion for any thread. Criterion's own can only end the test's thread. */
#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)

_Noreturn void abort_test(const char *what, const char *file, int line);

static inline void require(bool holds, const char *what, const char *file, int line)
{
    if (!holds)
        abort_test(what, file, line);
}

/* For a state that nothing announces, such as a thread having parked. Prefer a latch. */
#define AWAIT(condition)                                                                           \
    for (uint64_t await_began = real_clock_now(); !(condition);)                                   \
    await_pause(await_began, "in time: " #condition, __FILE__, __LINE__)

void await_pause(uint64_t began_ns, const char *what, const char *file, int line);

/* A count that only rises, and that threads can wait on. */
typedef struct latch {
    _Atomic uint32_t count;
} latch;

uint32_t latch_arrive(latch *self); /* returns the new count */
uint32_t latch_count(latch *self);
void latch_await(latch *self, uint32_t count);
/* A reusable barrier: arrive, then wait for the rest of this group of `parties`. */
void latch_meet(latch *self, uint32_t parties);

/* Holds every thread that reaches it until it is opened, which is for good. */
typedef struct gate {
    latch reached, opened;
} gate;

void gate_pass(gate *self);
void gate_await_reached(gate *self, uint32_t threads);
void gate_open(gate *self);

pthread_t thread_start(void *(*run)(void *argument), void *argument);
void thread_join(pthread_t thread);

/* Run `body` on up to 64 threads that leave one barrier together, and join them. */
void run_together(uint32_t threads, void (*body)(uint32_t index, void *user), void *user);

#endif

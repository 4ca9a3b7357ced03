/* Durations, and a clock that moves only when the test says so. */
#ifndef ACKLINE_TESTS_CLOCK_H
#define ACKLINE_TESTS_CLOCK_H

#include <stdint.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

/* How long to wait for what must happen. Only a hang ever reaches it. */
#define GUARD_NS (60 * SECOND_NS)
/* How long to wait for what cannot happen, such as a flush while a callback is held. */
#define BRIEF_NS (20 * MILLISECOND_NS)

/* For `now_ns`. A flush after an advance waits for the delayed sends that it made due. */
uint64_t test_clock_now(void *user);
void test_clock_advance(uint64_t ns);

uint64_t real_clock_now(void);

#endif

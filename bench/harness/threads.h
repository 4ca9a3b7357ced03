/* Clocks, and threads that start together and stop on time. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include <ackline/base.h>

#include <time.h>

ACKLINE_BEGIN_DECLS

#define BENCH_NS_PER_SECOND UINT64_C(1000000000)

uint64_t bench_clock_ns(clockid_t clock);

/** The monotonic clock. */
uint64_t bench_now_ns(void);
void bench_sleep_until(uint64_t due_ns);

/**
 * Run `work` on `count` threads, numbered from zero, and return when all have. The result is the
 * time at which they were let go. Each should return once bench_now_ns passes `deadline_ns`: with
 * more threads than cores, a thread that had to raise a flag might itself be kept waiting.
 */
uint64_t bench_run_threads(size_t count, uint64_t duration_ns,
                           void (*work)(size_t index, uint64_t deadline_ns, void *user),
                           void *user);

/** Millions a second. */
double bench_millions_per_second(uint64_t count, uint64_t elapsed_ns);

ACKLINE_END_DECLS

#endif

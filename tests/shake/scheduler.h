/*
 * Threads that run one at a time, on a clock of their own. The seed decides every switch, so a run
 * can be repeated exactly, and a run in which all threads wait for ever is a failure, not a hang.
 */
#ifndef ACKLINE_TESTS_SHAKE_SCHEDULER_H
#define ACKLINE_TESTS_SHAKE_SCHEDULER_H

#include <stdbool.h>
#include <stdint.h>

#define SHAKE_MAX_THREADS 16
#define SHAKE_NEVER UINT64_MAX

#define SHAKE_CHECK(condition)                                                                     \
    ((condition) ? (void)0 : shake_fail("%s:%d: not so: %s", __FILE__, __LINE__, #condition))

/* One of the arguments, as the seed has it. */
#define SHAKE_PICK(...)                                                                            \
    ((const uint64_t[]){__VA_ARGS__}[shake_random(sizeof((const uint64_t[]){__VA_ARGS__}) / 8)])

extern struct shake_settings {
    bool traces, ignores_fences;
} shake_settings;

/* Runs `scenario` as thread 0, until every thread has ended. Returns the number of steps. */
uint64_t shake_run(const char *name, void (*scenario)(void), uint64_t seed);

/* Prints the cause, each thread's place and how to replay the run, and exits. */
__attribute__((noreturn, format(printf, 1, 2))) void shake_fail(const char *format, ...);

uint64_t shake_random(uint64_t below);
bool shake_one_in(uint64_t odds);

unsigned shake_spawn(void *(*run)(void *), void *argument);
void shake_join(unsigned index);
unsigned shake_self(void);
unsigned shake_thread_count(void);

/* Another thread may run here. */
void shake_step(const char *file, int line);

/* While it is calm, steps are quick and a thread runs until it waits. For setting a race up. */
void shake_set_calm(bool is_calm);

/* Until `holds(argument)`, which must take no step, or the deadline. False after the deadline. */
bool shake_wait(const char *what, bool (*holds)(const void *), const void *argument,
                uint64_t deadline_ns);
void shake_sleep(uint64_t ns);

uint64_t shake_now_ns(void);

#endif

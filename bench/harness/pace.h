/*
 * Sending at a fixed rate, and the percentiles of what that cost.
 *
 *     bench_pace *pace = bench_pace_create(run, 1000);
 *     bench_pace_send(pace, send_one, producer);  // each confirmation calls bench_pace_confirmed
 *     ackline_engine_flush(engine, ACKLINE_FOREVER);
 *     bench_pace_finish(pace);
 *
 * The schedule never slips, and a confirmation is timed from when its message was due, so a stall
 * is charged to every message that it delays.
 */
#ifndef BENCH_PACE_H
#define BENCH_PACE_H

#include "bench/harness/harness.h"

ACKLINE_BEGIN_DECLS

typedef struct bench_pace bench_pace;

/** A schedule that fills the run's duration, of one message at least. */
bench_pace *bench_pace_create(bench_run *run, uint64_t per_second);

/** How many messages the schedule has. */
uint64_t bench_pace_count(const bench_pace *pace);

/** Call `send` on this thread as each message falls due. Their numbers count from zero. */
void bench_pace_send(bench_pace *pace, void (*send)(uint64_t number, void *user), void *user);

/**
 * The same on `senders` threads, which share the rate and fall due together, so that their sends
 * collide. Message `number` is sent by thread `number % senders`.
 */
void bench_pace_send_together(bench_pace *pace, size_t senders,
                              void (*send)(uint64_t number, void *user), void *user);

/** Any thread. */
void bench_pace_confirmed(bench_pace *pace, uint64_t number);

/**
 * On the sending thread, once nothing more can be confirmed: check that each message was confirmed
 * once, report the figures, and free `pace`. Returns how many were sent.
 */
uint64_t bench_pace_finish(bench_pace *pace);

/** Add the tables of those figures: the time inside `send`, and from due to confirmed. */
void bench_pace_add_tables(const char *job, const char *title);

/**
 * Sort `samples_ns`, and report "NAME p50 µs" and so on for p99, p99.9 and p99.99, leaving out
 * each that has no sample above it.
 */
void bench_report_percentiles(bench_run *run, const char *name, uint64_t *samples_ns, size_t count);

ACKLINE_END_DECLS

#endif

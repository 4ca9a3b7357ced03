/* One round of `ackline stress`: the whole life of an engine, checked. */
#ifndef AKL_COMMAND_STRESS_H
#define AKL_COMMAND_STRESS_H

#include <stdbool.h>
#include <stdint.h>

#define AKL_STRESS_MAX_THREADS 256
#define AKL_STRESS_MAX_TOPICS 65536
#define AKL_STRESS_WORKERS 4
#define AKL_STRESS_STALL_NS (60 * AKL_NS_PER_SECOND)

typedef struct akl_stress_plan {
    uint64_t threads, topics, seed;
    double fail_rate;
} akl_stress_plan;

/* The figures, and then the breaches, of which a sound engine has none. */
#define AKL_STRESS_FIGURE_TABLE(X)                                                                 \
    X(ROUNDS, "rounds")                                                                            \
    X(ACCEPTED, "accepted")                                                                        \
    X(ACKED, "acked")                                                                              \
    X(FAILED, "failed")                                                                            \
    X(WARNINGS, "warnings")                                                                        \
    X(TRIPS, "trips")                                                                              \
    X(OVERLAPS, "forced overlaps")                                                                 \
    X(EXPIRIES, "cooldowns ended")                                                                 \
    X(RACED, "sends refused by close")                                                             \
    X(LOST, "never confirmed")                                                                     \
    X(REPEATED, "confirmed too often")                                                             \
    X(WRONG, "wrong confirmations")                                                                \
    X(DISORDERED, "out of order")                                                                  \
    X(TRIPS_OFF, "trips miscounted")                                                               \
    X(CIRCUITS_OFF, "circuits misjudged")                                                          \
    X(WARNINGS_OFF, "warnings miscounted")                                                         \
    X(STALLS, "stalls")

typedef enum akl_stress_figure {
#define AKL_STRESS_ENUMERATOR(name, text) AKL_STRESS_##name,
    AKL_STRESS_FIGURE_TABLE(AKL_STRESS_ENUMERATOR)
#undef AKL_STRESS_ENUMERATOR
    AKL_STRESS_FIGURE_COUNT,
} akl_stress_figure;

#define AKL_STRESS_FIRST_BREACH AKL_STRESS_LOST

/** Run the next round, and add to `figures`. False, with the cause said, if it could not be run. */
bool akl_stress_round(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT]);

/** Check that noise leaves a circuit closed, and that an outage opens it. Returns the same. */
bool akl_stress_circuits(uint64_t figures[AKL_STRESS_FIGURE_COUNT]);

#endif

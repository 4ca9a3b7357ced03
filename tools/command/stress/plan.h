/* What the user asked `ackline stress` for, and the figures that both of its modes keep. */
#ifndef AKL_COMMAND_STRESS_PLAN_H
#define AKL_COMMAND_STRESS_PLAN_H

#include "engine/base/clock.h"

#include <ackline/producer.h>

#define AKL_STRESS_MAX_THREADS 256
#define AKL_STRESS_MAX_TOPICS 65536
#define AKL_STRESS_MAX_WORKERS 64
#define AKL_STRESS_STALL_NS (60 * AKL_NS_PER_SECOND)
#define AKL_STRESS_TOPIC_STEM "topic."

/** A fault fails every message of the first `topics`. The first begins after `every_ns`. */
typedef struct akl_faults {
    uint64_t count; /* zero, one, or UINT64_MAX */
    uint64_t every_ns, length_ns, topics;
} akl_faults;

typedef struct akl_stress_plan {
    uint64_t threads, workers, topics, seed, duration_ns;
    double fail_rate;
    bool json;

    /* The rest is for a rehearsal. */
    const char *pattern; /* NULL runs rounds instead */
    akl_faults faults;
    uint64_t rate;
    ackline_producer_options producer;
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
    X(SHARED_TRIPS, "trips that overlapped")                                                       \
    X(MOST_INSIDE, "most inside one trip")                                                         \
    X(EXPIRIES, "cooldowns ended")                                                                 \
    X(RACED, "sends refused by close")                                                             \
    X(GOOD_REFUSED, "good sends refused")                                                          \
    X(BAD_REFUSED, "failing sends refused")                                                        \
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

static inline uint64_t akl_stress_breaches(const uint64_t figures[AKL_STRESS_FIGURE_COUNT])
{
    uint64_t breaches = 0;
    for (size_t i = AKL_STRESS_FIRST_BREACH; i < AKL_STRESS_FIGURE_COUNT; i++)
        breaches += figures[i];
    return breaches;
}

#endif

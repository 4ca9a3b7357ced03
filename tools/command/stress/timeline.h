/* Each circuit's states over a run, against the faults. Times count from its start. One thread. */
#ifndef AKL_COMMAND_STRESS_TIMELINE_H
#define AKL_COMMAND_STRESS_TIMELINE_H

#include "command/histogram.h"
#include "command/stress/plan.h"

#define AKL_STRIP_CELLS 60
/* A cell shows the last of these that was true at any time in it. */
#define AKL_STRIP_CLOSED '.'
#define AKL_STRIP_OPEN '#'
#define AKL_STRIP_PROBED '?'
#define AKL_STRIP_FAULT 'x'

typedef struct akl_circuit_history {
    ackline_circuit state;
    uint64_t since_ns, opened_ns;        /* it entered this state; it was last closed */
    uint64_t opened_for, recovered_from; /* the last faults that were timed */
    uint64_t openings;
    char strip[AKL_STRIP_CELLS + 1];
} akl_circuit_history;

typedef struct akl_timeline {
    const akl_stress_plan *plan;
    uint64_t end_ns;
    akl_histogram to_open_ns;    /* from a fault's start */
    akl_histogram to_recover_ns; /* from a fault's end */
    char fault_strip[AKL_STRIP_CELLS + 1];
    akl_circuit_history circuits[]; /* one for each topic */
} akl_timeline;

bool akl_fault_is_on(const akl_faults *faults, uint64_t now_ns);

/** Release it with free. */
akl_timeline *akl_timeline_create(const akl_stress_plan *plan);

/** Times never go back. */
void akl_timeline_note(akl_timeline *timeline, uint32_t topic, ackline_circuit state,
                       uint64_t now_ns);

/** Complete the strips. They stop short if the run did. */
void akl_timeline_end(akl_timeline *timeline, uint64_t now_ns);

#endif

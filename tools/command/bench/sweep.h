/* The search for the highest rate that holds a p99. */
#ifndef AKL_COMMAND_BENCH_SWEEP_H
#define AKL_COMMAND_BENCH_SWEEP_H

#include "command/bench/run.h"

#define AKL_SWEEP_MAX_STEPS 40 /* enough to double from 1 to the highest rate, and then narrow */

typedef struct akl_sweep_step {
    uint64_t rate, unsent;
    double acked_per_second;
    uint64_t p50_ns, p99_ns, max_ns;
    bool holds;
} akl_sweep_step;

/** Set `p99_ns` and `max_rate`, with the rest zero. */
typedef struct akl_sweep {
    uint64_t p99_ns, max_rate;
    uint64_t best_rate, missed_rate; /* the highest that held, and the lowest that did not */
    unsigned narrowings;
    akl_sweep_step steps[AKL_SWEEP_MAX_STEPS];
    size_t step_count;
} akl_sweep;

/** Judge a run, and add it as a step. Returns the rate to try next, or zero at the end. */
uint64_t akl_sweep_add(akl_sweep *sweep, const akl_bench_result *result);

#endif

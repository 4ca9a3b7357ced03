/* The picture that --plot draws. */
#ifndef AKL_COMMAND_BENCH_PLOT_H
#define AKL_COMMAND_BENCH_PLOT_H

#include "command/bench/sweep.h"

/** Write SVG: the sweep, or if that is NULL, the run over time. */
void akl_bench_plot(FILE *to, const akl_bench *bench, const akl_bench_result *result,
                    const akl_sweep *sweep);

#endif

/* A benchmark's figures, for people and as JSON. */
#ifndef AKL_COMMAND_BENCH_REPORT_H
#define AKL_COMMAND_BENCH_REPORT_H

#include "command/bench/sweep.h"

/** One line on standard error, as the run goes. */
void akl_bench_print_point(const akl_bench_point *point);
void akl_bench_print_step(const akl_sweep_step *step);

/** On standard output. `sweep` is NULL for a single run. */
void akl_bench_report(const akl_bench *bench, const akl_bench_result *result,
                      const akl_sweep *sweep);

#endif

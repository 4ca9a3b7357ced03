/* The figures of `ackline stress`, for people or as JSON. */
#ifndef AKL_COMMAND_STRESS_REPORT_H
#define AKL_COMMAND_STRESS_REPORT_H

#include "command/stress/timeline.h"

/** `timeline` is NULL after rounds. */
void akl_stress_report(const akl_stress_plan *plan, const uint64_t figures[AKL_STRESS_FIGURE_COUNT],
                       uint64_t elapsed_ns, const akl_timeline *timeline);

#endif

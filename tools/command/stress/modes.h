/* The ways to stress an engine. Each adds to `figures`, and says why if it could not run. */
#ifndef AKL_COMMAND_STRESS_MODES_H
#define AKL_COMMAND_STRESS_MODES_H

#include "command/stress/timeline.h"

/** The next round: the whole life of an engine. */
bool akl_stress_round(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT]);

/** Check that noise leaves a circuit closed, and that an outage opens it. */
bool akl_stress_circuits(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT]);

/** One engine with the user's settings, for the whole run. Returns an exit status. */
int akl_stress_rehearse(const akl_stress_plan *plan, uint64_t figures[AKL_STRESS_FIGURE_COUNT],
                        akl_timeline *timeline);

#endif

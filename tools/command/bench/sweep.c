/* The rate doubles until a step misses, or halves until one holds. Then the gap is narrowed. */
#include "command/bench/sweep.h"

#include "command/command.h"
#include "command/pace.h"

#define NARROWINGS 3
#define LEAST_STEP_MESSAGES UINT64_C(100) /* fewer have no p99 */

uint64_t akl_sweep_add(akl_sweep *sweep, const akl_bench_result *result)
{
    const akl_histogram *latency_ns = &result->summary.latency_ns;
    akl_sweep_step *step = &sweep->steps[sweep->step_count++];
    *step = (akl_sweep_step){
        .rate = result->rate,
        .unsent = result->unsent,
        .acked_per_second = akl_per_second(result->summary.acked, result->elapsed_ns),
        .p50_ns = akl_histogram_percentile(latency_ns, 0.5),
        .p99_ns = akl_histogram_percentile(latency_ns, 0.99),
        .max_ns = latency_ns->max,
    };
    if (result->exit_status != AKL_EXIT_OK)
        return 0;
    step->holds = step->unsent == 0 && step->p99_ns <= sweep->p99_ns;
    *(step->holds ? &sweep->best_rate : &sweep->missed_rate) = step->rate;

    if (!sweep->missed_rate)
        return step->rate < sweep->max_rate ? akl_least(2 * step->rate, sweep->max_rate) : 0;
    if (!sweep->best_rate)
        return result->sent + result->unsent >= 2 * LEAST_STEP_MESSAGES ? step->rate / 2 : 0;
    if (sweep->narrowings++ == NARROWINGS)
        return 0;
    const uint64_t middle = (sweep->best_rate + sweep->missed_rate) / 2;
    return middle > sweep->best_rate ? middle : 0;
}

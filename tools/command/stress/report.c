#include "command/stress/report.h"

#include "command/console.h"
#include "command/output.h"
#include "command/pace.h"
#include "command/summary.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#define MAX_STRIPS_SHOWN 16
#define LABEL "%-24s "
#define STRIP_LABEL "%-12s"

/* A figure's field is its name in lower case, with '_' for each space. Without `object`, print. */
static void put_figure(json_t *object, const char *name, uint64_t value)
{
    if (!object) {
        printf(LABEL "%" PRIu64 "\n", name, value);
        return;
    }
    char field[32] = {0};
    for (size_t i = 0; name[i] && i < sizeof field - 1; i++)
        field[i] = (char)(name[i] == ' ' ? '_' : tolower((unsigned char)name[i]));
    json_object_set_new(object, field, json_integer((json_int_t)value));
}

static void put_figures(json_t *object, const akl_stress_plan *plan, const uint64_t *figures,
                        uint64_t elapsed_ns)
{
#define NAME(name, text) text,
    static const char *const names[] = {AKL_STRESS_FIGURE_TABLE(NAME)};
#undef NAME
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);

    put_figure(object, "seed", plan->seed);
    put_figure(object, "milliseconds", elapsed_ns / AKL_NS_PER_MS);
    put_figure(object, "peak memory in KiB", (uint64_t)usage.ru_maxrss);
    for (size_t i = 0; i < AKL_STRESS_FIGURE_COUNT; i++) {
        put_figure(object, names[i], figures[i]);
        if (i == AKL_STRESS_TRIPS)
            put_figure(object, "trips per second",
                       (uint64_t)akl_per_second(figures[i], elapsed_ns));
    }
    put_figure(object, "breaches", akl_stress_breaches(figures));
}

static double share_of_good_refused(const uint64_t *figures)
{
    const uint64_t refused = figures[AKL_STRESS_GOOD_REFUSED];
    return refused ? (double)refused / (double)(refused + figures[AKL_STRESS_ACKED]) : 0;
}

static void print_times(const char *name, const akl_histogram *ns, const char *if_none)
{
    printf(LABEL, name);
    if (ns->count == 0)
        puts(if_none);
    else if (ns->count == 1)
        puts(akl_duration(ns->max).text);
    else
        printf("median %s, max %s, of %" PRIu64 "\n",
               akl_duration(akl_histogram_percentile(ns, 0.5)).text, akl_duration(ns->max).text,
               ns->count);
}

static void print_strips(const akl_timeline *timeline)
{
    const akl_stress_plan *plan = timeline->plan;
    printf("\n" STRIP_LABEL "0%*s\n", "", AKL_STRIP_CELLS - 1,
           akl_duration(plan->duration_ns).text);
    if (plan->faults.count)
        printf(STRIP_LABEL "%s\n", "fault", timeline->fault_strip);

    uint64_t opened = 0;
    for (uint64_t i = 0; i < plan->topics; i++) {
        const akl_circuit_history *circuit = &timeline->circuits[i];
        if (circuit->openings && opened++ < MAX_STRIPS_SHOWN)
            printf(AKL_STRESS_TOPIC_STEM "%-6" PRIu64 "%s\n", i, circuit->strip);
    }
    if (opened > MAX_STRIPS_SHOWN)
        printf(STRIP_LABEL "and %" PRIu64 " more that opened\n", "", opened - MAX_STRIPS_SHOWN);
    if (opened < plan->topics)
        printf(STRIP_LABEL "%" PRIu64 " of %" PRIu64 " circuits stayed closed\n", "",
               plan->topics - opened, plan->topics);
    printf(STRIP_LABEL "%c closed   %c open   %c half-open, for a probe\n", "", AKL_STRIP_CLOSED,
           AKL_STRIP_OPEN, AKL_STRIP_PROBED);
}

static void print_rehearsal(const akl_timeline *timeline, const uint64_t *figures)
{
    printf("\n" LABEL "%.2f%%%s\n", "good messages refused", 100 * share_of_good_refused(figures),
           timeline->plan->producer.flags & ACKLINE_PRODUCER_FAIL_FAST
               ? ""
               : ", as only --fail-fast refuses any");
    if (timeline->plan->faults.count) {
        print_times("time to open", &timeline->to_open_ns, "no fault opened a circuit");
        print_times("time to recover", &timeline->to_recover_ns, "none closed after a fault");
    }
    print_strips(timeline);
}

static json_t *times_json(const akl_histogram *ns)
{
    return ns->count ? json_pack("{sI sI sI}", "count", (json_int_t)ns->count, "p50",
                                 (json_int_t)akl_histogram_percentile(ns, 0.5), "max",
                                 (json_int_t)ns->max)
                     : json_null();
}

static json_t *rehearsal_json(const akl_timeline *timeline, const uint64_t *figures)
{
    static const char *const states[] = {[ACKLINE_CIRCUIT_CLOSED] = "closed",
                                         [ACKLINE_CIRCUIT_OPEN] = "open",
                                         [ACKLINE_CIRCUIT_HALF_OPEN] = "half_open"};
    json_t *circuits = json_array();
    for (uint64_t i = 0; i < timeline->plan->topics; i++) {
        const akl_circuit_history *circuit = &timeline->circuits[i];
        if (circuit->openings)
            json_array_append_new(circuits,
                                  json_pack("{so sI ss ss}", "topic",
                                            json_sprintf(AKL_STRESS_TOPIC_STEM "%" PRIu64, i),
                                            "openings", (json_int_t)circuit->openings, "state",
                                            states[circuit->state], "strip", circuit->strip));
    }
    return json_pack("{ss sf so so ss so}", "pattern", timeline->plan->pattern,
                     "good_refused_share", share_of_good_refused(figures), "time_to_open_ns",
                     times_json(&timeline->to_open_ns), "time_to_recover_ns",
                     times_json(&timeline->to_recover_ns), "fault_strip", timeline->fault_strip,
                     "circuits", circuits);
}

void akl_stress_report(const akl_stress_plan *plan, const uint64_t figures[AKL_STRESS_FIGURE_COUNT],
                       uint64_t elapsed_ns, const akl_timeline *timeline)
{
    json_t *object = plan->json ? json_object() : NULL;
    akl_progress_clear();
    put_figures(object, plan, figures, elapsed_ns);
    if (timeline && object)
        json_object_update_new(object, rehearsal_json(timeline, figures));
    else if (timeline)
        print_rehearsal(timeline, figures);
    if (object)
        akl_output_json(object);
}

#include "command/bench/plot.h"

#include "command/bench/chart.h"
#include "command/console.h"
#include "command/pace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BLUE "#0072b2"
#define ORANGE "#e69f00"
#define RED "#d55e00"
#define GREY "#999999"
#define BLACK "#222222"

/* LIMIT is the rate asked for in a run, and the p99 to hold in a sweep. */
enum {
    X,
    ACKED,
    NOT_ACKED,
    P50,
    P99,
    MAX,
    LIMIT,
    COLUMN_COUNT
};

typedef struct table {
    double *columns[COLUMN_COUNT];
    size_t count;
} table;

static void add_row(table *rows, const double row[COLUMN_COUNT])
{
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        rows->columns[i][rows->count] = row[i];
    rows->count++;
}

static void lay_out(const table *rows, akl_axis x_axis, akl_chart *rate, akl_chart *latency)
{
    double *const *column = rows->columns;
    *rate = (akl_chart){.x_axis = x_axis,
                        .y_axis = {"Messages a second", AKL_AXIS_NUMBER, x_axis.is_log},
                        .x = column[X],
                        .count = rows->count,
                        .lines = {{"acked", BLUE, column[ACKED]}}};
    *latency = (akl_chart){.x_axis = x_axis,
                           .y_axis = {"Confirm latency", AKL_AXIS_NS, true},
                           .x = column[X],
                           .count = rows->count,
                           .lines = {{"max", GREY, column[MAX]},
                                     {"p99", ORANGE, column[P99]},
                                     {"p50", BLUE, column[P50]}}};
}

static void chart_run(const akl_bench_plan *plan, const akl_bench_result *result, table *rows,
                      akl_chart charts[2])
{
    for (size_t i = 0; i < result->point_count; i++) {
        const akl_bench_point *point = &result->series[i];
        const uint64_t span_ns = point->end_ns - point->start_ns;
        if (akl_bench_is_sliver(plan, point))
            continue;
        /* Nothing is offered while the last outcomes are awaited. */
        const uint64_t sending_ns =
            akl_least(span_ns, result->sending_ns - akl_least(result->sending_ns, point->start_ns));
        const double offered = (double)result->rate * (double)sending_ns / (double)span_ns;
        add_row(rows, (double[]){akl_seconds_of_ns(point->start_ns + span_ns / 2),
                                 akl_per_second(point->acked, span_ns),
                                 akl_per_second(point->failed + point->unknown, span_ns),
                                 (double)point->p50_ns, (double)point->p99_ns,
                                 (double)point->max_ns, offered});
    }
    lay_out(rows, (akl_axis){"seconds", AKL_AXIS_NUMBER, false}, &charts[0], &charts[1]);
    akl_chart_line *next = &charts[0].lines[1];
    if (result->summary.failed || result->summary.unknown)
        *next++ = (akl_chart_line){"not acked", RED, rows->columns[NOT_ACKED], false};
    if (result->rate)
        *next = (akl_chart_line){"offered", BLACK, rows->columns[LIMIT], true};
}

static int by_rate(const void *left, const void *right)
{
    const akl_sweep_step *a = left, *b = right;
    return (a->rate > b->rate) - (a->rate < b->rate);
}

static void chart_sweep(akl_sweep sweep, table *rows, akl_chart charts[2])
{
    qsort(sweep.steps, sweep.step_count, sizeof *sweep.steps, by_rate);
    for (size_t i = 0; i < sweep.step_count; i++) {
        const akl_sweep_step *step = &sweep.steps[i];
        add_row(rows,
                (double[]){(double)step->rate, step->acked_per_second, 0, (double)step->p50_ns,
                           (double)step->p99_ns, (double)step->max_ns, (double)sweep.p99_ns});
    }
    lay_out(rows, (akl_axis){"messages offered a second", AKL_AXIS_NUMBER, true}, &charts[1],
            &charts[0]);
    charts[0].lines[3] = (akl_chart_line){"p99 limit", RED, rows->columns[LIMIT], true};
    charts[1].lines[1] = (akl_chart_line){"offered", BLACK, rows->columns[X], true};
    charts[0].marked_x = charts[1].marked_x = (double)sweep.best_rate;
}

static void write_title(char *title, size_t size, const akl_bench_result *result,
                        const akl_sweep *sweep)
{
    if (sweep && sweep->best_rate)
        snprintf(title, size, "%" PRIu64 " messages a second holds a p99 of %s", sweep->best_rate,
                 akl_duration(sweep->p99_ns).text);
    else if (sweep)
        snprintf(title, size, "No rate held a p99 of %s", akl_duration(sweep->p99_ns).text);
    else if (result->summary.latency_ns.count)
        snprintf(title, size, "%.0f messages acked a second, with a p99 of %s",
                 akl_per_second(result->summary.acked, result->elapsed_ns),
                 akl_duration(akl_histogram_percentile(&result->summary.latency_ns, 0.99)).text);
    else
        snprintf(title, size, "%" PRIu64 " messages were acked", result->summary.acked);
}

void akl_bench_plot(FILE *to, const akl_bench *bench, const akl_bench_result *result,
                    const akl_sweep *sweep)
{
    const akl_bench_plan *plan = &bench->plan;
    const char *url = plan->target.url ? plan->target.url : "memory://";
    char title[128], subtitle[160];
    write_title(title, sizeof title, result, sweep);
    /* The scheme is one that opened. The rest of a URL may hold a password. */
    snprintf(subtitle, sizeof subtitle,
             "ackline bench to %.*s://%s, %zu-byte bodies, %" PRIu64 " sender%s",
             (int)strcspn(url, ":"), url, plan->outbox_url ? " through an outbox" : "",
             bench->messages.size, plan->senders, plan->senders == 1 ? "" : "s");

    const size_t most_rows = sweep ? AKL_SWEEP_MAX_STEPS : result->point_count;
    double *cells = akl_must(calloc(most_rows, COLUMN_COUNT * sizeof *cells));
    table rows = {0};
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        rows.columns[i] = cells + i * most_rows;
    akl_chart charts[2];
    if (sweep)
        chart_sweep(*sweep, &rows, charts);
    else
        chart_run(plan, result, &rows, charts);
    akl_charts_draw(to, title, subtitle, charts, 2);
    free(cells);
}

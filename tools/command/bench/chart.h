/* Line charts in SVG, stacked in one picture. Every text is ours, so none is escaped. */
#ifndef AKL_COMMAND_BENCH_CHART_H
#define AKL_COMMAND_BENCH_CHART_H

#include <stdbool.h>
#include <stdio.h>

#define AKL_CHART_MAX_LINES 4

typedef enum akl_axis_unit {
    AKL_AXIS_NUMBER,
    AKL_AXIS_NS
} akl_axis_unit;

typedef struct akl_axis {
    const char *title;
    akl_axis_unit unit;
    bool is_log; /* otherwise it starts at zero */
} akl_axis;

typedef struct akl_chart_line {
    const char *name, *colour;
    const double *y; /* on a log axis, zero leaves a gap */
    bool is_dashed;
} akl_chart_line;

typedef struct akl_chart {
    akl_axis x_axis, y_axis;
    const double *x; /* rising */
    size_t count;
    akl_chart_line lines[AKL_CHART_MAX_LINES]; /* until a NULL name */
    double marked_x;                           /* gets a vertical line, unless zero */
} akl_chart;

void akl_charts_draw(FILE *to, const char *title, const char *subtitle, const akl_chart *charts,
                     size_t count);

#endif

#include "command/bench/chart.h"

#include <math.h>

#define WIDTH 880
#define HEADING_HEIGHT 56
#define CHART_HEIGHT 300
/* The plotting area, within a chart. */
#define LEFT 80
#define RIGHT (WIDTH - 32)
#define TOP 36
#define BOTTOM (CHART_HEIGHT - 50)
#define LEGEND_ENTRY_WIDTH 96
#define MAX_DOTS 100

/* An axis with its range, which is in powers of ten if it is logarithmic. */
typedef struct scale {
    akl_axis axis;
    double low, high, step;
    double from_px, to_px;
} scale;

static void include(scale *on, const double *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] > 0) {
            on->low = on->low > 0 ? fmin(on->low, values[i]) : values[i];
            on->high = fmax(on->high, values[i]);
        }
    }
}

static void round_out(scale *on)
{
    if (on->high <= 0)
        on->low = on->high = 1;
    if (on->axis.is_log) {
        on->low = floor(log10(on->low));
        on->high = fmax(ceil(log10(on->high)), on->low + 1);
        on->step = 1;
        return;
    }
    const double unit = pow(10, floor(log10(on->high)));
    const double lead = on->high / unit;
    on->step = unit * (lead > 6 ? 2 : lead > 3 ? 1 : lead > 1.4 ? 0.5 : 0.2);
    on->low = 0;
    on->high = ceil(on->high / on->step) * on->step;
}

static double place(const scale *on, double value)
{
    const double along = on->axis.is_log ? log10(value) : value;
    return on->from_px + (along - on->low) / (on->high - on->low) * (on->to_px - on->from_px);
}

static void draw_tick(FILE *to, const scale *on, double value, bool is_x)
{
    static const char *const suffixes[][4] = {
        [AKL_AXIS_NUMBER] = {"", "k", "M", "G"}, [AKL_AXIS_NS] = {" ns", " µs", " ms", " s"}};
    const double at = place(on, value);
    size_t thousands = 0;
    while (thousands < 3 && value >= 999.5) {
        value /= 1000;
        thousands++;
    }
    if (is_x)
        fprintf(to, "<path d='M%.1f %dV%d' stroke='#e4e4e4'/><text x='%.1f' y='%d' ", at, TOP,
                BOTTOM, at, BOTTOM + 18);
    else
        fprintf(to, "<path d='M%d %.1fH%d' stroke='#e4e4e4'/><text x='%d' y='%.1f' ", LEFT, at,
                RIGHT, LEFT - 8, at + 4);
    fprintf(to, "text-anchor='%s'>%g%s</text>\n", is_x ? "middle" : "end", value,
            suffixes[on->axis.unit][thousands]);
}

static void draw_ticks(FILE *to, const scale *on, bool is_x)
{
    const long steps = lround((on->high - on->low) / on->step);
    for (long i = 0; i <= steps; i++) {
        const double along = on->low + (double)i * on->step;
        draw_tick(to, on, on->axis.is_log ? pow(10, along) : along, is_x);
        if (on->axis.is_log && steps <= 3 && i < steps) {
            draw_tick(to, on, 2 * pow(10, along), is_x);
            draw_tick(to, on, 5 * pow(10, along), is_x);
        }
    }
}

static void begin_path(FILE *to, const akl_chart_line *line)
{
    fprintf(to, "<path fill='none' stroke='%s' stroke-width='%s' stroke-linejoin='round' d='",
            line->colour, line->is_dashed ? "1.2' stroke-dasharray='6 4" : "2");
}

static void draw_line(FILE *to, const akl_chart *chart, const akl_chart_line *line, const scale *x,
                      const scale *y)
{
    begin_path(to, line);
    bool is_drawing = false;
    for (size_t i = 0; i < chart->count; i++) {
        const bool is_shown = line->y[i] > 0 || !y->axis.is_log;
        if (is_shown)
            fprintf(to, "%c%.1f %.1f", is_drawing ? 'L' : 'M', place(x, chart->x[i]),
                    place(y, line->y[i]));
        is_drawing = is_shown;
    }
    fputs("'/>\n", to);
    for (size_t i = 0; i < chart->count && chart->count <= MAX_DOTS && !line->is_dashed; i++)
        if (line->y[i] > 0 || !y->axis.is_log)
            fprintf(to, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", place(x, chart->x[i]),
                    place(y, line->y[i]), line->colour);
}

static void draw_chart(FILE *to, const akl_chart *chart)
{
    scale x = {chart->x_axis, .from_px = LEFT, .to_px = RIGHT};
    scale y = {chart->y_axis, .from_px = BOTTOM, .to_px = TOP};
    int line_count = 0;
    for (; line_count < AKL_CHART_MAX_LINES && chart->lines[line_count].name; line_count++)
        include(&y, chart->lines[line_count].y, chart->count);
    include(&x, chart->x, chart->count);
    round_out(&x);
    round_out(&y);

    draw_ticks(to, &x, true);
    draw_ticks(to, &y, false);
    fprintf(to, "<path d='M%d %dV%dH%d' fill='none' stroke='#666'/>\n", LEFT, TOP, BOTTOM, RIGHT);
    fprintf(to, "<text x='%d' y='%d' font-weight='bold'>%s</text>\n", LEFT, TOP - 12,
            chart->y_axis.title);
    fprintf(to, "<text x='%d' y='%d' text-anchor='middle'>%s</text>\n", (LEFT + RIGHT) / 2,
            BOTTOM + 38, chart->x_axis.title);
    if (chart->marked_x > 0)
        fprintf(to, "<path d='M%.1f %dV%d' stroke='#009e73' stroke-width='2'/>\n",
                place(&x, chart->marked_x), TOP, BOTTOM);

    for (int i = 0; i < line_count; i++) {
        const akl_chart_line *line = &chart->lines[i];
        const int left = RIGHT - (line_count - i) * LEGEND_ENTRY_WIDTH + 12;
        draw_line(to, chart, line, &x, &y);
        begin_path(to, line);
        fprintf(to, "M%d %dh16'/><text x='%d' y='%d'>%s</text>\n", left, TOP - 16, left + 21,
                TOP - 12, line->name);
    }
}

void akl_charts_draw(FILE *to, const char *title, const char *subtitle, const akl_chart *charts,
                     size_t count)
{
    const size_t height = HEADING_HEIGHT + count * CHART_HEIGHT;
    fprintf(to,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' viewBox='0 0 %d %zu'"
            " font-family='sans-serif' font-size='12' fill='#222'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='28' font-size='17' font-weight='bold'>%s</text>\n"
            "<text x='%d' y='47' fill='#555'>%s</text>\n",
            WIDTH, height, WIDTH, height, LEFT, title, LEFT, subtitle);
    for (size_t i = 0; i < count; i++) {
        fprintf(to, "<g transform='translate(0 %zu)'>\n", HEADING_HEIGHT + i * CHART_HEIGHT);
        draw_chart(to, &charts[i]);
        fputs("</g>\n", to);
    }
    fputs("</svg>\n", to);
}

#include "command/bench/report.h"

#include "command/output.h"
#include "command/pace.h"

#include <inttypes.h>

#define BAR_WIDTH 44

static void print_latencies(uint64_t p50_ns, uint64_t p99_ns, uint64_t max_ns)
{
    if (max_ns)
        fprintf(stderr, "   p50 %8s   p99 %8s   max %8s", akl_duration(p50_ns).text,
                akl_duration(p99_ns).text, akl_duration(max_ns).text);
}

void akl_bench_print_point(const akl_bench_point *point)
{
    flockfile(stderr);
    fprintf(stderr, "%7.2f s %9.0f acked/s", akl_seconds_of_ns(point->end_ns),
            akl_per_second(point->acked, point->end_ns - point->start_ns));
    print_latencies(point->p50_ns, point->p99_ns, point->max_ns);
    if (point->failed || point->unknown)
        fprintf(stderr, "   %" PRIu64 " failed, %" PRIu64 " unknown", point->failed,
                point->unknown);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void akl_bench_print_step(const akl_sweep_step *step)
{
    flockfile(stderr);
    fprintf(stderr, "%9" PRIu64 "/s %-6s %9.0f acked/s", step->rate,
            step->holds ? "holds" : "misses", step->acked_per_second);
    print_latencies(step->p50_ns, step->p99_ns, step->max_ns);
    if (step->unsent)
        fprintf(stderr, "   %" PRIu64 " unsent", step->unsent);
    fputc('\n', stderr);
    funlockfile(stderr);
}

/* The histogram's rows end at 1, 2, 5, 10, 20... microseconds. */
static uint64_t row_end_ns(unsigned row)
{
    uint64_t ns = (const uint64_t[]){1000, 2000, 5000}[row % 3];
    for (unsigned i = 0; i < row / 3; i++)
        ns *= 10;
    return ns;
}

static uint64_t count_in_row(const akl_histogram *latency_ns, unsigned row)
{
    return akl_histogram_count_below(latency_ns, row_end_ns(row)) -
           (row ? akl_histogram_count_below(latency_ns, row_end_ns(row - 1)) : 0);
}

/* Sets the rows from the first that is not empty to just past the last. */
static void find_rows(const akl_histogram *latency_ns, unsigned *first, unsigned *end)
{
    *first = *end = 0;
    if (latency_ns->count == 0)
        return;
    while (count_in_row(latency_ns, *first) == 0)
        ++*first;
    while (row_end_ns((*end)++) <= latency_ns->max)
        continue;
}

static void print_histogram(const akl_histogram *latency_ns)
{
    unsigned first, end;
    find_rows(latency_ns, &first, &end);
    uint64_t most = 1;
    for (unsigned row = first; row < end; row++)
        most = akl_greatest(most, count_in_row(latency_ns, row));

    for (unsigned row = first; row < end; row++) {
        const uint64_t count = count_in_row(latency_ns, row);
        const uint64_t width = (count * BAR_WIDTH + most - 1) / most; /* a tail never vanishes */
        printf("%s< %8s %6.2f%% %10" PRIu64 "%s", row == first ? "\n" : "",
               akl_duration(row_end_ns(row)).text, 100 * (double)count / (double)latency_ns->count,
               count, count ? " " : "");
        for (uint64_t i = 0; i < width; i++)
            putchar('#');
        putchar('\n');
    }
}

/* Of bodies. A message that was not acked counts as one of the mean size. */
static double bytes_per_second(const akl_bench_result *result)
{
    return result->sent ? akl_per_second(result->summary.acked, result->elapsed_ns) *
                              (double)result->sent_bytes / (double)result->sent
                        : 0;
}

static void print_sweep(const akl_sweep *sweep)
{
    const akl_duration_text p99 = akl_duration(sweep->p99_ns);
    if (!sweep->best_rate) {
        printf("sweep     no rate held a p99 of %s; the last run follows\n", p99.text);
        return;
    }
    printf("sweep     %" PRIu64 " messages/s holds a p99 of %s", sweep->best_rate, p99.text);
    if (sweep->missed_rate)
        printf(", and %" PRIu64 " does not\n", sweep->missed_rate);
    else
        puts("; the limit was not found");
}

static void print_text(const akl_bench *bench, const akl_bench_result *result)
{
    akl_summary_print(&result->summary, result->elapsed_ns, stdout);
    akl_print_percentiles("stored", &result->store_ns, stdout);
    akl_print_percentiles("send call", &result->send_call_ns, stdout);
    printf("bytes     %.2f MB/s of bodies\n", bytes_per_second(result) / 1e6);
    if (result->sent)
        printf("cpu       %s a message, %.2f cores\n",
               akl_duration(result->cpu_ns / result->sent).text,
               (double)result->cpu_ns / (double)result->elapsed_ns);
    if (result->unsent)
        printf("unsent    %" PRIu64 " were due, and the time ran out\n", result->unsent);
    akl_summary_print_trips(bench->sink.producer, stdout);
    akl_target_print_default(&bench->plan.target, stdout);
    print_histogram(&result->summary.latency_ns);
}

static json_t *latencies_json(uint64_t p50_ns, uint64_t p99_ns, uint64_t max_ns)
{
    return max_ns ? json_pack("{sI sI sI}", "p50", (json_int_t)p50_ns, "p99", (json_int_t)p99_ns,
                              "max", (json_int_t)max_ns)
                  : json_null();
}

static json_t *series_json(const akl_bench_result *result)
{
    json_t *series = json_array();
    for (size_t i = 0; i < result->point_count; i++) {
        const akl_bench_point *point = &result->series[i];
        json_array_append_new(
            series,
            json_pack("{sf sI sI sI sf so}", "seconds", akl_seconds_of_ns(point->end_ns), "acked",
                      (json_int_t)point->acked, "failed", (json_int_t)point->failed, "unknown",
                      (json_int_t)point->unknown, "acked_per_second",
                      akl_per_second(point->acked, point->end_ns - point->start_ns), "latency_ns",
                      latencies_json(point->p50_ns, point->p99_ns, point->max_ns)));
    }
    return series;
}

static json_t *histogram_json(const akl_histogram *latency_ns)
{
    json_t *rows = json_array();
    unsigned row, end;
    for (find_rows(latency_ns, &row, &end); row < end; row++)
        json_array_append_new(rows, json_pack("{sI sI}", "below_ns", (json_int_t)row_end_ns(row),
                                              "count", (json_int_t)count_in_row(latency_ns, row)));
    return rows;
}

static json_t *sweep_json(const akl_sweep *sweep)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < sweep->step_count; i++) {
        const akl_sweep_step *step = &sweep->steps[i];
        json_array_append_new(steps,
                              json_pack("{sI sb sI sf so}", "rate", (json_int_t)step->rate, "holds",
                                        step->holds, "unsent", (json_int_t)step->unsent,
                                        "acked_per_second", step->acked_per_second, "latency_ns",
                                        latencies_json(step->p50_ns, step->p99_ns, step->max_ns)));
    }
    return json_pack("{sI so? so}", "p99_ns", (json_int_t)sweep->p99_ns, "best_rate",
                     sweep->best_rate ? json_integer((json_int_t)sweep->best_rate) : NULL, "steps",
                     steps);
}

static json_t *result_json(const akl_bench *bench, const akl_bench_result *result)
{
    const akl_bench_plan *plan = &bench->plan;
    json_t *object = json_pack("{sI sI sI sI sI sI}", "senders", (json_int_t)plan->senders, "size",
                               (json_int_t)bench->messages.size, "rate", (json_int_t)result->rate,
                               "topics", (json_int_t)plan->topics, "keys", (json_int_t)plan->keys,
                               "in_flight", (json_int_t)plan->in_flight);
    json_object_update_new(object, akl_summary_json(&result->summary, result->elapsed_ns));
    json_object_update_new(
        object,
        json_pack("{sI sf so? so so so so}", "unsent", (json_int_t)result->unsent,
                  "bytes_per_second", bytes_per_second(result), "cpu_ns_per_message",
                  result->sent ? json_real((double)result->cpu_ns / (double)result->sent) : NULL,
                  "send_call_ns", akl_percentiles_json(&result->send_call_ns), "stored_ns",
                  akl_percentiles_json(&result->store_ns), "histogram",
                  histogram_json(&result->summary.latency_ns), "series", series_json(result)));
    return object;
}

void akl_bench_report(const akl_bench *bench, const akl_bench_result *result,
                      const akl_sweep *sweep)
{
    if (!bench->plan.json) {
        if (sweep)
            print_sweep(sweep);
        print_text(bench, result);
        return;
    }
    json_t *object = result_json(bench, result);
    if (sweep)
        json_object_set_new(object, "sweep", sweep_json(sweep));
    akl_output_json(object);
}

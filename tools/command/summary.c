#include "command/summary.h"

#include "command/console.h"
#include "command/pace.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TOPICS_SHOWN 10
#define COUNTS_FORMAT "%" PRIu64 " acked, %" PRIu64 " failed, %" PRIu64 " unknown"

static const struct {
    const char *name;
    double share;
} percentiles[] = {{"p50", 0.5},     {"p90", 0.9},       {"p99", 0.99},
                   {"p99.9", 0.999}, {"p99.99", 0.9999}, {"max", 1}};

#define PERCENTILE_COUNT (sizeof percentiles / sizeof *percentiles)

void akl_summary_count(akl_summary *summary, ackline_outcome outcome)
{
    summary->acked += outcome == ACKLINE_ACKED;
    summary->failed += outcome == ACKLINE_FAILED;
    summary->unknown += outcome == ACKLINE_UNKNOWN;
}

uint64_t akl_summary_total(const akl_summary *summary)
{
    return summary->acked + summary->failed + summary->unknown;
}

void akl_summary_show_progress(const akl_summary *summary)
{
    akl_progress(COUNTS_FORMAT, summary->acked, summary->failed, summary->unknown);
}

akl_duration_text akl_duration(uint64_t ns)
{
    akl_duration_text out;
    if (ns < 1000)
        snprintf(out.text, sizeof out.text, "%" PRIu64 " ns", ns);
    else if (ns < AKL_NS_PER_MS)
        snprintf(out.text, sizeof out.text, "%.1f us", (double)ns / 1e3);
    else if (ns < AKL_NS_PER_SECOND)
        snprintf(out.text, sizeof out.text, "%.1f ms", (double)ns / 1e6);
    else
        snprintf(out.text, sizeof out.text, "%.2f s", akl_seconds_of_ns(ns));
    return out;
}

void akl_print_percentiles(const char *label, const akl_histogram *ns, FILE *to)
{
    if (ns->count == 0)
        return;
    fprintf(to, "%-9s", label);
    for (size_t i = 0; i < PERCENTILE_COUNT; i++)
        fprintf(to, "%s %s %s", i == 0 ? "" : ",", percentiles[i].name,
                akl_duration(akl_histogram_percentile(ns, percentiles[i].share)).text);
    fputc('\n', to);
}

json_t *akl_percentiles_json(const akl_histogram *ns)
{
    if (ns->count == 0)
        return json_null();
    json_t *object = json_object();
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        const uint64_t value = akl_histogram_percentile(ns, percentiles[i].share);
        json_object_set_new(object, percentiles[i].name, json_integer((json_int_t)value));
    }
    return object;
}

void akl_summary_print(const akl_summary *summary, uint64_t elapsed_ns, FILE *to)
{
    akl_progress_clear();
    fprintf(to, "messages  %" PRIu64 ": " COUNTS_FORMAT "\n", akl_summary_total(summary),
            summary->acked, summary->failed, summary->unknown);
    fprintf(to, "rate      %.0f acked/s over %s\n", akl_per_second(summary->acked, elapsed_ns),
            akl_duration(elapsed_ns).text);
    akl_print_percentiles("latency", &summary->latency_ns, to);
}

json_t *akl_summary_json(const akl_summary *summary, uint64_t elapsed_ns)
{
    return json_pack("{sI sI sI sf sf so}", "acked", (json_int_t)summary->acked, "failed",
                     (json_int_t)summary->failed, "unknown", (json_int_t)summary->unknown,
                     "seconds", akl_seconds_of_ns(elapsed_ns), "acked_per_second",
                     akl_per_second(summary->acked, elapsed_ns), "latency_ns",
                     akl_percentiles_json(&summary->latency_ns));
}

typedef struct trip_list {
    FILE *to;
    size_t count;
} trip_list;

static bool print_trip(const ackline_tripped_topic *tripped, void *user)
{
    trip_list *list = user;
    if (list->count++ >= MAX_TOPICS_SHOWN)
        return true;
    char topic[ACKLINE_MAX_TOPIC_BYTES];
    memcpy(topic, tripped->topic.data, tripped->topic.size);
    akl_make_printable(topic, tripped->topic.size);
    fprintf(list->to, "%s%.*s (%" PRIu64 ")", list->count == 1 ? "tripped   " : ", ",
            (int)tripped->topic.size, topic, tripped->trips);
    return true;
}

void akl_summary_print_trips(ackline_producer *producer, FILE *to)
{
    trip_list list = {to, 0};
    ackline_breaker_list(ackline_producer_breaker(producer), print_trip, &list);
    if (list.count > MAX_TOPICS_SHOWN)
        fprintf(to, " and %zu more", list.count - MAX_TOPICS_SHOWN);
    if (list.count > 0)
        fputc('\n', to);
}

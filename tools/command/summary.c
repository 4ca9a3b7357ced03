#include "command/summary.h"

#include "command/console.h"
#include "engine/base/clock.h"

#include <inttypes.h>
#include <string.h>

#define MAX_TOPICS_SHOWN 10
#define COUNTS_FORMAT "%" PRIu64 " acked, %" PRIu64 " failed, %" PRIu64 " unknown"

static const struct {
    const char *name;
    double share;
} percentiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}};

#define PERCENTILE_COUNT (sizeof percentiles / sizeof *percentiles)

void akl_summary_count(akl_summary *summary, ackline_outcome outcome)
{
    summary->acked += outcome == ACKLINE_ACKED;
    summary->failed += outcome == ACKLINE_FAILED;
    summary->unknown += outcome == ACKLINE_UNKNOWN;
}

void akl_summary_merge(akl_summary *into, const akl_summary *from)
{
    into->acked += from->acked;
    into->failed += from->failed;
    into->unknown += from->unknown;
    akl_histogram_merge(&into->latency_ns, &from->latency_ns);
}

uint64_t akl_summary_total(const akl_summary *summary)
{
    return summary->acked + summary->failed + summary->unknown;
}

void akl_summary_show_progress(const akl_summary *summary)
{
    akl_progress(COUNTS_FORMAT, summary->acked, summary->failed, summary->unknown);
}

static double seconds(uint64_t ns)
{
    return (double)ns / (double)AKL_NS_PER_SECOND;
}

static double acked_per_second(const akl_summary *summary, uint64_t elapsed_ns)
{
    return elapsed_ns ? (double)summary->acked / seconds(elapsed_ns) : 0;
}

void akl_print_duration(uint64_t ns, FILE *to)
{
    if (ns < AKL_NS_PER_MS)
        fprintf(to, "%.1f us", (double)ns / 1e3);
    else if (ns < AKL_NS_PER_SECOND)
        fprintf(to, "%.1f ms", (double)ns / 1e6);
    else
        fprintf(to, "%.2f s", seconds(ns));
}

void akl_print_latency(const akl_histogram *latency_ns, FILE *to)
{
    if (latency_ns->count == 0)
        return;
    for (size_t i = 0; i < PERCENTILE_COUNT; i++) {
        fprintf(to, "%s%s ", i == 0 ? "latency   " : ", ", percentiles[i].name);
        akl_print_duration(akl_histogram_percentile(latency_ns, percentiles[i].share), to);
    }
    fputc('\n', to);
}

void akl_summary_print(const akl_summary *summary, uint64_t elapsed_ns, FILE *to)
{
    akl_progress_clear();
    fprintf(to, "messages  %" PRIu64 ": " COUNTS_FORMAT "\n", akl_summary_total(summary),
            summary->acked, summary->failed, summary->unknown);
    fprintf(to, "rate      %.0f acked/s over ", acked_per_second(summary, elapsed_ns));
    akl_print_duration(elapsed_ns, to);
    fputc('\n', to);
    akl_print_latency(&summary->latency_ns, to);
}

json_t *akl_summary_json(const akl_summary *summary, uint64_t elapsed_ns)
{
    json_t *latency = summary->latency_ns.count > 0 ? json_object() : json_null();
    for (size_t i = 0; i < PERCENTILE_COUNT && summary->latency_ns.count > 0; i++) {
        uint64_t ns = akl_histogram_percentile(&summary->latency_ns, percentiles[i].share);
        json_object_set_new(latency, percentiles[i].name, json_integer((json_int_t)ns));
    }
    return json_pack("{sI sI sI sf sf so}", "acked", (json_int_t)summary->acked, "failed",
                     (json_int_t)summary->failed, "unknown", (json_int_t)summary->unknown,
                     "seconds", seconds(elapsed_ns), "acked_per_second",
                     acked_per_second(summary, elapsed_ns), "latency_ns", latency);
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

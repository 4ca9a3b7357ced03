#include "exposition.h"

#define LINES(accepted, used, pending, age)                                                        \
    "ackline_messages_accepted_total{producer=\"p\"} " #accepted "\n"                              \
    "ackline_ring_used_bytes{producer=\"p\"} " #used "\n"                                          \
    "ackline_outbox_pending_rows{destination=\"d\"} " #pending "\n"                                \
    "ackline_outbox_oldest_pending_age_seconds{destination=\"d\"} " #age "\n"

static const char *merged(const char *first, const char *second, const char *ended)
{
    const ackline_bytes running[] = {ackline_text(first), ackline_text(second)};
    const ackline_bytes gone = ackline_text(ended);
    const char *text = NULL;
    ASSERT_OK(ackline_metrics_merge(running, 2, &gone, 1, keep_text, &text));
    return text;
}

Test(merge, own_figures_add_up_and_shared_ones_take_the_worst)
{
    const char *text = merged(LINES(9007199254740993, 64, 7, 1.25), LINES(2, 128, 5, 1.5), NULL);
    assert_promtool_accepts(text);
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"p\"}", "9007199254740995");
    EXPECT_VALUE(text, "ring_used_bytes{producer=\"p\"}", "192");
    EXPECT_VALUE(text, "outbox_pending_rows{destination=\"d\"}", "7");
    EXPECT_VALUE(text, "outbox_oldest_pending_age_seconds{destination=\"d\"}", "1.5");
}

Test(merge, ended_engines_keep_their_counts_and_lose_their_gauges)
{
    const char *ended = merged(NULL, NULL, LINES(10, 640, 99, 60));
    cr_expect_eq(occurrences(ended, "gauge"), 0);

    const char *text = merged(LINES(1, 64, 3, 2), NULL, ended);
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"p\"}", "11");
    EXPECT_VALUE(text, "ring_used_bytes{producer=\"p\"}", "64");
    EXPECT_VALUE(text, "outbox_pending_rows{destination=\"d\"}", "3");
}

#define HISTOGRAM(name, three, ten, sum)                                                           \
    "ackline_confirm_latency_seconds_bucket{producer=\"" name "\",le=\"3\"} " #three "\n"          \
    "ackline_confirm_latency_seconds_bucket{producer=\"" name "\",le=\"10\"} " #ten "\n"           \
    "ackline_confirm_latency_seconds_bucket{producer=\"" name "\",le=\"+Inf\"} " #ten "\n"         \
    "ackline_confirm_latency_seconds_sum{producer=\"" name "\"} " #sum "\n"                        \
    "ackline_confirm_latency_seconds_count{producer=\"" name "\"} " #ten "\n"

Test(merge, histograms_stay_whole_and_in_order)
{
    const char *text =
        merged(HISTOGRAM("b", 1, 2, 4.75), HISTOGRAM("a", 0, 1, 5) HISTOGRAM("b", 1, 1, 0.25),
               HISTOGRAM("b", 1, 1, 0.000000001));
    assert_promtool_accepts(text);
    ASSERT_CONTAINS(text, " histogram\n" HISTOGRAM("b", 3, 4, 5.000000001) HISTOGRAM("a", 0, 1, 5));
}

Test(merge, empty_texts_and_unknown_metrics_are_skipped)
{
    cr_expect_str_eq(merged(NULL, "", NULL), "");
    cr_expect_str_eq(merged("ackline_ring_used_bytes_later -1e3\n", "\n# a comment\n", NULL), "");
}

Test(merge, a_damaged_text_is_refused)
{
    static const char *const damaged[] = {
        "ackline_spans_dropped_total 12",
        "ackline_spans_dropped_total\n",
        "ackline_spans_dropped_total \n",
        "ackline_spans_dropped_total -1\n",
        "ackline_spans_dropped_total 1x\n",
        "ackline_spans_dropped_total 0.0000000001\n",
        "ackline_spans_dropped_total 18446744073709551616\n",
    };
    const char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(damaged); i++) {
        const ackline_bytes one = ackline_text(damaged[i]);
        ASSERT_STATUS(ackline_metrics_merge(&one, 1, NULL, 0, keep_text, &text), ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), "line 1");
    }
    ASSERT_STATUS(ackline_metrics_merge(NULL, 1, NULL, 0, keep_text, &text), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_metrics_merge(NULL, 0, NULL, 0, NULL, NULL), ACKLINE_INVALID);
    cr_expect_null(text);
}

static ackline_status refuse(ackline_bytes text, void *user)
{
    (void)text;
    (void)user;
    return ACKLINE_FULL;
}

Test(merge, the_sinks_answer_is_returned)
{
    ASSERT_STATUS(ackline_metrics_merge(NULL, 0, NULL, 0, refuse, NULL), ACKLINE_FULL);
}

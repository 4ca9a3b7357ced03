#include "exposition.h"

#include <stdio.h>

static ackline_engine *engine;
static gate delivery;

static void destroy_engine(void)
{
    gate_open(&delivery);
    ackline_engine_destroy(engine);
}

TestSuite(producers, .fini = destroy_engine);

static void create_engine(uint32_t flags)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = flags, .on_log = record_log, .now_ns = test_clock_now);
    ASSERT_OK(ackline_engine_create(&options, &engine));
}

static bool fails_by_topic(const ackline_message *message, void *user)
{
    (void)user;
    if (bytes_are(message->topic, "held"))
        gate_pass(&delivery);
    return bytes_are(message->topic, "bad");
}

static ackline_producer *add_producer(ackline_producer_options options)
{
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.should_fail = fails_by_topic);
    ackline_producer *producer = NULL;
    options.struct_size = sizeof options;
    ASSERT_OK(ackline_memory_producer_create(engine, &options, &memory, &producer));
    return producer;
}

static ackline_status send_to(ackline_producer *producer, const char *topic)
{
    return ackline_send(producer, &(ackline_message)ACKLINE_MESSAGE(.topic = ackline_text(topic)));
}

static void trip(ackline_producer *producer, const char *topic)
{
    ackline_breaker_trip(ackline_producer_breaker(producer), ackline_text(topic));
}

Test(producers, each_outcome_and_refusal_is_counted_under_its_own_label)
{
    create_engine(0);
    ackline_producer *producer = add_producer((ackline_producer_options){
        .name = "p", .flags = ACKLINE_PRODUCER_FAIL_FAST, .max_message_bytes = 10});
    for (int i = 0; i < 5; i++)
        ASSERT_OK(send_to(producer, "good"));
    ASSERT_OK(send_to(producer, "bad"));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    for (int i = 0; i < 2; i++)
        ASSERT_STATUS(send_to(producer, "bad"), ACKLINE_TRIPPED);
    for (int i = 0; i < 3; i++)
        ASSERT_STATUS(send_to(producer, "far too long"), ACKLINE_TOO_LARGE);
    const ackline_message with_nul = ACKLINE_MESSAGE(.topic = {"a\0b", 3});
    for (int i = 0; i < 4; i++)
        ASSERT_STATUS(ackline_send(producer, &with_nul), ACKLINE_INVALID);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    ASSERT_STATUS(send_to(producer, "good"), ACKLINE_CLOSED);

    const char *text = rendered(engine, 0);
    assert_promtool_accepts(text);
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"p\"}", "6");
    EXPECT_VALUE(text, "messages_confirmed_total{producer=\"p\",outcome=\"acked\"}", "5");
    EXPECT_VALUE(text, "messages_confirmed_total{producer=\"p\",outcome=\"failed\"}", "1");
    EXPECT_VALUE(text, "messages_confirmed_total{producer=\"p\",outcome=\"unknown\"}", "0");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"full\"}", "0");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"closed\"}", "1");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"tripped\"}", "2");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"too_large\"}", "3");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"invalid\"}", "4");
    EXPECT_VALUE(text, "breaker_trips_total{producer=\"p\"}", "1");
}

Test(producers, what_is_not_measured_is_absent)
{
    create_engine(0);
    add_producer((ackline_producer_options){0});

    const char *text = rendered(engine, 0);
    cr_expect_eq(occurrences(text, "latency"), 0);
    cr_expect_eq(occurrences(text, "outbox"), 0);
    cr_expect_eq(occurrences(text, "spans_dropped"), 0);
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"memory\"}", "0");
}

Test(producers, a_stalled_pump_shows_as_a_full_ring)
{
    create_engine(0);
    ackline_producer *producer =
        add_producer((ackline_producer_options){.name = "p", .ring_bytes = 1024});
    const ackline_message later = ACKLINE_MESSAGE(.topic = ackline_text("later"));
    ASSERT_OK(ackline_send_after(producer, &later, SECOND_NS, NULL));
    ASSERT_OK(send_to(producer, "held"));
    gate_await_reached(&delivery, 1);
    while (send_to(producer, "good") == ACKLINE_OK)
        continue;

    const char *text = rendered(engine, 0);
    EXPECT_VALUE(text, "ring_size_bytes{producer=\"p\"}", "1024");
    EXPECT_VALUE(text, "ring_used_bytes{producer=\"p\"}", "1024");
    EXPECT_VALUE(text, "messages_delayed{producer=\"p\"}", "1");
    EXPECT_VALUE(text, "messages_refused_total{producer=\"p\",cause=\"full\"}", "1");
}

Test(producers, latency_buckets_are_cumulative_and_include_their_bound)
{
    create_engine(ACKLINE_ENGINE_TIMED | ACKLINE_ENGINE_POLL);
    ackline_producer *producer = add_producer((ackline_producer_options){.name = "p"});
    const uint64_t latencies_ns[] = {MILLISECOND_NS, MILLISECOND_NS + 1, 20 * SECOND_NS};
    for (size_t i = 0; i < COUNT_OF(latencies_ns); i++) {
        ASSERT_OK(send_to(producer, "good"));
        test_clock_advance(latencies_ns[i]);
        ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    }

    const char *text = rendered(engine, 0);
    assert_promtool_accepts(text);
    EXPECT_VALUE(text, "confirm_latency_seconds_bucket{producer=\"p\",le=\"0.0003\"}", "0");
    EXPECT_VALUE(text, "confirm_latency_seconds_bucket{producer=\"p\",le=\"0.001\"}", "1");
    EXPECT_VALUE(text, "confirm_latency_seconds_bucket{producer=\"p\",le=\"10\"}", "2");
    EXPECT_VALUE(text, "confirm_latency_seconds_bucket{producer=\"p\",le=\"+Inf\"}", "3");
    EXPECT_VALUE(text, "confirm_latency_seconds_count{producer=\"p\"}", "3");
    EXPECT_VALUE(text, "confirm_latency_seconds_sum{producer=\"p\"}", "20.002000001");
}

Test(producers, an_unserved_confirmation_is_in_flight)
{
    create_engine(ACKLINE_ENGINE_POLL);
    ackline_producer *producer = add_producer((ackline_producer_options){.name = "p"});
    ASSERT_OK(send_to(producer, "good"));
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    AWAIT(ackline_producer_read_stats(producer, &stats) == ACKLINE_OK && stats.in_flight);

    EXPECT_VALUE(rendered(engine, 0), "messages_in_flight{producer=\"p\"}", "1");
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    EXPECT_VALUE(rendered(engine, 0), "messages_in_flight{producer=\"p\"}", "0");
}

Test(producers, a_circuit_goes_from_two_through_one_to_zero)
{
    const char *series = "breaker_state{producer=\"p\",topic=\"t\"}";
    create_engine(0);
    ackline_producer *producer = add_producer((ackline_producer_options){.name = "p"});
    EXPECT_VALUE(rendered(engine, 0), series, "absent");
    trip(producer, "t");
    EXPECT_VALUE(rendered(engine, 0), series, "2");
    test_clock_advance(2 * SECOND_NS);
    EXPECT_VALUE(rendered(engine, 0), series, "1");
    ackline_breaker_reset(ackline_producer_breaker(producer), ackline_text("t"));
    EXPECT_VALUE(rendered(engine, 0), series, "0");
}

Test(producers, any_bytes_in_a_topic_or_a_name_stay_inside_their_label)
{
    static const char *const spellings[][2] = {
        {"say \"hi\"", "say \\\"hi\\\""},
        {"a\"} 1\nackline_x{a=\"", "a\\\"} 1\\nackline_x{a=\\\""},
        {"ends in \\", "ends in \\\\"},
        {"café 😀", "café 😀"},
        {"\r\t\x7f", "\\\\x0d\\\\x09\\\\x7f"},
        {"\xfe", "\\\\xfe"},
        {"\xff", "\\\\xff"},
        {"\\xff", "\\\\xff"}, /* the same label as the last, so still one series */
        {"\xc0\xaf", "\\\\xc0\\\\xaf"},
        {"\xed\xa0\x80", "\\\\xed\\\\xa0\\\\x80"},
        {"\xf4\x90\x80\x80", "\\\\xf4\\\\x90\\\\x80\\\\x80"},
        {"cut \xe2\x82", "cut \\\\xe2\\\\x82"},
    };
    create_engine(ACKLINE_ENGINE_TIMED);
    ackline_producer *producer = add_producer((ackline_producer_options){.name = "\"\xff"});
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        trip(producer, spellings[i][0]);
    char every_byte[256] = {0};
    for (int i = 0; i < 255; i++)
        every_byte[i] = (char)(i + 1);
    trip(producer, every_byte);

    const char *text = rendered(engine, 0);
    assert_promtool_accepts(text);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char series[256];
        snprintf(series, sizeof series, "breaker_state{producer=\"\\\"\\\\xff\",topic=\"%s\"}",
                 spellings[i][1]);
        EXPECT_VALUE(text, series, "2");
    }

    const char *merged = "";
    const ackline_bytes alone = ackline_text(text);
    ASSERT_OK(ackline_metrics_merge(&alone, 1, NULL, 0, keep_text, &merged));
    cr_expect_str_eq(merged, text);
}

Test(producers, topics_are_capped_and_open_ones_come_first)
{
    create_engine(0);
    ackline_producer *producer = add_producer((ackline_producer_options){.name = "p"});
    for (int i = 0; i < 1030; i++) {
        char topic[32];
        snprintf(topic, sizeof topic, "%s.%d", i < 1000 ? "old" : "new", i);
        if (i == 1000)
            test_clock_advance(2 * SECOND_NS);
        trip(producer, topic);
    }

    const char *text = rendered(engine, 0);
    cr_expect_eq(occurrences(text, "topic=\"new."), 30);
    cr_expect_eq(occurrences(text, "topic=\"old."), 70);
    EXPECT_VALUE(text, "breaker_topics_not_closed{producer=\"p\"}", "1030");
    EXPECT_VALUE(text, "breaker_trips_total{producer=\"p\"}", "1030");
}

Test(producers, those_with_one_name_add_up)
{
    create_engine(ACKLINE_ENGINE_TIMED);
    const char *names[] = {"twin", "other", "twin"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ASSERT_OK(send_to(add_producer((ackline_producer_options){.name = names[i]}), "good"));

    const char *text = rendered(engine, 0);
    assert_promtool_accepts(text);
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"twin\"}", "2");
    EXPECT_VALUE(text, "messages_accepted_total{producer=\"other\"}", "1");
}

static ackline_status discard(ackline_bytes text, void *user)
{
    (void)user;
    return text.size ? ACKLINE_OK : ACKLINE_NOT_FOUND;
}

static void render_or_churn(uint32_t index, void *user)
{
    (void)user;
    const ackline_producer_options small =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 1024, .max_in_flight = 8, .breaker_max_topics = 8);
    for (int round = 0; round < 50; round++) {
        ackline_producer *producer = NULL;
        if (index > 0) {
            REQUIRE(ackline_metrics_render(engine, 0, discard, NULL) == ACKLINE_OK);
            continue;
        }
        REQUIRE(ackline_memory_producer_create(engine, &small, NULL, &producer) == ACKLINE_OK);
        trip(producer, "t");
        ackline_producer_destroy(producer);
    }
}

Test(producers, may_come_and_go_during_a_render)
{
    create_engine(ACKLINE_ENGINE_TIMED);
    run_together(3, render_or_churn, NULL);
    cr_expect_eq(occurrences(rendered(engine, 0), "producer="), 0);
}

Test(producers, a_failed_allocation_gives_no_text_and_leaks_nothing)
{
    static allocation_counts counts;
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.allocator = counting_allocator(&counts));
    ASSERT_OK(ackline_engine_create(&options, &engine));
    trip(add_producer((ackline_producer_options){0}), "t");
    const int64_t live = counts.live;

    const char *text = NULL;
    uint64_t allowed = 0;
    for (; !text; allowed++) {
        counts.fail_from = counts.calls + 1 + allowed;
        ackline_status status = ackline_metrics_render(engine, 0, keep_text, &text);
        cr_assert_eq(status, text ? ACKLINE_OK : ACKLINE_NO_MEMORY);
        cr_assert_eq(counts.live, live);
    }
    counts.fail_from = 0;
    cr_expect_gt(allowed, 3);
    cr_expect_eq(occurrences(text, "topic=\"t\""), 1);
}

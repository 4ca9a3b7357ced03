/* Telling a few failures among many acks from an outage. */
#include <stdio.h>

#include "manual_transport.h"

static void begin(void)
{
    fixture_begin();
    use_poll_mode();
    engine_options.on_confirm = NULL;
    engine_options.log_level = ACKLINE_LOG_ERROR;
    engine_options.now_ns = test_clock_now;
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
}

TestSuite(noise, .init = begin, .fini = fixture_end);

static ackline_status deliver(const char *topic, bool fails)
{
    const ackline_status status = send_to(topic, fails ? "fail" : "body", 0);
    flush();
    return status;
}

static void ack_many(const char *topic, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        REQUIRE_EQ(deliver(topic, false), ACKLINE_OK);
}

static uint32_t failures_until_open(const char *topic)
{
    uint32_t failures = 0;
    while (failures < 1000 && deliver(topic, true) == ACKLINE_OK)
        failures++;
    return failures;
}

Test(noise, one_failure_in_twenty_refuses_nothing_and_each_is_a_trip)
{
    open_memory();
    for (uint32_t i = 1; i <= 2000; i++)
        REQUIRE_EQ(deliver("orders", i % 20 == 0), ACKLINE_OK);
    REQUIRE_EQ(ackline_breaker_trips(breaker, ackline_text("orders")), 100);
}

static uint32_t failures_until_a_busy_topic_opens(uint32_t percent)
{
    producer_options.breaker_failure_percent = percent;
    open_memory();
    ack_many("orders", 500);
    return failures_until_open("orders");
}

Test(noise, a_topic_that_dies_opens_at_its_share_of_the_last_hundred_which_is_half_by_default)
{
    REQUIRE_EQ(failures_until_a_busy_topic_opens(0), 50);
    REQUIRE_EQ(failures_until_a_busy_topic_opens(1), 1);
    REQUIRE_EQ(failures_until_a_busy_topic_opens(100), 100);
}

Test(noise, a_share_above_a_hundred_is_refused)
{
    producer_options.breaker_failure_percent = 101;
    open_engine();
    REQUIRE_ERROR(ackline_memory_producer_create(engine, &producer_options, NULL, &producer),
                  ACKLINE_INVALID, "breaker_failure_percent");
}

Test(noise, neither_old_acks_nor_another_topics_outweigh_a_failure)
{
    open_memory();
    ack_many("orders", 200);
    REQUIRE_EQ(failures_until_open("refunds"), 1);
    test_clock_advance(31 * SECOND_NS);
    REQUIRE_EQ(failures_until_open("orders"), 1);
}

Test(noise, the_failures_of_an_outage_do_not_count_after_it)
{
    open_memory();
    ack_many("orders", 100);
    failures_until_open("orders");
    test_clock_advance(SECOND_NS);
    ack_many("orders", 10);
    REQUIRE_EQ(failures_until_open("orders"), 10);
}

Test(noise, reply_topics_do_not_displace_a_busy_topics_acks)
{
    producer_options.breaker_max_topics = 4;
    open_memory();
    ack_many("orders", 100);
    for (uint32_t i = 0; i < 500; i++) {
        char topic[32];
        snprintf(topic, sizeof topic, "reply.%u", i);
        ack_many(topic, 1);
    }
    REQUIRE_EQ(failures_until_open("orders"), 50);
}

CORE_SUITE(isolated);

Test(isolated, a_messages_own_fault_is_a_trip_that_moves_no_circuit_and_frees_the_probes_turn)
{
    const ackline_settlement faults[] = {
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_TOO_LARGE),
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_ISOLATED, .outcome = ACKLINE_UNKNOWN)};
    const ackline_bytes topic = ackline_text("orders");

    engine_options.now_ns = test_clock_now;
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    open_manual();
    for (uint32_t token = 0; token < 4; token++) {
        if (token == 2) {
            ackline_breaker_trip(breaker, topic);
            test_clock_advance(SECOND_NS);
        }
        ASSERT_OK(send_to("orders", "body", token));
        ASSERT_OK(settle(token, &faults[token % 2]));
        flush();
        REQUIRE_EQ(ackline_breaker_state(breaker, topic),
                   token < 2 ? ACKLINE_CIRCUIT_CLOSED : ACKLINE_CIRCUIT_HALF_OPEN);
    }
    REQUIRE_EQ(ackline_breaker_trips(breaker, topic), 5);
}

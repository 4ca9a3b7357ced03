/* The producers' and the engine's figures. */
#include "manual_transport.h"

CORE_SUITE(counters);

Test(counters, each_refusal_is_counted_under_its_own_name)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    producer_options.ring_bytes = 4096;
    producer_options.max_message_bytes = 100;
    engine_options.now_ns = test_clock_now;
    open_memory();
    static const char body[101];
    const ackline_message too_large = ACKLINE_MESSAGE(.body = {body, sizeof body});
    ackline_breaker_trip(breaker, ackline_text("down"));
    stall_pump(0);

    uint32_t accepted = fill_ring(1);
    for (int i = 0; i < 2; i++)
        ASSERT_STATUS(send_to("down", "body", 0), ACKLINE_TRIPPED);
    for (int i = 0; i < 3; i++)
        ASSERT_STATUS(ackline_send(producer, &too_large), ACKLINE_TOO_LARGE);
    for (int i = 0; i < 4; i++)
        ASSERT_STATUS(ackline_send(producer, NULL), ACKLINE_INVALID);
    ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
    for (int i = 0; i < 5; i++)
        ASSERT_STATUS(send_token(0), ACKLINE_CLOSED);

    const ackline_producer_stats figures = stats();
    REQUIRE_EQ(figures.accepted, accepted);
    REQUIRE_EQ(figures.refused_full, 1);
    REQUIRE_EQ(figures.refused_tripped, 2);
    REQUIRE_EQ(figures.refused_too_large, 3);
    REQUIRE_EQ(figures.refused_invalid, 4);
    REQUIRE_EQ(figures.refused_closed, 5);
}

Test(counters, a_quiet_producers_figures_add_up)
{
    open_manual();
    send_run(0, 6);
    latch_await(&manual.taken, 6);
    AWAIT(stats().in_flight == 6 && stats().ring_used_bytes == 0);
    for (uint32_t token = 0; token < 6; token++)
        settle_as(token, token < 3 ? ACKLINE_ACKED : token < 5 ? ACKLINE_FAILED : ACKLINE_UNKNOWN);
    flush();

    const ackline_producer_stats figures = stats();
    REQUIRE(figures.accepted == 6 && figures.in_flight == 0 && figures.trips == 3);
    REQUIRE(figures.acked == 3 && figures.failed == 2 && figures.unknown == 1);
}

static void expect_counted(const ackline_confirmation *confirmation, void *user)
{
    REQUIRE(stats().acked + stats().failed > confirmation_count());
    record_confirmation(confirmation, user);
}

Test(counters, an_outcome_is_counted_before_its_callback_runs)
{
    engine_options.on_confirm = expect_counted;
    engine_options.confirm_threads = 1;
    open_memory();
    for (uint32_t token = 0; token < 100; token++)
        ASSERT_OK(send_to("orders", token % 3 ? "body" : "fail", token));
    flush();
    require_each_confirmed_once(100);
}

Test(counters, the_ring_is_four_mebibytes_or_the_next_power_of_two_of_what_was_asked)
{
    static const size_t sizes[][2] = {{0, 4 << 20}, {1, 256}, {256, 256}, {257, 512}, {5000, 8192}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        producer_options.ring_bytes = sizes[i][0];
        open_memory();
        REQUIRE_EQ(stats().ring_bytes, sizes[i][1]);
        REQUIRE_EQ(engine_stats().producers, i + 1);
    }
}

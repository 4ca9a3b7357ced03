/* A message's confirm_timeout_ns, wherever the message is when it passes. */
#include "manual_transport.h"

static void begin(void)
{
    fixture_begin();
    engine_options.now_ns = test_clock_now;
    engine_options.log_level = ACKLINE_LOG_ERROR;
    producer_options.ring_bytes = 0;
}

TestSuite(deadlines, .init = begin, .fini = fixture_end);

static void send_within(uint64_t token, uint64_t confirm_timeout_ns)
{
    ackline_message message = numbered(token);
    message.confirm_timeout_ns = confirm_timeout_ns;
    REQUIRE_EQ(ackline_send(producer, &message), ACKLINE_OK);
}

Test(deadlines, what_the_transport_took_is_unknown_on_time_and_a_late_answer_changes_nothing)
{
    open_manual();
    send_within(0, 300);
    send_within(1, 100);
    send_within(2, 0);
    send_within(3, 100);
    latch_await(&manual.taken, 4);
    test_clock_advance(99);
    settle_as(3, ACKLINE_ACKED);
    test_clock_advance(1);
    await_confirmations(2);
    REQUIRE_OUTCOME(1, UNKNOWN, TIMED_OUT);
    REQUIRE_EQ(settle(1, NULL), ACKLINE_NOT_FOUND);
    REQUIRE_EQ(stats().unknown, 1);

    test_clock_advance(200);
    await_confirmations(3);
    REQUIRE_OUTCOME(0, UNKNOWN, TIMED_OUT);
    settle_as(2, ACKLINE_ACKED);
    flush();
    REQUIRE_OUTCOME(3, ACKED, NONE);
    require_each_confirmed_once(4);
}

Test(deadlines, behind_a_busy_transport_it_fails_and_is_never_sent)
{
    open_manual();
    manual.busy = true;
    send_within(0, 0);
    latch_await(&manual.refused, 1);
    send_within(1, 500);
    send_within(2, 100);
    send_within(3, 0);
    test_clock_advance(100);
    await_confirmations(1);
    REQUIRE_OUTCOME(2, FAILED, EXPIRED);
    REQUIRE_EQ(stats().failed, 1);
    test_clock_advance(400);
    await_confirmations(2);
    REQUIRE_OUTCOME(1, FAILED, EXPIRED);

    manual.busy = false;
    ackline_transport_wake(producer);
    settle_as(0, ACKLINE_ACKED);
    settle_as(3, ACKLINE_ACKED);
    flush();
    REQUIRE_EQ(latch_count(&manual.taken), 2);
    REQUIRE_EQ(stats().trips, 0);
    require_each_confirmed_once(4);
}

Test(deadlines, thousands_fail_while_the_transport_has_every_slot)
{
    producer_options.max_in_flight = 1;
    open_manual();
    send_within(0, 0);
    for (uint32_t token = 1; token < 3000; token++)
        send_within(token, 100);
    latch_await(&manual.taken, 1);
    test_clock_advance(100);
    await_confirmations(2999);
    REQUIRE_EQ(stats().failed, 2999);
    settle_as(0, ACKLINE_ACKED);
    flush();
    REQUIRE_EQ(stats().ring_used_bytes, 0);
    require_each_confirmed_once(3000);
}

Test(deadlines, it_holds_behind_a_delayed_send_that_the_transport_is_too_busy_for)
{
    const ackline_message delayed = numbered(0);

    open_manual();
    send_within(2, 100);
    settle_as(2, ACKLINE_ACKED);
    manual.busy = true;
    ASSERT_OK(ackline_send_after(producer, &delayed, 0, NULL));
    latch_await(&manual.refused, 1);
    send_within(1, 100);
    test_clock_advance(100);
    await_confirmations(2);
    REQUIRE_OUTCOME(1, FAILED, EXPIRED);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

static void expire_delayed_sends(void)
{
    for (uint32_t token = 1; token <= 300; token++) {
        ackline_message message = numbered(token);
        message.confirm_timeout_ns = 50;
        ASSERT_OK(ackline_send_after(producer, &message, 10, NULL));
    }
    test_clock_advance(10);
    ackline_transport_wake(producer);
    test_clock_advance(50);
    await_confirmations(300);
    REQUIRE_EQ(stats().failed, 300);
    REQUIRE_OUTCOME(300, FAILED, EXPIRED);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

Test(deadlines, delayed_sends_count_from_when_they_are_due_behind_a_busy_transport)
{
    open_manual();
    manual.busy = true;
    send_within(0, 0);
    expire_delayed_sends();
}

Test(deadlines, delayed_sends_expire_while_the_transport_has_every_slot)
{
    producer_options.max_in_flight = 1;
    open_manual();
    send_within(0, 0);
    latch_await(&manual.taken, 1);
    expire_delayed_sends();
}

/* Absence takes time to see, and one quiet stretch is enough. */
static bool makes_no_offer_for_a_while(void)
{
    const uint32_t before = latch_count(&manual.refused);
    const uint64_t began_ns = real_clock_now();
    AWAIT(real_clock_now() - began_ns > 100 * MILLISECOND_NS);
    return latch_count(&manual.refused) == before;
}

Test(deadlines, a_pump_that_is_held_up_sleeps_once_none_is_left_and_wakes_for_the_next)
{
    engine_options.now_ns = NULL;
    open_manual();
    manual.busy = true;
    send_within(0, 0);
    for (uint32_t token = 1; token <= 2; token++) {
        send_within(token, MILLISECOND_NS);
        await_confirmations(token);
        AWAIT(makes_no_offer_for_a_while());
    }
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

Test(deadlines, a_timeout_for_sending_is_noticed_behind_the_head_too)
{
    ackline_message message = numbered(1);

    open_manual();
    manual.busy = true;
    send_within(0, 0);
    message.timeout_ns = 100;
    ASSERT_OK(ackline_send(producer, &message));
    test_clock_advance(100);
    await_confirmations(1);
    REQUIRE_OUTCOME(1, FAILED, EXPIRED);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

Test(deadlines, on_the_real_clock_nobody_has_to_wake_the_pump_and_it_is_never_early)
{
    engine_options.now_ns = NULL;
    open_manual();
    const uint64_t began_ns = real_clock_now();
    send_within(0, BRIEF_NS);
    await_confirmations(1);
    REQUIRE(real_clock_now() - began_ns >= BRIEF_NS);
    REQUIRE_EQ(stats().acked, 0);
}

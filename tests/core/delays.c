/* Delayed sends and message timeouts, on an injected clock. */
#include "manual_transport.h"

#define HOUR_NS (3600 * SECOND_NS)

static void begin_with_test_clock(void)
{
    fixture_begin();
    engine_options.now_ns = test_clock_now;
}

TestSuite(delays, .init = begin_with_test_clock, .fini = fixture_end);
TestSuite(timeouts, .init = begin_with_test_clock, .fini = fixture_end);

static uint64_t send_later(uint64_t token, uint64_t delay_ns)
{
    const ackline_message message = numbered(token);
    uint64_t ticket;
    REQUIRE_EQ(ackline_send_after(producer, &message, delay_ns, &ticket), ACKLINE_OK);
    return ticket;
}

static void pass(uint64_t ns)
{
    test_clock_advance(ns);
    flush();
}

Test(delays, a_message_goes_when_it_is_due_and_flush_does_not_wait_for_it_before)
{
    open_memory();
    send_later(0, HOUR_NS);
    REQUIRE(stats().accepted == 1 && stats().delayed == 1);
    pass(HOUR_NS - 1);
    REQUIRE_EQ(delivered_count(), 0);
    pass(1);
    REQUIRE_OUTCOME(0, ACKED, NONE);
    REQUIRE(stats().accepted == 1 && stats().delayed == 0);
}

Test(delays, messages_go_by_due_time_and_ties_in_the_order_of_their_sends)
{
    open_memory();
    for (uint32_t tie = 0; tie < 3; tie++) {
        for (uint32_t i = 0; i < 100; i++)
            send_later(i * 37 % 100 * 3 + tie, (i * 37 % 100 + 1) * HOUR_NS);
    }
    pass(50 * HOUR_NS);
    REQUIRE_EQ(delivered_count(), 150);
    pass(50 * HOUR_NS);
    for (uint32_t i = 0; i < 300; i++)
        REQUIRE_EQ(delivered_at(i), i);
}

Test(delays, a_due_message_goes_behind_what_was_sent_before_then)
{
    open_memory();
    send_later(10, HOUR_NS);
    stall_pump(0);
    send_run(1, 9);
    test_clock_advance(HOUR_NS);
    gate_open(&pump_gate);
    flush();
    for (uint32_t i = 0; i <= 10; i++)
        REQUIRE_EQ(delivered_at(i), i);
}

Test(delays, a_due_message_waits_for_room_in_a_full_ring)
{
    producer_options.ring_bytes = 4096;
    open_manual();
    manual.busy = true;
    send_later(0, HOUR_NS);
    uint32_t accepted = fill_ring(1);
    test_clock_advance(HOUR_NS);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);

    manual.busy = false;
    ackline_transport_wake(producer);
    for (uint32_t token = 0; token < accepted; token++)
        settle_as(token, ACKLINE_ACKED);
    flush();
    require_each_confirmed_once(accepted);
}

Test(delays, on_the_real_clock_an_earlier_message_wakes_the_pump_and_is_never_early)
{
    engine_options.now_ns = NULL;
    open_memory();
    send_later(1, HOUR_NS);
    flush();
    uint64_t began_ns = real_clock_now();
    send_later(0, BRIEF_NS);
    await_confirmations(1);
    REQUIRE(real_clock_now() - began_ns >= BRIEF_NS);
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

Test(delays, a_long_idle_spin_does_not_make_a_message_late)
{
    engine_options.now_ns = NULL;
    engine_options.idle_spin_ns = ACKLINE_FOREVER;
    open_memory();
    send_later(0, BRIEF_NS);
    await_confirmations(1);
}

Test(delays, the_longest_delay_does_not_wrap_around)
{
    open_memory();
    uint64_t ticket = send_later(0, ACKLINE_FOREVER);
    pass(HOUR_NS);
    REQUIRE_EQ(confirmation_count(), 0);
    ASSERT_OK(ackline_send_cancel(producer, ticket));
}

Test(delays, a_cancelled_message_fails_once_with_a_warning_and_trips_nothing)
{
    open_memory();
    uint64_t ticket = send_later(0, HOUR_NS);
    ASSERT_OK(ackline_send_cancel(producer, ticket));
    ASSERT_STATUS(ackline_send_cancel(producer, ticket), ACKLINE_NOT_FOUND);
    flush();
    REQUIRE_OUTCOME(0, FAILED, CANCELLED);
    pass(HOUR_NS);
    REQUIRE(confirmation_count() == 1 && delivered_count() == 0);
    REQUIRE(logs_with(ACKLINE_LOG_WARNING, "") == 1 && stats().trips == 0);
}

Test(delays, a_spent_or_made_up_ticket_cancels_nothing)
{
    producer_options.max_delayed = 1;
    open_memory();
    ASSERT_STATUS(ackline_send_cancel(producer, 0), ACKLINE_NOT_FOUND);
    uint64_t spent = send_later(0, HOUR_NS);
    pass(HOUR_NS);
    send_later(1, HOUR_NS);
    ASSERT_STATUS(ackline_send_cancel(producer, spent), ACKLINE_NOT_FOUND);
    ASSERT_STATUS(ackline_send_cancel(producer, 0), ACKLINE_NOT_FOUND);
    ASSERT_STATUS(ackline_send_cancel(producer, UINT64_MAX), ACKLINE_NOT_FOUND);
    pass(HOUR_NS);
    REQUIRE_OUTCOME(1, ACKED, NONE);
}

Test(delays, cancelling_some_leaves_the_rest_in_order)
{
    open_memory();
    uint64_t tickets[200];
    for (uint32_t i = 0; i < 200; i++)
        tickets[i * 73 % 200] = send_later(i * 73 % 200, (i * 73 % 200 + 1) * HOUR_NS);
    for (uint32_t i = 0; i < 100; i++)
        ASSERT_OK(ackline_send_cancel(producer, tickets[i * 31 % 100 * 2 + 1]));
    pass(200 * HOUR_NS);
    require_each_confirmed_once(200);
    REQUIRE_EQ(delivered_count(), 100);
    for (uint32_t i = 0; i < 100; i++)
        REQUIRE_EQ(delivered_at(i), i * 2);
}

Test(delays, a_cancel_that_races_the_due_time_tells_the_truth)
{
    open_memory();
    bool cancelled[500];
    for (uint32_t token = 0; token < 500; token++) {
        uint64_t ticket = send_later(token, 0);
        if (token % 2)
            sched_yield();
        cancelled[token] = ackline_send_cancel(producer, ticket) == ACKLINE_OK;
    }
    flush();
    for (uint32_t token = 0; token < 500; token++)
        REQUIRE_EQ(confirmation_of(token)->outcome,
                   cancelled[token] ? ACKLINE_FAILED : ACKLINE_ACKED);
}

Test(delays, a_full_timer_queue_refuses_and_says_when_it_has_room)
{
    producer_options.max_delayed = 2;
    open_memory();
    send_later(0, HOUR_NS);
    uint64_t ticket = send_later(1, 2 * HOUR_NS);
    const ackline_message message = numbered(9);
    ASSERT_STATUS(ackline_send_after(producer, &message, 1, NULL), ACKLINE_FULL);
    ASSERT_OK(send_token(2));
    flush();
    REQUIRE_EQ(latch_count(&writable), 0);

    pass(HOUR_NS);
    latch_await(&writable, 1);
    send_later(3, HOUR_NS);
    ASSERT_STATUS(ackline_send_after(producer, &message, 1, NULL), ACKLINE_FULL);
    ASSERT_OK(ackline_send_cancel(producer, ticket));
    latch_await(&writable, 2);
    send_later(4, HOUR_NS);
}

Test(delays, the_timer_queue_holds_no_more_bytes_than_the_ring)
{
    producer_options.ring_bytes = 4096;
    open_memory();
    static const char body[1000];
    const ackline_message message = ACKLINE_MESSAGE(.body = {body, sizeof body});
    for (int i = 0; i < 3; i++)
        ASSERT_OK(ackline_send_after(producer, &message, HOUR_NS, NULL));
    ackline_send_after(producer, &message, HOUR_NS, NULL); /* may fit, by the record's overhead */
    ASSERT_STATUS(ackline_send_after(producer, &message, HOUR_NS, NULL), ACKLINE_FULL);
}

Test(delays, close_fails_what_is_not_yet_due_without_waiting_for_it)
{
    producer_options.max_in_flight = 4;
    open_memory();
    for (uint32_t token = 0; token < 50; token++)
        send_later(token, HOUR_NS);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    for (uint32_t token = 0; token < 50; token++)
        REQUIRE_OUTCOME(token, FAILED, CLOSED);
    const ackline_message message = numbered(50);
    ASSERT_STATUS(ackline_send_after(producer, &message, 0, NULL), ACKLINE_CLOSED);
}

Test(delays, the_publish_span_starts_when_the_message_is_due)
{
    open_memory();
    observe(span_recorder());
    ackline_message message = numbered(0);
    message.parent = some_context(ACKLINE_TRACE_SAMPLED);
    ASSERT_OK(ackline_send_after(producer, &message, HOUR_NS, NULL));
    flush();
    REQUIRE_EQ(span_count(), 0);
    pass(HOUR_NS);
    REQUIRE_EQ(span_count(), 2);
    REQUIRE(same_context(span_of(confirmation_of(0)->publish_context)->parent, message.parent));
}

Test(delays, a_fail_fast_producer_asks_the_breaker_when_the_message_is_due)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    producer_options.breaker_cooldown_ns = 2 * HOUR_NS;
    open_memory();
    ackline_breaker_trip(breaker, ackline_text("default"));
    send_later(0, HOUR_NS);
    send_later(1, 2 * HOUR_NS);
    pass(HOUR_NS);
    REQUIRE_OUTCOME(0, FAILED, TRIPPED);
    REQUIRE(delivered_count() == 0 && stats().trips == 1);
    pass(HOUR_NS);
    REQUIRE_OUTCOME(1, ACKED, NONE);
    REQUIRE_EQ(ackline_breaker_state(breaker, ackline_text("default")), ACKLINE_CIRCUIT_CLOSED);
}

static void send_with_timeout(uint64_t token, uint64_t timeout_ns)
{
    ackline_message message = numbered(token);
    message.timeout_ns = timeout_ns;
    REQUIRE_EQ(ackline_send(producer, &message), ACKLINE_OK);
}

Test(timeouts, a_message_that_expires_in_the_ring_is_not_sent_and_trips_nothing)
{
    open_memory();
    stall_pump(0);
    send_with_timeout(1, HOUR_NS - 1);
    send_with_timeout(2, HOUR_NS + 1);
    send_with_timeout(3, 0);
    send_with_timeout(4, ACKLINE_FOREVER);
    test_clock_advance(HOUR_NS);
    gate_open(&pump_gate);
    flush();

    REQUIRE_OUTCOME(1, FAILED, EXPIRED);
    REQUIRE(outcome_count(ACKLINE_ACKED) == 4 && delivered_count() == 4);
    REQUIRE(logs_with(ACKLINE_LOG_WARNING, "") == 1 && stats().trips == 0);
}

Test(timeouts, a_message_that_the_transport_took_does_not_expire)
{
    open_manual();
    send_with_timeout(0, SECOND_NS);
    latch_await(&manual.taken, 1);
    test_clock_advance(HOUR_NS);
    settle_as(0, ACKLINE_ACKED);
    flush();
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

Test(timeouts, a_message_behind_a_busy_transport_expires_with_nobody_waking_the_pump)
{
    engine_options.now_ns = NULL;
    open_manual();
    manual.busy = true;
    send_with_timeout(0, BRIEF_NS);
    await_confirmations(1);
    REQUIRE_OUTCOME(0, FAILED, EXPIRED);
}

Test(timeouts, a_delayed_messages_timeout_starts_when_it_is_due)
{
    open_memory();
    ackline_message message = numbered(0);
    message.timeout_ns = SECOND_NS;
    ASSERT_OK(ackline_send_after(producer, &message, HOUR_NS, NULL));
    pass(HOUR_NS);
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

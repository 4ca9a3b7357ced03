/* When a slow, stalled or dead broker's messages are given up on. */
#include "scene.h"

TestSuite(deadlines, .init = scene_begin, .fini = scene_end);

static void connect_as_given(ackline_rabbitmq_options options, uint32_t sent, uint32_t published)
{
    options.connect_timeout_ns = GUARD_NS;
    dial_as_given(options);
    answer_the_call();
    send_range(producer, "orders", 0, sent);
    script_expect_publishes(published);
}

static void expect_no_more_confirmations(uint32_t count)
{
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    cr_assert_eq(confirmation_count(), count);
}

Test(deadlines, a_broker_that_keeps_answering_times_nothing_out)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 4), 20, 4);
    for (uint32_t tag = 1; tag <= 20; tag++) {
        pass_time(9 * SECOND_NS);
        script_ack(tag, false);
        await_confirmations(tag);
        script_expect_publishes(tag <= 16);
    }
    expect_acked(0, 20);
}

Test(deadlines, a_broker_that_stops_answering_gives_every_outcome_ten_seconds_later)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 2), 6, 2);
    pass_time(9 * SECOND_NS);
    script_ack(1, false);
    script_expect_publishes(1);
    await_confirmations(1);
    pass_time(10 * SECOND_NS - 1);
    expect_no_more_confirmations(1);
    pass_time(1);
    flush();
    for (uint32_t i = 1; i < 6; i++)
        expect_not_acked(i, i < 3 ? ACKLINE_UNKNOWN : ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0,
                         "in time");
}

Test(deadlines, a_stalled_message_holds_one_place_and_times_out_while_others_are_acked)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 3), 1, 1);
    for (uint32_t token = 1; token < 100; token++) {
        send_range(producer, "orders", token, token + 1);
        script_expect_publishes(1);
        pass_time(SECOND_NS / 5);
        script_ack(token + 1, false);
        await_confirmations(token + (token >= 50));
    }
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "not confirmed in time");
    expect_acked(1, 100);
}

/* The window is packed between the first message's answer and the last one's deadline. */
Test(deadlines, an_answer_still_extends_those_behind_it_once_the_window_is_packed)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 3), 3, 3);
    pass_time(9 * SECOND_NS);
    for (uint32_t tag = 2, count = 1; tag < 12; tag += tag == 2 ? 2 : 1, count++) {
        script_ack(tag, false);
        await_confirmations(count);
        send_range(producer, "orders", count + 2, count + 3);
        script_expect_publishes(1);
    }
    pass_time(9 * SECOND_NS);
    await_confirmations(10);
    expect_no_more_confirmations(10);
    script_ack(0, true);
    flush();
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN);
    expect_acked(1, 12);
}

/* Tags 1 and 3 to 25 go to "slow", and tag 2 to "fast". Tokens 25 and 26 wait in the ring. */
static void fill_a_quiet_route(void)
{
    connect_as_given(RABBITMQ(), 0, 0);
    for (uint32_t token = 0; token < 27; token++)
        send_range(producer, token == 1 || token == 26 ? "fast" : "slow", token, token + 1);
    script_expect_publishes(25);
}

/* The pump may note the answer after the clock has moved, so the clock moves until it acts. */
static void pass_time_until_confirmed(uint32_t count)
{
    for (int i = 0; i < 7 && confirmation_count() < count; i++) {
        pass_time(SECOND_NS);
        ackline_engine_flush(engine, BRIEF_NS);
    }
    await_confirmations(count);
}

Test(deadlines, a_stalled_route_fails_unsent_while_others_go_on_and_is_probed)
{
    fill_a_quiet_route();
    script_ack(2, false);
    await_confirmations(1);
    pass_time_until_confirmed(2);
    expect_not_acked(25, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "its queue has stalled");
    script_expect_publishes(1);
    script_ack(26, false);
    await_confirmations(3);
    expect_acked(26, 27);

    pass_time(20 * SECOND_NS);
    flush();
    send_range(producer, "slow", 27, 29);
    script_expect_publishes(1);
    await_confirmations(28);
    expect_not_acked(28, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "its queue has stalled");
    script_ack(27, false);
    flush();
    send_range(producer, "slow", 29, 31);
    script_expect_publishes(2);
}

Test(deadlines, a_connection_that_a_queue_holds_is_replaced_before_the_ring_is_due)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 60), 63, 60);
    script_ack(30, false);
    script_expect_publishes(1);
    await_confirmations(1);
    pass_time(8 * SECOND_NS);
    await_confirmations(61);
    expect_not_acked(60, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "stopped confirming");
    answer_the_call();
    script_expect_publishes(2);
    script_ack(2, true);
    flush();
    expect_acked(61, 63);
}

Test(deadlines, a_pause_of_the_whole_broker_stalls_no_route)
{
    fill_a_quiet_route();
    pass_time(9 * SECOND_NS);
    expect_no_more_confirmations(0);
    script_ack(25, true);
    script_expect_publishes(2);
    script_ack(27, true);
    flush();
    expect_acked(0, 27);
}

Test(deadlines, a_pause_of_the_pump_stalls_no_route_whose_answers_wait_to_be_read)
{
    static gate held;
    fill_a_quiet_route();
    script_ack(2, false);
    await_confirmations(1);
    clock_gate = &held;
    pass_time(0);
    gate_await_reached(&held, 1);
    script_ack(25, true);
    pass_time(3 * SECOND_NS);
    gate_open(&held);
    await_confirmations(25);
    cr_assert_eq(outcome_count(ACKLINE_FAILED), 0);
    script_expect_publishes(2);
    script_ack(27, true);
    flush();
    expect_acked(0, 27);
}

Test(deadlines, a_silent_connection_is_given_up_once_a_second_message_goes_unanswered)
{
    connect_as_given(RABBITMQ(), 1, 1);
    pass_time(10 * SECOND_NS);
    flush();
    send_range(producer, "orders", 1, 2);
    script_expect_publishes(1);
    pass_time(SECOND_NS);
    flush();
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "stopped confirming");
    AWAIT(health_now().state == ACKLINE_HEALTH_DOWN);
}

Test(deadlines, a_delivery_timeout_is_a_hard_bound_and_nothing_is_published_just_before_it)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 2, .delivery_timeout_ns = 10 * SECOND_NS), 4, 2);
    pass_time(9500 * MILLISECOND_NS);
    script_ack(1, false);
    await_confirmations(3);
    expect_not_acked(2, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "not sent in time");
    expect_not_acked(3, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "not sent in time");
    pass_time(500 * MILLISECOND_NS);
    flush();
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "not confirmed in time");

    send_range(producer, "orders", 4, 5);
    script_expect_publishes(1);
}

static void send_with_confirm_timeout(uint32_t token)
{
    ASSERT_OK(ackline_send(producer, MESSAGE(.topic = ackline_text("orders"), .token = token,
                                             .confirm_timeout_ns = SECOND_NS)));
}

Test(deadlines, nothing_is_published_just_before_its_confirm_timeout)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 1), 1, 1);
    send_with_confirm_timeout(1);
    pass_time(600 * MILLISECOND_NS);
    script_ack(1, false);
    flush();
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_EXPIRED, 0, "confirm_timeout_ns");
}

Test(deadlines, what_the_engine_has_settled_takes_its_own_late_return_and_delays_no_deadline)
{
    connect_as_given(RABBITMQ(.delivery_timeout_ns = 10 * SECOND_NS), 0, 0);
    send_with_confirm_timeout(0);
    send_with_confirm_timeout(1);
    send_range(producer, "orders", 2, 3);
    script_expect_publishes(3);
    pass_time(SECOND_NS);
    await_confirmations(2);

    send_range(producer, "orders", 3, 4);
    script_expect_publishes(1);
    script_return("orders", "", "");
    script_ack(1, false);
    script_ack(4, false);
    await_confirmations(3);
    expect_acked(3, 4);
    pass_time(9 * SECOND_NS);
    flush();
    expect_not_acked(2, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "not confirmed in time");
    cr_expect_eq(confirmation_count(), 4);
}

Test(deadlines, a_window_full_of_what_the_engine_has_settled_ends_the_connection)
{
    connect_as_given(RABBITMQ(.max_unconfirmed = 1), 0, 0);
    send_with_confirm_timeout(0);
    script_expect_publishes(1);
    pass_time(SECOND_NS);
    flush();
    pass_time(9 * SECOND_NS);
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "stopped confirming") == 1);
}

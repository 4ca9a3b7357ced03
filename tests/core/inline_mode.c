/* A producer that delivers and confirms inside the send. */
#include "fixture.h"

static void begin_inline(void)
{
    fixture_begin();
    memory_options.flags = ACKLINE_MEMORY_INLINE;
}

TestSuite(inline_mode, .init = begin_inline, .fini = fixture_end);

Test(inline_mode, a_message_is_delivered_and_confirmed_on_the_sender_before_the_send_returns)
{
    open_memory();
    ASSERT_OK(send_token(0));
    ASSERT_OK(send_to("orders", "fail", 1));
    REQUIRE_OUTCOME(0, ACKED, NONE);
    REQUIRE_OUTCOME(1, FAILED, REJECTED);
    REQUIRE(pthread_equal(confirmation_of(0)->thread, pthread_self()));
    cr_expect_str_eq(confirmation_of(0)->topic, "default");
    REQUIRE(delivered_count() == 1 && stats().accepted == 2 && stats().in_flight == 0);
    REQUIRE(stats().acked == 1 && stats().failed == 1);
}

Test(inline_mode, it_is_refused_in_poll_mode)
{
    use_poll_mode();
    open_engine();
    REQUIRE_ERROR(ackline_memory_producer_create(engine, NULL, &memory_options, &producer),
                  ACKLINE_INVALID, "poll");
}

static void send_many(uint32_t index, void *user)
{
    (void)user;
    for (uint32_t token = index * 1000; token < (index + 1) * 1000; token++)
        REQUIRE_EQ(send_to("orders", token % 10 ? "body" : "fail", token), ACKLINE_OK);
}

Test(inline_mode, racing_senders_each_get_their_own_outcome)
{
    open_memory();
    run_together(4, send_many, NULL);
    require_each_confirmed_once(4000);
    for (uint32_t i = 0; i < 4000; i++)
        REQUIRE_EQ(confirmation_at(i)->outcome,
                   confirmation_at(i)->token % 10 ? ACKLINE_ACKED : ACKLINE_FAILED);
    REQUIRE(stats().acked == 3600 && stats().trips == 400);
}

static bool fail_after_sending_another(const ackline_message *message, void *user)
{
    (void)user;
    if (message->token < 5)
        REQUIRE_EQ(send_token(message->token + 1), ACKLINE_OK);
    return message->token % 2;
}

Test(inline_mode, a_send_from_inside_a_delivery_does_not_disturb_it)
{
    memory_options.should_fail = fail_after_sending_another;
    open_memory();
    ASSERT_OK(send_token(0));
    for (uint32_t token = 0; token <= 5; token++)
        REQUIRE_EQ(confirmation_of(token)->outcome, token % 2 ? ACKLINE_FAILED : ACKLINE_ACKED);
}

static void *send_and_be_held(void *unused)
{
    REQUIRE_EQ(send_held(0), ACKLINE_OK);
    return unused;
}

Test(inline_mode, close_waits_for_a_send_in_progress)
{
    open_memory();
    pthread_t sender = thread_start(send_and_be_held, NULL);
    gate_await_reached(&confirm_gate, 1);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    ASSERT_STATUS(send_token(1), ACKLINE_CLOSED);
    gate_open(&confirm_gate);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    require_each_confirmed_once(1);
    thread_join(sender);
}

Test(inline_mode, a_delayed_send_is_delivered_when_it_is_due)
{
    engine_options.now_ns = test_clock_now;
    open_memory();
    const ackline_message message = numbered(0);
    ASSERT_OK(ackline_send_after(producer, &message, GUARD_NS, NULL));
    flush();
    REQUIRE_EQ(delivered_count(), 0);
    test_clock_advance(GUARD_NS);
    flush();
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

Test(inline_mode, a_batch_is_confirmed_in_order)
{
    open_memory();
    const ackline_message messages[] = {numbered(0), numbered(1), numbered(2)};
    size_t accepted;
    ASSERT_OK(ackline_send_batch(producer, messages, 3, &accepted));
    REQUIRE_EQ(accepted, 3);
    for (uint32_t i = 0; i < 3; i++)
        REQUIRE_EQ(confirmation_at(i)->token, i);
}

Test(inline_mode, fail_fast_refuses_an_open_topic_and_an_acked_probe_closes_it)
{
    engine_options.now_ns = test_clock_now;
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    ASSERT_STATUS(send_to("orders", "body", 1), ACKLINE_TRIPPED);
    test_clock_advance(SECOND_NS);
    ASSERT_OK(send_to("orders", "body", 1));
    REQUIRE_EQ(ackline_breaker_state(breaker, ackline_text("orders")), ACKLINE_CIRCUIT_CLOSED);
}

/* What the engine promises a transport. */
#include "manual_transport.h"

CORE_SUITE(settling);

Test(settling, every_field_of_a_settlement_reaches_the_confirmation)
{
    open_manual();
    send_run(0, 2);
    char reason[] = "no leader";
    const ackline_settlement stored =
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_OFFSET, .outcome = ACKLINE_ACKED,
                           .partition = 3, .offset = INT64_MAX);
    const ackline_settlement lost =
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_RETRIABLE, .outcome = ACKLINE_UNKNOWN,
                           .cause = ACKLINE_CAUSE_DISCONNECTED, .reason = reason,
                           .transport_code = -195);
    ASSERT_OK(settle(0, &stored));
    ASSERT_OK(settle(1, &lost));
    memset(reason, 'x', strlen(reason));
    flush();

    REQUIRE_EQ(confirmation_of(0)->flags, ACKLINE_CONFIRMATION_OFFSET);
    REQUIRE(confirmation_of(0)->partition == 3 && confirmation_of(0)->offset == INT64_MAX);
    REQUIRE_OUTCOME(1, UNKNOWN, DISCONNECTED);
    REQUIRE_EQ(confirmation_of(1)->flags, ACKLINE_CONFIRMATION_RETRIABLE);
    REQUIRE_EQ(confirmation_of(1)->transport_code, -195);
    cr_expect_str_eq(confirmation_of(1)->reason, "no leader");
}

Test(settling, a_reused_slot_shows_nothing_of_its_last_failure)
{
    producer_options.max_in_flight = 1;
    open_manual();
    send_run(0, 3);
    char reason[400] = {0};
    const ackline_settlement failure =
        ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_RETRIABLE, .outcome = ACKLINE_FAILED,
                           .reason = memset(reason, 'r', 399), .transport_code = 7);
    ASSERT_OK(settle(0, &failure));
    ASSERT_OK(settle(1, NULL));
    settle_as(2, ACKLINE_FAILED);
    flush();

    REQUIRE_EQ(strlen(confirmation_of(0)->reason), 255);
    REQUIRE_OUTCOME(1, ACKED, NONE);
    REQUIRE(!confirmation_of(1)->flags && !confirmation_of(1)->transport_code);
    REQUIRE_OUTCOME(2, FAILED, REJECTED);
    cr_expect_str_eq(confirmation_of(2)->reason, "rejected");
}

Test(settling, the_first_settlement_stands_even_once_its_slot_holds_another_message)
{
    producer_options.max_in_flight = 1;
    open_manual();
    const ackline_settlement failure = ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED);
    ASSERT_OK(send_token(0));
    ASSERT_OK(settle(0, NULL));
    ASSERT_STATUS(settle(0, &failure), ACKLINE_NOT_FOUND);
    ASSERT_OK(send_token(1));
    latch_await(&manual.taken, 2);
    ASSERT_STATUS(settle(0, &failure), ACKLINE_NOT_FOUND);
    ASSERT_OK(settle(1, NULL));
    flush();
    REQUIRE(confirmation_count() == 2 && outcome_count(ACKLINE_ACKED) == 2);
}

static void settle_made_up_deliveries(void *unused)
{
    (void)unused;
    const ackline_delivery real = manual.deliveries[0];
    const ackline_delivery made_up[] = {0, UINT64_MAX, real + 1, real + 500, real ^ (1ull << 50)};
    for (size_t i = 0; i < COUNT_OF(made_up); i++)
        REQUIRE_EQ(ackline_transport_settle(producer, made_up[i], NULL), ACKLINE_NOT_FOUND);
}

Test(settling, a_wrong_thread_a_malformed_settlement_or_a_made_up_delivery_settles_nothing)
{
    open_manual();
    ASSERT_OK(send_token(0));
    const ackline_settlement malformed[] = {
        {.struct_size = 0, .outcome = ACKLINE_ACKED},
        ACKLINE_SETTLEMENT(.outcome = 0),
        ACKLINE_SETTLEMENT(.outcome = 9),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = 99),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED, .flags = ACKLINE_CONFIRMATION_FROM_OUTBOX),
    };
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        REQUIRE_EQ(settle(0, &malformed[i]), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_transport_settle(producer, manual.deliveries[0], NULL), ACKLINE_INVALID);
    on_pump(settle_made_up_deliveries, NULL);

    settle_as(0, ACKLINE_UNKNOWN);
    flush();
    REQUIRE_OUTCOME(0, UNKNOWN, REJECTED);
}

static ackline_offer settle_and_then_answer(ackline_producer *self, const ackline_message *message,
                                            ackline_delivery delivery, void *state)
{
    (void)state;
    const ackline_settlement failure = ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED);
    REQUIRE_EQ(ackline_transport_settle(self, delivery, &failure), ACKLINE_OK);
    return (ackline_offer)(ACKLINE_OFFER_ACKED + message->token);
}

Test(settling, a_settlement_inside_send_stands_whatever_send_answers)
{
    manual.callbacks.send = settle_and_then_answer;
    open_manual();
    send_run(0, 3);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    require_each_confirmed_once(3);
    REQUIRE_EQ(outcome_count(ACKLINE_FAILED), 3);
}

Test(settling, a_busy_transport_is_offered_the_same_message_again_and_not_in_a_spin)
{
    open_manual();
    manual.busy = true;
    send_run(0, 3);
    latch_await(&manual.refused, 1);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE(latch_count(&manual.refused) < 20);

    manual.busy = false;
    ackline_transport_wake(producer);
    for (uint32_t token = 0; token < 3; token++)
        settle_as(token, ACKLINE_ACKED);
    flush();
    require_each_confirmed_once(3);
}

static void read_age(void *age_ns)
{
    *(uint64_t *)age_ns = ackline_transport_age_ns(producer, manual.deliveries[0]);
}

Test(settling, a_deliverys_age_counts_from_its_acceptance)
{
    engine_options.now_ns = test_clock_now;
    manual.callbacks.flags = ACKLINE_TRANSPORT_TIMED;
    open_manual();
    manual.busy = true;
    ASSERT_OK(send_token(0));
    test_clock_advance(30);
    manual.busy = false;
    ackline_transport_wake(producer);
    latch_await(&manual.taken, 1);
    test_clock_advance(12);

    uint64_t age_ns = 0;
    on_pump(read_age, &age_ns);
    REQUIRE_EQ(age_ns, 42);
    settle_as(0, ACKLINE_ACKED);
}

static latch polls;

static void ask_for_a_timer(ackline_producer *self, ackline_watch *watch, void *state)
{
    (void)self, (void)state;
    uint32_t count = latch_arrive(&polls);
    if (count < 20)
        watch->timeout_ns = count % 2 ? 0 : MILLISECOND_NS / 10;
}

Test(settling, the_pump_polls_again_when_the_transports_timeout_ends)
{
    manual.callbacks.poll = ask_for_a_timer;
    open_manual();
    ASSERT_OK(ackline_engine_start(engine));
    latch_await(&polls, 20);
}

static ackline_offer take_and_forget(ackline_producer *self, const ackline_message *message,
                                     ackline_delivery delivery, void *state)
{
    (void)self, (void)message, (void)delivery, (void)state;
    return ACKLINE_OFFER_TAKEN;
}

Test(settling, an_inline_transport_that_does_not_settle_still_yields_one_confirmation)
{
    const ackline_transport forgetful =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_INLINE, .system = "forgetful",
                          .send = take_and_forget);
    open_transport(&forgetful, NULL);
    ASSERT_OK(send_token(0));
    REQUIRE_EQ(confirmation_of(0)->outcome, ACKLINE_UNKNOWN);
}

/* Threads start, and brokers are dialled, once and no sooner than needed. */
#include "manual_transport.h"
#include "process.h"

CORE_SUITE(starting);

Test(starting, an_engine_owns_no_thread_until_the_first_send)
{
    const uint32_t before = threads_named("").count;
    open_manual();
    flush();
    ackline_breaker_trip(breaker, ackline_text("topic"));
    REQUIRE_EQ(stats().accepted, 0);
    REQUIRE_EQ(threads_named("").count, before);
    REQUIRE_EQ(latch_count(&manual.started), 0);

    ASSERT_OK(send_token(0));
    settle_as(0, ACKLINE_ACKED);
    await_parked("ackline", 3);
}

Test(starting, start_dials_without_a_message_and_only_once)
{
    open_manual();
    ASSERT_OK(ackline_engine_start(engine));
    latch_await(&manual.started, 1);
    ASSERT_OK(ackline_engine_start(engine));
    destroy_engine();
    REQUIRE_EQ(latch_count(&manual.started), 1);
    REQUIRE_EQ(latch_count(&manual.stopped), 1);
    REQUIRE_EQ(latch_count(&manual.destroyed), 1);
}

Test(starting, a_transport_that_never_started_is_destroyed_and_not_stopped)
{
    open_manual();
    destroy_engine();
    REQUIRE_EQ(latch_count(&manual.started), 0);
    REQUIRE_EQ(latch_count(&manual.stopped), 0);
    REQUIRE_EQ(latch_count(&manual.destroyed), 1);
}

static latch pumps;

static void count_pump(ackline_producer *self, void *state)
{
    (void)self;
    (void)state;
    latch_arrive(&pumps);
}

static ackline_offer ack(ackline_producer *self, const ackline_message *message,
                         ackline_delivery delivery, void *state)
{
    (void)self, (void)message, (void)delivery, (void)state;
    return ACKLINE_OFFER_ACKED;
}

static const ackline_transport counted =
    ACKLINE_TRANSPORT(.system = "counted", .start = count_pump, .send = ack);

static void send_first(uint32_t index, void *user)
{
    (void)user;
    REQUIRE_EQ(send_token(index), ACKLINE_OK);
}

Test(starting, racing_first_sends_start_one_pump_and_lose_nothing)
{
    producer_options.ring_bytes = 4096;
    producer_options.breaker_max_topics = 16;
    for (uint32_t round = 0; round < 200; round++) {
        open_transport(&counted, NULL);
        run_together(4, send_first, NULL);
        destroy_engine();
        REQUIRE_EQ(latch_count(&pumps), round + 1);
        require_each_confirmed_once(4);
        forget_records();
    }
}

Test(starting, the_first_send_starts_every_producer)
{
    open_transport(&counted, NULL);
    open_memory();
    ASSERT_OK(send_token(0));
    latch_await(&pumps, 1);
}

Test(starting, a_producer_added_to_a_running_engine_starts_at_once)
{
    open_engine();
    ASSERT_OK(ackline_engine_start(engine));
    open_transport(&counted, NULL);
    latch_await(&pumps, 1);
    ASSERT_OK(send_token(0));
    await_confirmations(1);
}

Test(starting, a_delayed_send_starts_the_engine)
{
    open_memory();
    const ackline_message message = numbered(0);
    ASSERT_OK(ackline_send_after(producer, &message, MILLISECOND_NS, NULL));
    await_confirmations(1);
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

Test(starting, a_closed_engine_starts_nothing_and_takes_no_producer)
{
    open_manual();
    ASSERT_OK(ackline_engine_close(engine, 0));
    ASSERT_STATUS(ackline_engine_start(engine), ACKLINE_CLOSED);
    ASSERT_STATUS(send_token(0), ACKLINE_CLOSED);
    ackline_producer *late = producer;
    ASSERT_STATUS(ackline_memory_producer_create(engine, NULL, NULL, &late), ACKLINE_CLOSED);
    cr_expect_null(late);
    REQUIRE_EQ(threads_named("ackline").count, 0);
    REQUIRE_EQ(latch_count(&manual.started), 0);
}

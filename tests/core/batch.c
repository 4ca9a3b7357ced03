/* ackline_send_batch accepts a prefix, and says why it stopped. */
#include "fixture.h"

CORE_SUITE(batch);

static ackline_message messages[1000];
static size_t accepted;

static ackline_status send_first(size_t count)
{
    accepted = SIZE_MAX;
    return ackline_send_batch(producer, messages, count, &accepted);
}

static void open_with_messages(void)
{
    open_memory();
    for (uint32_t i = 0; i < COUNT_OF(messages); i++)
        messages[i] = numbered(i);
}

static void expect_first_delivered_in_order(uint32_t count)
{
    flush();
    require_each_confirmed_once(count);
    REQUIRE_EQ(stats().accepted, count);
    for (uint32_t i = 0; i < count; i++)
        REQUIRE_EQ(delivered_at(i), i);
}

Test(batch, a_whole_batch_is_accepted_in_order)
{
    open_with_messages();
    ASSERT_OK(send_first(1000));
    REQUIRE_EQ(accepted, 1000);
    expect_first_delivered_in_order(1000);
}

Test(batch, an_empty_batch_accepts_nothing)
{
    open_with_messages();
    ASSERT_OK(send_first(0));
    REQUIRE_EQ(accepted, 0);
    ASSERT_OK(ackline_send_batch(producer, NULL, 0, &accepted));
    expect_first_delivered_in_order(0);
}

Test(batch, it_stops_at_a_bad_message_and_keeps_those_before_it)
{
    open_with_messages();
    messages[70].topic = (ackline_bytes){"a\0b", 3};
    REQUIRE_ERROR(send_first(100), ACKLINE_INVALID, "NUL");
    REQUIRE_EQ(accepted, 70);
    expect_first_delivered_in_order(70);
    REQUIRE_EQ(stats().refused_invalid, 1);
}

Test(batch, it_stops_at_an_open_topic_of_a_fail_fast_producer)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    engine_options.now_ns = test_clock_now;
    open_with_messages();
    messages[3].topic = ackline_text("down");
    ackline_breaker_trip(breaker, messages[3].topic);
    ASSERT_STATUS(send_first(10), ACKLINE_TRIPPED);
    REQUIRE_EQ(accepted, 3);
    expect_first_delivered_in_order(3);
}

Test(batch, a_message_in_the_middle_can_be_the_probe)
{
    engine_options.now_ns = test_clock_now;
    open_with_messages();
    messages[3].topic = ackline_text("recovering");
    ackline_breaker_trip(breaker, messages[3].topic);
    test_clock_advance(SECOND_NS);
    ASSERT_OK(send_first(10));
    expect_first_delivered_in_order(10);
    REQUIRE_EQ(stats().topics_not_closed, 0);
}

Test(batch, a_batch_larger_than_the_ring_takes_all_the_room_there_is)
{
    producer_options.ring_bytes = 4096;
    open_with_messages();
    stall_pump(0);
    ASSERT_STATUS(ackline_send_batch(producer, messages + 1, 999, &accepted), ACKLINE_FULL);
    REQUIRE(accepted > 0 && accepted < 64);
    ASSERT_STATUS(send_token(999), ACKLINE_FULL);

    gate_open(&pump_gate);
    latch_await(&writable, 1);
    expect_first_delivered_in_order((uint32_t)accepted + 1);
}

Test(batch, a_closed_producer_accepts_none_of_it)
{
    open_with_messages();
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    ASSERT_STATUS(send_first(10), ACKLINE_CLOSED);
    REQUIRE_EQ(accepted, 0);
}

Test(batch, each_message_has_a_publish_span_of_its_own)
{
    open_with_messages();
    observe(span_recorder());
    ASSERT_OK(send_first(100));
    expect_first_delivered_in_order(100);
    REQUIRE_EQ(operation_count(ACKLINE_OPERATION_PUBLISH), 100);
    for (uint32_t i = 0; i < 100; i++) {
        const recorded_confirmation *confirmation = confirmation_of(i);
        REQUIRE(same_context(span_of(confirmation->current)->link, confirmation->publish_context));
        REQUIRE(!same_context(confirmation->publish_context,
                              confirmation_of((i + 1) % 100)->publish_context));
    }
}

static void send_own_batches(uint32_t index, void *user)
{
    (void)user;
    static const char body[300];
    ackline_message own[1000];
    for (uint32_t i = 0; i < 1000; i++)
        own[i] = (ackline_message)ACKLINE_MESSAGE(.body = {body, i * 37 % sizeof body},
                                                  .token = index * 1000 + i);
    for (size_t sent = 0, taken; sent < 1000; sent += taken) {
        ackline_status status = ackline_send_batch(producer, own + sent, 1000 - sent, &taken);
        if (status != ACKLINE_OK) {
            REQUIRE_EQ(status, ACKLINE_FULL);
            REQUIRE_EQ(ackline_send_wait(producer, &own[sent + taken++], GUARD_NS), ACKLINE_OK);
        }
    }
}

Test(batch, racing_batches_lose_nothing_and_each_keeps_its_order)
{
    producer_options.ring_bytes = 8192;
    open_memory();
    run_together(4, send_own_batches, NULL);
    flush();
    require_each_confirmed_once(4000);
    uint64_t next[4] = {0};
    for (uint32_t i = 0; i < 4000; i++)
        REQUIRE_EQ(delivered_at(i) % 1000, next[delivered_at(i) / 1000]++);
}

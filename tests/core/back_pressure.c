/* A full ring, on_writable, ackline_send_wait and the in-flight limit. */
#include "manual_transport.h"
#include "process.h"

static void begin_with_small_ring(void)
{
    fixture_begin();
    producer_options.ring_bytes = 4096;
}

TestSuite(back_pressure, .init = begin_with_small_ring, .fini = fixture_end);

static uint32_t open_full(void)
{
    open_memory();
    stall_pump(0);
    return fill_ring(1);
}

Test(back_pressure, a_full_ring_refuses_and_keeps_nothing)
{
    uint32_t accepted = open_full();
    ASSERT_STATUS(send_token(accepted), ACKLINE_FULL);
    REQUIRE_EQ(stats().refused_full, 2);
    REQUIRE(stats().ring_used_bytes > 4096 - 512 && stats().ring_used_bytes <= 4096);
    gate_open(&pump_gate);
    flush();
    require_each_confirmed_once(accepted);
}

Test(back_pressure, on_writable_runs_once_for_many_refusals_and_only_when_there_is_room)
{
    uint32_t accepted = open_full();
    for (int i = 0; i < 10; i++)
        ASSERT_STATUS(send_token(accepted), ACKLINE_FULL);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE_EQ(latch_count(&writable), 0);

    gate_open(&pump_gate);
    latch_await(&writable, 1);
    ASSERT_OK(send_token(accepted));
    destroy_engine();
    REQUIRE_EQ(latch_count(&writable), 1);
}

Test(back_pressure, on_writable_does_not_run_without_a_refusal)
{
    open_memory();
    for (uint32_t token = 0; token < 100; token++) {
        ASSERT_OK(send_token(token));
        flush();
    }
    destroy_engine();
    REQUIRE_EQ(latch_count(&writable), 0);
}

static void send_by_on_writable(uint32_t index, void *user)
{
    (void)user;
    static const char body[400];
    for (uint32_t i = 0; i < 2000;) {
        const ackline_message message =
            ACKLINE_MESSAGE(.body = {body, i * 53 % sizeof body}, .token = index * 2000 + i);
        uint32_t calls = latch_count(&writable);
        if (ackline_send(producer, &message) == ACKLINE_OK)
            i++;
        else
            latch_await(&writable, calls + 1);
    }
}

Test(back_pressure, every_refusal_is_followed_by_on_writable_however_it_races_the_pump)
{
    producer_options.ring_bytes = 1024;
    engine_options.idle_spin_ns = 1;
    open_memory();
    run_together(3, send_by_on_writable, NULL);
    flush();
    require_each_confirmed_once(6000);
    REQUIRE(stats().refused_full > 0);
}

Test(back_pressure, send_wait_times_out_and_keeps_nothing)
{
    uint32_t accepted = open_full();
    const ackline_message message = numbered(accepted);
    ASSERT_STATUS(ackline_send_wait(producer, &message, 0), ACKLINE_TIMEOUT);
    uint64_t began_ns = real_clock_now();
    ASSERT_STATUS(ackline_send_wait(producer, &message, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE(real_clock_now() - began_ns >= BRIEF_NS);
    gate_open(&pump_gate);
    flush();
    require_each_confirmed_once(accepted);
}

static _Atomic ackline_status waited;
static latch returned;

static void wait_for_ever(void)
{
    const ackline_message message = numbered(1000);
    waited = ackline_send_wait(producer, &message, ACKLINE_FOREVER);
    latch_arrive(&returned);
}

Test(back_pressure, send_wait_sleeps_until_there_is_room)
{
    open_full();
    pthread_t sender = start_blocked(wait_for_ever);
    REQUIRE_EQ(latch_count(&returned), 0);
    gate_open(&pump_gate);
    latch_await(&returned, 1);
    thread_join(sender);
    ASSERT_OK(waited);
    flush();
    REQUIRE_OUTCOME(1000, ACKED, NONE);
}

static void expect_close_to_release_a_waiting_sender(void)
{
    open_full();
    pthread_t sender = start_blocked(wait_for_ever);
    ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
    latch_await(&returned, 1);
    thread_join(sender);
    ASSERT_STATUS(waited, ACKLINE_CLOSED);
}

Test(back_pressure, close_releases_a_waiting_sender_though_the_pump_is_stuck)
{
    expect_close_to_release_a_waiting_sender();
}

Test(back_pressure, close_releases_a_waiting_sender_in_poll_mode_too)
{
    use_poll_mode();
    expect_close_to_release_a_waiting_sender();
}

static void overfill_from_callback(const ackline_message *message, void *user)
{
    (void)user;
    if (message->token == 0) {
        fill_ring(1);
        wait_for_ever();
    }
}

Test(back_pressure, send_wait_never_waits_on_the_pump)
{
    memory_options.on_message = overfill_from_callback;
    open_memory();
    ASSERT_OK(send_token(0));
    latch_await(&returned, 1);
    ASSERT_STATUS(waited, ACKLINE_FULL);
}

static void overfill_from_confirmation(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    if (confirmation->token == 0) {
        stall_pump(1);
        fill_ring(2);
        wait_for_ever();
    }
}

Test(back_pressure, send_wait_never_waits_inside_a_confirmation)
{
    engine_options.on_confirm = overfill_from_confirmation;
    open_memory();
    ASSERT_OK(send_token(0));
    latch_await(&returned, 1);
    ASSERT_STATUS(waited, ACKLINE_FULL);
}

Test(back_pressure, a_message_that_awaits_the_broker_does_not_pin_the_ring)
{
    producer_options.max_in_flight = 4;
    open_manual();
    ASSERT_OK(send_token(0));
    for (uint32_t token = 1; token < 300; token++) {
        send_run(token, 1);
        settle_as(token, ACKLINE_ACKED);
    }
    await_confirmations(299);
    settle_as(0, ACKLINE_ACKED);
    flush();
    require_each_confirmed_once(300);
}

Test(back_pressure, a_blocked_callback_does_not_pin_the_ring)
{
    producer_options.max_in_flight = 16;
    open_memory();
    ASSERT_OK(send_held(0));
    gate_await_reached(&confirm_gate, 1);
    send_run(1, 2000);
    await_confirmations(2000);
}

Test(back_pressure, the_pump_stops_at_the_in_flight_limit_and_goes_on_after_a_confirmation)
{
    producer_options.max_in_flight = 5;
    open_manual();
    send_run(0, 8);
    latch_await(&manual.taken, 5);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE_EQ(latch_count(&manual.taken), 5);
    REQUIRE_EQ(stats().in_flight, 5);

    settle_as(2, ACKLINE_ACKED);
    latch_await(&manual.taken, 6);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    destroy_engine();
    REQUIRE_EQ(latch_count(&manual.taken), 6);
    require_each_confirmed_once(8);
}

Test(back_pressure, the_pump_still_serves_its_transport_at_an_in_flight_limit_of_any_size)
{
    static const uint32_t limits[] = {1023, 1024, 1025, 1100, 2048, 2049, 3001};
    engine_options.log_level = ACKLINE_LOG_ERROR;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        const uint32_t taken = latch_count(&manual.taken);
        producer_options.max_in_flight = limits[i];
        open_manual();
        send_run(0, limits[i] + 5);
        for (uint32_t token = 0; token < 5; token++) {
            latch_await(&manual.taken, taken + limits[i] + token);
            await_parked("ackline", 3);
            settle_as(token, ACKLINE_ACKED);
        }
        ASSERT_OK(ackline_engine_close_begin(engine, 0));
        destroy_engine();
        require_each_confirmed_once(limits[i] + 5);
        forget_records();
    }
}

Test(back_pressure, one_slot_and_the_smallest_ring_still_carry_everything)
{
    producer_options.ring_bytes = 256;
    producer_options.max_in_flight = 1;
    engine_options.idle_spin_ns = 1;
    open_memory();
    for (uint32_t token = 0; token < 1000; token++) {
        const ackline_message message = ACKLINE_MESSAGE(.token = token);
        REQUIRE_EQ(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_OK);
    }
    flush();
    require_each_confirmed_once(1000);
}

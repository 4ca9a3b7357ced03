/* The steps of a confirmation, and the pool that runs them. */
#include "manual_transport.h"
#include "process.h"

CORE_SUITE(confirming);
CORE_SUITE(pool);

static uint64_t trips_seen_in_log, trips_seen_in_callback;

static void log_and_read_trips(const ackline_log_entry *entry, void *user)
{
    trips_seen_in_log = ackline_breaker_trips(breaker, ackline_text("orders"));
    record_log(entry, user);
}

static void confirm_and_read_trips(const ackline_confirmation *confirmation, void *user)
{
    trips_seen_in_callback = ackline_breaker_trips(breaker, confirmation->topic);
    record_confirmation(confirmation, user);
}

static void watch_the_steps(void)
{
    engine_options.on_log = log_and_read_trips;
    engine_options.on_confirm = confirm_and_read_trips;
    open_engine();
    observe(span_recorder());
}

static void expect_span_warning_trip_callback(ackline_outcome outcome)
{
    flush();
    const recorded_confirmation *confirmation = confirmation_of(0);
    const recorded_span *span = span_of(confirmation->current);
    REQUIRE_EQ(confirmation->outcome, outcome);
    REQUIRE(span->operation == ACKLINE_OPERATION_SETTLE && span->error_type[0]);
    REQUIRE(log_count() == 1 && log_at(0)->level == ACKLINE_LOG_WARNING);
    REQUIRE(same_context(log_at(0)->context, span->context));
    REQUIRE(span->begin_step < log_at(0)->step && log_at(0)->step < confirmation->step);
    REQUIRE(confirmation->step < span->end_step);
    REQUIRE(trips_seen_in_log == 0 && trips_seen_in_callback == 1);
    REQUIRE_EQ(ackline_breaker_trips(breaker, ackline_text("default")), 0);
}

Test(confirming, a_failure_at_once_begins_a_span_warns_trips_the_wire_topic_and_calls_back)
{
    watch_the_steps();
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    expect_span_warning_trip_callback(ACKLINE_FAILED);
    REQUIRE_EQ(confirmation_of(0)->flags, ACKLINE_CONFIRMATION_RETRIABLE);
    REQUIRE_EQ(delivered_count(), 0);
}

Test(confirming, a_later_failure_takes_the_same_steps)
{
    watch_the_steps();
    open_manual();
    ASSERT_OK(send_to("orders", "body", 0));
    settle_as(0, ACKLINE_FAILED);
    expect_span_warning_trip_callback(ACKLINE_FAILED);
}

Test(confirming, an_unknown_outcome_takes_the_same_steps)
{
    watch_the_steps();
    open_manual();
    ASSERT_OK(send_to("orders", "body", 0));
    settle_as(0, ACKLINE_UNKNOWN);
    expect_span_warning_trip_callback(ACKLINE_UNKNOWN);
}

Test(confirming, an_inline_failure_takes_the_same_steps)
{
    watch_the_steps();
    memory_options.flags = ACKLINE_MEMORY_INLINE;
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    expect_span_warning_trip_callback(ACKLINE_FAILED);
}

Test(confirming, a_failure_in_poll_mode_takes_the_same_steps)
{
    use_poll_mode();
    watch_the_steps();
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    expect_span_warning_trip_callback(ACKLINE_FAILED);
}

Test(confirming, only_causes_that_say_something_about_the_broker_trip)
{
    open_manual();
    uint64_t trips = 0;
    for (ackline_cause cause = ACKLINE_CAUSE_REJECTED; cause <= ACKLINE_CAUSE_TRIPPED; cause++) {
        const ackline_settlement failure =
            ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = cause);
        ASSERT_OK(send_token(cause));
        ASSERT_OK(settle(cause, &failure));
        flush();
        trips += cause < ACKLINE_CAUSE_EXPIRED;
        REQUIRE_EQ(stats().trips, trips);
        REQUIRE_EQ(confirmation_of(cause)->cause, cause);
        REQUIRE_EQ(logs_with(ACKLINE_LOG_WARNING, ""), cause);
    }
}

Test(confirming, every_path_runs_with_no_logger_observer_or_callback)
{
    static const uint32_t modes[] = {0, ACKLINE_ENGINE_POLL, ACKLINE_ENGINE_TIMED};
    memory_options.on_message = NULL;
    producer_options.ring_bytes = 1024;
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        engine_options = (ackline_engine_options)ACKLINE_ENGINE_OPTIONS(.flags = modes[i]);
        open_memory();
        const ackline_message message = numbered(0);
        uint64_t ticket;
        ASSERT_OK(send_to("orders", "fail", 0));
        ASSERT_OK(ackline_send_after(producer, &message, GUARD_NS, &ticket));
        ASSERT_OK(ackline_send_cancel(producer, ticket));
        ASSERT_OK(ackline_send_after(producer, &message, GUARD_NS, NULL));
        send_run(0, 500);
        ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
        REQUIRE(stats().acked == 500 && stats().failed == 3 && stats().trips == 1);
        destroy_engine();
    }
}

static void send_the_next(const ackline_confirmation *confirmation, void *user)
{
    if (confirmation->token < 499)
        REQUIRE_EQ(send_token(confirmation->token + 1), ACKLINE_OK);
    record_confirmation(confirmation, user);
}

Test(confirming, a_callback_may_send)
{
    engine_options.on_confirm = send_the_next;
    engine_options.idle_spin_ns = 1;
    open_memory();
    ASSERT_OK(send_token(0));
    await_confirmations(500);
    require_each_confirmed_once(500);
}

static latch in_log;

static void meet_in_log(const ackline_log_entry *entry, void *user)
{
    record_log(entry, user);
    latch_meet(&in_log, 8);
}

Test(pool, eight_overlapping_failures_of_a_fresh_topic_each_warn_trip_and_link)
{
    engine_options.confirm_threads = 8;
    engine_options.on_log = meet_in_log;
    open_memory();
    observe(span_recorder());
    for (uint32_t round = 0; round < 20; round++) {
        const char topic[] = {(char)('a' + round), '\0'};
        for (uint32_t token = 0; token < 8; token++)
            ASSERT_OK(send_to(topic, "fail", token));
        flush();

        REQUIRE_EQ(logs_with(ACKLINE_LOG_WARNING, ""), 8);
        REQUIRE_EQ(operation_count(ACKLINE_OPERATION_SETTLE), 8);
        REQUIRE_EQ(ackline_breaker_trips(breaker, ackline_text(topic)), 8);
        REQUIRE_EQ(stats().topics_not_closed, round + 1);
        for (uint32_t token = 0; token < 8; token++) {
            const recorded_confirmation *confirmation = confirmation_of(token);
            const recorded_span *publish = span_of(span_of(confirmation->current)->link);
            REQUIRE(same_context(publish->context, confirmation->publish_context));
            REQUIRE(publish == span_of(confirmation->publish_context));
        }
        forget_records();
    }
}

Test(pool, no_confirmation_waits_behind_a_blocked_callback_in_its_batch)
{
    open_memory();
    stall_pump(0);
    for (uint32_t token = 1; token < 600; token++)
        ASSERT_OK(token == 100 ? send_held(token) : send_token(token));
    gate_open(&pump_gate);
    await_confirmations(599);
}

static _Atomic uint32_t quick_callbacks;
static latch rounds_drained;

/* All are as short as can be, but one in each round waits for the rest of its round. */
static void be_quick_or_wait_for_the_rest(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    if (confirmation->token % 1000 == 700)
        latch_await(&rounds_drained, (uint32_t)(confirmation->token / 1000 + 1));
    else if (++quick_callbacks % 999 == 0)
        latch_arrive(&rounds_drained);
}

Test(pool, a_worker_that_left_quick_callbacks_to_another_comes_back_when_one_blocks)
{
    engine_options.on_confirm = be_quick_or_wait_for_the_rest;
    open_memory();
    for (uint32_t round = 0; round < 100; round++) {
        send_run(round * 1000, 1000);
        flush();
    }
    REQUIRE_EQ(latch_count(&rounds_drained), 100);
    await_parked("ackline", 3);
}

Test(pool, every_parked_worker_is_woken_when_callbacks_block_one_after_another)
{
    engine_options.confirm_threads = 6;
    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    await_parked("ackline", 7);
    stall_pump(0);
    for (uint32_t token = 1; token <= 6; token++)
        ASSERT_OK(send_held(token));
    gate_open(&pump_gate);
    gate_await_reached(&confirm_gate, 6);
}

Test(pool, callbacks_run_on_no_more_threads_than_were_asked_for)
{
    engine_options.confirm_threads = 1;
    open_memory();
    send_run(0, 500);
    flush();
    REQUIRE(!pthread_equal(confirmation_at(0)->thread, pthread_self()));
    for (uint32_t i = 0; i < 500; i++)
        REQUIRE(pthread_equal(confirmation_at(i)->thread, confirmation_at(0)->thread));
}

Test(pool, no_wake_up_is_lost_when_threads_park_between_messages)
{
    engine_options.idle_spin_ns = 1;
    open_memory();
    for (uint32_t token = 0; token < 3000; token++) {
        REQUIRE_EQ(send_token(token), ACKLINE_OK);
        await_confirmations(token + 1);
    }
}

Test(pool, a_spinning_engine_confirms_and_closes)
{
    engine_options.flags = ACKLINE_ENGINE_SPIN;
    engine_options.confirm_threads = 1;
    open_memory();
    send_run(0, 500);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    require_each_confirmed_once(500);
}

Test(pool, a_stalled_producer_does_not_hold_up_another)
{
    open_memory();
    stall_pump(5000);
    open_memory();
    send_run(0, 3000);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    require_each_confirmed_once(3000);
}

Test(pool, a_stalled_engine_does_not_hold_up_another)
{
    open_memory();
    ASSERT_OK(send_held(5000));
    ASSERT_OK(send_held(5001));
    gate_await_reached(&confirm_gate, 2);
    stall_pump(5002);
    ackline_engine *stalled = engine;

    open_engine();
    open_memory();
    send_run(0, 3000);
    ASSERT_OK(send_to("orders", "fail", 3000));
    ackline_engine_destroy(engine);
    engine = stalled;
    require_each_confirmed_once(3001);
}

/* Close, its deadline, and destroy. */
#include "manual_transport.h"
#include "process.h"

CORE_SUITE(closing);
CORE_SUITE(destroying);

Test(closing, closing_at_once_after_ten_thousand_sends_confirms_them_all)
{
    producer_options.ring_bytes = 0;
    open_memory();
    for (uint32_t token = 0; token < 10000; token++)
        REQUIRE_EQ(send_token(token), ACKLINE_OK);
    ASSERT_OK(ackline_engine_close(engine, ACKLINE_FOREVER));
    require_each_confirmed_once(10000);
    REQUIRE_EQ(outcome_count(ACKLINE_ACKED), 10000);
}

Test(closing, an_idle_engine_closes_refuses_sends_and_closes_again)
{
    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    await_parked("ackline", 3);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    const ackline_message message = numbered(0);
    ASSERT_STATUS(ackline_send(producer, &message), ACKLINE_CLOSED);
    ASSERT_STATUS(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_CLOSED);
    ASSERT_OK(ackline_engine_close(engine, 0));
    ASSERT_OK(ackline_producer_close(producer, 0));
}

Test(closing, an_engine_with_no_producer_closes)
{
    open_engine();
    ASSERT_OK(ackline_engine_start(engine));
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
}

Test(closing, close_waits_for_a_broker_that_answers_in_time)
{
    open_manual();
    send_run(0, 2);
    ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
    ASSERT_STATUS(send_token(2), ACKLINE_CLOSED);
    settle_as(1, ACKLINE_ACKED);
    REQUIRE_EQ(latch_count(&manual.stopped), 0);
    settle_as(0, ACKLINE_ACKED);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE(outcome_count(ACKLINE_ACKED) == 2 && latch_count(&manual.stopped) == 1);
}

Test(closing, at_the_deadline_what_the_transport_took_is_unknown_and_the_rest_has_failed)
{
    producer_options.max_in_flight = 3;
    open_manual();
    send_run(0, 40);
    latch_await(&manual.taken, 3);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));

    for (uint32_t token = 0; token < 3; token++)
        REQUIRE_OUTCOME(token, UNKNOWN, CLOSED);
    for (uint32_t token = 3; token < 40; token++)
        REQUIRE_OUTCOME(token, FAILED, CLOSED);
    REQUIRE(logs_with(ACKLINE_LOG_WARNING, "") == 40 && log_count() == 40);
    REQUIRE(stats().trips == 0 && stats().unknown == 3 && stats().failed == 37);
}

Test(closing, a_message_that_the_transport_was_too_busy_for_has_failed)
{
    open_manual();
    manual.busy = true;
    ASSERT_OK(send_token(0));
    latch_await(&manual.refused, 1);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    destroy_engine();
    REQUIRE_OUTCOME(0, FAILED, CLOSED);
}

static void ack_the_first(ackline_producer *self, void *state)
{
    (void)state;
    REQUIRE_EQ(ackline_transport_settle(self, manual.deliveries[0], NULL), ACKLINE_OK);
}

Test(closing, a_transport_may_settle_what_it_knows_as_it_stops)
{
    manual.callbacks.stop = ack_the_first;
    open_manual();
    send_run(0, 2);
    latch_await(&manual.taken, 2);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
    destroy_engine();
    REQUIRE_OUTCOME(0, ACKED, NONE);
    REQUIRE_OUTCOME(1, UNKNOWN, CLOSED);
}

Test(closing, the_deadline_holds_while_a_callback_is_stuck)
{
    open_memory();
    ASSERT_OK(send_held(0));
    gate_await_reached(&confirm_gate, 1);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    ASSERT_STATUS(ackline_producer_close(producer, 0), ACKLINE_TIMEOUT);
    gate_open(&confirm_gate);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

Test(closing, the_deadline_holds_while_the_pump_is_stuck_and_nothing_is_sent_after_it)
{
    open_memory();
    stall_pump(0);
    send_run(1, 20);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    gate_open(&pump_gate);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE_OUTCOME(0, ACKED, NONE);
    for (uint32_t token = 1; token <= 20; token++)
        REQUIRE_OUTCOME(token, FAILED, CLOSED);
}

Test(closing, a_pump_that_is_stuck_inside_a_batch_does_not_finish_it_after_the_deadline)
{
    open_memory();
    ackline_message messages[600];
    for (uint32_t token = 0; token < 600; token++)
        messages[token] = numbered(token);
    messages[400].body = ackline_text("stall");
    size_t count;
    ASSERT_OK(ackline_send_batch(producer, messages, 600, &count));
    gate_await_reached(&pump_gate, 1);

    ASSERT_STATUS(ackline_engine_close(engine, 0), ACKLINE_TIMEOUT);
    gate_open(&pump_gate);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE(delivered_count() == 401 && outcome_count(ACKLINE_FAILED) == 199);
}

Test(closing, the_deadline_is_real_time_whatever_the_injected_clock_says)
{
    engine_options.now_ns = test_clock_now;
    open_manual();
    ASSERT_OK(send_token(0));
    latch_await(&manual.taken, 1);
    ASSERT_OK(ackline_engine_close_begin(engine, BRIEF_NS));
    await_confirmations(1);
    REQUIRE_OUTCOME(0, UNKNOWN, CLOSED);
}

static void close_for_ever(void)
{
    REQUIRE_EQ(ackline_engine_close(engine, ACKLINE_FOREVER), ACKLINE_OK);
    REQUIRE_EQ(confirmation_count(), 1);
}

Test(closing, the_earliest_deadline_holds)
{
    open_manual();
    ASSERT_OK(send_token(0));
    latch_await(&manual.taken, 1);
    pthread_t patient = start_blocked(close_for_ever);
    ASSERT_OK(ackline_engine_close_begin(engine, BRIEF_NS));
    ASSERT_OK(ackline_engine_close_begin(engine, ACKLINE_FOREVER));
    await_confirmations(1);
    thread_join(patient);
}

static _Atomic uint32_t accepted;

/* Threads 0 and 1 close. The others send in each way there is, until they are refused. */
static void send_or_close(uint32_t index, void *user)
{
    const uint32_t *round = user;
    if (index < 2) {
        AWAIT(accepted >= *round % 8);
        REQUIRE_EQ(ackline_engine_close(engine, GUARD_NS), ACKLINE_OK);
        REQUIRE_EQ(confirmation_count(), stats().accepted);
        return;
    }
    const ackline_message messages[] = {numbered(0), numbered(0), numbered(0)};
    for (int i = 0; i < 100; i++) {
        size_t taken = 0;
        ackline_status status = index == 2   ? ackline_send_wait(producer, messages, GUARD_NS)
                                : index == 3 ? ackline_send_after(producer, messages, 0, NULL)
                                             : ackline_send_batch(producer, messages, 3, &taken);
        accepted += index < 4 ? status == ACKLINE_OK : (uint32_t)taken;
        if (status == ACKLINE_CLOSED)
            return;
        REQUIRE(status == ACKLINE_OK || status == ACKLINE_FULL);
    }
}

static void race_close_with_senders(void)
{
    producer_options.ring_bytes = 2048;
    producer_options.max_in_flight = 8;
    producer_options.breaker_max_topics = 16;
    for (uint32_t round = 0; round < 60; round++) {
        accepted = 0;
        open_memory();
        run_together(5, send_or_close, &round);
        REQUIRE_EQ(confirmation_count(), accepted);
        destroy_engine();
        REQUIRE_EQ(confirmation_count(), accepted);
        forget_records();
    }
}

Test(closing, no_send_slips_in_behind_a_racing_close)
{
    race_close_with_senders();
}

Test(closing, no_send_slips_in_behind_a_racing_close_in_poll_mode)
{
    use_poll_mode();
    race_close_with_senders();
}

Test(closing, no_send_slips_in_behind_a_racing_close_when_inline)
{
    memory_options.flags = ACKLINE_MEMORY_INLINE;
    race_close_with_senders();
}

Test(closing, closing_one_producer_leaves_the_others_running)
{
    open_memory();
    ackline_producer *other = producer;
    open_memory();
    send_run(0, 100);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    require_each_confirmed_once(100);
    ASSERT_STATUS(send_token(100), ACKLINE_CLOSED);

    producer = other;
    ASSERT_OK(send_token(100));
    flush();
    REQUIRE_OUTCOME(100, ACKED, NONE);
}

Test(destroying, destroy_alone_delivers_everything_and_ends_every_thread)
{
    open_memory();
    send_run(0, 1000);
    destroy_engine();
    REQUIRE_EQ(outcome_count(ACKLINE_ACKED), 1000);
    AWAIT(threads_named("ackline").count == 0);
}

Test(destroying, destroy_waits_for_a_callback_that_outlasted_close)
{
    open_memory();
    ASSERT_OK(send_held(0));
    gate_await_reached(&confirm_gate, 1);
    ASSERT_STATUS(ackline_engine_close(engine, 0), ACKLINE_TIMEOUT);
    pthread_t destroyer = start_blocked(destroy_engine);
    REQUIRE(allocations.live > 0);
    gate_open(&confirm_gate);
    thread_join(destroyer);
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

static void hold_on_writable(ackline_producer *self, void *user)
{
    (void)user;
    gate_pass(&confirm_gate);
    REQUIRE(strcmp(ackline_producer_name(self), "memory") == 0);
}

static latch destroyed;

static void destroy_producer(void)
{
    ackline_producer_destroy(producer);
    latch_arrive(&destroyed);
}

Test(destroying, closing_and_destroying_a_producer_wait_for_its_on_writable)
{
    engine_options.on_writable = hold_on_writable;
    open_memory();
    stall_pump(0);
    uint32_t sent = fill_ring(1);
    gate_open(&pump_gate);
    gate_await_reached(&confirm_gate, 1);
    await_confirmations(sent);

    ASSERT_STATUS(ackline_producer_close(producer, BRIEF_NS), ACKLINE_TIMEOUT);
    pthread_t destroyer = start_blocked(destroy_producer);
    REQUIRE_EQ(latch_count(&destroyed), 0);
    gate_open(&confirm_gate);
    thread_join(destroyer);
}

static latch churners_done;

static void churn_or_watch(uint32_t index, void *user)
{
    (void)user;
    if (index == 0) {
        for (int i = 0; i < 5000 && latch_count(&churners_done) < 3; i++) {
            flush();
            REQUIRE(engine_stats().producers <= 3);
            if (engine_options.flags & ACKLINE_ENGINE_POLL)
                poll_engine(0);
            sched_yield();
        }
        return;
    }
    for (uint32_t round = 0; round < 40; round++) {
        ackline_producer *own;
        REQUIRE_EQ(ackline_memory_producer_create(engine, &producer_options, &memory_options, &own),
                   ACKLINE_OK);
        for (uint32_t i = 0; i < 25; i++) {
            const ackline_message message = numbered((index - 1) * 1000 + round * 25 + i);
            if (ackline_send(own, &message) != ACKLINE_OK)
                REQUIRE_EQ(ackline_send_wait(own, &message, GUARD_NS), ACKLINE_OK);
        }
        ackline_producer_destroy(own);
    }
    latch_arrive(&churners_done);
}

static void churn_producers(void)
{
    producer_options.ring_bytes = 1024;
    producer_options.max_in_flight = 8;
    producer_options.breaker_max_topics = 16;
    open_engine();
    run_together(4, churn_or_watch, NULL);
    require_each_confirmed_once(3000);
    REQUIRE_EQ(engine_stats().producers, 0);
}

Test(destroying, producers_come_and_go_while_others_call_the_engine)
{
    churn_producers();
}

Test(destroying, producers_come_and_go_while_others_poll_the_engine)
{
    use_poll_mode();
    churn_producers();
}

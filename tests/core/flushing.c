/* Flush waits for a watermark, and gives nothing up. */
#include "manual_transport.h"
#include "process.h"

CORE_SUITE(flushing);

Test(flushing, an_idle_engine_needs_no_time)
{
    open_memory();
    ASSERT_OK(ackline_engine_flush(engine, 0));
    send_run(0, 10);
    flush();
    ASSERT_OK(ackline_engine_flush(engine, 0));
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    ASSERT_OK(ackline_engine_flush(engine, 0));
}

Test(flushing, it_waits_for_a_callback_to_return_though_later_ones_have)
{
    open_memory();
    ASSERT_OK(send_held(0));
    send_run(1, 50);
    await_confirmations(50);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    gate_open(&confirm_gate);
    flush();
    require_each_confirmed_once(51);
}

Test(flushing, a_timeout_gives_nothing_up)
{
    open_manual();
    ASSERT_OK(send_token(0));
    ASSERT_STATUS(ackline_engine_flush(engine, 0), ACKLINE_TIMEOUT);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    settle_as(0, ACKLINE_ACKED);
    flush();
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

static latch flushed;

static void flush_and_tell(void)
{
    flush();
    latch_arrive(&flushed);
}

Test(flushing, later_confirmations_do_not_stand_in_for_an_earlier_one_and_are_not_waited_for)
{
    open_manual();
    ASSERT_OK(send_token(0));
    pthread_t flusher = start_blocked(flush_and_tell);
    send_run(1, 3);
    settle_as(1, ACKLINE_ACKED);
    settle_as(2, ACKLINE_ACKED);
    await_confirmations(2);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE_EQ(latch_count(&flushed), 0);

    settle_as(0, ACKLINE_ACKED);
    thread_join(flusher);
    REQUIRE_EQ(confirmation_count(), 3);
    settle_as(3, ACKLINE_ACKED);
}

Test(flushing, the_watermark_of_every_producer_is_taken_at_the_call)
{
    open_memory();
    ASSERT_OK(send_held(1));
    open_memory();
    ASSERT_OK(send_held(2));
    gate_await_reached(&confirm_gate, 2);
    pthread_t flusher = start_blocked(flush_and_tell);
    stall_pump(3);
    gate_open(&confirm_gate);
    thread_join(flusher);
    REQUIRE_EQ(confirmation_count(), 2);
}

Test(flushing, a_producer_that_replaces_another_meanwhile_is_not_waited_for)
{
    open_memory();
    ASSERT_OK(send_held(0));
    open_memory();
    send_run(1, 10);
    pthread_t flusher = start_blocked(flush_and_tell);
    ackline_producer_destroy(producer);
    open_memory();
    stall_pump(11);
    gate_open(&confirm_gate);
    thread_join(flusher);
    require_each_confirmed_once(11);
}

static atomic_bool confirmed[4 * 500];

static void mark(const ackline_confirmation *confirmation, void *user)
{
    (void)user;
    /* Relaxed, so that only the flush can make it visible. */
    atomic_store_explicit(&confirmed[confirmation->token], true, memory_order_relaxed);
}

static void send_flush_check(uint32_t index, void *user)
{
    (void)user;
    for (uint32_t token = index * 500; token < (index + 1) * 500; token++) {
        const ackline_message message = numbered(token);
        REQUIRE_EQ(token % 4 ? ackline_send(producer, &message)
                             : ackline_send_after(producer, &message, 0, NULL),
                   ACKLINE_OK);
        flush();
        REQUIRE(atomic_load_explicit(&confirmed[token], memory_order_relaxed));
    }
}

Test(flushing, racing_flushes_each_cover_their_own_sends)
{
    engine_options.on_confirm = mark;
    engine_options.idle_spin_ns = 1;
    open_memory();
    run_together(4, send_flush_check, NULL);
}

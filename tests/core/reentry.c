/* Calls that would wait for the callback they are made from are refused. */
#include "fixture.h"

CORE_SUITE(reentry);

static latch tried;

static void try_to_wait(void)
{
    REQUIRE_ERROR(ackline_engine_flush(engine, GUARD_NS), ACKLINE_INVALID, "callback");
    REQUIRE_ERROR(ackline_engine_close(engine, GUARD_NS), ACKLINE_INVALID, "callback");
    REQUIRE_ERROR(ackline_producer_close(producer, GUARD_NS), ACKLINE_INVALID, "callback");
    REQUIRE_EQ(ackline_engine_poll(engine, 0, NULL), ACKLINE_INVALID);
    ackline_producer_destroy(producer);
    ackline_engine_destroy(engine);
    latch_arrive(&tried);
}

static void expect_refusals_and_a_working_engine(uint32_t callbacks)
{
    REQUIRE_EQ(send_to("orders", memory_options.should_fail ? "fail" : "body", 0), ACKLINE_OK);
    flush();
    REQUIRE_EQ(latch_count(&tried), callbacks);
    REQUIRE_EQ(logs_with(ACKLINE_LOG_ERROR, "destroy"), 2 * callbacks);
    REQUIRE_EQ(send_token(1), ACKLINE_OK);
    flush();
    REQUIRE_EQ(stats().accepted, stats().acked + stats().failed);
}

static void from_confirmation(const ackline_confirmation *confirmation, void *user)
{
    (void)confirmation, (void)user;
    try_to_wait();
}

Test(reentry, from_a_confirmation_on_the_pool)
{
    engine_options.on_confirm = from_confirmation;
    open_memory();
    expect_refusals_and_a_working_engine(1);
}

Test(reentry, from_a_confirmation_in_poll_mode)
{
    engine_options.on_confirm = from_confirmation;
    use_poll_mode();
    open_memory();
    expect_refusals_and_a_working_engine(1);
}

Test(reentry, from_an_inline_confirmation)
{
    engine_options.on_confirm = from_confirmation;
    memory_options.flags = ACKLINE_MEMORY_INLINE;
    open_memory();
    expect_refusals_and_a_working_engine(1);
}

static void from_message(const ackline_message *message, void *user)
{
    (void)message, (void)user;
    try_to_wait();
}

Test(reentry, from_the_pump)
{
    memory_options.should_fail = NULL;
    memory_options.on_message = from_message;
    open_memory();
    expect_refusals_and_a_working_engine(1);
}

static ackline_status from_span(const ackline_span *span, void *state, void *user)
{
    (void)span, (void)state, (void)user;
    try_to_wait();
    return ACKLINE_OK;
}

Test(reentry, from_an_observer_of_either_span)
{
    open_memory();
    observe((ackline_observer)ACKLINE_OBSERVER(.end = from_span));
    expect_refusals_and_a_working_engine(2);
}

static void from_circuit(ackline_producer *self, ackline_bytes topic, ackline_circuit state,
                         void *user)
{
    (void)self, (void)topic, (void)state, (void)user;
    try_to_wait();
}

Test(reentry, from_on_circuit_on_any_thread)
{
    engine_options.on_circuit = from_circuit;
    open_memory();
    ackline_breaker_trip(breaker, ackline_text("by hand"));
    expect_refusals_and_a_working_engine(2);
}

static void from_log(const ackline_log_entry *entry, void *user)
{
    record_log(entry, user);
    if (entry->level == ACKLINE_LOG_WARNING)
        try_to_wait();
}

Test(reentry, from_on_log_on_any_thread)
{
    engine_options.on_log = from_log;
    open_memory();
    ackline_engine_log(engine, ACKLINE_LOG_WARNING, "by hand");
    expect_refusals_and_a_working_engine(2);
}

static void begin_close(const ackline_confirmation *confirmation, void *user)
{
    REQUIRE_EQ(ackline_engine_close_begin(engine, GUARD_NS), ACKLINE_OK);
    record_confirmation(confirmation, user);
}

Test(reentry, a_callback_may_begin_a_close)
{
    engine_options.on_confirm = begin_close;
    open_memory();
    ASSERT_OK(send_token(0));
    await_confirmations(1);
    ASSERT_STATUS(send_token(1), ACKLINE_CLOSED);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
}

static void check_on_the_outer_engine(const ackline_confirmation *confirmation, void *user)
{
    (void)confirmation, (void)user;
    REQUIRE_EQ(ackline_engine_flush(engine, GUARD_NS), ACKLINE_INVALID);
    latch_arrive(&tried);
}

static void use_another_engine(const ackline_confirmation *confirmation, void *user)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL,
                               .on_confirm = check_on_the_outer_engine);
    const ackline_message message = numbered(0);
    ackline_engine *inner;
    ackline_producer *inner_producer;
    REQUIRE_EQ(ackline_engine_create(&options, &inner), ACKLINE_OK);
    REQUIRE_EQ(ackline_memory_producer_create(inner, &producer_options, NULL, &inner_producer),
               ACKLINE_OK);
    REQUIRE_EQ(ackline_send(inner_producer, &message), ACKLINE_OK);
    REQUIRE_EQ(ackline_engine_flush(inner, GUARD_NS), ACKLINE_OK);
    ackline_engine_destroy(inner);
    record_confirmation(confirmation, user);
}

Test(reentry, a_callback_may_wait_for_another_engine_whose_callbacks_may_not_wait_for_it)
{
    engine_options.on_confirm = use_another_engine;
    open_memory();
    ASSERT_OK(send_token(0));
    flush();
    REQUIRE_EQ(latch_count(&tried), 1);
}

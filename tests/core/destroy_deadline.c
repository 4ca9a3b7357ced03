/* The close that destroy begins by itself takes ten real seconds, so it is tested apart. */
#include "manual_transport.h"

CORE_SUITE(destroy_deadline);

static void leave_one_unanswered_and_one_unsent(void)
{
    producer_options.max_in_flight = 1;
    open_manual();
    send_run(0, 2);
    latch_await(&manual.taken, 1);
}

static void expect_given_up_ten_seconds_after(uint64_t began_ns)
{
    REQUIRE(real_clock_now() - began_ns >= 10 * SECOND_NS);
    REQUIRE_OUTCOME(0, UNKNOWN, CLOSED);
    REQUIRE_OUTCOME(1, FAILED, CLOSED);
    REQUIRE(latch_count(&manual.stopped) == 1 && latch_count(&manual.destroyed) == 1);
}

Test(destroy_deadline, an_engine_gives_up_on_a_silent_broker)
{
    leave_one_unanswered_and_one_unsent();
    const uint64_t began_ns = real_clock_now();
    destroy_engine();
    expect_given_up_ten_seconds_after(began_ns);
}

Test(destroy_deadline, a_producer_gives_up_on_a_silent_broker_in_poll_mode)
{
    use_poll_mode();
    leave_one_unanswered_and_one_unsent();
    const uint64_t began_ns = real_clock_now();
    ackline_producer_destroy(producer);
    expect_given_up_ten_seconds_after(began_ns);
}

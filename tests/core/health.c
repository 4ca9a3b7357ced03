/* A producer's health, and what a fail-fast one does while it is down. */
#include <ackline/metrics.h>
#include <string.h>

#include "manual_transport.h"

CORE_SUITE(health);

static ackline_health heard[8];
static uint32_t heard_count;

static void note_health(ackline_producer *changed, const ackline_health *health, void *user)
{
    (void)user;
    REQUIRE(changed == producer && heard_count < COUNT_OF(heard));
    heard[heard_count++] = *health;
}

static ackline_health health_now(void)
{
    ackline_health health = ACKLINE_HEALTH();
    REQUIRE_EQ(ackline_producer_health(producer, &health), ACKLINE_OK);
    return health;
}

Test(health, a_transport_with_no_connection_is_ready_until_it_closes)
{
    open_memory();
    REQUIRE_EQ(health_now().state, ACKLINE_HEALTH_READY);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    REQUIRE_EQ(health_now().state, ACKLINE_HEALTH_DOWN);
}

Test(health, each_change_is_heard_once_and_a_new_reason_keeps_the_time)
{
    engine_options.on_health = note_health;
    manual.callbacks.flags = ACKLINE_TRANSPORT_CONNECTS;
    open_manual();
    REQUIRE_EQ(health_now().state, ACKLINE_HEALTH_CONNECTING);
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_DOWN, "refused"));
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_DOWN, "no route"));
    cr_assert_str_eq(health_now().reason, "no route");
    REQUIRE_EQ(health_now().since_unix_ns, heard[0].since_unix_ns);
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_READY, NULL));
    REQUIRE_ERROR(ackline_transport_set_health(producer, 0, NULL), ACKLINE_INVALID, "health");

    REQUIRE_EQ(heard_count, 2);
    cr_assert_str_eq(heard[0].reason, "refused");
    cr_assert_str_eq(ackline_health_text(heard[1].state), "ready");
    cr_assert_str_eq(heard[1].reason, "");
}

Test(health, a_fail_fast_producer_refuses_every_kind_of_send_only_while_it_is_down)
{
    const ackline_message batch[] = {numbered(0), numbered(0)};
    size_t accepted;

    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    open_memory();
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_DOWN, NULL));
    REQUIRE_EQ(send_token(0), ACKLINE_TRIPPED);
    REQUIRE_EQ(ackline_send_wait(producer, batch, GUARD_NS), ACKLINE_TRIPPED);
    REQUIRE_EQ(ackline_send_batch(producer, batch, 2, &accepted), ACKLINE_TRIPPED);
    REQUIRE_EQ(stats().refused_tripped, 3);
    ASSERT_OK(ackline_send_after(producer, batch, 0, NULL));
    flush();
    REQUIRE_OUTCOME(0, FAILED, TRIPPED);

    for (ackline_health_state state = 1; state < ACKLINE_HEALTH_DOWN; state++) {
        ASSERT_OK(ackline_transport_set_health(producer, state, NULL));
        ASSERT_OK(send_token(state));
    }
}

static latch checks;

static ackline_status count_check(const ackline_message *message, void *state)
{
    (void)state;
    if (message->token == 4095)
        latch_arrive(&checks);
    return ACKLINE_OK;
}

static void *wait_to_be_refused(void *unused)
{
    const ackline_message message = numbered(4095);
    REQUIRE_EQ(ackline_send_wait(producer, &message, ACKLINE_FOREVER), ACKLINE_TRIPPED);
    return unused;
}

Test(health, going_down_releases_a_sender_that_waits_for_room)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    engine_options.log_level = ACKLINE_LOG_ERROR;
    manual.callbacks.check = count_check;
    open_manual();
    manual.busy = true;
    fill_ring(0);
    const pthread_t sender = thread_start(wait_to_be_refused, NULL);
    latch_await(&checks, 2);
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_DOWN, NULL));
    thread_join(sender);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

static ackline_status require_line(ackline_bytes text, void *line)
{
    REQUIRE(memmem(text.data, text.size, line, strlen(line)));
    return ACKLINE_OK;
}

Test(health, any_other_producer_accepts_while_it_is_down_and_the_metric_says_so)
{
    const ackline_bytes workers[] = {ackline_text("ackline_producer_up{producer=\"a\"} 1\n"),
                                     ackline_text("ackline_producer_up{producer=\"a\"} 0\n")};

    producer_options.name = "a";
    open_memory();
    ASSERT_OK(ackline_metrics_render(engine, 0, require_line, (void *)workers[0].data));
    ASSERT_OK(ackline_transport_set_health(producer, ACKLINE_HEALTH_DOWN, NULL));
    ASSERT_OK(send_token(0));
    ASSERT_OK(ackline_metrics_render(engine, 0, require_line, (void *)workers[1].data));
    ASSERT_OK(ackline_metrics_merge(workers, 2, NULL, 0, require_line, (void *)workers[1].data));
}

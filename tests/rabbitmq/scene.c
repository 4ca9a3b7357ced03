#include "scene.h"

#include <ackline/transport.h>

ackline_producer *producer;
gate *_Atomic clock_gate;
static latch changes[ACKLINE_HEALTH_DOWN + 1];

static void count_change(ackline_producer *changed, const ackline_health *health, void *user)
{
    (void)changed, (void)user;
    latch_arrive(&changes[health->state]);
}

static uint64_t read_clock(void *user)
{
    if (clock_gate)
        gate_pass(clock_gate);
    return test_clock_now(user);
}

void scene_begin(void)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log,
                               .on_health = count_change, .now_ns = read_clock);
    ASSERT_OK(ackline_engine_create(&options, &engine));
}

void scene_end(void)
{
    script_hang_up();
    ackline_engine_close(engine, 0);
    ackline_engine_destroy(engine);
}

void dial_as_given(ackline_rabbitmq_options options)
{
    if (!options.url)
        options.url = formatted("amqp://127.0.0.1:%u", script_listen());
    ASSERT_OK(ackline_rabbitmq_producer_create(engine, NULL, &options, &producer));
    ASSERT_OK(ackline_engine_start(engine));
}

void dial(ackline_rabbitmq_options options)
{
    if (!options.url)
        options.url = formatted("amqp://127.0.0.1:%u", script_listen());
    dial_as_given(with_test_defaults(options));
}

void answer_the_call(void)
{
    script_accept();
    script_log_in("/", "|guest|guest", AKL_AMQP_FRAME_MAX);
}

void publish_to_script(ackline_rabbitmq_options options, uint32_t count)
{
    dial(options);
    answer_the_call();
    send_range(producer, "orders", 0, count);
    script_expect_publishes(count);
}

void pass_time(uint64_t ns)
{
    test_clock_advance(ns);
    ackline_transport_wake(producer);
}

ackline_health health_now(void)
{
    ackline_health health = ACKLINE_HEALTH();
    REQUIRE(ackline_producer_health(producer, &health) == ACKLINE_OK);
    return health;
}

uint32_t health_changes(ackline_health_state state)
{
    return latch_count(&changes[state]);
}

/* Health, lists of hosts, the URL's parameters, and logins. */
#include "scene.h"

#include <ackline/extension.h>

TestSuite(connecting, .init = scene_begin, .fini = scene_end);

/* Bound and not listening, so that nothing else can take it. */
static uint16_t closed_port(void)
{
    uint16_t port;
    bind_loopback(&port);
    return port;
}

static void expect_delivery(uint32_t token, uint64_t tag)
{
    send_range(producer, "orders", token, token + 1);
    script_expect_publishes(1);
    script_ack(tag, false);
    flush();
    expect_acked(token, token + 1);
}

Test(connecting, health_follows_the_connection_and_a_fail_fast_producer_recovers_unaided)
{
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.flags = ACKLINE_PRODUCER_FAIL_FAST);
    const ackline_rabbitmq_options rabbitmq =
        with_test_defaults(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", script_listen())));
    ASSERT_OK(ackline_rabbitmq_producer_create(engine, &options, &rabbitmq, &producer));
    ASSERT_OK(ackline_engine_start(engine));
    cr_assert_eq(health_now().state, ACKLINE_HEALTH_CONNECTING);
    answer_the_call();
    AWAIT(health_now().state == ACKLINE_HEALTH_READY);

    script_say(AMQP_CONNECTION_BLOCKED_METHOD,
               &(amqp_connection_blocked_t){amqp_cstring_bytes("low on disk")});
    AWAIT(health_now().state == ACKLINE_HEALTH_BLOCKED);
    ackline_health health = health_now();
    ASSERT_CONTAINS(health.reason, "low on disk");
    script_say(AMQP_CONNECTION_UNBLOCKED_METHOD, &(amqp_connection_unblocked_t){0});
    AWAIT(health_now().state == ACKLINE_HEALTH_READY);

    const uint64_t lost_ns = real_clock_now();
    script_hang_up();
    AWAIT(health_now().state == ACKLINE_HEALTH_DOWN);
    cr_expect_geq(real_clock_now() - lost_ns, SECOND_NS);
    cr_expect_eq(health_changes(ACKLINE_HEALTH_CONNECTING), 1);
    health = health_now();
    ASSERT_CONTAINS(health.reason, "hung up");
    ASSERT_STATUS(send_numbered(producer, "orders", 0, 0), ACKLINE_TRIPPED);

    answer_the_call();
    AWAIT(health_changes(ACKLINE_HEALTH_READY) == 3);
    health = health_now();
    cr_expect_str_empty(health.reason);
    expect_delivery(0, 1);
}

/* The other producer, which goes down, shows that a second has passed. */
Test(connecting, it_is_not_down_while_one_host_has_yet_to_fail)
{
    dial(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u,127.0.0.1:%u", closed_port(),
                                   script_listen())));
    script_accept();
    ackline_producer *other =
        open_rabbitmq(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u,127.0.0.1:%u", closed_port(),
                                                closed_port())));
    AWAIT(health_changes(ACKLINE_HEALTH_DOWN) > 0);
    cr_expect_eq(health_state(other), ACKLINE_HEALTH_DOWN);
    cr_expect_eq(health_now().state, ACKLINE_HEALTH_CONNECTING);
    script_log_in("/", "|guest|guest", AKL_AMQP_FRAME_MAX);
    expect_delivery(0, 1);
    cr_expect_eq(health_changes(ACKLINE_HEALTH_DOWN), 1);
}

Test(connecting, each_host_has_its_own_port_and_the_list_is_gone_round_again)
{
    dial(RABBITMQ(.url = formatted("amqp://u:a,b@127.0.0.1:%u,127.0.0.1:%u/v", script_listen(),
                                   closed_port())));
    for (uint32_t token = 0; token < 2; token++) {
        script_accept();
        script_log_in("v", "|u|a,b", AKL_AMQP_FRAME_MAX);
        expect_delivery(token, 1);
    }
    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, "Connection refused"), 1);
}

static const amqp_connection_start_ok_t *offer(const char *mechanisms)
{
    script_accept();
    script_say(AMQP_CONNECTION_START_METHOD,
               &(amqp_connection_start_t){.version_minor = 9,
                                          .mechanisms = amqp_cstring_bytes(mechanisms)});
    return strstr(mechanisms, "EXTERNAL") ? script_expect(AMQP_CONNECTION_START_OK_METHOD) : NULL;
}

Test(connecting, a_host_that_refuses_fails_no_message_that_the_next_takes)
{
    const uint16_t port = script_listen();
    dial(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u,127.0.0.1:%u", port, port)));
    send_range(producer, "orders", 0, 1);
    offer("ANONYMOUS");
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "does not offer SASL PLAIN, only: ANONYMOUS") == 1);
    answer_the_call();
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(0, 1);
}

Test(connecting, the_urls_parameters_reach_the_broker)
{
    dial(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u?heartbeat=77&frame_max=8192&channel_max=9"
                                   "&auth_mechanism=EXTERNAL&connection_timeout=5000",
                                   script_listen())));
    const amqp_connection_start_ok_t *hello = offer("PLAIN EXTERNAL");
    cr_expect(bytes_are((ackline_bytes){hello->mechanism.bytes, hello->mechanism.len}, "EXTERNAL"));
    cr_expect_eq(hello->response.len, 0);
    script_say(AMQP_CONNECTION_TUNE_METHOD, &(amqp_connection_tune_t){0});
    const amqp_connection_tune_ok_t *tuned = script_expect(AMQP_CONNECTION_TUNE_OK_METHOD);
    cr_expect(tuned->heartbeat == 77 && tuned->frame_max == 8192);
}

Test(connecting, the_urls_connection_timeout_is_in_milliseconds)
{
    dial_as_given(
        RABBITMQ(.url = formatted("amqp://127.0.0.1:%u?connection_timeout=100", script_listen())));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "no answer within the connect timeout") == 1);
}

static _Atomic(const char *) current_password = "guest";
static latch new_password_read;

static ackline_status give_password(const char **username, const char **password, void *user)
{
    (void)username, (void)user;
    *password = current_password;
    if (!*password)
        return ackline_set_error(ACKLINE_INVALID, "the vault is sealed");
    if (strcmp(*password, "guest") != 0)
        latch_arrive(&new_password_read);
    return ACKLINE_OK;
}

Test(connecting, a_new_password_waits_for_the_answers_on_the_old_connection)
{
    publish_to_script(RABBITMQ(.on_credentials = give_password), 1);
    current_password = NULL;
    AWAIT((pass_time(0), logs_with(ACKLINE_LOG_WARNING, "the vault is sealed") == 1));
    current_password = "hunter2";
    AWAIT((pass_time(0), latch_count(&new_password_read) > 0));
    send_range(producer, "orders", 1, 2);
    script_ack(1, false);
    script_expect(AMQP_CONNECTION_CLOSE_METHOD);

    script_accept();
    script_log_in("/", "|guest|hunter2", AKL_AMQP_FRAME_MAX);
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(0, 2);
    cr_expect_eq(health_changes(ACKLINE_HEALTH_CONNECTING), 0);
}

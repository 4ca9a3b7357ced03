/* Outages, slow spells and large records, under the default timeout and on a clock of our own. */
#include "cluster.h"

#include <ackline/extension.h>
#include <ackline/metrics.h>
#include <ackline/transport.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

#define NEVER_MS 600000
#define FORGETS_BROKERS_VERSION 0x020a0000

static ackline_engine *timed;
static ackline_producer *producer;
static size_t ring_bytes;

static void end_test(void)
{
    ackline_producer_close(producer, 0);
    ackline_engine_destroy(timed);
    stage_end();
}

TestSuite(bad_days, .init = stage_begin, .fini = end_test);

static void open_timed(uint32_t flags, ackline_kafka_options kafka)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log,
                               .log_level = ACKLINE_LOG_INFO, .now_ns = test_clock_now);
    const ackline_producer_options named =
        ACKLINE_PRODUCER_OPTIONS(.flags = flags, .name = "k", .ring_bytes = ring_bytes);
    if (!kafka.brokers)
        kafka.brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    ASSERT_OK(ackline_engine_create(&options, &timed));
    ASSERT_OK(ackline_kafka_producer_create(timed, &named, &kafka, &producer));
    ASSERT_OK(ackline_engine_start(timed));
}

#define OPEN_TIMED(flags, ...)                                                                     \
    open_timed(flags, (ackline_kafka_options)ACKLINE_KAFKA_OPTIONS(__VA_ARGS__))

static ackline_health health(void)
{
    ackline_health now = ACKLINE_HEALTH();
    REQUIRE(ackline_producer_health(producer, &now) == ACKLINE_OK);
    return now;
}

/* Returns true, for use in AWAIT. */
static bool advance(uint64_t ns)
{
    test_clock_advance(ns);
    ackline_transport_wake(producer);
    return true;
}

static const recorded_confirmation *send_and_wait(const char *topic, uint32_t number)
{
    const uint32_t count = confirmation_count();
    ASSERT_OK(send_numbered(producer, topic, number, 0));
    await_confirmations(count + 1);
    return confirmation_of(number);
}

static void expect_timed_ack(const char *topic, uint32_t number)
{
    const recorded_confirmation *got = send_and_wait(topic, number);
    cr_assert_eq(got->outcome, ACKLINE_ACKED, "m-%u: %s", number, got->reason);
}

/* A newer librdkafka may forget the broker before it tries to reconnect, and so never warn. */
static void lose_connected_broker(int id)
{
    char hang_up[32];
    snprintf(hang_up, sizeof hang_up, "/%d: Disconnected", id);
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, id));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "Connection refused") > 0 ||
          (rd_kafka_version() >= FORGETS_BROKERS_VERSION && logs_with(ACKLINE_LOG_INFO, hang_up)));
}

static void add_topic_led_by_broker_2(void)
{
    REQUIRE(!rd_kafka_mock_topic_create(cluster, "refunds", 1, 1));
    REQUIRE(!rd_kafka_mock_partition_set_leader(cluster, "refunds", 0, 2));
}

static void hold_next_answer(int milliseconds)
{
    REQUIRE(!rd_kafka_mock_broker_push_request_error_rtts(
        cluster, 1, PRODUCE_REQUEST, 1, RD_KAFKA_RESP_ERR_NO_ERROR, milliseconds));
}

static size_t answers_to_hold(void)
{
    size_t count;
    REQUIRE(!rd_kafka_mock_broker_error_stack_cnt(cluster, 1, PRODUCE_REQUEST, &count));
    return count;
}

Test(bad_days, a_producer_is_down_after_a_second_without_brokers_and_comes_back_unaided)
{
    OPEN_TIMED(ACKLINE_PRODUCER_FAIL_FAST);
    AWAIT(health().state == ACKLINE_HEALTH_READY);

    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    AWAIT(strstr(health().reason, "Connection refused"));
    cr_assert_eq(health().state, ACKLINE_HEALTH_CONNECTING);
    AWAIT(advance(SECOND_NS) && health().state == ACKLINE_HEALTH_DOWN);
    ASSERT_CONTAINS(health().reason, "127.0.0.1:");
    ASSERT_STATUS(send_numbered(producer, "orders", 0, 0), ACKLINE_TRIPPED);

    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, 1));
    AWAIT(health().state == ACKLINE_HEALTH_READY);
    expect_timed_ack("orders", 1);
}

Test(bad_days, the_loss_of_one_broker_is_not_down)
{
    add_topic_led_by_broker_2();
    OPEN_TIMED(ACKLINE_PRODUCER_FAIL_FAST);
    expect_timed_ack("orders", 0);
    expect_timed_ack("refunds", 99);
    lose_connected_broker(2);
    advance(60 * SECOND_NS);
    expect_timed_ack("orders", 1);
    cr_expect_eq(health().state, ACKLINE_HEALTH_READY);
}

Test(bad_days, a_first_attempt_is_not_down_and_messages_wait_in_the_ring)
{
    uint16_t port;
    char broker[32];
    REQUIRE(listen(bind_loopback(&port), 8) == 0);
    snprintf(broker, sizeof broker, "127.0.0.1:%u", port);
    OPEN_TIMED(0, .brokers = broker,
               PROPERTIES({"socket.connection.setup.timeout.ms", "600000"},
                          {"api.version.request.timeout.ms", "300000"}));

    const ackline_message hurried = ACKLINE_MESSAGE(.topic = ackline_text("orders"), .token = 1,
                                                    .confirm_timeout_ns = SECOND_NS);
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    ASSERT_OK(ackline_send(producer, &hurried));
    advance(SECOND_NS);
    await_confirmations(1);
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_FAILED);

    advance(10 * SECOND_NS);
    await_confirmations(2);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_FAILED);
    cr_expect_eq(confirmation_of(0)->transport_code, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT);
    AWAIT(health().state == ACKLINE_HEALTH_CONNECTING);
}

#define RINGFULS_OF_MESSAGES 400

static void send_ringfuls_to_dead_brokers(void)
{
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    ring_bytes = 4096;
    OPEN_TIMED(0);
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    advance(2 * SECOND_NS);
    for (uint32_t i = 1; i < RINGFULS_OF_MESSAGES; i++)
        AWAIT(send_numbered(producer, "orders", i, 0) == ACKLINE_OK);
}

Test(bad_days, more_than_a_ringful_fails_within_one_timeout_when_every_broker_is_down)
{
    send_ringfuls_to_dead_brokers();
    advance(9 * SECOND_NS);
    await_confirmations(1);
    cr_assert_eq(confirmation_count(), 1);
    advance(2 * SECOND_NS);
    await_confirmations(RINGFULS_OF_MESSAGES);
    cr_expect_eq(outcome_count(ACKLINE_FAILED), RINGFULS_OF_MESSAGES);
}

Test(bad_days, what_waited_out_an_outage_goes_in_order)
{
    char expected[RINGFULS_OF_MESSAGES * 8], *end = expected;
    send_ringfuls_to_dead_brokers();
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, EVERY_BROKER));
    await_confirmations(RINGFULS_OF_MESSAGES);
    cr_expect_eq(outcome_count(ACKLINE_ACKED), RINGFULS_OF_MESSAGES);
    for (uint32_t i = 0; i < RINGFULS_OF_MESSAGES; i++)
        end += sprintf(end, "m-%u ", i);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s "), expected);
}

Test(bad_days, what_waits_out_an_outage_fails_at_the_close)
{
    send_ringfuls_to_dead_brokers();
    ASSERT_STATUS(ackline_producer_close(producer, 0), ACKLINE_TIMEOUT);
    await_confirmations(RINGFULS_OF_MESSAGES);
    cr_expect_eq(outcome_count(ACKLINE_FAILED), RINGFULS_OF_MESSAGES);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_CLOSED);
}

Test(bad_days, a_broker_that_connects_and_is_silent_gives_a_message_no_second_timeout)
{
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    OPEN_TIMED(0);
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    advance(8 * SECOND_NS);
    hold_next_answer(NEVER_MS);
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, EVERY_BROKER));
    AWAIT(answers_to_hold() == 0);
    ASSERT_OK(send_numbered(producer, "orders", 1, 0));
    advance(5 * SECOND_NS);
    await_confirmations(1);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN);

    /* The younger one still has its time, and goes over the next connection. */
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, 1) && !rd_kafka_mock_broker_set_up(cluster, 1));
    await_confirmations(2);
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_ACKED, "%s", confirmation_of(1)->reason);
}

Test(bad_days, a_broker_that_keeps_answering_causes_no_timeout_however_long_the_backlog)
{
    enum {
        COUNT = 12
    };
    /* Half of them wait inside librdkafka, and half in the ring. */
    OPEN_TIMED(0, PROPERTIES({"batch.num.messages", "1"}, {"max.in.flight", "1"},
                             {"queue.buffering.max.messages", "6"}));
    expect_timed_ack("orders", 0);
    for (uint32_t i = 1; i < COUNT; i++)
        hold_next_answer(50);
    for (uint32_t i = 1; i < COUNT; i++)
        ASSERT_OK(send_numbered(producer, "orders", i, 0));
    for (uint32_t seen = 1; seen < COUNT; seen = confirmation_count()) {
        advance(4 * SECOND_NS);
        await_confirmations(seen + 1);
    }
    cr_expect_eq(outcome_count(ACKLINE_ACKED), COUNT);
    cr_expect_str_eq(KCAT_TEXT("orders", "%o "), "0 1 2 3 4 5 6 7 8 9 10 11 ");
}

Test(bad_days, a_broker_that_stops_answering_gives_outcomes_and_then_a_new_connection)
{
    OPEN_TIMED(0, PROPERTIES({"max.in.flight", "1"}));
    expect_timed_ack("orders", 0);
    hold_next_answer(NEVER_MS);
    const ackline_message hurried =
        ACKLINE_MESSAGE(.topic = ackline_text("orders"), .token = 1, .body = ackline_text("m-1"),
                        .confirm_timeout_ns = SECOND_NS);
    ASSERT_OK(ackline_send(producer, &hurried));
    AWAIT(answers_to_hold() == 0);
    ASSERT_OK(send_numbered(producer, "orders", 2, 0));
    advance(SECOND_NS);
    await_confirmations(2);
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_UNKNOWN);

    AWAIT(advance(SECOND_NS) && confirmation_count() == 3);
    cr_expect_eq(confirmation_of(2)->outcome, ACKLINE_FAILED, "%s", confirmation_of(2)->reason);
    cr_expect_eq(confirmation_of(2)->cause, ACKLINE_CAUSE_TIMED_OUT);
    cr_expect_eq(confirmation_of(2)->transport_code, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT);
    expect_timed_ack("orders", 3);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s "), "m-0 m-1 m-3 ");
}

Test(bad_days, a_dead_leader_fails_its_own_messages_even_if_it_was_the_only_bootstrap_broker)
{
    char broker[32];
    const char *brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    snprintf(broker, sizeof broker, "%.*s", (int)strcspn(brokers, ","), brokers);
    add_topic_led_by_broker_2();
    OPEN_TIMED(0, .brokers = broker);
    expect_timed_ack("refunds", 0);
    expect_timed_ack("orders", 99);
    lose_connected_broker(1);

    ASSERT_OK(send_numbered(producer, "orders", 100, 0));
    for (uint32_t i = 1; i <= 3; i++) {
        expect_timed_ack("refunds", i);
        advance(3 * SECOND_NS);
    }
    advance(2 * SECOND_NS);
    await_confirmations(6);
    cr_expect_eq(confirmation_of(100)->outcome, ACKLINE_FAILED, "%s", confirmation_of(100)->reason);
    expect_timed_ack("refunds", 4);
}

Test(bad_days, a_message_at_the_end_of_a_timeout_that_the_user_set_is_not_sent)
{
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    OPEN_TIMED(0, .delivery_timeout_ns = 1000 * SECOND_NS);
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    advance(990 * SECOND_NS);
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, EVERY_BROKER));
    AWAIT(health().state == ACKLINE_HEALTH_READY);
    advance(10 * SECOND_NS);
    await_confirmations(1);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_FAILED);
    expect_timed_ack("orders", 1);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s"), "m-1");
}

Test(bad_days, a_timeout_that_the_user_set_holds_and_no_neighbour_is_sent_again)
{
    OPEN_TIMED(0, .delivery_timeout_ns = 1000 * SECOND_NS);
    expect_timed_ack("orders", 0);
    for (uint32_t i = 1; i <= 2; i++) {
        hold_next_answer(NEVER_MS);
        ASSERT_OK(send_numbered(producer, "orders", i, 0));
        AWAIT(answers_to_hold() == 0);
        advance(501 * SECOND_NS);
    }
    await_confirmations(3);
    cr_expect_eq(outcome_count(ACKLINE_UNKNOWN), 2);
    expect_timed_ack("orders", 3);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s "), "m-0 m-1 m-2 m-3 ");
}

Test(bad_days, many_missing_topics_do_not_hold_up_one_that_exists)
{
    OPEN_TIMED(0, .delivery_timeout_ns = ACKLINE_FOREVER,
               PROPERTIES({"topic.metadata.propagation.max.ms", "600000"}));
    expect_timed_ack("orders", 0);
    for (uint32_t i = 100; i < 120; i++) {
        char topic[16];
        snprintf(topic, sizeof topic, "missing-%u", i);
        rd_kafka_mock_topic_set_error(cluster, topic, RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
        ASSERT_OK(send_numbered(producer, topic, i, 0));
    }
    ASSERT_OK(send_numbered(producer, "orders", 1, 0));
    AWAIT(advance(SECOND_NS) && confirmation_count() > 1);
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_ACKED);
}

static ackline_status send_sized(const char *topic, size_t size, uint64_t token)
{
    static const char body[50000];
    const ackline_message message = ACKLINE_MESSAGE(.topic = ackline_text(topic), .token = token,
                                                    .id = ackline_text("id"), .body = {body, size});
    return ackline_send(producer, &message);
}

static void have_50000_bytes_refused(void)
{
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1,
                                      RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    ASSERT_OK(send_sized("orders", 50000, 0));
    await_confirmations(1);
    cr_assert_eq(confirmation_of(0)->flags, ACKLINE_CONFIRMATION_ISOLATED);
}

Test(bad_days, a_size_that_a_topic_refused_is_refused_at_the_call_for_a_while)
{
    OPEN_TIMED(ACKLINE_PRODUCER_FAIL_FAST);
    have_50000_bytes_refused();
    ASSERT_STATUS(send_sized("orders", 50000, 1), ACKLINE_TOO_LARGE);
    ASSERT_CONTAINS(ackline_last_error(), "max.message.bytes of orders");
    ASSERT_OK(send_sized("orders", 49999, 1));
    ASSERT_OK(send_sized("refunds", 50000, 2));
    await_confirmations(3);

    advance(60 * SECOND_NS);
    ASSERT_OK(send_sized("orders", 50000, 3));
    await_confirmations(4);
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 3);
}

Test(bad_days, a_record_that_may_compress_is_left_to_the_broker)
{
    OPEN_TIMED(0, PROPERTIES({"compression.type", "lz4"}));
    have_50000_bytes_refused();
    ASSERT_OK(send_sized("orders", 50000, 1));
}

static _Atomic bool has_token;

static ackline_status give_token(ackline_kafka_credentials *credentials, void *user)
{
    credentials->secret = user;
    return has_token ? ACKLINE_OK : ackline_set_error(ACKLINE_TIMEOUT, "the issuer is away");
}

Test(bad_days, a_token_callback_that_fails_is_the_reason_and_is_called_again)
{
    OPEN_TIMED(
        0, .on_credentials = give_token, .user = "token",
        PROPERTIES({"security.protocol", "sasl_plaintext"}, {"sasl.mechanism", "OAUTHBEARER"}));
    AWAIT(advance(SECOND_NS) && health().state == ACKLINE_HEALTH_DOWN &&
          strstr(health().reason, "the issuer is away"));
    /* The mock cluster has no SASL, so a handshake is as far as a client can get. */
    has_token = true;
    AWAIT(advance(SECOND_NS) && strstr(health().reason, "andshake"));
}

static _Atomic bool has_statistics;

static void take_statistics(ackline_producer *source, const char *json, void *user)
{
    REQUIRE(source == *(ackline_producer **)user && strstr(json, "\"brokers\":"));
    has_statistics = true;
}

static ackline_status keep_metrics(ackline_bytes text, void *user)
{
    strncat(user, text.data, text.size);
    return ACKLINE_OK;
}

Test(bad_days, statistics_reach_the_callback_and_round_trips_the_metrics)
{
    static const char series[] = "ackline_broker_round_trip_seconds_total{producer=\"k\"} ";
    static char metrics[1 << 16];
    OPEN_TIMED(0, .on_statistics = take_statistics, .user = &producer,
               PROPERTIES({"statistics.interval.ms", "10"}));
    hold_next_answer(50);
    expect_timed_ack("orders", 0);
    AWAIT(has_statistics);

    ASSERT_OK(ackline_metrics_render(timed, 0, keep_metrics, metrics));
    ASSERT_CONTAINS(metrics, "ackline_broker_requests_total{producer=\"k\"} 1\n");
    ASSERT_CONTAINS(metrics, series);
    cr_expect_geq(strtod(strstr(metrics, series) + strlen(series), NULL), 0.04);
}

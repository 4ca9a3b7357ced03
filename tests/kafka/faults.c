/* Each fault of a cluster, and what the confirmations say about it. */
#include "cluster.h"

#include <ackline/transport.h>

TestSuite(faults, .init = stage_begin, .fini = stage_end);

/* For a test that needs both acks and timeouts: long enough for an ack on a loaded machine. */
#define PATIENT_NS (4 * SECOND_NS)

static void answer_next_produce_with(rd_kafka_resp_err_t error)
{
    rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1, error);
}

static void expect_result(const recorded_confirmation *got, ackline_outcome outcome,
                          ackline_cause cause, rd_kafka_resp_err_t code, bool is_retriable)
{
    const bool is_isolated =
        cause == ACKLINE_CAUSE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
    const uint32_t flags = (is_retriable ? ACKLINE_CONFIRMATION_RETRIABLE : 0) |
                           (is_isolated ? ACKLINE_CONFIRMATION_ISOLATED : 0);
    cr_assert(got->outcome == outcome && got->cause == cause && got->transport_code == code &&
                  got->flags == flags,
              "%s: %s, %s, code %d, flags %u: %s", got->id, ackline_outcome_text(got->outcome),
              ackline_cause_text(got->cause), (int)got->transport_code, got->flags, got->reason);
    ASSERT_CONTAINS(got->reason, rd_kafka_err2str(code));
}

/* Each was confirmed once. The topic holds every acked one, no failed one, and none twice. */
static void expect_the_topic_to_agree(uint32_t count)
{
    cr_assert_eq(confirmation_count(), count);
    const char *seen = KCAT_TEXT("orders", "<%s>");
    for (uint32_t i = 0; i < count; i++) {
        const recorded_confirmation *confirmation = confirmation_of_numbered("orders", i);
        char record[32];
        snprintf(record, sizeof record, "<m-%u>", i);
        const char *found = strstr(seen, record);
        cr_assert(confirmation->outcome != (found ? ACKLINE_FAILED : ACKLINE_ACKED),
                  "%s is %s (%s)", record, ackline_outcome_text(confirmation->outcome),
                  confirmation->reason);
        REQUIRE(!found || !strstr(found + 1, record));
    }
}

/* librdkafka asks about a topic that it cannot use once a second, and refuses it in between. */
static void await_ack(ackline_producer *producer, uint32_t number)
{
    ackline_breaker *breaker = ackline_producer_breaker(producer);
    AWAIT(ackline_breaker_state(breaker, ackline_text("orders")) != ACKLINE_CIRCUIT_OPEN &&
          round_trip(producer, "orders", number++)->outcome == ACKLINE_ACKED);
}

static size_t answers_left_to_broker_1(void)
{
    size_t count;
    REQUIRE(!rd_kafka_mock_broker_error_stack_cnt(cluster, 1, PRODUCE_REQUEST, &count));
    return count;
}

/* Returns once the broker has stored the message. It will not answer while the test lasts. */
static void send_unanswered(ackline_producer *producer, uint32_t number)
{
    REQUIRE(!rd_kafka_mock_broker_push_request_error_rtts(cluster, 1, PRODUCE_REQUEST, 1,
                                                          RD_KAFKA_RESP_ERR_NO_ERROR, 600000));
    ASSERT_OK(send_numbered(producer, "orders", number, 0));
    AWAIT(answers_left_to_broker_1() == 0);
}

Test(faults, a_message_that_the_broker_finds_too_large_fails_for_good)
{
    ackline_producer *producer = OPEN_PRODUCER();
    answer_next_produce_with(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    expect_result(round_trip(producer, "orders", 0), ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE,
                  RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, false);

    cr_assert_eq(logs_with(ACKLINE_LOG_WARNING, "m-0"), 1);
    for (uint32_t i = 0; i < log_count(); i++) {
        if (strstr(log_at(i)->text, "m-0")) {
            ASSERT_CONTAINS(log_at(i)->text, "Broker: Message size too large");
            ASSERT_CONTAINS(log_at(i)->text, "code 10");
        }
    }
    expect_ack(producer, "orders", 1);
    expect_the_topic_to_agree(2);
}

static void have_two_refused_as_one_batch(ackline_producer *producer)
{
    answer_next_produce_with(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    round_trip(producer, "orders", 1);
}

Test(faults, messages_refused_as_one_batch_go_again_in_smaller_ones)
{
    have_two_refused_as_one_batch(
        OPEN_PRODUCER(PROPERTIES({"linger.ms", "50000"}, {"batch.num.messages", "2"})));
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 2);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s "), "m-0 m-1 ");
}

Test(faults, messages_refused_in_the_smallest_batch_fail_and_may_each_be_sent_again)
{
    have_two_refused_as_one_batch(OPEN_PRODUCER(
        PROPERTIES({"linger.ms", "50000"}, {"batch.num.messages", "2"}, {"batch.size", "1000"})));
    for (uint32_t i = 0; i < 2; i++)
        expect_result(confirmation_of(i), ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE,
                      RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, true);
}

/* "ab" is refused, and "cd" has the same key. */
static void expect_refused_batch_to_fail_before(rd_kafka_resp_err_t next_answer)
{
    ackline_producer *producer = OPEN_PRODUCER(PROPERTIES(
        {"linger.ms", "50000"}, {"batch.num.messages", "2"}, {"acks", "1"}, {"retries", "0"}));
    /* Late, so that the second batch is on the wire by then. */
    REQUIRE(!rd_kafka_mock_broker_push_request_error_rtts(cluster, 1, PRODUCE_REQUEST, 2,
                                                          RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                                          1000, next_answer, 0));
    for (uint32_t i = 0; i < 4; i++) {
        const ackline_message message =
            ACKLINE_MESSAGE(.topic = ackline_text("orders"), .key = ackline_text("k"), .token = i,
                            .body = {&"abcd"[i], 1});
        ASSERT_OK(ackline_send(producer, &message));
    }
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    for (uint32_t i = 0; i < 2; i++)
        expect_result(confirmation_of(i), ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE,
                      RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, true);
}

Test(faults, a_refused_message_that_a_later_one_of_its_key_overtook_is_not_sent_again)
{
    expect_refused_batch_to_fail_before(RD_KAFKA_RESP_ERR_NO_ERROR);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s"), "cd");
}

Test(faults, nor_is_one_that_a_later_one_may_have_overtaken)
{
    expect_refused_batch_to_fail_before(RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT);
    cr_expect_eq(outcome_count(ACKLINE_UNKNOWN), 2);
}

Test(faults, a_refusal_has_the_brokers_code_and_a_denied_topic_recovers)
{
    ackline_producer *producer = OPEN_PRODUCER();
    answer_next_produce_with(RD_KAFKA_RESP_ERR_INVALID_RECORD);
    expect_result(round_trip(producer, "orders", 0), ACKLINE_FAILED, ACKLINE_CAUSE_REJECTED,
                  RD_KAFKA_RESP_ERR_INVALID_RECORD, false);
    answer_next_produce_with(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    expect_result(round_trip(producer, "orders", 1), ACKLINE_FAILED, ACKLINE_CAUSE_DENIED,
                  RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, true);
    await_ack(producer, 2);
}

Test(faults, passing_errors_and_a_hang_up_are_retried_unseen)
{
    ackline_producer *producer = OPEN_PRODUCER();
    answer_next_produce_with(RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS);
    answer_next_produce_with(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
    answer_next_produce_with(RD_KAFKA_RESP_ERR__TRANSPORT);
    expect_ack(producer, "orders", 0);
    expect_the_topic_to_agree(1);
}

Test(faults, a_hang_up_with_no_retry_left_is_unknown)
{
    ackline_producer *producer =
        OPEN_PRODUCER(PROPERTIES({"enable.idempotence", "false"}, {"retries", "0"}));
    answer_next_produce_with(RD_KAFKA_RESP_ERR__TRANSPORT);
    expect_result(round_trip(producer, "orders", 0), ACKLINE_UNKNOWN, ACKLINE_CAUSE_DISCONNECTED,
                  RD_KAFKA_RESP_ERR__TRANSPORT, true);
    expect_ack(producer, "orders", 1);
}

Test(faults, an_error_that_can_follow_the_append_is_unknown)
{
    static const rd_kafka_resp_err_t errors[] = {RD_KAFKA_RESP_ERR_UNKNOWN,
                                                 RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION,
                                                 RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR,
                                                 RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT,
                                                 RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND,
                                                 RD_KAFKA_RESP_ERR__UNDERFLOW,
                                                 RD_KAFKA_RESP_ERR__NODE_UPDATE,
                                                 RD_KAFKA_RESP_ERR__SSL};
    ackline_producer *producer =
        OPEN_PRODUCER(PROPERTIES({"enable.idempotence", "false"}, {"retries", "0"}));
    for (uint32_t i = 0; i < COUNT_OF(errors); i++) {
        answer_next_produce_with(errors[i]);
        const recorded_confirmation *got = round_trip(producer, "orders", i);
        cr_expect_eq(got->transport_code, errors[i], "%s", got->reason);
        cr_expect_eq(got->outcome, ACKLINE_UNKNOWN, "%s", got->reason);
    }
}

/* Returns once the broker has refused the message. It refuses every retry too. */
static void send_to_a_broker_that_denies_leading(ackline_producer *producer)
{
    enum {
        REFUSALS = 1000
    };
    for (int i = 0; i < REFUSALS; i++)
        REQUIRE(!rd_kafka_mock_broker_push_request_error_rtts(
            cluster, 1, PRODUCE_REQUEST, 1, RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION, 0));
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    AWAIT(answers_left_to_broker_1() < REFUSALS);
}

Test(faults, not_the_leader_until_the_deadline_is_unknown)
{
    ackline_producer *producer =
        OPEN_PRODUCER(.delivery_timeout_ns = PATIENT_NS, PROPERTIES({"retry.backoff.ms", "100"}));
    send_to_a_broker_that_denies_leading(producer);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN, "%s", confirmation_of(0)->reason);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_TIMED_OUT);
}

Test(faults, a_refusal_after_not_the_leader_is_unknown_and_one_alone_is_failed)
{
    static const rd_kafka_resp_err_t refusals[] = {RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS,
                                                   RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                                   RD_KAFKA_RESP_ERR_INVALID_RECORD};
    ackline_producer *producer =
        OPEN_PRODUCER(PROPERTIES({"enable.idempotence", "false"}, {"retries", "0"}));
    for (uint32_t i = 0; i < COUNT_OF(refusals); i++) {
        answer_next_produce_with(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
        answer_next_produce_with(refusals[i]);
        const recorded_confirmation *got = round_trip(producer, "orders", 2 * i);
        cr_expect(got->outcome == ACKLINE_UNKNOWN && got->transport_code == refusals[i], "%s",
                  got->reason);

        answer_next_produce_with(refusals[i]);
        got = round_trip(producer, "orders", 2 * i + 1);
        cr_expect(got->outcome == ACKLINE_FAILED && got->transport_code == refusals[i], "%s",
                  got->reason);
    }
}

Test(faults, a_bad_batch_after_not_the_leader_is_unknown_with_idempotence_too)
{
    ackline_producer *producer = OPEN_PRODUCER();
    for (uint32_t i = 0; i < 4; i++) {
        if (i % 2)
            answer_next_produce_with(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
        answer_next_produce_with(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
        cr_expect_eq(round_trip(producer, "orders", i)->outcome,
                     i % 2 ? ACKLINE_UNKNOWN : ACKLINE_FAILED);
    }
}

Test(faults, a_denial_after_a_disk_error_is_unknown)
{
    ackline_producer *producer = OPEN_PRODUCER();
    answer_next_produce_with(RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR);
    answer_next_produce_with(RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
    expect_result(round_trip(producer, "orders", 0), ACKLINE_UNKNOWN, ACKLINE_CAUSE_DENIED,
                  RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, true);
}

Test(faults, a_topic_that_goes_missing_after_not_the_leader_is_unknown)
{
    ackline_producer *producer = OPEN_PRODUCER(.topology = ACKLINE_TOPOLOGY_VALIDATE,
                                               PROPERTIES({"retry.backoff.ms", "100"}));
    send_to_a_broker_that_denies_leading(producer);
    rd_kafka_mock_topic_set_error(cluster, "orders", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN, "%s", confirmation_of(0)->reason);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_UNROUTABLE, "%s",
                 confirmation_of(0)->reason);
}

Test(faults, a_topic_that_never_existed_fails_while_another_is_retried)
{
    rd_kafka_mock_topic_set_error(cluster, "missing", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    ackline_producer *producer =
        OPEN_PRODUCER(PROPERTIES({"topic.metadata.propagation.max.ms", "600000"}));
    ASSERT_OK(send_numbered(producer, "missing", 0, 0));
    answer_next_produce_with(RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION);
    ASSERT_OK(send_numbered(producer, "orders", 1, 0));
    AWAIT(outcome_count(ACKLINE_ACKED) == 1);
    ASSERT_STATUS(ackline_producer_close(producer, 0), ACKLINE_TIMEOUT);
    ackline_producer_destroy(producer);
    cr_expect_eq(confirmation_of_numbered("missing", 0)->outcome, ACKLINE_FAILED);
}

Test(faults, a_message_whose_leader_is_down_fails_while_another_topic_is_acked)
{
    REQUIRE(!rd_kafka_mock_topic_create(cluster, "refunds", 1, 1));
    REQUIRE(!rd_kafka_mock_partition_set_leader(cluster, "refunds", 0, 2));
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, 2));
    ackline_producer *producer = OPEN_PRODUCER();
    const ackline_message stuck = ACKLINE_MESSAGE(.topic = ackline_text("refunds"), .token = 100,
                                                  .flags = ACKLINE_MESSAGE_PARTITION);
    ASSERT_OK(ackline_send(producer, &stuck));
    for (uint32_t i = 0; i < 3; i++) {
        ASSERT_OK(send_numbered(producer, "orders", i, 0));
        AWAIT(outcome_count(ACKLINE_ACKED) == i + 1);
    }
    ASSERT_STATUS(ackline_producer_close(producer, 0), ACKLINE_TIMEOUT);
    ackline_producer_destroy(producer);
    cr_expect_eq(confirmation_of(100)->outcome, ACKLINE_FAILED, "%s", confirmation_of(100)->reason);
}

Test(faults, a_message_sent_while_every_broker_is_down_fails_despite_earlier_requests)
{
    ackline_producer *producer = OPEN_PRODUCER(.delivery_timeout_ns = PATIENT_NS);
    expect_ack(producer, "orders", 0);
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    /* Until librdkafka notices, it could still write to the leader's dead connection. */
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "/1: Connect to") > 0);
    expect_result(round_trip(producer, "orders", 1), ACKLINE_FAILED, ACKLINE_CAUSE_DISCONNECTED,
                  RD_KAFKA_RESP_ERR__MSG_TIMED_OUT, true);
}

Test(faults, not_the_leader_until_the_close_is_unknown)
{
    ackline_producer *producer = OPEN_PRODUCER(PROPERTIES({"retry.backoff.ms", "100"}));
    send_to_a_broker_that_denies_leading(producer);
    ASSERT_STATUS(ackline_producer_close(producer, BRIEF_NS), ACKLINE_TIMEOUT);
    ackline_producer_destroy(producer);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN, "%s", confirmation_of(0)->reason);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_CLOSED);
}

Test(faults, a_stored_message_whose_answer_misses_the_deadline_is_unknown)
{
    ackline_producer *producer = OPEN_PRODUCER(.delivery_timeout_ns = PATIENT_NS);
    send_unanswered(producer, 0);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN, "%s", confirmation_of(0)->reason);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_TIMED_OUT);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s"), "m-0");
}

Test(faults, a_stored_message_whose_answer_misses_the_close_is_unknown)
{
    ackline_producer *producer = OPEN_PRODUCER();
    send_unanswered(producer, 0);
    ASSERT_STATUS(ackline_producer_close(producer, BRIEF_NS), ACKLINE_TIMEOUT);
    ackline_producer_destroy(producer);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_UNKNOWN);
    cr_expect_eq(confirmation_of(0)->cause, ACKLINE_CAUSE_CLOSED);
    cr_expect_str_eq(KCAT_TEXT("orders", "%s"), "m-0");
}

Test(faults, close_with_every_broker_down_and_the_queue_full_gives_one_outcome_each)
{
    const ackline_producer_options small = ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 4096);
    ackline_producer *producer = cluster_producer(
        &small, (ackline_kafka_options)
                    ACKLINE_KAFKA_OPTIONS(.delivery_timeout_ns = ACKLINE_FOREVER,
                                          PROPERTIES({"queue.buffering.max.messages", "10"})));
    expect_ack(producer, "orders", 0);
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    uint32_t count = 1;
    while (count < 1000 && send_numbered(producer, "orders", count, BRIEF_NS) == ACKLINE_OK)
        count++;
    cr_assert(count > 10 && count < 1000);

    ASSERT_STATUS(ackline_producer_close(producer, BRIEF_NS), ACKLINE_TIMEOUT);
    ackline_producer_destroy(producer);
    for (uint32_t i = 1; i < count; i++)
        REQUIRE(confirmation_of(i)->cause == ACKLINE_CAUSE_CLOSED);
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, EVERY_BROKER));
    expect_the_topic_to_agree(count);
}

Test(faults, a_fatal_error_mid_stream_and_then_a_harmless_one_are_both_survived)
{
    ackline_producer *producer = OPEN_PRODUCER(PROPERTIES({"batch.num.messages", "20"}));
    expect_ack(producer, "orders", 0);
    /* The tenth request from now is told that it has skipped a sequence number. */
    for (int i = 0; i < 9; i++)
        answer_next_produce_with(RD_KAFKA_RESP_ERR_NO_ERROR);
    answer_next_produce_with(RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER);
    for (uint32_t i = 1; i < 1000; i++)
        REQUIRE(send_numbered(producer, "orders", i, GUARD_NS) == ACKLINE_OK);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_assert_lt(outcome_count(ACKLINE_ACKED), 1000);
    expect_ack(producer, "orders", 1000);

    answer_next_produce_with(RD_KAFKA_RESP_ERR__TRANSPORT);
    expect_ack(producer, "orders", 1001);
    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, "replacing the client"), 1);
    cr_expect_eq(logs_with(ACKLINE_LOG_ERROR, ""), 0);
    expect_the_topic_to_agree(1002);
}

Test(faults, a_fatal_error_in_each_new_client_is_survived_once_it_is_mended)
{
    enum {
        INIT_PRODUCER_ID_REQUEST = 22
    };
    for (int i = 0; i < 2; i++)
        rd_kafka_mock_push_request_errors(cluster, INIT_PRODUCER_ID_REQUEST, 1,
                                          RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED);
    ackline_producer *producer = OPEN_PRODUCER();
    ASSERT_OK(ackline_engine_start(engine));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "replacing the client") == 2);
    expect_ack(producer, "orders", 0);
}

Test(faults, the_breaker_opens_while_brokers_are_down_and_closes_when_a_new_leader_answers)
{
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.flags = ACKLINE_PRODUCER_FAIL_FAST,
                                 .breaker_cooldown_ns = BRIEF_NS);
    ackline_producer *producer = cluster_producer(
        &options, (ackline_kafka_options)ACKLINE_KAFKA_OPTIONS(.delivery_timeout_ns = PATIENT_NS));
    ackline_breaker *breaker = ackline_producer_breaker(producer);
    const ackline_bytes topic = ackline_text("orders");
    expect_ack(producer, "orders", 0);

    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, EVERY_BROKER));
    const recorded_confirmation *lost = round_trip(producer, "orders", 1);
    cr_assert_eq(lost->cause, ACKLINE_CAUSE_DISCONNECTED, "%s", lost->reason);
    ASSERT_CONTAINS(lost->reason, "127.0.0.1:");
    cr_assert_neq(ackline_breaker_state(breaker, topic), ACKLINE_CIRCUIT_CLOSED);

    REQUIRE(!rd_kafka_mock_partition_set_leader(cluster, "orders", 0, 2));
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, 2) && !rd_kafka_mock_broker_set_up(cluster, 3));
    AWAIT(ackline_breaker_state(breaker, topic) == ACKLINE_CIRCUIT_HALF_OPEN);
    ackline_health health = ACKLINE_HEALTH();
    AWAIT(ackline_producer_health(producer, &health) == ACKLINE_OK &&
          health.state == ACKLINE_HEALTH_READY);
    expect_ack(producer, "orders", 2);
    cr_expect_eq(ackline_breaker_state(breaker, topic), ACKLINE_CIRCUIT_CLOSED);
    REQUIRE(!rd_kafka_mock_broker_set_up(cluster, 1));
    expect_the_topic_to_agree(3);
}

Test(faults, a_partition_that_does_not_exist_is_unroutable_before_and_after_the_metadata)
{
    ackline_producer *producer = OPEN_PRODUCER();
    for (uint32_t i = 0; i < 2; i++) {
        const ackline_message message =
            ACKLINE_MESSAGE(.topic = ackline_text("orders"), .token = i,
                            .flags = ACKLINE_MESSAGE_PARTITION, .partition = 1);
        ASSERT_OK(ackline_send(producer, &message));
        ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
        expect_result(confirmation_of(i), ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE,
                      RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION, true);
    }
}

Test(faults, validate_fails_messages_until_their_topic_exists)
{
    rd_kafka_mock_topic_set_error(cluster, "orders", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
    ackline_producer *producer = OPEN_PRODUCER(.topology = ACKLINE_TOPOLOGY_VALIDATE);
    for (uint32_t number = 0; number < 2; number++) {
        const recorded_confirmation *confirmation = round_trip(producer, "orders", number);
        cr_assert_eq(confirmation->outcome, ACKLINE_FAILED);
        cr_assert_eq(confirmation->cause, ACKLINE_CAUSE_UNROUTABLE, "%s", confirmation->reason);
    }

    rd_kafka_mock_topic_set_error(cluster, "orders", RD_KAFKA_RESP_ERR_NO_ERROR);
    await_ack(producer, 2);
}

Test(faults, time_spent_in_the_ring_counts_towards_the_deadline)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_confirm = record_confirmation, .on_log = record_log,
                               .now_ns = test_clock_now);
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.delivery_timeout_ns = 1000 * SECOND_NS,
                              PROPERTIES({"queue.buffering.max.messages", "1"},
                                         {"enable.idempotence", "false"}, {"retries", "0"}));
    ackline_engine *timed;
    ackline_producer *producer;
    ASSERT_OK(ackline_engine_create(&options, &timed));
    ASSERT_OK(cluster_connect(timed, NULL, kafka, &producer));

    /* The first holds librdkafka's only place for 900 s. Then the second takes it. */
    send_unanswered(producer, 0);
    ASSERT_OK(send_numbered(producer, "orders", 1, 0));
    ASSERT_OK(send_numbered(producer, "orders", 2, 0));
    test_clock_advance(900 * SECOND_NS);
    REQUIRE(!rd_kafka_mock_broker_push_request_error_rtts(cluster, 1, PRODUCE_REQUEST, 1,
                                                          RD_KAFKA_RESP_ERR_NO_ERROR, 600000));
    REQUIRE(!rd_kafka_mock_broker_set_down(cluster, 1) && !rd_kafka_mock_broker_set_up(cluster, 1));
    AWAIT(answers_left_to_broker_1() == 0);

    test_clock_advance(100 * SECOND_NS);
    ackline_transport_wake(producer);
    ASSERT_OK(ackline_engine_flush(timed, GUARD_NS));
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_UNKNOWN);
    cr_expect_eq(confirmation_of(2)->outcome, ACKLINE_FAILED);
    for (uint32_t i = 1; i < 3; i++)
        cr_expect_eq(confirmation_of(i)->transport_code, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT);
    ackline_engine_destroy(timed);
    cr_expect_eq(confirmation_count(), 3);
}

/* Every way in which a broker may answer, or fail to. */
#include "scene.h"

#include <unistd.h>

TestSuite(protocol, .init = scene_begin, .fini = scene_end);

static void pass_the_delivery_deadline(void)
{
    pass_time(2 * GUARD_NS);
    flush();
}

Test(protocol, one_cumulative_ack_confirms_ten_and_no_more)
{
    publish_to_script(RABBITMQ(), 11);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    cr_assert_eq(confirmation_count(), 0);
    script_ack(10, true);
    await_confirmations(10);
    expect_acked(0, 10);
    script_nack(11, false);
    flush();
    expect_not_acked(10, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, 0, "nacked");
}

Test(protocol, a_cumulative_answer_skips_what_was_answered_out_of_order)
{
    publish_to_script(RABBITMQ(), 6);
    script_ack(2, false);
    script_nack(5, false);
    script_nack(3, true);
    script_ack(0, true);
    flush();
    for (uint32_t i = 0; i < 6; i++)
        cr_expect_eq(confirmation_of_numbered("orders", i)->outcome,
                     i % 2 ? ACKLINE_ACKED : ACKLINE_UNKNOWN);
}

Test(protocol, under_one_cumulative_ack_only_the_returned_fail_even_without_ids)
{
    static const char *const keys[] = {"a", "b", "b", "b", "a"};
    static const char *const bodies[] = {"same", "same", "other", "", "same"};
    publish_to_script(RABBITMQ(), 0);
    for (uint32_t i = 0; i < 5; i++)
        ASSERT_OK(ackline_send(producer, MESSAGE(.topic = ackline_text(keys[i]),
                                                 .body = ackline_text(bodies[i]), .token = i)));
    script_expect_publishes(5);
    script_return("b", "", "same");
    script_return("b", "", "");
    script_ack(5, true);
    flush();
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 3);
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
    expect_not_acked(3, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
}

static void publish_twin(uint64_t token)
{
    ASSERT_OK(ackline_send(producer, MESSAGE(.topic = ackline_text("twin"), .token = token)));
    script_expect_publishes(1);
}

Test(protocol, a_return_is_not_charged_to_a_twin_that_is_nacked)
{
    publish_to_script(RABBITMQ(), 0);
    publish_twin(0);
    publish_twin(1);
    script_return("twin", "", "");
    script_nack(1, false);
    script_ack(2, false);
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, 0, "nacked");
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
}

Test(protocol, twins_are_unknown_if_only_some_are_returned_and_later_ones_are_acked)
{
    publish_to_script(RABBITMQ(), 0);
    publish_twin(0);
    publish_twin(1);
    send_range(producer, "orders", 2, 3);
    script_expect_publishes(1);
    script_return("twin", "", "");
    script_ack(1, false);
    script_ack(3, false);
    await_confirmations(1);
    publish_twin(3);
    script_ack(4, false);
    script_ack(2, false);
    flush();
    for (uint32_t i = 0; i < 2; i++)
        expect_not_acked(i, ACKLINE_UNKNOWN, ACKLINE_CAUSE_UNROUTABLE, 312, "identical");
    expect_acked(2, 4);
}

Test(protocol, twins_fail_if_each_is_returned)
{
    publish_to_script(RABBITMQ(), 0);
    for (uint32_t i = 0; i < 3; i++)
        publish_twin(i);
    for (uint32_t tag = 1; tag <= 3; tag++) {
        script_return("twin", "", "");
        script_ack(tag, false);
    }
    flush();
    for (uint32_t i = 0; i < 3; i++)
        expect_not_acked(i, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
}

Test(protocol, a_twin_of_one_that_timed_out_is_neither_acked_nor_failed_after_one_return)
{
    publish_to_script(RABBITMQ(), 0);
    publish_twin(0);
    pass_the_delivery_deadline();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "not confirmed in time");
    publish_twin(1);
    script_return("twin", "", "");
    script_ack(2, true);
    flush();
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_UNROUTABLE, 312, "identical");
    cr_expect_eq(confirmation_count(), 2);
}

Test(protocol, a_return_that_matches_nothing_leads_to_no_ack)
{
    publish_to_script(RABBITMQ(), 1);
    script_return("orders", "m-0", "?");
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DISCONNECTED, 0, "answers nothing");
}

Test(protocol, an_ack_of_a_tag_never_sent_acks_nothing)
{
    publish_to_script(RABBITMQ(), 2);
    script_ack(3, true);
    flush();
    cr_expect_eq(outcome_count(ACKLINE_UNKNOWN), 2);
}

Test(protocol, a_hang_up_leaves_the_unanswered_unknown_and_tags_start_again)
{
    publish_to_script(RABBITMQ(), 3);
    script_ack(2, false);
    await_confirmations(1);
    script_hang_up();
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DISCONNECTED, 0, "");
    expect_acked(1, 2);
    expect_not_acked(2, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DISCONNECTED, 0, "");

    send_range(producer, "orders", 3, 4);
    answer_the_call();
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(3, 4);
}

Test(protocol, a_closed_channel_is_opened_again_on_the_same_connection)
{
    publish_to_script(RABBITMQ(), 2);
    script_say(AMQP_CHANNEL_CLOSE_METHOD,
               &(amqp_channel_close_t){403, amqp_cstring_bytes("ACCESS_REFUSED"), 60, 40});
    script_expect(AMQP_CHANNEL_CLOSE_OK_METHOD);
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DENIED, 403, "ACCESS_REFUSED");
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "ACCESS_REFUSED");

    send_range(producer, "orders", 2, 3);
    script_open_channel();
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(2, 3);
}

Test(protocol, a_closed_connection_gives_the_brokers_reason)
{
    publish_to_script(RABBITMQ(), 1);
    script_say(AMQP_CONNECTION_CLOSE_METHOD,
               &(amqp_connection_close_t){320, amqp_cstring_bytes("CONNECTION_FORCED"), 0, 0});
    script_expect(AMQP_CONNECTION_CLOSE_OK_METHOD);
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DISCONNECTED, 320, "CONNECTION_FORCED");
}

Test(protocol, a_blocked_connection_holds_messages_back_until_it_is_unblocked)
{
    publish_to_script(RABBITMQ(), 1);
    script_say(AMQP_CONNECTION_BLOCKED_METHOD,
               &(amqp_connection_blocked_t){amqp_cstring_bytes("low on disk")});
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "low on disk") == 1);
    send_range(producer, "orders", 1, 2);
    pass_the_delivery_deadline();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT, 0, "low on disk");
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "low on disk");

    send_range(producer, "orders", 2, 3);
    script_say(AMQP_CONNECTION_UNBLOCKED_METHOD, &(amqp_connection_unblocked_t){0});
    script_expect_publishes(1);
    script_ack(2, true);
    flush();
    expect_acked(2, 3);
}

Test(protocol, a_broker_that_never_confirms_gets_one_window_and_then_a_new_connection)
{
    publish_to_script(RABBITMQ(.max_unconfirmed = 3), 3);
    send_range(producer, "orders", 3, 5);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    pass_the_delivery_deadline();
    for (uint32_t i = 0; i < 5; i++)
        expect_not_acked(i, i < 3 ? ACKLINE_UNKNOWN : ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0,
                         "in time");
    AWAIT(logs_with(ACKLINE_LOG_WARNING, ": the broker has stopped confirming") > 0);
    answer_the_call();
}

Test(protocol, what_was_never_written_in_full_fails_for_certain)
{
    static const char body[48 << 20];
    const ackline_producer_options roomy =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 128 << 20, .max_message_bytes = 64 << 20);
    const ackline_rabbitmq_options options =
        with_test_defaults(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", script_listen())));
    ASSERT_OK(ackline_rabbitmq_producer_create(engine, &roomy, &options, &producer));
    ASSERT_OK(
        ackline_send(producer, MESSAGE(.topic = ackline_text("t"), .body = {body, sizeof body})));
    answer_the_call();
    script_expect_publishes(1);
    script_hang_up();
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_DISCONNECTED, 0, "");
}

Test(protocol, missed_heartbeats_end_the_connection)
{
    dial(RABBITMQ(.heartbeat_ns = SECOND_NS));
    script_log_in_at_once(script_accept());
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "no heartbeat from the broker for 2 s") == 1);
    script_accept();
}

Test(protocol, a_silent_peer_is_given_up_on_and_dialled_again)
{
    dial(RABBITMQ(.connect_timeout_ns = BRIEF_NS));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "no answer within the connect timeout") == 1);
    send_range(producer, "orders", 0, 1);
    pass_the_delivery_deadline();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "connect timeout");
}

Test(protocol, a_peer_that_speaks_something_else_is_named_as_such)
{
    static const char reply[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
    dial(RABBITMQ());
    REQUIRE(write(script_accept(), reply, sizeof reply) == sizeof reply);
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "does not speak AMQP") == 1);
}

Test(protocol, a_small_frame_max_splits_bodies_and_fails_only_headers_that_cannot_fit)
{
    static const char large[10000];
    const ackline_header header = {ackline_text("h"), {large, sizeof large}};
    dial(RABBITMQ());
    script_accept();
    script_log_in("/", "|guest|guest", AMQP_FRAME_MIN_SIZE);
    const ackline_bytes topic = ackline_text("orders");
    ASSERT_OK(
        ackline_send(producer, MESSAGE(.topic = topic, .headers = &header, .header_count = 1)));
    ASSERT_OK(ackline_send(producer, MESSAGE(.topic = topic, .body = header.value, .token = 1)));
    send_range(producer, "orders", 2, 3);
    script_expect_publishes(2);
    script_ack(2, true);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 0, "frame_max is 4096");
    expect_acked(1, 3);
}

Test(protocol, close_at_its_deadline_leaves_the_unanswered_unknown)
{
    publish_to_script(RABBITMQ(), 2);
    ASSERT_STATUS(ackline_producer_close(producer, BRIEF_NS), ACKLINE_TIMEOUT);
    await_confirmations(2);
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_CLOSED, 0, "closed before");
}

Test(protocol, the_urls_parts_are_decoded)
{
    const char *url =
        formatted("AMQP://us%%40er:p%%3Fss@127.0.0.1:%u/a%%2Fb?exchange=x%%20y", script_listen());
    producer = open_rabbitmq(RABBITMQ(.url = url));
    send_range(producer, "orders", 0, 1);
    script_accept();
    script_log_in("a/b", "|us@er|p?ss", AKL_AMQP_FRAME_MAX);
    const amqp_basic_publish_t *publish = script_expect(AMQP_BASIC_PUBLISH_METHOD);
    cr_expect(bytes_are((ackline_bytes){publish->exchange.bytes, publish->exchange.len}, "x y"));
    cr_expect(publish->mandatory);
}

/* Who is blamed when the broker closes the channel over a publish. */
#include "scene.h"

#include <poll.h>

#define FORBIDDEN_IN(key, exchange)                                                                \
    "ACCESS_REFUSED - access to topic '" key "' in exchange '" exchange "' in vhost '/' refused"
#define FORBIDDEN FORBIDDEN_IN("bad", "x")
#define OVERSIZED "PRECONDITION_FAILED - message size 3000 is larger than configured max size 2000"

TestSuite(refusals, .init = scene_begin, .fini = scene_end);

static void close_channel_for_good(uint16_t code, const char *text)
{
    script_say(AMQP_CHANNEL_CLOSE_METHOD,
               &(amqp_channel_close_t){code, amqp_cstring_bytes(text), 60, 40});
    script_expect(AMQP_CHANNEL_CLOSE_OK_METHOD);
}

static void close_channel(uint16_t code, const char *text)
{
    close_channel_for_good(code, text);
    script_open_channel();
}

static void expect_key(const char *key)
{
    const amqp_basic_publish_t *publish = script_expect(AMQP_BASIC_PUBLISH_METHOD);
    const amqp_bytes_t got = publish->routing_key;
    cr_assert(bytes_are((ackline_bytes){got.bytes, got.len}, key), "%.*s, not %s", (int)got.len,
              (const char *)got.bytes, key);
}

/* To the default exchange, where new keys have no trial, so that all are in flight together. */
static void publish_keys(ackline_rabbitmq_options options, const char *const *keys, uint32_t count)
{
    publish_to_script(options, 0);
    for (uint32_t i = 0; i < count; i++)
        send_range(producer, keys[i], i, i + 1);
    script_expect_publishes(count);
}

static ackline_status send_sized(size_t size, uint32_t token)
{
    static const char body[8192];
    return ackline_send(producer,
                        MESSAGE(.topic = ackline_text("t"), .body = {body, size}, .token = token));
}

static void expect_neighbour(uint32_t token, ackline_outcome outcome, int64_t code)
{
    expect_not_acked(token, outcome, ACKLINE_CAUSE_REJECTED, code, "another message");
    cr_expect(confirmation_of(token)->flags & ACKLINE_CONFIRMATION_ISOLATED);
}

Test(refusals, a_new_key_goes_alone_so_its_refusal_costs_no_other)
{
    static const char *const keys[] = {"a", "a", "bad", "a"};
    publish_to_script(RABBITMQ(.exchange = "x"), 0);
    for (uint32_t i = 0; i < 4; i++)
        send_range(producer, keys[i], i, i + 1);
    for (uint32_t tag = 1; tag <= 2; tag++) {
        expect_key("a");
        script_ack(tag, false);
    }
    expect_key("bad");
    close_channel(403, FORBIDDEN);
    expect_key("a");
    script_ack(1, false);
    flush();
    expect_not_acked(2, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, FORBIDDEN);
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 3);
}

Test(refusals, keys_that_never_repeat_are_pipelined_after_the_allowance)
{
    publish_to_script(RABBITMQ(.exchange = "x"), 0);
    for (uint32_t i = 0; i < 1000; i++)
        send_range(producer, formatted("k%u", i), i, i + 1);
    for (uint32_t tag = 1; tag <= 256; tag++) {
        script_expect_publishes(1);
        script_ack(tag, false);
    }
    script_expect_publishes(1000 - 256);
    script_ack(0, true);
    flush();
    expect_acked(0, 1000);
}

static void expect_new_keys_to_go_in_time(ackline_rabbitmq_options options, ackline_message message)
{
    options.exchange = "x";
    dial_as_given(options);
    answer_the_call();
    for (message.token = 0; message.token < 200; message.token++) {
        message.topic = ackline_text(formatted("k%u", (unsigned)message.token));
        ASSERT_OK(ackline_send(producer, &message));
    }
    script_expect_publishes(1);
    pass_time(SECOND_NS / 2);
    script_expect_publishes(199);
    script_ack(0, true);
    flush();
    expect_acked(0, 200);
}

Test(refusals, trials_of_keys_do_not_use_up_a_delivery_timeout)
{
    expect_new_keys_to_go_in_time(RABBITMQ(.delivery_timeout_ns = SECOND_NS),
                                  (ackline_message)ACKLINE_MESSAGE());
}

Test(refusals, trials_of_keys_do_not_use_up_a_messages_timeout)
{
    expect_new_keys_to_go_in_time(RABBITMQ(),
                                  (ackline_message)ACKLINE_MESSAGE(.timeout_ns = SECOND_NS));
}

Test(refusals, trials_of_keys_do_not_use_up_a_confirm_timeout)
{
    expect_new_keys_to_go_in_time(
        RABBITMQ(), (ackline_message)ACKLINE_MESSAGE(.confirm_timeout_ns = SECOND_NS));
}

/* The right may have been taken away between the two, so the first may be in its queue. */
Test(refusals, what_follows_the_newest_with_the_named_key_goes_again_before_the_ring)
{
    static const char *const keys[] = {"a", "bad", "b", "bad", "c", "d"};
    publish_keys(RABBITMQ(), keys, 6);
    close_channel_for_good(403, FORBIDDEN_IN("bad", "amq.default"));
    send_range(producer, "e", 6, 7);
    script_open_channel();
    expect_key("c");
    expect_key("d");
    expect_key("e");
    script_ack(3, true);
    flush();
    expect_neighbour(0, ACKLINE_UNKNOWN, 403);
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DENIED, 403, "'bad'");
    expect_neighbour(2, ACKLINE_UNKNOWN, 403);
    expect_not_acked(3, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "'bad'");
    expect_acked(4, 7);
    for (uint32_t i = 0; i < 6; i++)
        cr_expect_eq(is_tripped(producer, keys[i]), i == 1 || i == 3);
    cr_expect_eq(health_changes(ACKLINE_HEALTH_CONNECTING), 0);
}

Test(refusals, a_second_refusal_and_a_new_connection_keep_the_order)
{
    publish_keys(RABBITMQ(), (const char *[]){"bad", "worse", "a", "b"}, 4);
    close_channel(403, FORBIDDEN_IN("bad", "amq.default"));
    script_expect_publishes(3);
    close_channel_for_good(403, FORBIDDEN_IN("worse", "amq.default"));
    answer_the_call();
    expect_key("a");
    expect_key("b");
    script_ack(2, true);
    flush();
    cr_expect_eq(outcome_count(ACKLINE_FAILED), 2);
    expect_acked(2, 4);
}

static void discard_one(void)
{
    publish_keys(RABBITMQ(), (const char *[]){"bad", "a"}, 2);
    close_channel_for_good(403, FORBIDDEN_IN("bad", "amq.default"));
}

Test(refusals, one_that_waits_to_go_again_fails_for_certain_at_its_deadline)
{
    discard_one();
    pass_time(2 * GUARD_NS);
    flush();
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_TIMED_OUT, 0, "not sent in time");
}

Test(refusals, one_that_waits_to_go_again_fails_for_certain_at_close)
{
    discard_one();
    ASSERT_STATUS(ackline_producer_close(producer, 0), ACKLINE_TIMEOUT);
    await_confirmations(2);
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_CLOSED, 0, "before it was sent");
}

static bool fails_unsent(uint32_t token, struct pollfd *broker)
{
    send_range(producer, "bad", token, token + 1);
    AWAIT(confirmation_count() > token || poll(broker, 1, 0) == 1);
    return confirmation_count() > token;
}

Test(refusals, a_forbidden_key_is_tried_again)
{
    dial(RABBITMQ(.exchange = "x", .heartbeat_ns = ACKLINE_FOREVER));
    struct pollfd broker = {.fd = script_accept(), .events = POLLIN};
    script_log_in("/", "|guest|guest", AKL_AMQP_FRAME_MAX);
    send_range(producer, "bad", 0, 1);
    script_expect_publishes(1);
    close_channel(403, FORBIDDEN);
    flush();
    uint32_t token = 1;
    AWAIT(!fails_unsent(token++, &broker));
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_acked(token - 1, token);
}

Test(refusals, a_small_limit_is_learnt_too_and_is_forgotten_with_the_connection)
{
    publish_to_script(RABBITMQ(), 0);
    const size_t sizes[] = {2000, 3000, 10, 2001};
    for (uint32_t i = 0; i < 4; i++)
        ASSERT_OK(send_sized(sizes[i], i));
    script_expect_publishes(4);
    close_channel(406, OVERSIZED);
    script_expect_publishes(1);
    script_ack(1, false);
    flush();
    expect_neighbour(0, ACKLINE_UNKNOWN, 406);
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 406, OVERSIZED);
    expect_acked(2, 3);
    expect_not_acked(3, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 406, OVERSIZED);
    cr_expect_not(is_tripped(producer, "t"));
    ASSERT_STATUS(send_sized(2001, 4), ACKLINE_TOO_LARGE);

    answer_the_call();
    ASSERT_OK(send_sized(2001, 4));
}

Test(refusals, a_stalled_queue_holds_up_a_trial_and_those_behind_it_only_for_a_while)
{
    publish_to_script(RABBITMQ(), 2);
    script_ack(2, false);
    ASSERT_OK(send_sized(8192, 2));
    send_range(producer, "orders", 3, 4);
    script_expect_publishes(2);
    script_ack(4, false);
    await_confirmations(2);
    expect_acked(3, 4);
}

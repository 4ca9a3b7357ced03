/* Who is blamed when the broker closes the channel over a publish. */
#include "scene.h"

#include <poll.h>

#define FORBIDDEN "ACCESS_REFUSED - access to topic 'bad' in exchange 'x' in vhost '/' refused"
#define OVERSIZED "PRECONDITION_FAILED - message size 3000 is larger than configured max size 2000"

TestSuite(refusals, .init = scene_begin, .fini = scene_end);

static void close_channel(uint16_t code, const char *text)
{
    script_say(AMQP_CHANNEL_CLOSE_METHOD,
               &(amqp_channel_close_t){code, amqp_cstring_bytes(text), 60, 40});
    script_expect(AMQP_CHANNEL_CLOSE_OK_METHOD);
    script_open_channel();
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

/* The right may have been taken away between the two, so the first may be in its queue. */
Test(refusals, only_the_newest_with_the_named_key_and_those_after_it_fail_for_certain)
{
    static const char *const keys[] = {"a", "bad", "b", "bad", "c"};
    publish_to_script(RABBITMQ(.exchange = "x"), 0);
    for (uint32_t i = 0; i < 5; i++)
        send_range(producer, keys[i], i, i + 1);
    script_expect_publishes(5);
    close_channel(403, FORBIDDEN);
    flush();
    expect_neighbour(0, ACKLINE_UNKNOWN, 403);
    expect_not_acked(1, ACKLINE_UNKNOWN, ACKLINE_CAUSE_DENIED, 403, FORBIDDEN);
    expect_neighbour(2, ACKLINE_UNKNOWN, 403);
    expect_not_acked(3, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, FORBIDDEN);
    expect_neighbour(4, ACKLINE_FAILED, 403);
    for (uint32_t i = 0; i < 5; i++)
        cr_expect_eq(is_tripped(producer, keys[i]), i % 2);
    cr_expect_eq(health_changes(ACKLINE_HEALTH_CONNECTING), 0);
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
    flush();
    expect_neighbour(0, ACKLINE_UNKNOWN, 406);
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 406, OVERSIZED);
    expect_neighbour(2, ACKLINE_FAILED, 406);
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

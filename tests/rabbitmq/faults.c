/* A real server that dies, freezes or runs out of memory. These tests must run one at a time. */
#include "traffic.h"

static void end(void)
{
    broker_command("resume");
    stage_end();
}

TestSuite(faults, .init = stage_begin, .fini = end);

static void expect_others_flow_and_close_returns(ackline_producer *stuck, uint32_t accepted)
{
    ackline_producer *other;
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, NULL, &other));
    send_range(other, "orders", accepted, accepted + 1);
    ASSERT_OK(ackline_producer_close(other, GUARD_NS));
    expect_acked(accepted, accepted + 1);

    ASSERT_STATUS(ackline_producer_close(stuck, BRIEF_NS), ACKLINE_TIMEOUT);
    await_confirmations(accepted + 1);
    for (uint32_t token = 1; token < accepted; token++)
        REQUIRE(confirmation_of(token)->cause == ACKLINE_CAUSE_CLOSED);
    cr_expect_eq(confirmation_of(accepted - 1)->outcome, ACKLINE_FAILED);
}

Test(faults, a_frozen_broker_fills_only_its_own_producer_and_close_returns)
{
    const char *queue = make_queue(CLASSIC);
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = formatted("amqps://localhost:%s", broker_setting("TLS_PORT")),
                               .tls_ca_file = broker_file("ca.pem")));
    send_until_acked(producer, queue, 0);
    broker_command("pause");
    expect_others_flow_and_close_returns(producer, send_until_full(producer, queue, 1));
    cr_expect_eq(confirmation_of(1)->outcome, ACKLINE_UNKNOWN);
}

Test(faults, a_memory_alarm_holds_messages_back_and_they_flow_when_it_clears)
{
    const char *queue = make_queue(CLASSIC);
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    send_until_acked(producer, queue, 0);
    broker_command("ctl", "set_vm_memory_high_watermark", "0");
    const uint32_t accepted = send_until_full(producer, queue, 1);
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "blocked publishing: low on memory") == 1);
    AWAIT(health_state(producer) == ACKLINE_HEALTH_BLOCKED);
    broker_command("ctl", "set_vm_memory_high_watermark", "0.4");
    flush();
    expect_acked(0, accepted);
    cr_expect_eq(drain_queue(queue, NULL, NULL), accepted);
}

Test(faults, after_kill_9_mid_stream_every_acked_message_is_in_its_queue)
{
    traffic stream = {.queues = {make_queue(CLASSIC), make_queue(QUORUM)}};
    broker_disconnect();
    broker_command("sync");
    const ackline_producer_options small = ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 256 * 1024);
    ASSERT_OK(fixture.open(engine, &small, &stream.producer));

    const pthread_t sender = thread_start(keep_sending, &stream);
    await_confirmations(3000);
    broker_command("kill");
    stream.should_stop = true;
    thread_join(sender);
    broker_command("start");
    flush();
    const uint32_t sent = send_until_acked(stream.producer, stream.queues[0], stream.sent);
    cr_assert_eq(confirmation_count(), sent);
    cr_assert_gt(outcome_count(ACKLINE_UNKNOWN), 0, "the kill missed the stream");

    expect_outcomes_match_queues(&stream, sent);
}

static void tell_queue(const char *queue, const char *verb)
{
    broker_command("ctl", "eval",
                   formatted("{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<\"/\">>, queue, "
                             "<<\"%s\">>)), ok = sys:%s(amqqueue:get_pid(Q)).",
                             queue, verb));
}

/* Far more than the broker's flow control lets a connection send to a queue that takes none. */
Test(faults, a_stalled_queue_that_keeps_getting_messages_holds_up_no_other)
{
    const char *stalled = make_queue(CLASSIC), *healthy = make_queue(CLASSIC);
    tell_queue(stalled, "suspend");
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    for (uint32_t i = 0; i < 10000; i++)
        send_range(producer, i % 2 ? healthy : stalled, i, i + 1);
    AWAIT(outcome_count(ACKLINE_ACKED) == 5000);
    cr_expect(is_tripped(producer, stalled));
    cr_expect_not(is_tripped(producer, healthy));

    tell_queue(stalled, "resume");
    flush();
    cr_expect_eq(outcome_count(ACKLINE_UNKNOWN), 0);
    cr_expect_eq(drain_queue(stalled, NULL, NULL), outcome_count(ACKLINE_ACKED) - 5000);
}

Test(faults, a_stalled_queue_holds_up_no_message_to_another)
{
    const char *stalled = make_queue(CLASSIC), *healthy = make_queue(CLASSIC);
    tell_queue(stalled, "suspend");
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    send_range(producer, stalled, 0, 1);
    send_range(producer, healthy, 1, 10000);
    await_confirmations(9999);
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 9999);
    cr_expect_str_eq(confirmation_at(9998)->topic, healthy);

    tell_queue(stalled, "resume");
    flush();
    expect_acked(0, 1);
}

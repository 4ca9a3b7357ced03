/* A real server that dies, freezes or runs out of memory. These tests must run one at a time. */
#include "producers.h"

#include <stdlib.h>

#define MOST_MESSAGES 200000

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
    broker_command("ctl", "set_vm_memory_high_watermark", "0.4");
    flush();
    expect_acked(0, accepted);
    cr_expect_eq(drain_queue(queue, NULL, NULL), accepted);
}

typedef struct traffic {
    ackline_producer *producer;
    const char *queues[2];
    _Atomic bool should_stop;
    uint32_t sent;
} traffic;

static void *keep_sending(void *argument)
{
    traffic *self = argument;
    while (!self->should_stop && self->sent < MOST_MESSAGES)
        if (send_numbered(self->producer, self->queues[self->sent % 2], self->sent, BRIEF_NS) ==
            ACKLINE_OK)
            self->sent++;
    return NULL;
}

static void count_copy(const amqp_message_t *message, size_t index, void *copies)
{
    (void)index;
    const char *id = formatted("%.*s", (int)message->body.len, (char *)message->body.bytes);
    const unsigned long token = strtoul(id + strlen("m-"), NULL, 10);
    REQUIRE(token <= MOST_MESSAGES);
    ((uint8_t *)copies)[token]++;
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

    static uint8_t copies[MOST_MESSAGES + 1];
    drain_queue(stream.queues[0], count_copy, copies);
    drain_queue(stream.queues[1], count_copy, copies);
    for (uint32_t i = 0; i < sent; i++) {
        const recorded_confirmation *confirmation = confirmation_at(i);
        const int found = copies[confirmation->token];
        if (confirmation->outcome == ACKLINE_UNKNOWN
                ? found > 1
                : found != (confirmation->outcome == ACKLINE_ACKED))
            cr_assert_fail("%s is %s, and is queued %d times", confirmation->id,
                           ackline_outcome_text(confirmation->outcome), found);
    }
}

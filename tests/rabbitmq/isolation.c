/* What one message that a real server refuses costs the others. */
#include "producers.h"

#include <stdio.h>
#include <stdlib.h>

#define LIMIT (4 << 20) /* the server's max_message_size */

TestSuite(isolation, .init = stage_begin, .fini = stage_end);

static ackline_status send_sized(ackline_producer *producer, const char *topic, size_t size,
                                 uint32_t token)
{
    static char body[LIMIT + 1];
    return ackline_send_wait(
        producer, MESSAGE(.topic = ackline_text(topic), .body = {body, size}, .token = token),
        GUARD_NS);
}

Test(isolation, a_message_over_the_limit_fails_alone_and_its_like_are_refused_at_the_call)
{
    const char *queue = make_queue(CLASSIC);
    const ackline_producer_options roomy =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 16 << 20, .max_message_bytes = 6 << 20);
    ackline_producer *producer;
    ASSERT_OK(fixture.open(engine, &roomy, &producer));
    send_range(producer, queue, 0, 500);
    ASSERT_OK(send_sized(producer, queue, LIMIT + 1, 500));
    send_range(producer, queue, 501, 1000);
    flush();
    expect_not_acked(500, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 406, "message size");
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 999);
    cr_expect_not(is_tripped(producer, queue));

    ASSERT_STATUS(send_sized(producer, queue, LIMIT + 1, 0), ACKLINE_TOO_LARGE);
    ASSERT_CONTAINS(ackline_last_error(), "max_message_size is 4194304");
    ASSERT_OK(send_sized(producer, queue, LIMIT, 1000));
    flush();
    expect_acked(1000, 1001);
    cr_expect_eq(drain_queue(queue, NULL, NULL), 1000);
}

static void expect_key_to_trip_alone(const char *forbidden)
{
    const char *queue = make_queue(CLASSIC), *before = unique_name(), *after = unique_name();
    char keys[2][64];
    snprintf(keys[0], sizeof *keys, "open.%s", before);
    snprintf(keys[1], sizeof *keys, "open.%s", after);
    bind_queue(queue, "amq.topic", keys[0], NULL);
    bind_queue(queue, "amq.topic", keys[1], NULL);
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.username = "limited", .exchange = "amq.topic"));
    send_range(producer, keys[0], 0, 50);
    send_range(producer, forbidden, 50, 51);
    send_range(producer, keys[1], 51, 100);
    flush();
    expect_not_acked(50, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "access to topic");
    expect_acked(51, 100);
    cr_expect(is_tripped(producer, forbidden));
    cr_expect_not(is_tripped(producer, keys[0]) || is_tripped(producer, keys[1]));

    for (uint32_t i = 100; i < 1100; i++)
        send_range(producer, i % 10 ? keys[i % 2] : forbidden, i, i + 1);
    flush();
    for (uint32_t i = 100; i < 1100; i += 10) {
        expect_not_acked(i, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "access to topic");
        expect_acked(i + 1, i + 10);
    }
}

Test(isolation, a_forbidden_key_trips_alone_and_then_costs_nothing)
{
    expect_key_to_trip_alone("secret");
}

Test(isolation, so_does_one_with_quotes_and_accents)
{
    expect_key_to_trip_alone("l'\xC3\xA9t\xC3\xA9.\xE2\x82\xAC");
}

Test(isolation, so_does_one_too_long_for_the_brokers_text)
{
    static char key[256];
    memset(key, 'k', sizeof key - 1);
    expect_key_to_trip_alone(key);
}

static void expect_rising(const amqp_message_t *message, size_t index, void *last)
{
    const char *body = formatted("%.*s", (int)message->body.len, (char *)message->body.bytes);
    const unsigned long token = strtoul(body + strlen("m-"), NULL, 10);
    REQUIRE(!index || token > *(unsigned long *)last);
    *(unsigned long *)last = token;
}

/* So many keys use up the allowance for trials, and the forbidden one goes among others. */
Test(isolation, what_the_broker_discarded_arrives_once_and_in_order)
{
    const char *queue = make_queue(CLASSIC);
    bind_queue(queue, "amq.topic", formatted("open.%s.*", queue), NULL);
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.flags = ACKLINE_RABBITMQ_TRANSIENT, .username = "limited",
                               .exchange = "amq.topic"));
    for (uint32_t i = 0; i < 3000; i++)
        send_range(producer, i == 300 ? "secret" : formatted("open.%s.%u", queue, i), i, i + 1);
    flush();
    expect_not_acked(300, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "access to topic");
    cr_expect_eq(outcome_count(ACKLINE_FAILED), 1);
    expect_acked(301, 3000);
    cr_expect_geq(drain_queue(queue, expect_rising, &(unsigned long){0}),
                  outcome_count(ACKLINE_ACKED));
}

Test(isolation, a_messages_own_exchange_is_used_and_a_bad_one_fails_alone)
{
    const char *queue = make_queue(CLASSIC), *other = make_queue(CLASSIC), *fanout = unique_name();
    make_exchange(fanout, "fanout");
    bind_queue(other, fanout, "", NULL);
    const char *exchanges[] = {fanout,       "absent",   "amq.rabbitmq.trace",
                               "amq.direct", "\xFF\xFE", ""};
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    for (uint32_t i = 0; i < 600; i++) {
        const ackline_header header = {ackline_text("amqp.exchange"),
                                       ackline_text(exchanges[i % 6])};
        ASSERT_OK(
            ackline_send(producer, MESSAGE(.topic = ackline_text(i % 6 == 3 ? "x" : queue),
                                           .headers = &header, .header_count = 1, .token = i)));
    }
    flush();
    for (uint32_t i = 0; i < 600; i += 6) {
        expect_not_acked(i + 1, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 404, "'absent'");
        expect_not_acked(i + 2, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 403, "internal");
        expect_not_acked(i + 3, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "'amq.direct'");
        cr_assert_eq(confirmation_of(i + 4)->outcome, ACKLINE_FAILED, "%s",
                     confirmation_of(i + 4)->reason);
    }
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 200);
    cr_expect_not(is_tripped(producer, queue));
    cr_expect_eq(drain_queue(queue, NULL, NULL), 100);
    cr_expect_eq(drain_queue(other, NULL, NULL), 100);
}

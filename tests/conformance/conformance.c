/* What every transport promises. */
#include "stage.h"

TestSuite(conformance, .init = stage_begin, .fini = stage_end);

enum {
    MANY = 500
};

static received_message received[MANY];

static ackline_producer *open_producer(ackline_producer_options options)
{
    ackline_producer *producer;
    ASSERT_OK(fixture.open(engine, &options, &producer));
    return producer;
}

static ackline_producer *open_default_producer(void)
{
    return open_producer((ackline_producer_options)ACKLINE_PRODUCER_OPTIONS());
}

static void send_and_read_back(ackline_message message)
{
    const char *topic = fixture.accepting_topic();
    ackline_producer *producer =
        open_producer((ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.topic = topic));
    ASSERT_OK(ackline_send(producer, &message));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_assert_eq(confirmation_at(0)->outcome, ACKLINE_ACKED, "%s", confirmation_at(0)->reason);
    REQUIRE(strcmp(confirmation_at(0)->topic, topic) == 0);
    REQUIRE(fixture.read(topic, received, MANY) == 1);
}

static void close_and_expect_many_in_order(ackline_producer_options options)
{
    const char *topic = fixture.accepting_topic();
    ackline_producer *producer = open_producer(options);
    for (uint32_t i = 0; i < MANY; i++)
        REQUIRE(send_numbered(producer, topic, i, GUARD_NS) == ACKLINE_OK);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));

    cr_assert_eq(outcome_count(ACKLINE_ACKED), MANY);
    cr_assert_eq(fixture.read(topic, received, MANY), MANY);
    for (uint32_t i = 0; i < MANY; i++)
        REQUIRE(strcmp(received[i].id, confirmation_of_numbered(topic, i)->id) == 0);
}

Test(conformance, id_key_header_context_and_binary_body_reach_a_consumer)
{
    static const char traceparent[] = "00-0123456789abcdef0123456789abcdef-fedcba9876543210-01";
    unsigned char body[512];
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = (unsigned char)i;
    const ackline_header header = {ackline_text(CONFORMANCE_HEADER), ackline_text("north")};
    ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("order-7"), .key = ackline_text("customer-3"),
                        .body = {body, sizeof body}, .headers = &header, .header_count = 1);
    ASSERT_OK(ackline_traceparent_parse(ackline_text(traceparent), &message.parent));

    send_and_read_back(message);

    cr_expect_str_eq(received->id, "order-7");
    cr_expect_str_eq(received->key, fixture.carries_keys ? "customer-3" : "");
    cr_expect_str_eq(received->header, "north");
    cr_expect_str_eq(received->traceparent, traceparent);
    cr_expect(received->body_size == sizeof body && memcmp(received->body, body, sizeof body) == 0);
}

Test(conformance, an_empty_message_arrives_with_nothing_added)
{
    send_and_read_back((ackline_message)ACKLINE_MESSAGE());
    cr_expect(!*received->id && !*received->key && !*received->traceparent && !received->body_size);
}

Test(conformance, close_delivers_every_message_once_and_in_order)
{
    close_and_expect_many_in_order((ackline_producer_options)ACKLINE_PRODUCER_OPTIONS());
}

Test(conformance, a_small_ring_and_few_in_flight_lose_nothing)
{
    close_and_expect_many_in_order((
        ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 4096, .max_in_flight = 16));
}

Test(conformance, only_refused_messages_fail_and_only_their_topic_trips)
{
    const char *topics[] = {fixture.accepting_topic(), fixture.refusing_topic()};
    ackline_producer *producer =
        open_producer((ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.topic = topics[0]));
    for (uint32_t i = 0; i < 20; i++)
        ASSERT_OK(send_numbered(producer, topics[i % 2], i, 0));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    for (uint32_t i = 0; i < 20; i++) {
        const recorded_confirmation *confirmation = confirmation_of_numbered(topics[i % 2], i);
        const bool refused = i % 2;
        cr_assert_eq(confirmation->outcome, refused ? ACKLINE_FAILED : ACKLINE_ACKED);
        REQUIRE((confirmation->cause != ACKLINE_CAUSE_NONE) == refused);
        REQUIRE((*confirmation->reason != '\0') == refused);
    }
    ackline_breaker *breaker = ackline_producer_breaker(producer);
    cr_expect_eq(ackline_breaker_trips(breaker, ackline_text(topics[0])), 0);
    cr_expect_eq(ackline_breaker_trips(breaker, ackline_text(topics[1])), 10);
    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, "m-19"), 1);
    cr_expect_eq(fixture.read(topics[0], received, MANY), 10);
}

Test(conformance, a_producer_closes_whether_or_not_it_ever_started)
{
    ASSERT_OK(ackline_producer_close(open_default_producer(), GUARD_NS));
    ackline_producer *started = open_default_producer();
    ASSERT_OK(ackline_engine_start(engine));
    ASSERT_OK(ackline_producer_close(started, GUARD_NS));
    ASSERT_STATUS(send_numbered(started, "late", 0, 0), ACKLINE_CLOSED);
    cr_expect_eq(confirmation_count(), 0);
}

/* What a reader gets, and in what order. */
#include <stdio.h>

#include "fixture.h"

TestSuite(delivery, .fini = tear_down);

Test(delivery, a_reader_gets_every_field)
{
    set_up_plain();
    const ackline_header headers[] = {{ackline_text("colour"), ackline_text("red")},
                                      {ackline_text("empty"), {0}}};
    const ackline_message sent =
        ACKLINE_MESSAGE(.id = ackline_text("id-1"), .topic = ackline_text("orders"),
                        .key = ackline_text("key"), .body = {"a\0b", 3}, .headers = headers,
                        .header_count = COUNT_OF(headers), .token = 7,
                        .parent = {.trace_id = {1}, .span_id = {2}, .flags = 1});
    ASSERT_OK(ackline_send(producer, &sent));

    const ackline_message *got;
    ASSERT_OK(ackline_bus_receive(bus, sent.topic, ACKLINE_FOREVER, &got));
    /* The copy must not lean on the ring, or on the bus. */
    ackline_engine_destroy(engine);
    ackline_bus_destroy(bus);
    engine = NULL;
    bus = NULL;

    cr_expect(bytes_are(got->id, "id-1"));
    cr_expect(bytes_are(got->topic, "orders"));
    cr_expect(bytes_are(got->key, "key"));
    cr_expect(got->body.size == 3 && memcmp(got->body.data, "a\0b", 3) == 0);
    cr_assert_eq(got->header_count, 2);
    cr_expect(bytes_are(got->headers[0].name, "colour") && bytes_are(got->headers[0].value, "red"));
    cr_expect(bytes_are(got->headers[1].name, "empty") && bytes_are(got->headers[1].value, ""));
    cr_expect(same_context(got->parent, sent.parent));
    cr_expect_eq(got->token, 7);
    cr_expect_eq(confirmation_of(7)->outcome, ACKLINE_ACKED);
    ackline_bus_release(got);
}

Test(delivery, each_topic_keeps_its_own_order)
{
    /* Enough that many share a bucket. */
    enum {
        TOPICS = 3000,
        EACH = 3
    };
    char topic[16];
    set_up_plain();
    for (unsigned i = 0; i < TOPICS * EACH; i++) {
        snprintf(topic, sizeof topic, "t%u", i % TOPICS);
        send_to(topic, i + 1);
    }
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    for (unsigned t = 0; t < TOPICS; t++) {
        snprintf(topic, sizeof topic, "t%u", t);
        for (unsigned i = 0; i < EACH; i++)
            REQUIRE(next_token(topic, 0) == i * TOPICS + t + 1);
        REQUIRE(next_token(topic, 0) == 0);
    }
    cr_expect_eq(outcome_count(ACKLINE_ACKED), TOPICS * EACH);
}

Test(delivery, the_longest_topic_works)
{
    char topic[ACKLINE_MAX_TOPIC_BYTES + 1] = {0};
    memset(topic, 'x', ACKLINE_MAX_TOPIC_BYTES);
    set_up_plain();
    send_to(topic, 1);
    cr_expect_eq(next_token(topic, GUARD_NS), 1);
}

static bool is_odd(const ackline_message *message, void *user)
{
    (void)user;
    return message->token % 2;
}

Test(delivery, an_injected_failure_never_reaches_the_bus)
{
    set_up((ackline_bus_options){0}, (ackline_memory_options){.should_fail = is_odd});
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_FAILED);
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_ACKED);
    cr_expect_eq(next_token("t", 0), 2);
    cr_expect_eq(next_token("t", 0), 0);
}

enum {
    WRITERS = 4,
    ROUNDS = 200
};

static void write_first_together(uint32_t writer, void *round_start)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        char topic[16];
        snprintf(topic, sizeof topic, "fresh%u", round);
        latch_meet(round_start, WRITERS);
        send_to(topic, round * WRITERS + writer + 1);
    }
}

Test(delivery, racing_first_writes_make_one_queue_and_lose_nothing)
{
    /* Inline, so that the writers themselves meet in the bus, with no pump to put them in line. */
    set_up((ackline_bus_options){0}, (ackline_memory_options){.flags = ACKLINE_MEMORY_INLINE});
    const int64_t before = bus_memory.live;
    latch round_start = {0};
    run_together(WRITERS, write_first_together, &round_start);
    cr_expect_eq(bus_memory.live - before, ROUNDS * (WRITERS + 1), "messages, and a queue a round");

    for (unsigned round = 0; round < ROUNDS; round++) {
        char topic[16];
        snprintf(topic, sizeof topic, "fresh%u", round);
        unsigned writers_seen = 0;
        for (unsigned i = 0; i < WRITERS; i++) {
            const uint64_t writer = next_token(topic, 0) - 1 - round * WRITERS;
            REQUIRE(writer < WRITERS);
            writers_seen |= 1u << writer;
        }
        REQUIRE(writers_seen == (1u << WRITERS) - 1);
        REQUIRE(next_token(topic, 0) == 0);
    }
    cr_expect_eq(outcome_count(ACKLINE_ACKED), ROUNDS * WRITERS);
}

/* What a message becomes on a healthy cluster, and which messages are refused at the call. */
#include "cluster.h"

TestSuite(records, .init = stage_begin, .fini = stage_end);

static ackline_status send_message(ackline_producer *producer, ackline_message message)
{
    if (!message.topic.size)
        message.topic = ackline_text("orders");
    return ackline_send(producer, &message);
}

#define SEND(producer, ...) send_message(producer, (ackline_message)ACKLINE_MESSAGE(__VA_ARGS__))

Test(records, a_confirmation_has_the_partition_and_offset_that_a_consumer_sees)
{
    REQUIRE(!rd_kafka_mock_topic_create(cluster, "wide", 4, 1));
    ackline_producer *producer = OPEN_PRODUCER();
    for (uint32_t i = 0; i < 12; i++) {
        const char body = (char)('a' + i);
        ASSERT_OK(SEND(producer, .topic = ackline_text("wide"), .body = {&body, 1}, .token = i,
                       .flags = ACKLINE_MESSAGE_PARTITION, .partition = i % 4));
    }
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    const char *seen = KCAT_TEXT("wide", "<%s %p %o>");
    for (uint32_t i = 0; i < 12; i++) {
        const recorded_confirmation *confirmation = confirmation_of(i);
        cr_assert_eq(confirmation->flags, ACKLINE_CONFIRMATION_OFFSET);
        cr_assert(confirmation->partition == i % 4 && confirmation->offset == i / 4);
        char record[32];
        snprintf(record, sizeof record, "<%c %u %u>", 'a' + i, i % 4, i / 4);
        ASSERT_CONTAINS(seen, record);
    }
}

Test(records, a_key_goes_to_the_partition_that_javas_client_picks)
{
    /* Kafka's murmur2 of "foobar" is -790332482, and of "abc" 479470107. */
    REQUIRE(!rd_kafka_mock_topic_create(cluster, "wide", 100, 1));
    ackline_producer *producer = OPEN_PRODUCER();
    ASSERT_OK(SEND(producer, .topic = ackline_text("wide"), .key = ackline_text("foobar")));
    ASSERT_OK(
        SEND(producer, .topic = ackline_text("wide"), .key = ackline_text("abc"), .token = 1));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->partition, (-790332482 & INT32_MAX) % 100);
    cr_expect_eq(confirmation_of(1)->partition, 479470107 % 100);
}

Test(records, an_empty_key_is_null_and_an_empty_body_is_not)
{
    ASSERT_OK(SEND(OPEN_PRODUCER(), .key = ackline_text("")));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_str_eq(KCAT_TEXT("orders", "%K %S [%h]"), "-1 0 []");
}

Test(records, headers_keep_their_order_after_an_id_header_of_any_name)
{
    const ackline_header headers[] = {{ackline_text("via"), ackline_text("b")},
                                      {ackline_text("MessageId"), {NULL, 0}},
                                      {ackline_text("via"), ackline_text("a")}};
    ASSERT_OK(SEND(OPEN_PRODUCER(.id_header = "ce_id"), .id = ackline_text("7"), .headers = headers,
                   .header_count = COUNT_OF(headers)));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_str_eq(KCAT_TEXT("orders", "%h"), "ce_id=7,via=b,MessageId=,via=a");
}

Test(records, a_tombstone_has_a_null_value_and_a_timestamp_is_kept)
{
    ASSERT_OK(SEND(OPEN_PRODUCER(), .key = ackline_text("k"), .flags = ACKLINE_MESSAGE_TOMBSTONE,
                   .timestamp_unix_ns = UINT64_C(1700000000123456789)));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_str_eq(KCAT_TEXT("orders", "%k %S %T"), "k -1 1700000000123");
}

#define TRACEPARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

Test(records, headers_stand_in_for_a_missing_id_and_parent_and_none_goes_twice)
{
    const ackline_header headers[] = {{ackline_text("tracestate"), ackline_text("a=1")},
                                      {ackline_text("traceparent"), ackline_text(TRACEPARENT)},
                                      {ackline_text("MessageId"), ackline_text("theirs")},
                                      {ackline_text("baggage"), ackline_text("b=2")}};
    ackline_producer *producer = OPEN_PRODUCER();
    ASSERT_OK(SEND(producer, .headers = headers, .header_count = COUNT_OF(headers)));
    ASSERT_OK(SEND(producer, .headers = headers, .header_count = COUNT_OF(headers),
                   .id = ackline_text("ours"), .parent = {.trace_id = {1}, .span_id = {2}}));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_str_eq(KCAT_TEXT("orders", "%h\n"),
                     "MessageId=theirs,traceparent=" TRACEPARENT ",tracestate=a=1,baggage=b=2\n"
                     "MessageId=ours,traceparent=00-01000000000000000000000000000000-"
                     "0200000000000000-00,tracestate=a=1,baggage=b=2\n");
}

Test(records, compressed_batches_read_back)
{
    static const char *const codecs[] = {"gzip", "snappy", "lz4", "zstd"};
    char body[4000];
    memset(body, 'x', sizeof body);
    for (size_t i = 0; i < COUNT_OF(codecs); i++)
        ASSERT_OK(SEND(OPEN_PRODUCER(PROPERTIES({"compression.type", codecs[i]})),
                       .body = {body, sizeof body}));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_str_eq(KCAT_TEXT("orders", "%S "), "4000 4000 4000 4000 ");
}

Test(records, what_kafka_could_never_take_is_refused_at_the_call)
{
    ackline_producer *producer = OPEN_PRODUCER();
    char long_topic[251] = "";
    memset(long_topic, 't', 250);
    const char *const topics[] = {".", "..", "a b", "a/b", "a@b", "caf\xc3\xa9", long_topic};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        ASSERT_STATUS(SEND(producer, .topic = ackline_text(topics[i])), ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), "Kafka topic");
    }
    ASSERT_STATUS(SEND(producer, .timestamp_unix_ns = 999999), ACKLINE_INVALID);
    ASSERT_STATUS(SEND(producer, .flags = ACKLINE_MESSAGE_PARTITION, .partition = -1),
                  ACKLINE_INVALID);
    ASSERT_STATUS(SEND(producer, .flags = ACKLINE_MESSAGE_PARTITION, .partition = INT64_C(1) << 32),
                  ACKLINE_INVALID);

    expect_ack(producer, long_topic + 1, 0);
    cr_expect_eq(confirmation_count(), 1);
}

Test(records, the_largest_message_that_the_call_accepts_is_delivered)
{
    static const char body[2000];
    ackline_producer *producer = OPEN_PRODUCER(PROPERTIES({"message.max.bytes", "2000"}));
    ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("large"), .key = {body, 200}, .body = {body, 2000},
                        .parent = {.trace_id = {1}, .span_id = {1}});
    ASSERT_STATUS(send_message(producer, message), ACKLINE_TOO_LARGE);
    ASSERT_CONTAINS(ackline_last_error(), "message.max.bytes is 2000");
    while (send_message(producer, message) == ACKLINE_TOO_LARGE)
        message.body.size--;

    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_ACKED);
    cr_expect_gt(message.body.size, 1600);
}

Test(records, a_body_that_librdkafkas_queue_could_never_hold_is_refused)
{
    static const char body[1025];
    ackline_producer *producer = OPEN_PRODUCER(PROPERTIES({"queue.buffering.max.kbytes", "1"}));
    ASSERT_STATUS(SEND(producer, .body = {body, 1025}), ACKLINE_TOO_LARGE);
    ASSERT_OK(SEND(producer, .body = {body, 1024}));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_ACKED);
}

Test(records, a_full_librdkafka_queue_is_back_pressure_and_not_a_failure)
{
    enum {
        COUNT = 10000
    };
    ackline_producer *producer = OPEN_PRODUCER(
        PROPERTIES({"queue.buffering.max.messages", "10"}, {"batch.num.messages", "10"}));
    for (uint32_t i = 0; i < COUNT; i++)
        REQUIRE(send_numbered(producer, "orders", i, GUARD_NS) == ACKLINE_OK);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    cr_assert_eq(outcome_count(ACKLINE_ACKED), COUNT);
    for (uint32_t i = 0; i < COUNT; i++)
        REQUIRE((uint64_t)confirmation_at(i)->offset == confirmation_at(i)->token);
    cr_expect_eq(ackline_breaker_trips(ackline_producer_breaker(producer), ackline_text("orders")),
                 0);
}

Test(records, more_topics_than_max_topics_lose_nothing)
{
    static const char *const topics[] = {"e", "dd", "c", "a", "bb"};
    ackline_producer *producer = OPEN_PRODUCER(.max_topics = 3);
    for (uint32_t i = 0; i < 7; i++)
        ASSERT_OK(send_numbered(producer, topics[i % COUNT_OF(topics)], i, 0));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    cr_expect_eq(outcome_count(ACKLINE_ACKED), 7);
    cr_expect_str_eq(KCAT_TEXT("bb", "%s"), "m-4");
    cr_expect_str_eq(KCAT_TEXT("c", "%s"), "m-2");
}

/* Queues, exchanges and returns on a real server. */
#include "producers.h"

#include <malloc.h>
#include <time.h>

TestSuite(routing, .init = stage_begin, .fini = stage_end);

static void expect_in_order(const amqp_message_t *message, size_t index, void *mode)
{
    REQUIRE(bytes_are((ackline_bytes){message->body.bytes, message->body.len},
                      formatted("m-%zu", index)));
    REQUIRE(message->properties.delivery_mode == *(int *)mode);
}

Test(routing, a_quorum_queue_gets_every_message_persistent_and_in_order)
{
    const char *queue = make_queue(QUORUM);
    send_range(open_rabbitmq(RABBITMQ(.max_unconfirmed = 100)), queue, 0, 2000);
    flush();
    cr_assert_eq(outcome_count(ACKLINE_ACKED), 2000);
    cr_expect_eq(drain_queue(queue, expect_in_order, &(int){AMQP_DELIVERY_PERSISTENT}), 2000);
}

Test(routing, persistent_and_mandatory_can_be_turned_off)
{
    const char *queue = make_queue(CLASSIC);
    ackline_producer *producer = open_rabbitmq(
        RABBITMQ(.flags = ACKLINE_RABBITMQ_TRANSIENT | ACKLINE_RABBITMQ_NOT_MANDATORY));
    send_range(producer, queue, 0, 1);
    send_range(producer, unique_name(), 1, 2);
    flush();
    expect_acked(0, 2);
    cr_expect_eq(drain_queue(queue, expect_in_order, &(int){AMQP_DELIVERY_NONPERSISTENT}), 1);
}

Test(routing, acks_nacks_and_returns_find_their_messages_when_ids_and_bodies_repeat)
{
    const char *topics[] = {make_queue(CLASSIC), unique_name(), make_queue(REJECTS_ALL),
                            make_queue(QUORUM)};
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    for (uint32_t i = 0; i < 400; i++)
        ASSERT_OK(ackline_send(producer, MESSAGE(.id = ackline_text(i < 200 ? "" : "again"),
                                                 .topic = ackline_text(topics[i % 4]),
                                                 .body = ackline_text("same"), .token = i)));
    flush();
    for (uint32_t i = 0; i < 400; i += 4) {
        expect_not_acked(i + 1, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
        expect_not_acked(i + 2, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, 0, "nacked");
    }
    cr_expect_eq(outcome_count(ACKLINE_ACKED), 200);
    cr_expect_eq(drain_queue(topics[0], NULL, NULL) + drain_queue(topics[3], NULL, NULL), 200);
}

Test(routing, a_nacked_message_is_unknown_since_another_queue_may_hold_it)
{
    const char *queue = make_queue(CLASSIC), *exchange = unique_name();
    make_exchange(exchange, "fanout");
    bind_queue(queue, exchange, "", NULL);
    bind_queue(make_queue(REJECTS_ALL), exchange, "", NULL);
    send_range(open_rabbitmq(RABBITMQ(.exchange = exchange)), "orders", 0, 20);
    flush();
    for (uint32_t i = 0; i < 20; i++)
        expect_not_acked(i, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED, 0, "nacked");
    /* The full queue's nack does not wait for the other queue. */
    size_t delivered = 0;
    AWAIT((delivered += drain_queue(queue, NULL, NULL)) == 20);
}

/* Debian has no delayed-message plug-in, but any exchange returns the header that it acts on. */
Test(routing, a_returned_message_that_asks_for_a_delay_is_unknown)
{
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    const ackline_header headers[] = {{ackline_text("x-delay"), ackline_text("5000")},
                                      {ackline_text("x-delayed"), ackline_text("5000")}};
    for (uint32_t i = 0; i < 2; i++)
        ASSERT_OK(
            ackline_send(producer, MESSAGE(.topic = ackline_text(unique_name()),
                                           .headers = &headers[i], .header_count = 1, .token = i)));
    flush();
    expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_UNROUTABLE, 312, "delayed");
    expect_not_acked(1, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "no queue");
}

Test(routing, a_direct_reply_that_arrives_is_not_failed)
{
    const char *address = listen_for_direct_reply();
    send_range(open_rabbitmq(RABBITMQ()), address, 0, 1);
    flush();
    await_direct_reply("m-0");
    /* RabbitMQ 4.2 acks it, and earlier versions return it first. */
    if (confirmation_of(0)->outcome != ACKLINE_ACKED)
        expect_not_acked(0, ACKLINE_UNKNOWN, ACKLINE_CAUSE_UNROUTABLE, 312, "reply-to");
}

Test(routing, a_headers_exchange_returns_messages_that_differ_only_in_a_header)
{
    const char *queue = make_queue(CLASSIC), *exchange = unique_name();
    make_exchange(exchange, "headers");
    bind_queue(queue, exchange, "", "north");
    ackline_producer *producer = open_rabbitmq(RABBITMQ(.exchange = exchange));
    for (uint32_t i = 0; i < 200; i++) {
        const ackline_header header = {ackline_text("tenant"),
                                       ackline_text(i % 2 ? "south" : "north")};
        ASSERT_OK(ackline_send(producer, MESSAGE(.topic = ackline_text("any"), .headers = &header,
                                                 .header_count = 1, .token = i)));
    }
    flush();
    for (uint32_t i = 0; i < 200; i++)
        REQUIRE(confirmation_of(i)->outcome == (i % 2 ? ACKLINE_FAILED : ACKLINE_ACKED));
}

static unsigned char large[5 << 20];

static void expect_large(const amqp_message_t *message, size_t index, void *sizes)
{
    REQUIRE(message->body.len == ((size_t *)sizes)[index]);
    REQUIRE(memcmp(message->body.bytes, large, message->body.len) == 0);
}

Test(routing, bodies_of_several_frames_arrive_whole_or_are_returned)
{
    for (size_t i = 0; i < 1000000; i++)
        large[i] = (unsigned char)(i % 251);
    size_t sizes[] = {131063, 131064, 131065, 2 * 131064, 1000000};
    const char *topics[] = {make_queue(CLASSIC), unique_name()};
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    for (uint32_t i = 0; i < 10; i++)
        ASSERT_OK(ackline_send_wait(producer,
                                    MESSAGE(.topic = ackline_text(topics[i / 5]),
                                            .body = {large, sizes[i % 5]}, .token = i),
                                    GUARD_NS));
    flush();
    expect_acked(0, 5);
    for (uint32_t i = 5; i < 10; i++)
        expect_not_acked(i, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");
    cr_expect_eq(drain_queue(topics[0], expect_large, sizes), 5);
}

Test(routing, a_message_over_the_brokers_limit_fails_for_good_and_the_producer_goes_on)
{
    const char *queue = make_queue(CLASSIC);
    const ackline_producer_options roomy =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 16 << 20, .max_message_bytes = 6 << 20);
    ackline_producer *producer;
    ASSERT_OK(fixture.open(engine, &roomy, &producer));
    ASSERT_OK(ackline_send(producer,
                           MESSAGE(.topic = ackline_text(queue), .body = {large, sizeof large})));
    send_until_acked(producer, queue, 1);
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_TOO_LARGE, 406, "message size 5242880");
    cr_expect_eq(outcome_count(ACKLINE_UNKNOWN), 0);
    cr_expect_eq(drain_queue(queue, NULL, NULL), 1);
}

Test(routing, an_exchange_deleted_between_two_sends_gives_no_false_ack_and_recovers)
{
    const char *queue = make_queue(CLASSIC), *exchange = unique_name();
    make_exchange(exchange, "direct");
    bind_queue(queue, exchange, "orders", NULL);
    ackline_producer *producer = open_rabbitmq(RABBITMQ(.exchange = exchange));
    send_range(producer, "orders", 0, 1);
    flush();

    delete_exchange(exchange);
    send_range(producer, "orders", 1, 20);
    flush();
    send_range(producer, "orders", 20, 40);
    flush();
    cr_assert_eq(outcome_count(ACKLINE_ACKED), 1);
    for (uint32_t i = 20; i < 40; i++)
        expect_not_acked(i, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 404, exchange);

    make_exchange(exchange, "direct");
    bind_queue(queue, exchange, "orders", NULL);
    send_until_acked(producer, "orders", 40);
    cr_expect_eq(drain_queue(queue, NULL, NULL), 2);
}

Test(routing, validate_fails_for_certain_while_the_exchange_is_missing)
{
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.exchange = unique_name(), .topology = ACKLINE_TOPOLOGY_VALIDATE));
    send_range(producer, "orders", 0, 20);
    flush();
    for (uint32_t i = 0; i < 20; i++)
        expect_not_acked(i, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 404, "no exchange");
}

Test(routing, create_makes_a_missing_exchange_and_takes_an_existing_one_as_it_is)
{
    const char *queue = make_queue(CLASSIC), *exchange = unique_name();
    ackline_rabbitmq_options options = RABBITMQ(.exchange = exchange, .exchange_type = "fanout",
                                                .topology = ACKLINE_TOPOLOGY_CREATE);
    send_range(open_rabbitmq(options), "orders", 0, 1);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_UNROUTABLE, 312, "NO_ROUTE");

    bind_queue(queue, exchange, "only a fanout ignores this", NULL);
    options.exchange_type = NULL;
    send_range(open_rabbitmq(options), "orders", 1, 2);
    flush();
    expect_acked(1, 2);
}

Test(routing, create_reports_a_type_that_the_broker_lacks)
{
    send_range(open_rabbitmq(RABBITMQ(.exchange = unique_name(), .exchange_type = "toppic",
                                      .topology = ACKLINE_TOPOLOGY_CREATE)),
               "orders", 0, 1);
    flush();
    const recorded_confirmation *confirmation = confirmation_of(0);
    cr_expect_eq(confirmation->outcome, ACKLINE_FAILED);
    ASSERT_CONTAINS(confirmation->reason, "toppic");
}

static size_t heap_in_use(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* It has an engine of its own, since the recorders grow. */
Test(routing, a_long_run_keeps_memory_flat)
{
    const char *queue = make_queue(CLASSIC);
    const ackline_engine_options quiet = ACKLINE_ENGINE_OPTIONS(.on_log = record_log);
    const ackline_rabbitmq_options options =
        with_test_defaults(RABBITMQ(.flags = ACKLINE_RABBITMQ_TRANSIENT));
    ackline_engine *own;
    ackline_producer *producer;
    ASSERT_OK(ackline_engine_create(&quiet, &own));
    ASSERT_OK(ackline_rabbitmq_producer_create(own, NULL, &options, &producer));

    size_t heap[2];
    for (size_t round = 0; round < 2; round++) {
        send_range(producer, queue, 0, 20000);
        ASSERT_OK(ackline_engine_flush(own, GUARD_NS));
        heap[round] = heap_in_use();
    }
    cr_expect_leq(heap[1], heap[0] + 16 * 1024);

    ackline_producer_stats stats = {.struct_size = sizeof stats};
    ASSERT_OK(ackline_producer_read_stats(producer, &stats));
    cr_expect_eq(stats.acked, 40000);
    cr_expect_eq(log_count(), 0, "%s", log_count() ? log_at(0)->text : "");
    ackline_engine_destroy(own);
}

static bool survives_idling(const char *queue, uint32_t token)
{
    const size_t logs = log_count();
    ackline_producer *producer = open_rabbitmq(RABBITMQ(.heartbeat_ns = SECOND_NS));
    send_range(producer, queue, token, token + 1);
    flush();
    /* The broker hangs up on a client that is silent for three seconds. */
    nanosleep(&(struct timespec){.tv_sec = 4}, NULL);
    send_range(producer, queue, token + 1, token + 2);
    flush();
    ackline_producer_destroy(producer);
    return log_count() == logs && confirmation_of(token + 1)->outcome == ACKLINE_ACKED;
}

/* A stall of the machine rightly ends one connection. Missing heartbeats would end them all. */
Test(routing, heartbeats_hold_an_idle_connection)
{
    const char *queue = make_queue(CLASSIC);
    bool survived = false;
    for (uint32_t attempt = 0; attempt < 3 && !survived; attempt++)
        survived = survives_idling(queue, 2 * attempt);
    cr_assert(survived, "%s", log_count() ? log_at(0)->text : "");
}

static void expect_timestamp(const amqp_message_t *message, size_t index, void *unused)
{
    (void)index, (void)unused;
    REQUIRE(message->properties._flags & AMQP_BASIC_TIMESTAMP_FLAG);
    REQUIRE(message->properties.timestamp == 1700000000);
}

Test(routing, a_timestamp_arrives_in_seconds_and_a_tombstone_is_refused)
{
    const ackline_bytes queue = ackline_text(make_queue(CLASSIC));
    ackline_producer *producer = open_rabbitmq(RABBITMQ());
    ASSERT_STATUS(ackline_send(producer, MESSAGE(.topic = queue, .key = queue,
                                                 .flags = ACKLINE_MESSAGE_TOMBSTONE)),
                  ACKLINE_INVALID);
    ASSERT_OK(
        ackline_send(producer, MESSAGE(.topic = queue, .timestamp_unix_ns = 1700000000999999999)));
    flush();
    cr_expect_eq(drain_queue(queue.data, expect_timestamp, NULL), 1);
}

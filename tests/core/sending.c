/* What a send carries to the transport, and in what order. */
#include <ring/ring.h>

#include "fixture.h"

CORE_SUITE(sending);

static const char binary[] = {'a', 0, '\n', (char)0xff, 'z'};

static bool same_bytes(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static void expect_same_message(const ackline_message *got, void *user)
{
    const ackline_message *sent = user;
    REQUIRE(same_bytes(got->id, sent->id) && same_bytes(got->topic, sent->topic));
    REQUIRE(same_bytes(got->key, sent->key) && same_bytes(got->body, sent->body));
    REQUIRE(same_context(got->parent, sent->parent));
    REQUIRE_EQ(got->struct_size, sizeof *got);
    REQUIRE_EQ(got->flags, sent->flags);
    REQUIRE_EQ(got->token, sent->token);
    REQUIRE_EQ(got->timeout_ns, sent->timeout_ns);
    REQUIRE_EQ(got->partition, sent->partition);
    REQUIRE_EQ(got->header_count, sent->header_count);
    for (size_t i = 0; i < sent->header_count; i++) {
        REQUIRE(same_bytes(got->headers[i].name, sent->headers[i].name));
        REQUIRE(same_bytes(got->headers[i].value, sent->headers[i].value));
    }
}

static ackline_message with_optional_fields(uint32_t chosen)
{
    static const ackline_header headers[] = {{{"twice", 5}, {binary, sizeof binary}},
                                             {{"empty", 5}, {NULL, 0}},
                                             {{"twice", 5}, {"2", 1}}};
    ackline_message message = ACKLINE_MESSAGE(.topic = ackline_text("orders"), .token = ~chosen);
    if (chosen & 1)
        message.id = ackline_text("order-17");
    if (chosen & 2)
        message.key = (ackline_bytes){binary, 3};
    if (chosen & 4)
        message.body = (ackline_bytes){binary, sizeof binary};
    if (chosen & 8) {
        message.headers = headers;
        message.header_count = COUNT_OF(headers);
    }
    if (chosen & 16)
        message.parent = some_context(ACKLINE_TRACE_SAMPLED);
    if (chosen & 32)
        message.timeout_ns = 10 * GUARD_NS;
    if (chosen & 64) {
        message.flags = ACKLINE_MESSAGE_PARTITION;
        message.partition = 7;
    }
    return message;
}

Test(sending, every_combination_of_fields_reaches_the_transport_unchanged)
{
    ackline_message message;
    memory_options.on_message = expect_same_message;
    memory_options.user = &message;
    open_memory();
    for (uint32_t chosen = 0; chosen < 256; chosen++) {
        message = with_optional_fields(chosen);
        ASSERT_OK(chosen & 128 ? ackline_send_after(producer, &message, 0, NULL)
                               : ackline_send(producer, &message));
        await_confirmations(chosen + 1);

        const recorded_confirmation *confirmation = confirmation_of(message.token);
        REQUIRE(confirmation->outcome == ACKLINE_ACKED && confirmation->producer == producer);
        REQUIRE(bytes_are(message.id, confirmation->id));
        REQUIRE(bytes_are(message.topic, confirmation->topic));
        REQUIRE(same_context(confirmation->publish_context, message.parent));
        REQUIRE(!confirmation->flags && !confirmation->transport_code && !confirmation->reason[0]);
    }
}

static void send_and_compare(ackline_message *message)
{
    const uint32_t before = confirmation_count();
    message->token = before;
    REQUIRE_EQ(ackline_send(producer, message), ACKLINE_OK);
    await_confirmations(before + 1);
    const recorded_confirmation *confirmation = confirmation_at(before);
    REQUIRE(confirmation->token == before && confirmation->outcome == ACKLINE_ACKED);
    REQUIRE(bytes_are(message->id, confirmation->id));
    REQUIRE(bytes_are(message->topic, confirmation->topic));
}

Test(sending, a_plain_message_shows_nothing_of_the_fuller_one_before_it)
{
    ackline_message message;
    memory_options.on_message = expect_same_message;
    memory_options.user = &message;
    open_memory();
    for (uint32_t i = 0; i < 3 * 128; i++) {
        message = with_optional_fields(i % 3 ? 0 : i / 3);
        send_and_compare(&message);
    }
}

static void send_names_and_keys_of_every_length(void)
{
    static ackline_message message;
    memory_options.on_message = expect_same_message;
    memory_options.user = &message;
    open_memory();
    char text[600];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)('!' + i % 89);

    for (size_t names = 1; names <= 510; names++) {
        for (uint64_t timeout_ns = 0; timeout_ns <= GUARD_NS; timeout_ns += GUARD_NS) {
            message = (ackline_message)ACKLINE_MESSAGE(.id = {text, names / 2},
                                                       .topic = {text + 7, names - names / 2},
                                                       .key = {text + 13, names - 1},
                                                       .body = {text + 29, names % 70},
                                                       .timeout_ns = timeout_ns);
            send_and_compare(&message);
        }
    }
}

Test(sending, ids_topics_and_keys_of_every_length_arrive_whole)
{
    send_names_and_keys_of_every_length();
}

Test(sending, ids_topics_and_keys_of_every_length_arrive_whole_when_inline)
{
    memory_options.flags = ACKLINE_MEMORY_INLINE;
    send_names_and_keys_of_every_length();
}

Test(sending, an_empty_topic_takes_the_producers_own_copy_of_its_default)
{
    char topic[] = "fallback";
    producer_options.topic = topic;
    open_memory();
    memset(topic, 'x', strlen(topic));
    ASSERT_OK(send_to("", "body", 0));
    ASSERT_OK(send_to("named", "body", 1));
    flush();
    cr_expect_str_eq(confirmation_of(0)->topic, "fallback");
    cr_expect_str_eq(confirmation_of(1)->topic, "named");
}

static void expect_original_text(const ackline_message *message, void *user)
{
    (void)user;
    if (message->token == 0) {
        gate_pass(&pump_gate);
        return;
    }
    REQUIRE(bytes_are(message->body, "original") && bytes_are(message->key, "original"));
    REQUIRE(bytes_are(message->headers[0].name, "original"));
    REQUIRE(bytes_are(message->headers[0].value, "original"));
}

Test(sending, the_caller_may_reuse_its_bytes_as_soon_as_the_send_returns)
{
    memory_options.on_message = expect_original_text;
    open_memory();
    stall_pump(0);

    char text[] = "original";
    const ackline_bytes bytes = ackline_text(text);
    ackline_header header = {bytes, bytes};
    ackline_message message = ACKLINE_MESSAGE(.id = bytes, .topic = bytes, .key = bytes,
                                              .body = bytes, .headers = &header, .header_count = 1);
    message.token = 1;
    ASSERT_OK(ackline_send(producer, &message));
    message.token = 2;
    ASSERT_OK(ackline_send_after(producer, &message, 0, NULL));
    memset(text, 'x', bytes.size);
    memset(&header, 0, sizeof header);

    gate_open(&pump_gate);
    await_confirmations(3);
    for (uint64_t token = 1; token <= 2; token++) {
        cr_expect_str_eq(confirmation_of(token)->id, "original");
        cr_expect_str_eq(confirmation_of(token)->topic, "original");
    }
}

static void expect_body_of_token(const ackline_message *message, void *user)
{
    (void)user;
    REQUIRE_EQ(message->body.size, message->token % 701);
    for (size_t i = 0; i < message->body.size; i++)
        REQUIRE(((const uint8_t *)message->body.data)[i] == (uint8_t)message->token);
}

Test(sending, messages_of_every_length_survive_many_laps_of_a_small_ring)
{
    memory_options.on_message = expect_body_of_token;
    producer_options.ring_bytes = 4096;
    open_memory();
    uint8_t body[701];
    for (uint32_t token = 0; token < 2103; token++) {
        memset(body, (uint8_t)token, sizeof body);
        const ackline_message message =
            ACKLINE_MESSAGE(.body = {body, token % 701}, .token = token);
        REQUIRE_EQ(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_OK);
    }
    flush();
    require_each_confirmed_once(2103);
}

Test(sending, a_body_that_looks_like_a_commit_of_the_next_lap_is_not_taken_for_one)
{
    enum {
        LINES = 1024 / AKL_LINE
    };
    producer_options.ring_bytes = 1024;
    for (unsigned mark = AKL_MARK; mark <= AKL_MARK + 1; mark++) {
        unsigned char stamps[640];
        memset(stamps, (int)mark, sizeof stamps);
        open_memory();
        ackline_message message = ACKLINE_MESSAGE(.body = {stamps, sizeof stamps});
        for (; message.token < 2 * LINES; message.token++, message.body.size = 0) {
            ASSERT_OK(ackline_send(producer, &message));
            flush();
        }
        destroy_engine();
        require_each_confirmed_once(2 * LINES);
        forget_records();
    }
}

enum {
    SENDERS = 6,
    EACH = 3000
};

static void send_in_turn(uint32_t index, void *user)
{
    latch *turn = user;
    for (uint32_t token = index; token < 600; token += SENDERS) {
        latch_await(turn, token);
        send_run(token, 1);
        latch_arrive(turn);
    }
}

Test(sending, sends_that_do_not_overlap_keep_their_order_across_threads)
{
    open_memory();
    latch turn = {0};
    run_together(SENDERS, send_in_turn, &turn);
    flush();
    for (uint32_t i = 0; i < 600; i++)
        REQUIRE_EQ(delivered_at(i), i);
}

static void send_own_run(uint32_t index, void *user)
{
    (void)user;
    send_run(index * EACH, EACH);
}

Test(sending, racing_senders_lose_nothing_and_each_keeps_its_order)
{
    producer_options.ring_bytes = 8192;
    producer_options.max_in_flight = 50;
    open_memory();
    run_together(SENDERS, send_own_run, NULL);
    flush();

    require_each_confirmed_once(SENDERS * EACH);
    uint64_t next[SENDERS] = {0};
    for (uint32_t i = 0; i < SENDERS * EACH; i++)
        REQUIRE_EQ(delivered_at(i) % EACH, next[delivered_at(i) / EACH]++);
}

static gate commit_gate;

static ackline_status pause_before_commit(const ackline_span *span, void *state, void *user)
{
    (void)state;
    (void)user;
    if (span->operation == ACKLINE_OPERATION_PUBLISH && bytes_are(span->target, "paused"))
        gate_pass(&commit_gate);
    return ACKLINE_OK;
}

static void *send_paused(void *unused)
{
    REQUIRE_EQ(send_to("paused", "body", 0), ACKLINE_OK);
    return unused;
}

Test(sending, a_sender_paused_before_its_commit_holds_up_no_other_sender_and_is_not_lost_by_close)
{
    open_memory();
    observe((ackline_observer)ACKLINE_OBSERVER(.end = pause_before_commit));
    pthread_t paused = thread_start(send_paused, NULL);
    gate_await_reached(&commit_gate, 1);

    for (uint32_t token = 1; token < 100; token++)
        ASSERT_OK(send_token(token));
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE_EQ(delivered_count(), 0);

    gate_open(&commit_gate);
    thread_join(paused);
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    require_each_confirmed_once(100);
}

/* Whole messages through the store: their attributes, their headers, and what is refused. */
#include <ackline/transport.h>

#include "faulty_store.h"

OUTBOX_SUITE(messages);

#define PARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
#define HEADER(name, value) {ackline_text(name), ackline_text(value)}
#define BOTH_FLAGS (ACKLINE_MESSAGE_TOMBSTONE | ACKLINE_MESSAGE_PARTITION)
#define ORDER(...) ((ackline_message)ACKLINE_MESSAGE(.topic = ackline_text("orders"), __VA_ARGS__))

static ackline_bus *bus;

static ackline_producer *bus_producer(void)
{
    ackline_producer *producer;

    ASSERT_OK(ackline_bus_create(NULL, &bus));
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.bus = bus);
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
    return producer;
}

/* Valid until the next call. */
static const ackline_message *receive(const char *topic)
{
    static const ackline_message *last;

    ackline_bus_release(last);
    ASSERT_OK(ackline_bus_receive(bus, ackline_text(topic), GUARD_NS, &last));
    return last;
}

static ackline_offer refuse(ackline_producer *self, const ackline_message *message,
                            ackline_delivery delivery, void *state)
{
    const ackline_settlement failure = ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED);

    (void)message, (void)state;
    ackline_transport_settle(self, delivery, &failure);
    return ACKLINE_OFFER_TAKEN;
}

/* It carries no tombstone, takes 100 bytes at most, and fails all that it takes. */
static ackline_producer *narrow_producer(void)
{
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.system = "narrow", .send = refuse, .id_header = "ce_id");
    const ackline_producer_options options = ACKLINE_PRODUCER_OPTIONS(.max_message_bytes = 100);
    ackline_producer *producer;

    ASSERT_OK(ackline_producer_create(engine, &options, &transport, NULL, &producer));
    return producer;
}

static ackline_status store(ackline_message message)
{
    return ackline_outbox_schedule(outbox, &message, NULL, NULL);
}

Test(messages, every_mix_of_attributes_reaches_the_producer)
{
    const ackline_header headers[] = {HEADER("tombstone;", "partition=1;")};

    SERVE(.producer = bus_producer());
    for (uint32_t mix = 0; mix < 16; mix++) {
        const ackline_message sent =
            ORDER(.flags = mix & BOTH_FLAGS, .timestamp_unix_ns = mix & 4 ? UINT64_MAX : 0,
                  .partition = mix & ACKLINE_MESSAGE_PARTITION && mix & 4 ? INT32_MAX : 0,
                  .headers = headers, .header_count = mix / 8);
        ASSERT_OK(store(sent));
        const ackline_message *got = receive("orders");
        cr_assert(got->flags == sent.flags && got->timestamp_unix_ns == sent.timestamp_unix_ns &&
                      got->partition == sent.partition && got->header_count == sent.header_count,
                  "mix %u", mix);
        cr_assert(!got->header_count || bytes_are(got->headers[0].value, "partition=1;"));
    }
    ackline_bus_destroy(bus);
}

static bool check_listed(const ackline_row *row, void *count)
{
    *(int *)count += row->message_flags == BOTH_FLAGS && row->message_partition == 3 &&
                     row->timestamp_unix_ns == 5 && !row->headers.size;
    return true;
}

Test(messages, a_repeat_may_differ_in_its_timestamp_but_not_in_its_kind_or_partition)
{
    const ackline_bytes id = ackline_text("a");
    int count = 0;

    SERVE();
    ASSERT_OK(store(ORDER(.id = id, .flags = BOTH_FLAGS, .partition = 3, .timestamp_unix_ns = 5)));
    ASSERT_STATUS(store(ORDER(.id = id, .flags = BOTH_FLAGS, .partition = 3)), ACKLINE_DUPLICATE);
    ASSERT_STATUS(store(ORDER(.id = id, .flags = BOTH_FLAGS, .partition = 4)), ACKLINE_CONFLICT);
    ASSERT_STATUS(store(ORDER(.id = id, .flags = ACKLINE_MESSAGE_TOMBSTONE)), ACKLINE_CONFLICT);
    ASSERT_STATUS(store(ORDER(.id = id, .flags = ACKLINE_MESSAGE_PARTITION, .partition = 3)),
                  ACKLINE_CONFLICT);
    ASSERT_OK(ackline_outbox_list(outbox, NULL, check_listed, &count));
    cr_assert_eq(count, 1);
}

Test(messages, headers_give_the_id_and_the_parent_and_the_others_survive)
{
    const ackline_header headers[] = {HEADER("traceparent", PARENT), HEADER("MessageId", "lifted"),
                                      HEADER("tracestate", "a=b"), HEADER("baggage", "c=d"),
                                      HEADER("amqp.reply_to", "answers")};
    ackline_span_context parent;

    ASSERT_OK(ackline_traceparent_parse(ackline_text(PARENT), &parent));
    SERVE(.producer = bus_producer());
    ASSERT_OK(store(ORDER(.headers = headers, .header_count = 5)));
    const ackline_message *got = receive("orders");
    cr_assert(bytes_are(got->id, "lifted") && same_trace(got->parent, parent));
    cr_assert_eq(got->header_count, 4);
    for (size_t i = 0; i < 4; i++)
        cr_assert(bytes_are(got->headers[i].name, headers[i + 1].name.data) &&
                  bytes_are(got->headers[i].value, headers[i + 1].value.data));

    ASSERT_OK(store(ORDER(.id = ackline_text("own"), .parent = application(), .headers = headers,
                          .header_count = 5)));
    got = receive("orders");
    cr_assert(bytes_are(got->id, "own") && same_trace(got->parent, application()));
    cr_assert_eq(got->header_count, 4);

    insert_row((ackline_row){.id = ackline_text("inserted"),
                             .headers = ackline_text("11:traceparent,55:" PARENT ",")});
    got = receive("orders");
    cr_assert(same_trace(got->parent, parent) && !got->header_count);
    ackline_bus_destroy(bus);
}

Test(messages, the_producers_own_id_header_counts_and_keeps_the_limit)
{
    static const char long_id[ACKLINE_MAX_ID_BYTES + 1];
    ackline_header header = HEADER("ce_id", "event");
    const ackline_message message = ORDER(.headers = &header, .header_count = 1);
    ackline_receipt receipt = ACKLINE_RECEIPT();

    SERVE(.producer = narrow_producer(), .fallback = good_fallback);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, &receipt));
    cr_assert_str_eq(receipt.id, "event");
    header.value = (ackline_bytes){long_id, sizeof long_id};
    ASSERT_STATUS(store(message), ACKLINE_TOO_LARGE);
}

Test(messages, what_a_producer_could_never_take_is_stored_for_nobody)
{
    static const char body[200];

    outbox = NEW_OUTBOX();
    ADD(outbox, .id = "elsewhere");
    ADD(outbox, .producer = narrow_producer());
    ASSERT_STATUS(store(ORDER(.flags = ACKLINE_MESSAGE_TOMBSTONE)), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "narrow cannot carry a tombstone");
    ASSERT_STATUS(store(ORDER(.timestamp_unix_ns = 1)), ACKLINE_INVALID);
    ASSERT_STATUS(store(ORDER(.body = {body, sizeof body})), ACKLINE_TOO_LARGE);
    cr_assert_eq(rows_in(0), 0);
}

Test(messages, malformed_attributes_are_refused)
{
    const ackline_header header = HEADER("traceparent", "nonsense");

    SERVE();
    ASSERT_STATUS(store(ORDER(.headers = &header, .header_count = 1)), ACKLINE_INVALID);
    ASSERT_STATUS(store(ORDER(.flags = ACKLINE_MESSAGE_TOMBSTONE, .body = ackline_text("x"))),
                  ACKLINE_INVALID);
    ASSERT_STATUS(store(ORDER(.flags = ACKLINE_MESSAGE_PARTITION, .partition = -1)),
                  ACKLINE_INVALID);
    cr_assert_eq(rows_in(0), 0);
}

Test(messages, what_routes_or_expires_a_message_is_a_plain_header_of_its_dead_letter)
{
    const ackline_header headers[] = {HEADER("amqp.exchange", "shop"),
                                      HEADER("amqp.expiration", "1"), HEADER("amqp.type", "order")};
    static const char *const expected[][2] = {
        {"ackline-exchange", "shop"}, {"ackline-expiration", "1"}, {"amqp.type", "order"},
        {"ackline-topic", "orders"},  {"ackline-reason", NULL},    {"ackline-partition", "9"},
        {"ackline-timestamp", "5"}};

    SERVE(.producer = narrow_producer(), .dead_letter_producer = bus_producer(),
          .dead_letter_topic = "letters");
    ASSERT_OK(
        store(ORDER(.flags = BOTH_FLAGS, .partition = 9, .timestamp_unix_ns = 5 * MILLISECOND_NS,
                    .headers = headers, .header_count = COUNT_OF(headers))));
    const ackline_message *got = receive("letters");
    cr_assert(got->flags == ACKLINE_MESSAGE_TOMBSTONE && !got->timestamp_unix_ns);
    cr_assert_eq(got->header_count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert(bytes_are(got->headers[i].name, expected[i][0]) &&
                      (!expected[i][1] || bytes_are(got->headers[i].value, expected[i][1])),
                  "%s", expected[i][0]);
    ackline_bus_destroy(bus);
}

Test(messages, a_store_that_does_not_say_it_keeps_attributes_is_given_none)
{
    ackline_store older = faulty_store();

    older.flags = 0;
    ASSERT_OK(ackline_outbox_create(engine, &older, NULL, &outbox));
    ADD(outbox);
    ASSERT_STATUS(store(ORDER(.flags = ACKLINE_MESSAGE_TOMBSTONE)), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "cannot keep a tombstone");
    ASSERT_STATUS(store(ORDER(.flags = ACKLINE_MESSAGE_PARTITION)), ACKLINE_INVALID);
    ASSERT_STATUS(store(ORDER(.timestamp_unix_ns = 1)), ACKLINE_INVALID);
    ASSERT_OK(store(ORDER()));
    cr_assert_eq(rows_in(0), 1);
}

Test(messages, a_row_with_attributes_that_cannot_be_read_is_held)
{
    static const char *const texts[] = {"priority=1;",
                                        "partition=;",
                                        "partition=1",
                                        "partition= 1;",
                                        "tombstone",
                                        "timestamp_ns=-1;",
                                        "timestamp_ns=99999999999999999999;",
                                        "partition=1;tombstone;"};
    const size_t count = sizeof texts / sizeof *texts;

    for (size_t i = 0; i < count; i++)
        insert_row((ackline_row){.id = ackline_text(texts[i]), .headers = ackline_text(texts[i])});
    insert_row((ackline_row){.id = ackline_text("full"),
                             .body = ackline_text("x"),
                             .message_flags = ACKLINE_MESSAGE_TOMBSTONE});
    SERVE(.handler = scripted_handler);
    drain();
    ASSERT_CALLS("");
    cr_assert_eq(rows_in(ACKLINE_ROWS(ACKLINE_ROW_HELD)), count + 1);
}

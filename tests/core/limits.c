/* What is refused at the call, and what the error says. */
#include "manual_transport.h"

CORE_SUITE(limits);

static char filler[(1 << 20) + 1];

static ackline_bytes bytes_of(size_t size)
{
    return (ackline_bytes){memset(filler, 'x', size), size};
}

/* Every way of sending must give the same refusal. */
static void expect_refusal(const ackline_message *message, ackline_status status, const char *part)
{
    size_t accepted = 1;
    uint64_t before = stats().accepted;
    REQUIRE_ERROR(ackline_send(producer, message), status, part);
    REQUIRE_ERROR(ackline_send_wait(producer, message, GUARD_NS), status, part);
    REQUIRE_ERROR(ackline_send_after(producer, message, 1, NULL), status, part);
    REQUIRE_ERROR(ackline_send_batch(producer, message, 1, &accepted), status, part);
    REQUIRE_EQ(accepted, 0);
    REQUIRE_EQ(stats().accepted, before);
    REQUIRE_EQ(stats().trips, 0);
}

Test(limits, an_id_and_a_topic_may_have_255_bytes_and_no_more)
{
    open_memory();
    ackline_message message = ACKLINE_MESSAGE(.id = bytes_of(255), .topic = bytes_of(255));
    ASSERT_OK(ackline_send(producer, &message));
    flush();
    REQUIRE_EQ(strlen(confirmation_of(0)->id), 255);
    REQUIRE_EQ(strlen(confirmation_of(0)->topic), 255);

    message.id = bytes_of(256);
    expect_refusal(&message, ACKLINE_TOO_LARGE, "id");
    message.id = bytes_of(1);
    message.topic = bytes_of(256);
    expect_refusal(&message, ACKLINE_TOO_LARGE, "topic");
}

Test(limits, a_message_may_have_128_headers_and_no_more)
{
    open_memory();
    ackline_header headers[129];
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        headers[i] = (ackline_header){ackline_text("name"), ackline_text("value")};
    ackline_message message = ACKLINE_MESSAGE(.headers = headers, .header_count = 128);
    ASSERT_OK(ackline_send(producer, &message));
    message.header_count = 129;
    expect_refusal(&message, ACKLINE_TOO_LARGE, "headers");
}

Test(limits, a_message_may_have_one_mebibyte_by_default)
{
    producer_options.ring_bytes = 0;
    open_memory();
    ackline_message message = ACKLINE_MESSAGE(.topic = {"t", 1}, .body = bytes_of((1 << 20) - 1));
    for (message.token = 0; message.token < 9; message.token++)
        ASSERT_OK(ackline_send_wait(producer, &message, GUARD_NS));
    message.body.size++;
    expect_refusal(&message, ACKLINE_TOO_LARGE, "1048576");
    flush();
    require_each_confirmed_once(9);
}

Test(limits, every_field_counts_towards_the_size_limit)
{
    producer_options.max_message_bytes = 60;
    open_memory();
    const ackline_bytes ten = {bytes_of(11).data, 10};
    ackline_header header = {ten, ten};
    ackline_message message = ACKLINE_MESSAGE(.id = ten, .topic = ten, .key = ten, .body = ten,
                                              .headers = &header, .header_count = 1);
    ASSERT_OK(ackline_send(producer, &message));

    ackline_bytes *fields[] = {&message.id,   &message.topic, &message.key,
                               &message.body, &header.name,   &header.value};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i]->size++;
        expect_refusal(&message, ACKLINE_TOO_LARGE, "60");
        fields[i]->size--;
    }
}

Test(limits, sizes_whose_sum_wraps_around_are_too_large)
{
    open_memory();
    const ackline_bytes half = {filler, SIZE_MAX / 2 + 1};
    const ackline_header header = {half, half};
    const ackline_message messages[] = {
        ACKLINE_MESSAGE(.body = {filler, SIZE_MAX}),
        ACKLINE_MESSAGE(.key = half, .body = half),
        ACKLINE_MESSAGE(.body = {filler, (size_t)UINT32_MAX + 2}),
        ACKLINE_MESSAGE(.headers = &header, .header_count = 1),
    };
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        expect_refusal(&messages[i], ACKLINE_TOO_LARGE, "bytes");
}

Test(limits, a_message_either_fits_an_empty_ring_wherever_it_stands_or_is_too_large)
{
    producer_options.ring_bytes = 1024;
    open_memory();
    ackline_message message = ACKLINE_MESSAGE(.body = bytes_of(1024));
    expect_refusal(&message, ACKLINE_TOO_LARGE, "ring");
    while (ackline_send(producer, &message) == ACKLINE_TOO_LARGE)
        REQUIRE(--message.body.size > 256);

    for (uint32_t lap = 0; lap < 64; lap++) {
        send_run(0, lap % 5);
        ASSERT_OK(ackline_send_wait(producer, &message, GUARD_NS));
    }
}

Test(limits, a_malformed_message_is_invalid_and_the_error_names_the_field)
{
    open_memory();
    const ackline_header no_name = {{NULL, 1}, {"v", 1}}, no_value = {{"n", 1}, {NULL, 1}};
    const struct {
        ackline_message message;
        const char *named;
    } cases[] = {
        {ACKLINE_MESSAGE(.topic = {"a\0b", 3}), "NUL"},
        {ACKLINE_MESSAGE(.topic = {"a long topic that ends in one\0", 30}), "NUL"},
        {ACKLINE_MESSAGE(.id = {NULL, 1}), "id"},
        {ACKLINE_MESSAGE(.topic = {NULL, 1}), "topic"},
        {ACKLINE_MESSAGE(.key = {NULL, 1}), "key"},
        {ACKLINE_MESSAGE(.body = {NULL, 1}), "body"},
        {ACKLINE_MESSAGE(.header_count = 1), "header"},
        {ACKLINE_MESSAGE(.headers = &no_name, .header_count = 1), "header"},
        {ACKLINE_MESSAGE(.headers = &no_value, .header_count = 1), "header"},
        {ACKLINE_MESSAGE(.flags = 0x100), "flags"},
        {{.struct_size = 0}, "struct_size"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(&cases[i].message, ACKLINE_INVALID, cases[i].named);
    expect_refusal(NULL, ACKLINE_INVALID, "NULL");
    flush();
    REQUIRE_EQ(confirmation_count(), 0);
}

Test(limits, a_nul_is_found_at_every_place_in_a_topic_of_any_length)
{
    open_memory();
    for (size_t size = 1; size <= 70; size++) {
        for (size_t place = 0; place < size; place++) {
            const ackline_message message = ACKLINE_MESSAGE(.topic = bytes_of(size));
            filler[place] = '\0';
            REQUIRE_EQ(ackline_send(producer, &message), ACKLINE_INVALID);
        }
    }
}

static ackline_status refuse_default_topic(const ackline_message *message, void *state)
{
    (void)state;
    return bytes_are(message->topic, "default")
               ? ackline_set_error(ACKLINE_INVALID, "no such\nexchange")
               : ACKLINE_OK;
}

Test(limits, a_transports_own_check_sees_the_wire_topic_and_trips_nothing)
{
    manual.callbacks.check = refuse_default_topic;
    open_manual();
    const ackline_message message = numbered(1);
    expect_refusal(&message, ACKLINE_INVALID, "no such");
    ASSERT_STATUS(send_token(1), ACKLINE_INVALID);
    REQUIRE(!strchr(ackline_last_error(), '\n'));
    ASSERT_OK(send_to("other", "body", 0));
    settle_as(0, ACKLINE_ACKED);
    flush();
    require_each_confirmed_once(1);
}

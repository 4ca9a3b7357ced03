/* The headers that stand for a message's parent and id, in each kind of send. */
#include <stdio.h>

#include "fixture.h"

CORE_SUITE(lifted_headers);

#define HEADER_PARENT "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
#define OWN_PARENT "00-11111111111111111111111111111111-2222222222222222-01"
#define HEADER(name, value) {ackline_text(name), ackline_text(value)}
#define TEXT(bytes) (int)(bytes).size, (const char *)(bytes).data

/* What the transport saw, and what the confirmation said, of the last message. */
static char seen[1024], confirmed[512];

static void note_message(const ackline_message *message, void *user)
{
    char parent[56];

    (void)user;
    ackline_traceparent_format(&message->parent, parent);
    int size = snprintf(seen, sizeof seen, "%.*s|%s|", TEXT(message->id), parent);
    for (size_t i = 0; i < message->header_count; i++)
        size += snprintf(seen + size, sizeof seen - (size_t)size, "%.*s ",
                         TEXT(message->headers[i].name));
}

static void note_confirmation(const ackline_confirmation *confirmation, void *user)
{
    char parent[56];

    (void)user;
    ackline_traceparent_format(&confirmation->publish_context, parent);
    if (confirmation->token)
        snprintf(confirmed, sizeof confirmed, "%.*s|%s", TEXT(confirmation->id), parent);
}

static void open_noting(uint32_t flags)
{
    engine_options.on_confirm = note_confirmation;
    memory_options =
        (ackline_memory_options)ACKLINE_MEMORY_OPTIONS(.flags = flags, .on_message = note_message);
    open_memory();
}

static ackline_status send_in_batch(ackline_producer *to, const ackline_message *message)
{
    const ackline_message both[] = {numbered(0), *message};
    size_t accepted;
    return ackline_send_batch(to, both, 2, &accepted);
}

static ackline_status send_delayed(ackline_producer *to, const ackline_message *message)
{
    return ackline_send_after(to, message, 0, NULL);
}

static ackline_status send_waiting(ackline_producer *to, const ackline_message *message)
{
    return ackline_send_wait(to, message, GUARD_NS);
}

static void check_sends(ackline_status (*send)(ackline_producer *, const ackline_message *))
{
    ackline_header headers[] = {HEADER("tracestate", "a=b"), HEADER("traceparent", HEADER_PARENT),
                                HEADER("MessageId", "lifted"), HEADER("x-tenant-id", "7")};
    ackline_message message = ACKLINE_MESSAGE(.headers = headers, .header_count = 4, .token = 1);

    ASSERT_OK(send(producer, &message));
    flush();
    cr_assert_str_eq(seen, "lifted|" HEADER_PARENT "|tracestate MessageId x-tenant-id ");
    cr_assert_str_eq(confirmed, "lifted|" HEADER_PARENT);

    headers[1].value = ackline_text("nonsense");
    REQUIRE_ERROR(send(producer, &message), ACKLINE_INVALID, "\"traceparent\" is malformed");
    headers[1].value = ackline_text(HEADER_PARENT);
    headers[2].value = ackline_text("");
    ASSERT_OK(send(producer, &message));
    flush();
    cr_assert_str_eq(seen, "|" HEADER_PARENT "|tracestate MessageId x-tenant-id ");

    headers[2].value = ackline_text("lifted");
    message.id = ackline_text("own");
    ASSERT_OK(ackline_traceparent_parse(ackline_text(OWN_PARENT), &message.parent));
    ASSERT_OK(send(producer, &message));
    flush();
    cr_assert_str_eq(seen, "own|" OWN_PARENT "|tracestate MessageId x-tenant-id ");
    cr_assert_str_eq(confirmed, "own|" OWN_PARENT);
}

Test(lifted_headers, fill_only_the_fields_that_a_message_lacks)
{
    open_noting(0);
    check_sends(ackline_send);
    check_sends(send_in_batch);
    check_sends(send_delayed);
    check_sends(send_waiting);
}

Test(lifted_headers, do_the_same_inline)
{
    open_noting(ACKLINE_MEMORY_INLINE);
    check_sends(ackline_send);
    check_sends(send_in_batch);
}

static ackline_offer note_and_ack(ackline_producer *self, const ackline_message *message,
                                  ackline_delivery delivery, void *state)
{
    (void)self, (void)delivery;
    note_message(message, state);
    return ACKLINE_OFFER_ACKED;
}

Test(lifted_headers, a_transport_names_its_id_header_and_the_id_keeps_its_limit)
{
    static const char long_id[ACKLINE_MAX_ID_BYTES + 1];
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.system = "test", .send = note_and_ack, .id_header = "ce_id");
    ackline_header headers[] = {HEADER("MessageId", "other"), HEADER("ce_id", "event")};
    const ackline_message message = ACKLINE_MESSAGE(.headers = headers, .header_count = 2);

    open_transport(&transport, NULL);
    ASSERT_OK(ackline_send(producer, &message));
    flush();
    cr_assert_str_eq(seen, "event||MessageId ce_id ");
    headers[1].value = (ackline_bytes){long_id, sizeof long_id};
    REQUIRE_ERROR(ackline_send(producer, &message), ACKLINE_TOO_LARGE, "the id has 256 bytes");
    cr_assert_eq(stats().refused_too_large, 1);
}

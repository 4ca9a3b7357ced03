/* What is refused before it can reach a broker. */
#include "scripted.h"

TestSuite(options, .init = stage_begin, .fini = stage_end);

static void expect_refusal(ackline_rabbitmq_options options, const char *words)
{
    ackline_producer *producer;
    ASSERT_STATUS(ackline_rabbitmq_producer_create(engine, NULL, &options, &producer),
                  ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), words);
    cr_expect_null(strstr(ackline_last_error(), "hunter2"));
    cr_expect_null(producer);
}

Test(options, a_bad_url_is_explained_without_its_password)
{
    static const char *const cases[][2] = {
        {NULL, "needs a URL"},
        {"", "is not amqp"},
        {"http://u:hunter2@127.0.0.1", "is not amqp"},
        {"amqp://u:hunter2", "is not amqp"},
        {"amqp://u:hunter2@127.0.0.1:0", "is not amqp"},
        {"amqp://u:hunter2@127.0.0.1:65536", "is not amqp"},
        {"amqp://u:a/hunter2@127.0.0.1", "percent-encode"},
        {"amqp://u:a@hunter2@127.0.0.1", "percent-encode"},
        {"amqp://u:hunter2%zz@127.0.0.1", "percent-encode"},
        {"amqp://u:hunter2%00@127.0.0.1", "is not amqp"},
        {"amqp://u:a?hunter2@127.0.0.1", "%3F"},
        {"amqp://u:hunter2@127.0.0.1,", "is not amqp"},
        {"amqp://u:hunter2@127.0.0.1,v:hunter2@127.0.0.1", "is not amqp"},
        {"amqp://u:hunter2@127.0.0.1:1,127.0.0.1:port", "is not amqp"},
        {"amqp://u:hunter2@127.0.0.1?exchange=a&heartbeet=5", "parameters are exchange, heartbeat"},
        {"amqp://127.0.0.1?heartbeat=hunter2", "heartbeat must be"},
        {"amqp://127.0.0.1?heartbeat=65536", "heartbeat must be"},
        {"amqp://127.0.0.1?connection_timeout=-1", "connection_timeout must be"},
        {"amqp://127.0.0.1?frame_max=4095", "frame_max must be"},
        {"amqp://127.0.0.1?auth_mechanism=hunter2", "plain or external"},
        {"amqp://127.0.0.1?verify=verify_none", "amqps://"},
        {"amqps://127.0.0.1?verify=no", "verify_peer or verify_none"},
        {"amqps://127.0.0.1?cacertfile=/absent/c%61.pem", "\"/absent/ca.pem\": No such file"},
        {"amqp://u:hunter2@127.0.0.1?exchange=a/b", "percent-encode"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(RABBITMQ(.url = cases[i][0]), cases[i][1]);
}

Test(options, a_bad_option_is_named)
{
    const char *plain = "amqp://127.0.0.1", *secure = "amqps://127.0.0.1";
    expect_refusal(RABBITMQ(.url = plain, .flags = 64), "unknown flags");
    expect_refusal(RABBITMQ(.url = plain, .topology = 9), "topology");
    expect_refusal(RABBITMQ(.url = plain, .max_unconfirmed = 1 << 21), "max_unconfirmed");
    expect_refusal(RABBITMQ(.url = plain, .heartbeat_ns = 70000 * SECOND_NS), "heartbeat");
    expect_refusal(RABBITMQ(.url = plain, .exchange = formatted("%256s", "")), "exchange is over");
    expect_refusal(RABBITMQ(.url = plain, .tls_ca_file = "ca.pem"), "amqps://");
    expect_refusal(RABBITMQ(.url = secure, .tls_ca_file = "absent.pem"), "No such file");
    expect_refusal(RABBITMQ(.url = secure, .tls_ca_file = __FILE__), "tls_ca_file");
    expect_refusal(RABBITMQ(.url = secure, .tls_cert_file = __FILE__), "tls_cert_file");
    expect_refusal(RABBITMQ(.url = secure, .tls_key_file = __FILE__), "needs tls_cert_file");
    expect_refusal(RABBITMQ(.url = plain, .password_file = "hunter2"), "password_file: No such");
    expect_refusal(RABBITMQ(.url = plain, .username_file = "/dev/null"), "username_file is empty");
    expect_refusal(RABBITMQ(.url = plain, .integer_headers = "a, b", .boolean_headers = "b"),
                   "\"b\" is in both");
    static char endless[40000];
    memset(endless, 'x', sizeof endless - 1);
    expect_refusal(RABBITMQ(.url = plain, .password = endless), "over 32768 bytes");
    expect_refusal(RABBITMQ(.url = plain, .username = endless), "over 32768 bytes");
}

Test(options, a_header_that_would_end_the_channel_is_refused_at_the_call)
{
    static const char large[AKL_AMQP_FRAME_MAX];
    const struct {
        ackline_header header;
        ackline_status status;
        const char *words;
    } cases[] = {
        {{{large, 256}, {0}}, ACKLINE_TOO_LARGE, "name is at most 255"},
        {{ackline_text("Content-Type"), {large, 256}}, ACKLINE_TOO_LARGE, "content-type"},
        {{ackline_text("h"), {large, sizeof large}}, ACKLINE_TOO_LARGE, "frame holds"},
        {{ackline_text("traceparent"), {0}}, ACKLINE_INVALID, "traceparent"},
        {{ackline_text("CC"), {0}}, ACKLINE_INVALID, "CC"},
        {{ackline_text("BCC"), {0}}, ACKLINE_INVALID, "BCC"},
        {{ackline_text("content-encoding"), {large, 256}}, ACKLINE_TOO_LARGE, "content-encoding"},
        {{ackline_text("amqp.correlation_id"), {large, 256}},
         ACKLINE_TOO_LARGE,
         "amqp.correlation_id"},
        {{ackline_text("amqp.reply_to"), {large, 256}}, ACKLINE_TOO_LARGE, "amqp.reply_to"},
        {{ackline_text("amqp.type"), {large, 256}}, ACKLINE_TOO_LARGE, "amqp.type"},
        {{ackline_text("amqp.app_id"), {large, 256}}, ACKLINE_TOO_LARGE, "amqp.app_id"},
        {{ackline_text("amqp.exchange"), {large, 256}}, ACKLINE_TOO_LARGE, "amqp.exchange"},
        {{ackline_text("amqp.expiration"), ackline_text("")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("soon")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("-1")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("-0")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("1.5")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text(" 1")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("315360000001")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.expiration"), ackline_text("18446744073709551617")},
         ACKLINE_INVALID,
         "amqp.expiration must be"},
        {{ackline_text("amqp.priority"), ackline_text("256")}, ACKLINE_INVALID, "from 0 to 255"},
        {{ackline_text("amqp.priority"), ackline_text("")}, ACKLINE_INVALID, "from 0 to 255"},
        {{ackline_text("amqp.reply_to"), ackline_text("amq.rabbitmq.reply-to")},
         ACKLINE_INVALID,
         "name a queue"},
        {{ackline_text("count"), ackline_text("9223372036854775808")},
         ACKLINE_INVALID,
         "64-bit integer"},
        {{ackline_text("count"), ackline_text("-")}, ACKLINE_INVALID, "64-bit integer"},
        {{ackline_text("urgent"), ackline_text("yes")}, ACKLINE_INVALID, "true or false"},
    };
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", script_listen()),
                               .integer_headers = "count", .boolean_headers = "urgent"));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ASSERT_STATUS(
            ackline_send(producer, MESSAGE(.topic = ackline_text("orders"),
                                           .headers = &cases[i].header, .header_count = 1)),
            cases[i].status);
        ASSERT_CONTAINS(ackline_last_error(), cases[i].words);
    }
}

Test(options, creation_without_memory_fails_cleanly_at_every_step)
{
    allocation_counts counts = {0};
    const ackline_engine_options starved =
        ACKLINE_ENGINE_OPTIONS(.allocator = counting_allocator(&counts));
    const ackline_rabbitmq_options options =
        RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", script_listen()));
    ackline_engine *own;
    ASSERT_OK(ackline_engine_create(&starved, &own));

    ackline_producer *producer = NULL;
    uint64_t allowed = 0;
    for (; !producer && allowed < 100; allowed++) {
        counts.fail_from = counts.calls + allowed + 1;
        const ackline_status status =
            ackline_rabbitmq_producer_create(own, NULL, &options, &producer);
        ASSERT_STATUS(status, producer ? ACKLINE_OK : ACKLINE_NO_MEMORY);
    }
    cr_expect(producer && allowed > 3);
    counts.fail_from = 0;
    ackline_engine_destroy(own);
    cr_expect_eq(counts.live, 0);
}

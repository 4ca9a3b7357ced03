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
        {"amqp://u:hunter2@127.0.0.1,127.0.0.2", "one host"},
        {"amqp://u:hunter2@127.0.0.1?exchange=a&heartbeat=5", "only exchange=NAME"},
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
    };
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = formatted("amqp://127.0.0.1:%u", script_listen())));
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

/* Credentials and TLS on a real server. */
#include "producers.h"

TestSuite(security, .init = stage_begin, .fini = stage_end);

static const char *tls_url(const char *host)
{
    return formatted("amqps://%s:%s", host, broker_setting("TLS_PORT"));
}

static void expect_delivery(ackline_rabbitmq_options options)
{
    const char *queue = make_queue(CLASSIC);
    send_range(open_rabbitmq(options), queue, 0, 2000);
    flush();
    cr_assert_eq(outcome_count(ACKLINE_ACKED), 2000, "%s", confirmation_of(0)->reason);
    cr_expect_eq(drain_queue(queue, NULL, NULL), 2000);
}

/* The delivery deadline is past the flush's, so the refusal itself must fail the message. */
static void expect_denial(ackline_rabbitmq_options options, int64_t code, const char *words)
{
    send_range(open_rabbitmq(options), "orders", 0, 1);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, code, words);
    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, "hunter2"), 0);
}

Test(security, a_wrong_password_is_denied_and_never_repeated)
{
    expect_denial(RABBITMQ(.password = "hunter2"), 403, "Login was refused");
}

Test(security, a_missing_virtual_host_is_denied)
{
    expect_denial(RABBITMQ(.url = formatted("%s/absent", broker_setting("URL"))), 530, "absent");
}

Test(security, an_exchange_that_may_not_be_created_is_denied)
{
    expect_denial(RABBITMQ(.exchange = "amq.reserved", .topology = ACKLINE_TOPOLOGY_CREATE), 403,
                  "amq.reserved");
}

Test(security, tls_delivers_to_a_trusted_broker_with_a_client_certificate)
{
    expect_delivery(RABBITMQ(.url = tls_url("localhost"), .tls_ca_file = broker_file("ca.pem"),
                             .tls_cert_file = broker_file("client.pem"),
                             .tls_key_file = broker_file("client.key"),
                             .tls_key_password = "sesame"));
}

Test(security, tls_verifies_by_default)
{
    expect_denial(RABBITMQ(.url = tls_url("localhost")), 0, "certificate is not trusted");
}

Test(security, tls_refuses_a_broker_signed_by_someone_else)
{
    expect_denial(RABBITMQ(.url = tls_url("localhost"), .tls_ca_file = broker_file("stranger.pem")),
                  0, "certificate is not trusted");
}

Test(security, tls_refuses_a_certificate_for_another_name)
{
    expect_denial(RABBITMQ(.url = tls_url("127.0.0.1"), .tls_ca_file = broker_file("ca.pem")), 0,
                  "mismatch");
}

Test(security, tls_verification_can_be_turned_off)
{
    expect_delivery(RABBITMQ(.url = tls_url("127.0.0.1"), .flags = ACKLINE_RABBITMQ_NO_TLS_VERIFY));
}

Test(security, a_client_certificate_that_the_broker_distrusts_is_denied)
{
    expect_denial(RABBITMQ(.url = tls_url("localhost"), .tls_ca_file = broker_file("ca.pem"),
                           .tls_cert_file = broker_file("stranger.pem"),
                           .tls_key_file = broker_file("stranger.key")),
                  0, "alert");
}

Test(security, tls_to_the_plain_port_says_that_tls_failed)
{
    expect_denial(RABBITMQ(.url = formatted("amqps://127.0.0.1:%s", broker_setting("PORT"))), 0,
                  "TLS failed");
}

Test(security, a_key_that_is_locked_or_not_the_certificates_is_refused_at_creation)
{
    const char *keys[][2] = {{"client.key", NULL}, {"client.key", "hunter2"}, {"stranger.key", ""}};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const ackline_rabbitmq_options options =
            RABBITMQ(.url = tls_url("localhost"), .tls_cert_file = broker_file("client.pem"),
                     .tls_key_file = broker_file(keys[i][0]), .tls_key_password = keys[i][1]);
        ackline_producer *producer;
        ASSERT_STATUS(ackline_rabbitmq_producer_create(engine, NULL, &options, &producer),
                      ACKLINE_INVALID);
        ASSERT_CONTAINS(ackline_last_error(), "tls_key_file");
        cr_expect_null(strstr(ackline_last_error(), "hunter2"));
    }
}

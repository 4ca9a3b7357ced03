/* Credentials and TLS on a real server. */
#include "producers.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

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

Test(security, the_url_alone_can_set_up_tls_and_sasl_external)
{
    const char *folder = broker_setting("DIR");
    expect_delivery(
        RABBITMQ(.url = formatted(
                     "amqps://nobody:wrong@127.0.0.1:%s?auth_mechanism=external&password=sesame"
                     "&cacertfile=%s/ca.pem&certfile=%s/client.pem&keyfile=%s/client.key"
                     "&verify=verify_peer&server_name_indication=localhost",
                     broker_setting("TLS_PORT"), folder, folder, folder)));
}

Test(security, sasl_external_without_a_certificate_is_denied)
{
    expect_denial(RABBITMQ(.url = tls_url("localhost"), .tls_ca_file = broker_file("ca.pem"),
                           .flags = ACKLINE_RABBITMQ_SASL_EXTERNAL),
                  403, "EXTERNAL");
}

Test(security, a_password_of_16_kib_logs_in)
{
    static char password[16384 + 1];
    memset(password, 'x', sizeof password - 1);
    expect_delivery(RABBITMQ(.username = "long", .password = password));
}

Test(security, a_login_that_the_broker_finds_too_long_names_its_setting)
{
    static char password[32760];
    memset(password, 'x', sizeof password - 1);
    open_rabbitmq(RABBITMQ(.password = password));
    ASSERT_OK(ackline_engine_start(engine));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "initial_frame_max") > 0);
}

Test(security, a_replaced_certificate_is_used_for_the_next_connection)
{
    const char *authority = broker_file(unique_name());
    REQUIRE(symlink("stranger.pem", authority) == 0);
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.url = tls_url("localhost"), .tls_ca_file = authority));
    send_range(producer, "orders", 0, 1);
    flush();
    expect_not_acked(0, ACKLINE_FAILED, ACKLINE_CAUSE_DENIED, 0, "not trusted");
    REQUIRE(unlink(authority) == 0 && symlink("ca.pem", authority) == 0);
    send_until_acked(producer, make_queue(CLASSIC), 1);
}

static bool server_log_has(const char *words)
{
    FILE *log = fopen(formatted("%s/server.log", broker_setting("DIR")), "r");
    REQUIRE(log);
    bool is_found = false;
    for (char line[1024]; !is_found && fgets(line, sizeof line, log);)
        is_found = strstr(line, words);
    fclose(log);
    return is_found;
}

/* In between, the files hold one user's name and the other's password. */
Test(security, a_login_replaced_in_mid_stream_loses_no_message)
{
    const char *queue = make_queue(CLASSIC);
    char username_file[PATH_MAX], password_file[PATH_MAX];
    snprintf(username_file, sizeof username_file, "%s", broker_file(unique_name()));
    snprintf(password_file, sizeof password_file, "%s", broker_file(unique_name()));
    replace_file(username_file, "guest\n");
    replace_file(password_file, "\xEF\xBB\xBFguest\r\n"); /* as Notepad saves it */
    ackline_producer *producer =
        open_rabbitmq(RABBITMQ(.username_file = username_file, .password_file = password_file));
    uint32_t sent = send_until_acked(producer, queue, 0);

    replace_file(username_file, "second\n");
    AWAIT((send_range(producer, queue, sent, sent + 1), sent++,
           logs_with(ACKLINE_LOG_WARNING, "the new one was refused") > 0));
    replace_file(password_file, "other\n");
    AWAIT((send_range(producer, queue, sent, sent + 1), sent++,
           server_log_has("user 'second' authenticated")));
    flush();
    cr_expect_eq(outcome_count(ACKLINE_ACKED), sent);
    cr_expect_eq(drain_queue(queue, NULL, NULL), sent);
}

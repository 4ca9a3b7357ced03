/* Logins from on_credentials, which the command cannot give, checked by Kafka itself. */
#include <ackline/extension.h>
#include <ackline/kafka.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <tests/conformance/stage.h>

/* Unsigned: {"alg":"none"} and {"sub":"bob","exp":4102444800}. */
#define TOKEN "eyJhbGciOiJub25lIn0.eyJzdWIiOiJib2IiLCJleHAiOjQxMDI0NDQ4MDB9."
#define TOKEN_EXPIRES_UNIX_NS (4102444800 * SECOND_NS)

TestSuite(logins, .init = stage_begin, .fini = stage_end);

static const char *_Atomic secret = "swordfish";

static ackline_status give_password(ackline_kafka_credentials *credentials, void *user)
{
    credentials->username = user;
    credentials->secret = secret;
    return ACKLINE_OK;
}

static ackline_status give_token(ackline_kafka_credentials *credentials, void *user)
{
    static const char *const extensions[] = {"tenant", "north"};
    credentials->extensions = extensions;
    credentials->extension_count = 1;
    if (strcmp(secret, TOKEN) == 0)
        credentials->expires_unix_ns = TOKEN_EXPIRES_UNIX_NS;
    return give_password(credentials, user);
}

static void expect_ack_once_mended(const char *mechanism, ackline_kafka_credentials_fn *give,
                                   const char *user, const char *right_secret)
{
    const ackline_kafka_property properties[] = {{"security.protocol", "sasl_plaintext"},
                                                 {"sasl.mechanism", mechanism}};
    const ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = getenv("TEST_KAFKA_SASL_BROKERS"),
                              .properties = properties, .property_count = COUNT_OF(properties),
                              .delivery_timeout_ns = GUARD_NS, .on_credentials = give,
                              .user = (void *)user);
    const char *topic = fixture.accepting_topic();
    ackline_producer *producer;
    ASSERT_OK(ackline_kafka_producer_create(engine, NULL, &kafka, &producer));
    ASSERT_OK(send_numbered(producer, topic, 0, 0));
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "SASL authentication error") > 0);
    cr_assert_eq(confirmation_count(), 0);

    secret = right_secret;
    await_confirmations(1);
    cr_expect_eq(confirmation_of(0)->outcome, ACKLINE_ACKED, "%s", confirmation_of(0)->reason);
    for (uint32_t i = 0; i < log_count(); i++)
        cr_expect(!strstr(log_at(i)->text, "swordfish") && !strstr(log_at(i)->text, right_secret),
                  "%s", log_at(i)->text);
}

Test(logins, a_message_waits_until_the_callback_gives_the_right_password)
{
    expect_ack_once_mended("PLAIN", give_password, "alice", "sesame");
}

Test(logins, a_message_waits_until_the_callback_gives_a_valid_token)
{
    expect_ack_once_mended("OAUTHBEARER", give_token, "bob", TOKEN);
}

/* What creating a Kafka producer refuses, and how it says so. */
#include "cluster.h"

TestSuite(options, .init = stage_begin, .fini = stage_end);

static void expect_refusal(const char *cause, ackline_kafka_options kafka)
{
    ackline_producer *producer;
    ASSERT_STATUS(cluster_connect(engine, NULL, kafka, &producer), ACKLINE_INVALID);
    cr_expect_null(producer);
    ASSERT_CONTAINS(ackline_last_error(), cause);
    cr_expect_null(strstr(ackline_last_error(), "hunter2"), "%s", ackline_last_error());
}

#define EXPECT_REFUSAL(cause, ...)                                                                 \
    expect_refusal(cause, (ackline_kafka_options)ACKLINE_KAFKA_OPTIONS(__VA_ARGS__))

Test(options, a_bad_broker_list_is_refused_without_being_repeated)
{
    EXPECT_REFUSAL("no Kafka broker", .brokers = "");
    EXPECT_REFUSAL("sasl.password", .brokers = "alice:hunter2@127.0.0.1:1");
    EXPECT_REFUSAL("broker 1 is not", .brokers = "alice:hunter2");
    EXPECT_REFUSAL("broker 1 is not", .brokers = "127.0.0.1:0");
    EXPECT_REFUSAL("broker 1 is not", .brokers = "[::1:1");
    EXPECT_REFUSAL("broker 2 is not", .brokers = "127.0.0.1:1,127.0.0.1:65536");
    EXPECT_REFUSAL("broker 2 is not", .brokers = "127.0.0.1:1,");

    ackline_producer *producer;
    ASSERT_STATUS(ackline_kafka_producer_create(engine, NULL, NULL, &producer), ACKLINE_INVALID);
}

Test(options, bad_options_are_named)
{
    EXPECT_REFUSAL("topology", .topology = (ackline_topology)3);
    EXPECT_REFUSAL("delivery_timeout_ns", .delivery_timeout_ns = ACKLINE_FOREVER - 1);
    EXPECT_REFUSAL("id_header", .id_header = "");
    EXPECT_REFUSAL("id_header", .id_header = "traceparent");
    EXPECT_REFUSAL("need the topology create", .partitions = 3);
    EXPECT_REFUSAL("at most", .topology = ACKLINE_TOPOLOGY_CREATE, .partitions = 100001);
    EXPECT_REFUSAL("need the topology create", .topic_setting_count = 1);
    EXPECT_REFUSAL("no name", .topology = ACKLINE_TOPOLOGY_CREATE, .topic_setting_count = 1);
    EXPECT_REFUSAL("max_topics", .max_topics = SIZE_MAX);
}

#define OAUTHBEARER {"security.protocol", "sasl_plaintext"}, {"sasl.mechanism", "OAUTHBEARER"}

Test(options, a_login_needs_exactly_one_source_that_fits_its_mechanism)
{
    EXPECT_REFUSAL("source of tokens", PROPERTIES(OAUTHBEARER));
    EXPECT_REFUSAL("cannot read /nonexistent", .token_file = "/nonexistent",
                   PROPERTIES(OAUTHBEARER));
    EXPECT_REFUSAL("/dev/null is empty", .token_file = "/dev/null", PROPERTIES(OAUTHBEARER));
    EXPECT_REFUSAL("/dev/zero is over", .token_file = "/dev/zero", PROPERTIES(OAUTHBEARER));
    EXPECT_REFUSAL("token_file needs", .token_file = "token");
    EXPECT_REFUSAL("password_file needs", .password_file = "password", PROPERTIES(OAUTHBEARER));
    EXPECT_REFUSAL("only one of", .token_file = "token", .password_file = "password");
}

Test(options, bad_properties_are_named)
{
    EXPECT_REFUSAL("sasl.pasword", PROPERTIES({"sasl.pasword", "hunter2"}));
    EXPECT_REFUSAL("compression", PROPERTIES({"compression.type", "rar"}));
    EXPECT_REFUSAL("no value", PROPERTIES({"linger.ms", NULL}));
    EXPECT_REFUSAL("enable.idempotence", PROPERTIES({"acks", "1"}, {"enable.idempotence", "true"}));
    EXPECT_REFUSAL("ssl.ca.location", PROPERTIES({"security.protocol", "ssl"},
                                                 {"ssl.ca.location", "/nonexistent/ca.pem"},
                                                 {"ssl.key.password", "hunter2"}));
    EXPECT_REFUSAL("sasl.username",
                   PROPERTIES({"security.protocol", "sasl_plaintext"},
                              {"sasl.mechanism", "SCRAM-SHA-256"}, {"sasl.password", "hunter2"}));
}

Test(options, properties_that_would_hide_an_outcome_are_refused_under_every_name)
{
    EXPECT_REFUSAL("acks=0", PROPERTIES({"enable.idempotence", "false"}, {"acks", "0"}));
    EXPECT_REFUSAL("acks=0", PROPERTIES({"topic.request.required.acks", "0x0"}));
    EXPECT_REFUSAL("only.error", PROPERTIES({"delivery.report.only.error", "1"}));
    EXPECT_REFUSAL("transactional.id", PROPERTIES({"transactional.id", "payments"}));
}

Test(options, acks_1_turns_idempotence_off)
{
    expect_ack(OPEN_PRODUCER(PROPERTIES({"acks", "1"})), "orders", 0);
}

Test(options, the_delivery_timeout_may_be_endless)
{
    expect_ack(OPEN_PRODUCER(.delivery_timeout_ns = ACKLINE_FOREVER), "orders", 0);
}

static bool log_holds(const char *part)
{
    for (uint32_t i = 0; i < log_count(); i++)
        if (strstr(log_at(i)->text, part))
            return true;
    return false;
}

Test(options, librdkafkas_log_goes_to_the_engines_without_secrets)
{
    const ackline_engine_options options =
        ACKLINE_ENGINE_OPTIONS(.on_log = record_log, .log_level = ACKLINE_LOG_DEBUG);
    const ackline_producer_options named = ACKLINE_PRODUCER_OPTIONS(.name = "billing");
    const ackline_kafka_options kafka = ACKLINE_KAFKA_OPTIONS(
        PROPERTIES({"debug", "all"}, {"fetch.min.bytes", "2"}, {"sasl.password", "hunter2"},
                   {"ssl.key.password", "hunter2"}));
    ackline_engine *verbose;
    ackline_producer *producer;
    ASSERT_OK(ackline_engine_create(&options, &verbose));
    ASSERT_OK(cluster_connect(verbose, &named, kafka, &producer));
    ASSERT_OK(send_numbered(producer, "orders", 0, 0));
    ackline_engine_destroy(verbose);

    cr_expect_eq(logs_with(ACKLINE_LOG_WARNING, "fetch.min.bytes is a consumer property"), 1);
    cr_expect_gt(logs_with(ACKLINE_LOG_DEBUG, "billing: CONF: "), 0);
    cr_expect(log_holds("sasl.password") && !log_holds("hunter2"));
}

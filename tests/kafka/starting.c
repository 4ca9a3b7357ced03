/* Each way in which a librdkafka client can fail to start. */
#include "cluster.h"
#include "thread_start.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(starting, .init = stage_begin, .fini = stage_end);

/* librdkafka leaks a broker that gets no thread, and a failed start abandons a configuration. */
const char *__lsan_default_suppressions(void)
{
    return "leak:librdkafka.so\n";
}

Test(starting, a_ca_location_that_is_gone_at_the_start_fails_messages_until_it_is_back)
{
    char folder[] = "/tmp/ackline-ca-XXXXXX";
    REQUIRE(mkdtemp(folder) != NULL);
    ackline_producer *producer =
        OPEN_PRODUCER(.delivery_timeout_ns = BRIEF_NS,
                      PROPERTIES({"security.protocol", "ssl"}, {"ssl.ca.location", folder}));
    REQUIRE(rmdir(folder) == 0);

    const recorded_confirmation *got = round_trip(producer, "orders", 0);
    cr_expect_eq(got->outcome, ACKLINE_FAILED);
    ASSERT_CONTAINS(got->reason, "ssl.ca.location");
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "cannot start librdkafka") >= 3);

    /* The mock cluster has no TLS, so a handshake is as far as a client can get. */
    REQUIRE(mkdir(folder, 0700) == 0);
    AWAIT(logs_with(ACKLINE_LOG_WARNING, "ssl://") > 0);
    REQUIRE(rmdir(folder) == 0);
}

Test(starting, a_lack_of_threads_at_creation_is_not_an_invalid_option)
{
    ackline_producer *producer;
    fail_thread_start(1);
    ASSERT_STATUS(
        cluster_connect(engine, NULL, (ackline_kafka_options)ACKLINE_KAFKA_OPTIONS(), &producer),
        ACKLINE_NO_MEMORY);
    ASSERT_CONTAINS(ackline_last_error(), "thread");
}

static void expect_recovery_without_thread(int number)
{
    /* With one address, its thread is the client's only way to the cluster. */
    char broker[32];
    const char *brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    snprintf(broker, sizeof broker, "%.*s", (int)strcspn(brokers, ","), brokers);
    ackline_producer *producer = OPEN_PRODUCER(.brokers = broker);
    fail_thread_start(number);
    expect_ack(producer, "orders", 0);
    cr_expect(thread_start_has_failed());
}

/* A handle starts a main thread, an internal one, and then one for each broker. */
Test(starting, the_main_thread_may_fail)
{
    expect_recovery_without_thread(1);
}

Test(starting, the_internal_thread_may_fail)
{
    expect_recovery_without_thread(2);
}

Test(starting, the_first_brokers_thread_may_fail)
{
    expect_recovery_without_thread(3);
}

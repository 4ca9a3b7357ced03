#include "cluster.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

rd_kafka_mock_cluster_t *cluster;
static rd_kafka_t *host;

void cluster_begin(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    REQUIRE(host != NULL);
    cluster = rd_kafka_mock_cluster_new(host, 3);
    REQUIRE(cluster != NULL);
    REQUIRE(!rd_kafka_mock_topic_create(cluster, "orders", 1, 1));
    REQUIRE(!rd_kafka_mock_partition_set_leader(cluster, "orders", 0, 1));
}

void cluster_end(void)
{
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
}

ackline_status cluster_connect(ackline_engine *owner, const ackline_producer_options *options,
                               ackline_kafka_options kafka, ackline_producer **out)
{
    ackline_kafka_property properties[16] = {{"reconnect.backoff.ms", "10"},
                                             {"reconnect.backoff.max.ms", "50"},
                                             {"retry.backoff.ms", "10"}};
    size_t count = 3;
    REQUIRE(count + kafka.property_count <= COUNT_OF(properties));
    for (size_t i = 0; i < kafka.property_count; i++)
        properties[count++] = kafka.properties[i];
    kafka.properties = properties;
    kafka.property_count = count;
    if (!kafka.brokers)
        kafka.brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    if (!kafka.delivery_timeout_ns)
        kafka.delivery_timeout_ns = GUARD_NS;
    return ackline_kafka_producer_create(owner, options, &kafka, out);
}

ackline_producer *cluster_producer(const ackline_producer_options *options,
                                   ackline_kafka_options kafka)
{
    ackline_producer *producer;
    ASSERT_OK(cluster_connect(engine, options, kafka, &producer));
    return producer;
}

const recorded_confirmation *round_trip(ackline_producer *producer, const char *topic,
                                        uint32_t number)
{
    ASSERT_OK(send_numbered(producer, topic, number, GUARD_NS));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    return confirmation_of_numbered(topic, number);
}

void expect_ack(ackline_producer *producer, const char *topic, uint32_t number)
{
    const recorded_confirmation *confirmation = round_trip(producer, topic, number);
    cr_assert_eq(confirmation->outcome, ACKLINE_ACKED, "m-%u: %s", number, confirmation->reason);
}

ackline_bytes kcat_read(const char *topic, const char *format)
{
    static char output[1 << 20];
    const char *brokers = rd_kafka_mock_cluster_bootstraps(cluster);
    const char *arguments[] = {"kcat", "-qCe",        "-F/dev/null", "-Xfetch.wait.max.ms=10",
                               "-m60", "-obeginning", "-b",          brokers,
                               "-t",   topic,         "-f",          format,
                               NULL};
    int ends[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0 && posix_spawn_file_actions_init(&actions) == 0);
    REQUIRE(posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0);
    REQUIRE(posix_spawnp(&child, "kcat", &actions, NULL, (char **)arguments, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    FILE *stream = fdopen(ends[0], "r");
    REQUIRE(stream != NULL);
    const size_t size = fread(output, 1, sizeof output - 1, stream);
    REQUIRE(feof(stream));
    output[size] = '\0';
    fclose(stream);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return (ackline_bytes){output, size};
}

#include "bench/outage/outage.h"

rd_kafka_mock_cluster_t *mock_start(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
    rd_kafka_mock_cluster_t *cluster = host ? rd_kafka_mock_cluster_new(host, 1) : NULL;
    bench_require(cluster && !rd_kafka_mock_topic_create(cluster, TOPIC, PARTITIONS, 1),
                  "start a mock cluster");
    return cluster;
}

void mock_stop(rd_kafka_mock_cluster_t *cluster)
{
    rd_kafka_t *host = rd_kafka_mock_cluster_handle(cluster);
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
}

#ifndef BENCH_OUTAGE_H
#define BENCH_OUTAGE_H

#include "bench/kafka/subject.h"

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#define BROKER 1

/* A new mock cluster in this process, with one broker and the topic. */
rd_kafka_mock_cluster_t *mock_start(void);
void mock_stop(rd_kafka_mock_cluster_t *cluster);

void add_caller_cases(void);

#endif

/*
 * librdkafka's mock cluster as a program, for script tests; kafka.sh drives it.
 *
 *     mock-kafka [BROKERS]
 *
 * It prints its bootstrap list, then obeys standard input a line at a time, answers each with "ok"
 * or an error, and exits at the end of input, so it cannot outlive its test.
 *
 *     topic NAME PARTITIONS   create a topic; any other is created at first use, with 4
 *     down [BROKER]           hang up and refuse connections; brokers count from 1; default: all
 *     up [BROKER]             accept them again
 *     delay MILLISECONDS      hold back every answer for this long
 *     refuse CODE             answer the next produce request with this Kafka error code
 */
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRODUCE_REQUEST 0
#define EVERY_BROKER (-1)
#define NOT_A_NUMBER (-2)

static int number_in(const char *word)
{
    if (!word)
        return NOT_A_NUMBER;
    char *end;
    const long number = strtol(word, &end, 10);
    return *end || number < 0 || number > INT32_MAX ? NOT_A_NUMBER : (int)number;
}

static rd_kafka_resp_err_t obey(rd_kafka_mock_cluster_t *cluster, char *line)
{
    const char *verb = strtok(line, " \n");
    const char *first = strtok(NULL, " \n");
    const int number = number_in(first), second = number_in(strtok(NULL, " \n"));
    const int broker = first ? number : EVERY_BROKER;
    if (!verb)
        return RD_KAFKA_RESP_ERR__INVALID_ARG;

    if (strcmp(verb, "topic") == 0 && second > 0)
        return rd_kafka_mock_topic_create(cluster, first, second, 1);
    if (strcmp(verb, "down") == 0)
        return rd_kafka_mock_broker_set_down(cluster, broker);
    if (strcmp(verb, "up") == 0)
        return rd_kafka_mock_broker_set_up(cluster, broker);
    if (strcmp(verb, "delay") == 0 && number >= 0)
        return rd_kafka_mock_broker_set_rtt(cluster, EVERY_BROKER, number);
    if (strcmp(verb, "refuse") == 0 && number > 0) {
        rd_kafka_mock_push_request_errors(cluster, PRODUCE_REQUEST, 1, number);
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    }
    return RD_KAFKA_RESP_ERR__INVALID_ARG;
}

int main(int argc, char **argv)
{
    const int brokers = argc > 1 ? number_in(argv[1]) : 1;
    if (argc > 2 || brokers < 1 || brokers > 100) {
        fputs("usage: mock-kafka [BROKERS], from 1 to 100\n", stderr);
        return 2;
    }

    char error[256] = "cannot listen";
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_t *host = rd_kafka_new(RD_KAFKA_PRODUCER, conf, error, sizeof error);
    rd_kafka_mock_cluster_t *cluster = host ? rd_kafka_mock_cluster_new(host, brokers) : NULL;
    if (!cluster) {
        fprintf(stderr, "mock-kafka: %s\n", error);
        return 1;
    }

    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(rd_kafka_mock_cluster_bootstraps(cluster));
    for (char line[512]; fgets(line, sizeof line, stdin);) {
        const rd_kafka_resp_err_t result = obey(cluster, line);
        puts(result ? rd_kafka_err2str(result) : "ok");
    }
    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}

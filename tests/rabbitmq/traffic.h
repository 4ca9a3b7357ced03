/* A steady stream to two queues, for faults to interrupt. */
#ifndef ACKLINE_TESTS_RABBITMQ_TRAFFIC_H
#define ACKLINE_TESTS_RABBITMQ_TRAFFIC_H

#include "producers.h"

typedef struct traffic {
    ackline_producer *producer;
    const char *queues[2];
    _Atomic bool should_stop;
    uint32_t sent;
} traffic;

/* For thread_start, with a `traffic`. */
void *keep_sending(void *argument);

/* Drains both. Each acked message is there once, no failed one is, and none is there twice. */
void expect_outcomes_match_queues(const traffic *stream, uint32_t sent);

#endif

/* Making librdkafka fail to start a thread. */
#ifndef ACKLINE_TESTS_KAFKA_THREAD_START_H
#define ACKLINE_TESTS_KAFKA_THREAD_START_H

#include <stdbool.h>

/* Of the threads that librdkafka starts from now, counting from 1, this one fails. */
void fail_thread_start(int number);
bool thread_start_has_failed(void);

#endif

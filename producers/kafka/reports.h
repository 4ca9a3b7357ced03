/* Settling the messages that librdkafka reports. */
#ifndef AKL_KAFKA_REPORTS_H
#define AKL_KAFKA_REPORTS_H

#include "client.h"

void akl_kafka_reports_serve(akl_kafka_client *client, rd_kafka_event_t *event);

#endif

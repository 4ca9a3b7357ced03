/* Where librdkafka's broker threads call in, as they connect, write requests and end them. */
#ifndef AKL_KAFKA_INTERCEPTORS_H
#define AKL_KAFKA_INTERCEPTORS_H

#include "client.h"

/** Follow the handle that is made from `conf`. The one before it must be destroyed. */
void akl_kafka_interceptors_add(akl_kafka_client *client, rd_kafka_conf_t *conf);

#endif

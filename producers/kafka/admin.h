/* Requests about topics: creating them, and asking how large a batch each takes. */
#ifndef AKL_KAFKA_ADMIN_H
#define AKL_KAFKA_ADMIN_H

#include "client.h"

/** Under the topology create. Messages need not wait: librdkafka holds them until it shows. */
void akl_kafka_admin_create(akl_kafka_client *client, akl_kafka_topic *topic);
void akl_kafka_admin_serve_creation(akl_kafka_client *client, rd_kafka_event_t *event);

/** Add a topic to the next request for limits. */
void akl_kafka_admin_want_limit(akl_kafka_client *client, akl_kafka_topic *topic);

/** Send that request, unless one is unanswered. */
void akl_kafka_admin_ask_limits(akl_kafka_client *client);
void akl_kafka_admin_serve_limits(akl_kafka_client *client, rd_kafka_event_t *event);

#endif

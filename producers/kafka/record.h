/* A message as a Kafka record. */
#ifndef AKL_KAFKA_RECORD_H
#define AKL_KAFKA_RECORD_H

#include "settings.h"

#include <ackline/transport.h>

/** The transport's `check`. Any thread. */
ackline_status akl_kafka_record_check(const akl_kafka_settings *settings,
                                      const ackline_message *message);

/** Copy it into librdkafka's queue. A report follows if and only if this succeeds. */
rd_kafka_resp_err_t akl_kafka_record_produce(const akl_kafka_settings *settings, rd_kafka_t *handle,
                                             rd_kafka_topic_t *topic,
                                             const ackline_message *message,
                                             ackline_delivery delivery);

static inline ackline_delivery akl_kafka_record_delivery(const rd_kafka_message_t *report)
{
    return (uintptr_t)report->_private;
}

#endif

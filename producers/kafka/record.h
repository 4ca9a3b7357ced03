/* A message as a Kafka record. */
#ifndef AKL_KAFKA_RECORD_H
#define AKL_KAFKA_RECORD_H

#include "settings.h"
#include "size_limits.h"

#include <ackline/transport.h>

/* What a batch of one record adds to its key, body and headers, and about the most that it does. */
#define AKL_KAFKA_LEAST_FRAMING_BYTES 68
#define AKL_KAFKA_MOST_FRAMING_BYTES 512
/* With the id and traceparent. */
#define AKL_KAFKA_MOST_HEADERS (ACKLINE_MAX_HEADERS + 2)

/** An upper bound on the record's size in a batch. */
size_t akl_kafka_record_most_bytes(const akl_kafka_settings *settings,
                                   const ackline_message *message);

/** Its key, body and headers but for traceparent: what a size limit is compared with. */
size_t akl_kafka_record_reported_bytes(const rd_kafka_message_t *report);

/** The transport's `check`. Any thread. */
ackline_status akl_kafka_record_check(const akl_kafka_settings *settings,
                                      const akl_kafka_size_limits *limits,
                                      const ackline_message *message);

/** Copy it into librdkafka's queue. A report follows if and only if this succeeds. */
rd_kafka_resp_err_t akl_kafka_record_produce(const akl_kafka_settings *settings, rd_kafka_t *handle,
                                             rd_kafka_topic_t *topic,
                                             const ackline_message *message,
                                             ackline_delivery delivery);

/** The message that makes this record again. It points into the report. False if there is none. */
bool akl_kafka_record_read(const rd_kafka_message_t *report, ackline_message *message,
                           ackline_header headers[AKL_KAFKA_MOST_HEADERS]);

static inline ackline_delivery akl_kafka_record_delivery(const rd_kafka_message_t *report)
{
    return (uintptr_t)report->_private;
}

#endif

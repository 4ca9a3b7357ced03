/* What librdkafka's errors mean for a message. */
#ifndef AKL_KAFKA_OUTCOME_H
#define AKL_KAFKA_OUTCOME_H

#include <ackline/transport.h>
#include <librdkafka/rdkafka.h>

#define AKL_KAFKA_REASON_BYTES 256

/**
 * The last thing that went wrong with the cluster since the last ack. librdkafka tells a message
 * only that it timed out or was purged; this says why. All zero means none.
 */
typedef struct akl_kafka_last_error {
    ackline_cause cause;
    char text[AKL_KAFKA_REASON_BYTES];
} akl_kafka_last_error;

void akl_kafka_last_error_note(akl_kafka_last_error *last_error, rd_kafka_resp_err_t error,
                               const char *text);

/**
 * The settlement, as FAILED, of each of `batch_size` messages that met `error` together. It points
 * to `reason`.
 */
ackline_settlement akl_kafka_failure(rd_kafka_resp_err_t error, size_t batch_size,
                                     const akl_kafka_last_error *last_error,
                                     char reason[AKL_KAFKA_REASON_BYTES]);

/** Rewrite a failure with what the broker said of this one record. */
void akl_kafka_failure_explain(ackline_settlement *failure, bool is_at_fault, const char *text,
                               char reason[AKL_KAFKA_REASON_BYTES]);

/** This record, or another in its batch. */
bool akl_kafka_is_invalid_record(rd_kafka_resp_err_t error);

bool akl_kafka_is_too_large(rd_kafka_resp_err_t error);

/** Either of those two: the broker refused a whole batch for what it held. */
bool akl_kafka_is_bad_batch(rd_kafka_resp_err_t error);

bool akl_kafka_is_purge(rd_kafka_resp_err_t error);

/** The broker may have stored the records, though librdkafka can call them not persisted. */
bool akl_kafka_may_follow_append(rd_kafka_resp_err_t error);

#endif

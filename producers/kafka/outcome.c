#include "outcome.h"

#include <stdio.h>

/* librdkafka's code for a record that was refused with an invalid one. Old headers lack it. */
#define INVALID_DIFFERENT_RECORD (-138)

static ackline_cause cause_of(rd_kafka_resp_err_t error)
{
    switch (error) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return ACKLINE_CAUSE_TOO_LARGE;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
        return ACKLINE_CAUSE_UNROUTABLE;
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return ACKLINE_CAUSE_DENIED;
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__RESOLVE:
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR__PURGE_QUEUE:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
        return ACKLINE_CAUSE_DISCONNECTED;
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
        return ACKLINE_CAUSE_TIMED_OUT;
    default:
        return ACKLINE_CAUSE_REJECTED;
    }
}

bool akl_kafka_is_invalid_record(rd_kafka_resp_err_t error)
{
    return error == RD_KAFKA_RESP_ERR_INVALID_RECORD || error == RD_KAFKA_RESP_ERR_INVALID_MSG ||
           error == RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP || (int)error == INVALID_DIFFERENT_RECORD;
}

bool akl_kafka_is_too_large(rd_kafka_resp_err_t error)
{
    return cause_of(error) == ACKLINE_CAUSE_TOO_LARGE;
}

bool akl_kafka_is_bad_batch(rd_kafka_resp_err_t error)
{
    return akl_kafka_is_too_large(error) || akl_kafka_is_invalid_record(error);
}

bool akl_kafka_is_purge(rd_kafka_resp_err_t error)
{
    return error == RD_KAFKA_RESP_ERR__PURGE_QUEUE || error == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT;
}

/* Only a fault of the message itself is final: topics, rights and brokers can be mended. */
static uint32_t flags_of(rd_kafka_resp_err_t error, size_t batch_size)
{
    /* The broker refuses a whole batch, and may not say which record was to blame. */
    if (akl_kafka_is_bad_batch(error))
        return ACKLINE_CONFIRMATION_ISOLATED |
               (batch_size > 1 ? ACKLINE_CONFIRMATION_RETRIABLE : 0);
    return error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION ? 0 : ACKLINE_CONFIRMATION_RETRIABLE;
}

bool akl_kafka_may_follow_append(rd_kafka_resp_err_t error)
{
    switch (error) {
    /* The broker broke down at some point in the request. */
    case RD_KAFKA_RESP_ERR_UNKNOWN:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    /* It lost the partition while it waited for the replicas. */
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    /* Its answer was cut short, or never read. */
    case RD_KAFKA_RESP_ERR__UNDERFLOW:
    case RD_KAFKA_RESP_ERR__NODE_UPDATE:
    case RD_KAFKA_RESP_ERR__SSL:
    case RD_KAFKA_RESP_ERR__PURGE_INFLIGHT:
        return true;
    default:
        return false;
    }
}

void akl_kafka_last_error_note(akl_kafka_last_error *last_error, rd_kafka_resp_err_t error,
                               const char *text)
{
    ackline_cause cause = cause_of(error);
    if (cause != ACKLINE_CAUSE_DENIED && cause != ACKLINE_CAUSE_TIMED_OUT)
        cause = ACKLINE_CAUSE_DISCONNECTED;
    /* A refused login is followed by hang-ups, which explain less. */
    if (last_error->cause == ACKLINE_CAUSE_DENIED && cause != ACKLINE_CAUSE_DENIED)
        return;
    last_error->cause = cause;
    snprintf(last_error->text, sizeof last_error->text, "%s", text);
}

ackline_settlement akl_kafka_failure(rd_kafka_resp_err_t error, size_t batch_size,
                                     const akl_kafka_last_error *last_error,
                                     char reason[AKL_KAFKA_REASON_BYTES])
{
    ackline_cause cause = cause_of(error);
    const bool is_vague = cause == ACKLINE_CAUSE_TIMED_OUT || cause == ACKLINE_CAUSE_DISCONNECTED;
    if (is_vague && last_error->cause) {
        cause = last_error->cause;
        snprintf(reason, AKL_KAFKA_REASON_BYTES, "%.40s; last error: %.200s",
                 rd_kafka_err2str(error), last_error->text);
    } else {
        snprintf(reason, AKL_KAFKA_REASON_BYTES, "%s", rd_kafka_err2str(error));
    }
    return (ackline_settlement)ACKLINE_SETTLEMENT(.flags = flags_of(error, batch_size),
                                                  .outcome = ACKLINE_FAILED, .cause = cause,
                                                  .reason = reason, .transport_code = error);
}

void akl_kafka_failure_explain(ackline_settlement *failure, bool is_at_fault, const char *text,
                               char reason[AKL_KAFKA_REASON_BYTES])
{
    failure->flags =
        ACKLINE_CONFIRMATION_ISOLATED | (is_at_fault ? 0 : ACKLINE_CONFIRMATION_RETRIABLE);
    if (!is_at_fault)
        failure->transport_code = INVALID_DIFFERENT_RECORD;
    snprintf(reason, AKL_KAFKA_REASON_BYTES, "%.60s: %.190s",
             rd_kafka_err2str((rd_kafka_resp_err_t)failure->transport_code), text);
}

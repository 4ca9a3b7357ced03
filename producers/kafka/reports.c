#include "reports.h"

#include "admin.h"
#include "record.h"

#include <ackline/extension.h>

/* A refusal says only that the limit is lower, and each wrong guess fails more messages. */
#define BATCH_SHRINK_FACTOR 8

/* The engine may have settled it already, at its confirm_timeout_ns. */
static void settle(akl_kafka_client *client, const rd_kafka_message_t *report,
                   const ackline_settlement *settlement)
{
    const ackline_delivery delivery = akl_kafka_record_delivery(report);
    akl_kafka_progress_report(&client->progress, delivery);
    ackline_transport_settle(client->producer, delivery, settlement);
}

static void serve_acks(akl_kafka_client *client, rd_kafka_event_t *event,
                       const rd_kafka_message_t *report)
{
    /* An ack of a batch that the broker already had may lack the base offset, and librdkafka still
     * counts up from the -1 that stands for it. */
    ackline_settlement acked =
        ACKLINE_SETTLEMENT(.flags = report->offset >= 0 ? ACKLINE_CONFIRMATION_OFFSET : 0,
                           .outcome = ACKLINE_ACKED);
    for (; report; report = rd_kafka_event_message_next(event)) {
        if (acked.flags) {
            acked.partition = report->partition;
            acked.offset = report->offset;
        }
        settle(client, report, &acked);
    }
    client->has_acked = true;
    if (!client->is_retiring)
        client->last_error.cause = ACKLINE_CAUSE_NONE;
}

static bool may_be_stored(const rd_kafka_message_t *report, ackline_delivery newest_retried)
{
    if (rd_kafka_message_status(report) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED ||
        akl_kafka_may_follow_append(report->err))
        return true;
    /* A message that never had a partition, as on a missing topic, was in no request. */
    return report->partition != RD_KAFKA_PARTITION_UA && newest_retried &&
           !ackline_transport_precedes(newest_retried, akl_kafka_record_delivery(report));
}

/* For a broker that does not tell its limit, or whose limit has been lowered. */
static void learn_from_refusal(akl_kafka_client *client, akl_kafka_topic *topic, size_t bytes,
                               size_t count)
{
    if (bytes <= AKL_KAFKA_LEAST_BATCH_BYTES)
        return;
    akl_kafka_admin_want_limit(client, topic);
    if (count == 1)
        akl_kafka_client_limit_records(client, (ackline_bytes){topic->name, topic->name_size},
                                       bytes - 1);
    /* Later refusals of this handle's batches say nothing new. */
    if (client->batch_bytes < client->handle_batch_bytes)
        return;
    if (count > 1)
        akl_kafka_client_limit_batches(client, bytes / BATCH_SHRINK_FACTOR);
    else if (bytes + AKL_KAFKA_MOST_FRAMING_BYTES < client->batch_bytes)
        akl_kafka_client_limit_batches(client, bytes / 2);
}

static rd_kafka_resp_err_t error_of(const akl_kafka_client *client,
                                    const rd_kafka_message_t *report)
{
    return client->is_stalled && akl_kafka_is_purge(report->err) ? RD_KAFKA_RESP_ERR__MSG_TIMED_OUT
                                                                 : report->err;
}

static void serve_failures(akl_kafka_client *client, rd_kafka_event_t *event,
                           const rd_kafka_message_t *report, size_t count, akl_kafka_topic *topic)
{
    const ackline_delivery newest_retried = akl_kafka_retries_newest(&client->retries);
    char reason[AKL_KAFKA_REASON_BYTES];
    size_t refused_bytes = 0;
    for (; report; report = rd_kafka_event_message_next(event)) {
        const rd_kafka_resp_err_t error = error_of(client, report);
        ackline_settlement failure = akl_kafka_failure(error, count, &client->last_error, reason);
        akl_kafka_verdict *verdict =
            akl_kafka_is_invalid_record(error)
                ? akl_kafka_verdicts_take(&client->verdicts, akl_kafka_record_delivery(report))
                : NULL;
        if (verdict)
            akl_kafka_failure_explain(&failure, verdict->is_at_fault, verdict->text, reason);
        ackline_engine_release(client->engine, verdict);

        if (client->is_closing && akl_kafka_is_purge(error))
            failure.cause = ACKLINE_CAUSE_CLOSED;
        if (failure.cause == ACKLINE_CAUSE_UNROUTABLE)
            akl_kafka_admin_create(client, topic);
        if (failure.cause == ACKLINE_CAUSE_TOO_LARGE)
            refused_bytes += akl_kafka_record_reported_bytes(report);
        if (may_be_stored(report, newest_retried))
            failure.outcome = ACKLINE_UNKNOWN;
        settle(client, report, &failure);
    }
    learn_from_refusal(client, topic, refused_bytes, count);
}

/* One event reports messages of one topic that were all acked, or all not. */
void akl_kafka_reports_serve(akl_kafka_client *client, rd_kafka_event_t *event)
{
    const size_t count = rd_kafka_event_message_count(event);
    const rd_kafka_message_t *first = rd_kafka_event_message_next(event);
    if (!first)
        return;
    akl_kafka_topic *topic =
        akl_kafka_topics_find(&client->topics, ackline_text(rd_kafka_topic_name(first->rkt)));
    const uint64_t now_ns = ackline_engine_now_ns(client->engine);
    if (topic->is_new) {
        akl_kafka_new_topics_settle(&client->new_topics, !first->err, now_ns - topic->met_ns);
        topic->is_new = false;
        topic->answered_ns = now_ns;
    }
    if (!akl_kafka_is_purge(first->err))
        client->answered_ns = now_ns;
    if (first->err) {
        serve_failures(client, event, first, count, topic);
        return;
    }
    serve_acks(client, event, first);
    if (topic->limit_state == AKL_KAFKA_LIMIT_TOPIC_MISSING)
        akl_kafka_admin_want_limit(client, topic);
}

#include "reports.h"

#include "admin.h"
#include "record.h"
#include "resend.h"

#include <ackline/extension.h>

/* A settlement that is read just after it was written stalls the processor, so acks go in runs. */
#define ACKS_AT_ONCE 32

/* The engine may have settled it already, at its confirm_timeout_ns. */
static void settle(akl_kafka_client *client, ackline_delivery delivery,
                   const ackline_settlement *settlement)
{
    akl_kafka_progress_report(&client->progress, delivery);
    ackline_transport_settle(client->producer, delivery, settlement);
}

static void serve_acks(akl_kafka_client *client, rd_kafka_event_t *event,
                       const rd_kafka_message_t *report, akl_kafka_topic *topic)
{
    if (client->has_paused)
        akl_kafka_resend_fail_overtaken(client, report);
    akl_kafka_topic_note_ack(topic, client->engine, report->partition);
    if (topic->limit_state == AKL_KAFKA_LIMIT_TOPIC_MISSING)
        akl_kafka_admin_want_limit(client, topic);

    /* An ack of a batch that the broker already had may lack the base offset, and librdkafka still
     * counts up from the -1 that stands for it. */
    const ackline_settlement acked =
        ACKLINE_SETTLEMENT(.flags = report->offset >= 0 ? ACKLINE_CONFIRMATION_OFFSET : 0,
                           .outcome = ACKLINE_ACKED,
                           .partition = report->offset >= 0 ? report->partition : 0);
    while (report) {
        ackline_delivery deliveries[ACKS_AT_ONCE];
        ackline_settlement settlements[ACKS_AT_ONCE];
        size_t count = 0;
        for (; report && count < ACKS_AT_ONCE; report = rd_kafka_event_message_next(event)) {
            deliveries[count] = akl_kafka_record_delivery(report);
            settlements[count] = acked;
            settlements[count++].offset = acked.flags ? report->offset : 0;
        }
        for (size_t i = 0; i < count; i++)
            settle(client, deliveries[i], &settlements[i]);
    }
    client->has_acked = true;
    if (!client->is_retiring)
        client->last_error.cause = ACKLINE_CAUSE_NONE;
}

static bool is_past_gap(const akl_kafka_topic *topic, const rd_kafka_message_t *report)
{
    const akl_kafka_partition *partition =
        akl_kafka_topic_acked_partition(topic, report->partition);
    return partition && partition->gap &&
           !ackline_transport_precedes(akl_kafka_record_delivery(report), partition->gap);
}

static bool may_be_stored(const akl_kafka_client *client, const akl_kafka_topic *topic,
                          const rd_kafka_message_t *report, akl_kafka_retried retried)
{
    if (rd_kafka_message_status(report) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED ||
        akl_kafka_may_follow_append(report->err))
        return true;
    if (is_past_gap(topic, report))
        return false;
    const ackline_delivery newest =
        client->settings->is_idempotent && akl_kafka_is_bad_batch(report->err)
            ? retried.before_bad_batches
            : retried.now;
    /* A message that never had a partition, as on a missing topic, was in no request. */
    return report->partition != RD_KAFKA_PARTITION_UA && newest &&
           !ackline_transport_precedes(newest, akl_kafka_record_delivery(report));
}

/* For a broker that does not tell its limit, or whose limit has been lowered. */
static void learn_from_refusal(akl_kafka_client *client, akl_kafka_topic *topic, size_t bytes,
                               size_t count)
{
    const size_t most = client->handle_batch_bytes;
    if (count > 1) {
        akl_kafka_client_limit_batches(client, (bytes < most ? bytes : most) / 2);
    } else if (bytes > AKL_KAFKA_LEAST_BATCH_BYTES) {
        akl_kafka_admin_want_limit(client, topic);
        akl_kafka_client_limit_records(client, (ackline_bytes){topic->name, topic->name_size},
                                       bytes - 1);
        if (bytes + AKL_KAFKA_MOST_FRAMING_BYTES < client->batch_bytes)
            akl_kafka_client_limit_batches(client, bytes / 2);
    }
}

static rd_kafka_resp_err_t error_of(const akl_kafka_client *client,
                                    const rd_kafka_message_t *report)
{
    return client->is_stalled && akl_kafka_is_purge(report->err) ? RD_KAFKA_RESP_ERR__MSG_TIMED_OUT
                                                                 : report->err;
}

static void fail(akl_kafka_client *client, akl_kafka_topic *topic, const rd_kafka_message_t *report,
                 size_t count, ackline_outcome outcome)
{
    char reason[AKL_KAFKA_REASON_BYTES];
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
    failure.outcome = outcome;
    settle(client, akl_kafka_record_delivery(report), &failure);
}

static void serve_failures(akl_kafka_client *client, rd_kafka_event_t *event,
                           const rd_kafka_message_t *report, size_t count, akl_kafka_topic *topic)
{
    const rd_kafka_resp_err_t error = report->err;
    const bool is_split = count > 1 && akl_kafka_resend_may_split(client, error);
    client->has_paused |= is_split;
    const bool is_resent = is_split || (client->has_paused && akl_kafka_is_purge(error));
    const akl_kafka_retried retried = akl_kafka_retries_newest(&client->retries);
    akl_kafka_partition *partition = akl_kafka_topic_acked_partition(topic, report->partition);
    if (is_split && client->settings->is_idempotent && partition && !partition->gap &&
        !may_be_stored(client, topic, report, retried))
        partition->gap = akl_kafka_record_delivery(report);

    size_t bytes = 0;
    const rd_kafka_message_t *last_in_doubt = NULL;
    for (; report; report = rd_kafka_event_message_next(event)) {
        if (akl_kafka_is_too_large(error))
            bytes += akl_kafka_record_reported_bytes(report);
        if (may_be_stored(client, topic, report, retried)) {
            fail(client, topic, report, count, ACKLINE_UNKNOWN);
            if (!is_past_gap(topic, report))
                last_in_doubt = report;
        } else if (is_resent && akl_kafka_resend_keep(client, report)) {
            akl_kafka_progress_report(&client->progress, akl_kafka_record_delivery(report));
        } else {
            fail(client, topic, report, count, ACKLINE_FAILED);
        }
    }
    if (client->has_paused && last_in_doubt)
        akl_kafka_resend_fail_overtaken(client, last_in_doubt);
    if (akl_kafka_is_too_large(error))
        learn_from_refusal(client, topic, bytes, count);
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
    topic->reported += count;
    if (!akl_kafka_is_purge(first->err))
        client->answered_ns = now_ns;
    if (first->err)
        serve_failures(client, event, first, count, topic);
    else
        serve_acks(client, event, first, topic);
    akl_kafka_retries_note_served(&client->retries, &client->progress, first->err,
                                  akl_kafka_record_delivery(first), count);
}

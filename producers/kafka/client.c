#include "client.h"

#include "handle.h"
#include "record.h"

#include <ackline/extension.h>
#include <string.h>
#include <syslog.h>

#define CREATION_INTERVAL_NS AKL_NS_PER_SECOND

static void log_text(const akl_kafka_client *client, ackline_log_level level, const char *subject,
                     const char *text)
{
    ackline_engine_log(client->engine, level, "%s: %s: %s", ackline_producer_name(client->producer),
                       subject, text);
}

/* On librdkafka's threads. Nothing is an error: the producer recovers from all that it is told. */
static void forward_log(const rd_kafka_t *handle, int severity, const char *facility,
                        const char *text)
{
    /* These come again as error events. */
    if (!handle ||
        (severity <= LOG_ERR && (!strcmp(facility, "FAIL") || !strcmp(facility, "FATAL"))))
        return;
    /* debug=conf lists the properties, and some versions leave the OAuth secret in the clear. */
    if (!strcmp(facility, "CONF") && strstr(text, "secret"))
        return;
    const ackline_log_level level = severity <= LOG_WARNING ? ACKLINE_LOG_WARNING
                                    : severity < LOG_DEBUG  ? ACKLINE_LOG_INFO
                                                            : ACKLINE_LOG_DEBUG;
    log_text(rd_kafka_opaque(handle), level, facility, text);
}

/* On librdkafka's threads, only when the queue goes from empty to not empty. */
static void announce_events(rd_kafka_t *handle, void *opaque)
{
    (void)handle;
    akl_kafka_client *client = opaque;
    /* [kafka-events] release: a pump that sees the flag finds the event. The wake comes after, so
     * a pump that missed the flag polls again. */
    atomic_store_explicit(&client->has_events, true, memory_order_release);
    ackline_transport_wake(client->producer);
}

static void note_error(akl_kafka_client *client, rd_kafka_resp_err_t error, const char *subject,
                       const char *text)
{
    akl_kafka_last_error_note(&client->last_error, error, text);
    log_text(client, ACKLINE_LOG_WARNING, subject, text);
}

/* Messages need not wait for the answer: librdkafka holds them until their topic shows. */
static void create_topic(akl_kafka_client *client, akl_kafka_topic *topic)
{
    const akl_kafka_settings *settings = client->settings;
    if (settings->topology != ACKLINE_TOPOLOGY_CREATE || topic->is_being_created ||
        client->is_closing)
        return;
    const uint64_t now_ns = ackline_engine_now_ns(client->engine);
    if (now_ns < topic->next_creation_ns)
        return;
    topic->next_creation_ns = now_ns + CREATION_INTERVAL_NS;

    char error[256];
    rd_kafka_NewTopic_t *request = rd_kafka_NewTopic_new(
        topic->name, settings->partitions, settings->replication_factor, error, sizeof error);
    if (!request) {
        log_text(client, ACKLINE_LOG_WARNING, "cannot create a topic", error);
        return;
    }
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_opaque(options, topic);
    rd_kafka_CreateTopics(client->handle, &request, 1, options, client->events);
    topic->is_being_created = true;
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(request);
}

static void serve_creation(akl_kafka_client *client, rd_kafka_event_t *event)
{
    akl_kafka_topic *topic = rd_kafka_event_opaque(event);
    rd_kafka_resp_err_t error = rd_kafka_event_error(event);
    const char *text = rd_kafka_event_error_string(event);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event), &count);
    if (!error && count) {
        error = rd_kafka_topic_result_error(*results);
        text = rd_kafka_topic_result_error_string(*results);
    }

    topic->is_being_created = false;
    if (error && error != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        ackline_engine_log(client->engine, ACKLINE_LOG_WARNING, "%s: cannot create topic %s: %s",
                           ackline_producer_name(client->producer), topic->name,
                           text ? text : rd_kafka_err2str(error));
    /* Nobody answered, and messages may still be waiting for it. */
    if (error == RD_KAFKA_RESP_ERR__TIMED_OUT && client->unreported)
        create_topic(client, topic);
}

static void retire_after_fatal_error(akl_kafka_client *client)
{
    if (client->is_retiring)
        return;
    char text[512] = "";
    const rd_kafka_resp_err_t error = rd_kafka_fatal_error(client->handle, text, sizeof text);
    note_error(client, error, "replacing the client after a fatal error", text);
    client->is_retiring = true;
}

static void serve_error(akl_kafka_client *client, rd_kafka_event_t *event)
{
    const rd_kafka_resp_err_t error = rd_kafka_event_error(event);
    client->lacks_thread |= error == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    if (rd_kafka_event_error_is_fatal(event))
        retire_after_fatal_error(client);
    else if (error != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* each broker has said why */
        note_error(client, error, rd_kafka_err2name(error), rd_kafka_event_error_string(event));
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
        ackline_transport_settle(client->producer, akl_kafka_record_delivery(report), &acked);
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

static void serve_failures(akl_kafka_client *client, rd_kafka_event_t *event,
                           const rd_kafka_message_t *report, size_t count)
{
    const ackline_delivery newest_retried = akl_kafka_retries_newest(&client->retries);
    char reason[AKL_KAFKA_REASON_BYTES];
    /* From librdkafka 2.4, each record of a refused batch can have its own error. */
    while (report) {
        const rd_kafka_resp_err_t error = report->err;
        ackline_settlement failure = akl_kafka_failure(error, count, &client->last_error, reason);
        if (client->is_closing &&
            (error == RD_KAFKA_RESP_ERR__PURGE_QUEUE || error == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT))
            failure.cause = ACKLINE_CAUSE_CLOSED;
        if (failure.cause == ACKLINE_CAUSE_UNROUTABLE)
            create_topic(client,
                         akl_kafka_topics_find(&client->topics,
                                               ackline_text(rd_kafka_topic_name(report->rkt))));

        for (; report && report->err == error; report = rd_kafka_event_message_next(event)) {
            failure.outcome =
                may_be_stored(report, newest_retried) ? ACKLINE_UNKNOWN : ACKLINE_FAILED;
            ackline_transport_settle(client->producer, akl_kafka_record_delivery(report), &failure);
        }
    }
}

/* One event reports messages of one topic that were all acked, or all not. */
static void serve_reports(akl_kafka_client *client, rd_kafka_event_t *event)
{
    const size_t count = rd_kafka_event_message_count(event);
    const rd_kafka_message_t *first = rd_kafka_event_message_next(event);
    client->unreported -= count;
    if (first && first->err)
        serve_failures(client, event, first, count);
    else if (first)
        serve_acks(client, event, first);
}

static bool serve_until_empty(akl_kafka_client *client)
{
    const size_t unreported = client->unreported;
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(client->events, 0));) {
        const rd_kafka_event_type_t type = rd_kafka_event_type(event);
        if (type == RD_KAFKA_EVENT_DR)
            serve_reports(client, event);
        else if (type == RD_KAFKA_EVENT_ERROR)
            serve_error(client, event);
        else if (type == RD_KAFKA_EVENT_CREATETOPICS_RESULT)
            serve_creation(client, event);
        rd_kafka_event_destroy(event);
    }
    return client->unreported != unreported;
}

static rd_kafka_t *new_handle(akl_kafka_client *client, char error[AKL_KAFKA_ERROR_BYTES])
{
    /* Not every time, since librdkafka 2.8 can take a second to destroy the trial handle. */
    if (client->failed_to_start &&
        akl_kafka_handle_try(client->settings->conf, error) != ACKLINE_OK)
        return NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_dup(client->settings->conf);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, forward_log);
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    rd_kafka_conf_set(conf, "log.queue", "false", NULL, 0);
    akl_kafka_retries_watch(&client->retries, conf);
    /* On failure `conf` must not be destroyed; see handle.h. */
    return rd_kafka_new(RD_KAFKA_PRODUCER, conf, error, AKL_KAFKA_ERROR_BYTES);
}

void akl_kafka_client_open(akl_kafka_client *client)
{
    char error[AKL_KAFKA_ERROR_BYTES];
    client->is_retiring = client->has_acked = client->lacks_thread = false;
    client->handle = new_handle(client, error);
    client->failed_to_start = !client->handle;
    if (!client->handle) {
        note_error(client, RD_KAFKA_RESP_ERR__FAIL, "cannot start librdkafka", error);
        return;
    }
    client->events = rd_kafka_queue_get_main(client->handle);
    rd_kafka_queue_cb_event_enable(client->events, announce_events, client);
    /* A handle that began without one of its threads never connects, or crashes on a topic. */
    serve_until_empty(client);
    if (client->lacks_thread)
        akl_kafka_client_close(client);
    else if (client->is_retiring)
        ackline_transport_wake(client->producer);
}

bool akl_kafka_client_serve(akl_kafka_client *client)
{
    /* [kafka-events] acquire. Cleared before the queue is emptied, so an event that comes after
     * the last look sets it again. */
    return client->handle &&
           atomic_exchange_explicit(&client->has_events, false, memory_order_acquire) &&
           serve_until_empty(client);
}

/* Returns the cause. */
static ackline_cause fail(akl_kafka_client *client, ackline_delivery delivery,
                          rd_kafka_resp_err_t error, ackline_outcome outcome)
{
    char reason[AKL_KAFKA_REASON_BYTES];
    ackline_settlement failure = akl_kafka_failure(error, 1, &client->last_error, reason);
    failure.outcome = outcome;
    ackline_transport_settle(client->producer, delivery, &failure);
    return failure.cause;
}

void akl_kafka_client_time_out(akl_kafka_client *client, ackline_delivery delivery,
                               ackline_outcome outcome)
{
    fail(client, delivery, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT, outcome);
}

static ackline_offer produce(akl_kafka_client *client, akl_kafka_topic *topic,
                             const ackline_message *message, ackline_delivery delivery)
{
    akl_kafka_retries_give(&client->retries, delivery);
    const rd_kafka_resp_err_t error = akl_kafka_record_produce(client->settings, client->handle,
                                                               topic->handle, message, delivery);
    if (!error) {
        client->unreported++;
        return ACKLINE_OFFER_TAKEN;
    }
    if (error == RD_KAFKA_RESP_ERR__FATAL)
        retire_after_fatal_error(client);
    if (error == RD_KAFKA_RESP_ERR__FATAL || error == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        return ACKLINE_OFFER_BUSY;
    if (fail(client, delivery, error, ACKLINE_FAILED) == ACKLINE_CAUSE_UNROUTABLE)
        create_topic(client, topic);
    return ACKLINE_OFFER_TAKEN;
}

ackline_offer akl_kafka_client_send(akl_kafka_client *client, const ackline_message *message,
                                    ackline_delivery delivery)
{
    akl_kafka_topic *topic = akl_kafka_topics_find(&client->topics, message->topic);
    /* librdkafka frees a topic only with its handle. */
    if (!topic && client->topics.count == client->settings->max_topics)
        client->is_retiring = true;
    if (client->is_retiring)
        return ACKLINE_OFFER_BUSY;

    if (!topic) {
        topic =
            akl_kafka_topics_add(&client->topics, client->engine, client->handle, message->topic);
        if (!topic) {
            fail(client, delivery, RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE, ACKLINE_FAILED);
            return ACKLINE_OFFER_TAKEN;
        }
        create_topic(client, topic);
    }
    return produce(client, topic, message, delivery);
}

void akl_kafka_client_close(akl_kafka_client *client)
{
    if (!client->handle)
        return;
    /* rd_kafka_destroy drops the reports that are still owed. */
    serve_until_empty(client);
    if (client->unreported) {
        client->is_closing = true;
        rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        serve_until_empty(client);
    }
    rd_kafka_queue_cb_event_enable(client->events, NULL, NULL);
    rd_kafka_queue_destroy(client->events);
    akl_kafka_topics_clear(&client->topics, client->engine);
    rd_kafka_destroy(client->handle);
    client->handle = NULL;
}

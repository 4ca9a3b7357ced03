#include "client.h"

#include "admin.h"
#include "credentials.h"
#include "handle.h"
#include "interceptors.h"
#include "record.h"
#include "reports.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

/* How long after a topic's first outcome its messages still wait to hear its limit. */
#define LIMIT_GRACE_NS (500 * AKL_NS_PER_MS)
/* The same, and after its first message, for a topic whose limit is not told. */
#define SLOW_START_NS (2 * AKL_NS_PER_SECOND)
/* Before this, librdkafka sends SCRAM's nonce twice. */
#define SOUND_SCRAM_VERSION 0x02060100

void akl_kafka_client_log(const akl_kafka_client *client, ackline_log_level level,
                          const char *subject, const char *text)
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
    akl_kafka_client_log(rd_kafka_opaque(handle), level, facility, text);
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

/* On the pump, as it takes events. */
static void note_throttle(rd_kafka_t *handle, const char *broker, int32_t broker_id,
                          int throttle_ms, void *opaque)
{
    (void)handle, (void)broker, (void)broker_id;
    akl_kafka_client *client = opaque;
    if (throttle_ms > 0)
        atomic_fetch_add_explicit(&client->brokers.throttle_ns,
                                  (uint64_t)throttle_ms * AKL_NS_PER_MS, memory_order_relaxed);
}

static void note_error(akl_kafka_client *client, rd_kafka_resp_err_t error, const char *subject,
                       const char *text)
{
    char explained[AKL_KAFKA_ERROR_BYTES];
    if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION && client->settings->uses_scram &&
        rd_kafka_version() < SOUND_SCRAM_VERSION) {
        snprintf(explained, sizeof explained,
                 "librdkafka %s is too old for Kafka 4's SCRAM, which needs 2.6.1; %s",
                 rd_kafka_version_str(), text);
        text = explained;
    }
    akl_kafka_last_error_note(&client->last_error, error, text);
    akl_kafka_client_log(client, ACKLINE_LOG_WARNING, subject, text);
}

void akl_kafka_client_renew_credentials(akl_kafka_client *client)
{
    if (akl_kafka_credentials_renew(client->settings, client->handle) == ACKLINE_OK)
        return;
    /* That comes back as an error event, and librdkafka asks again later. */
    if (client->settings->uses_token)
        rd_kafka_oauthbearer_set_token_failure(client->handle, ackline_last_error());
    else
        akl_kafka_client_log(client, ACKLINE_LOG_WARNING, "no new password", ackline_last_error());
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

static void serve_event(akl_kafka_client *client, rd_kafka_event_t *event)
{
    const akl_kafka_settings *settings = client->settings;
    const rd_kafka_event_type_t type = rd_kafka_event_type(event);
    if (type == RD_KAFKA_EVENT_DR)
        akl_kafka_reports_serve(client, event);
    else if (type == RD_KAFKA_EVENT_ERROR)
        serve_error(client, event);
    else if (type == RD_KAFKA_EVENT_CREATETOPICS_RESULT)
        akl_kafka_admin_serve_creation(client, event);
    else if (type == RD_KAFKA_EVENT_DESCRIBECONFIGS_RESULT)
        akl_kafka_admin_serve_limits(client, event);
    else if (type == RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH &&
             akl_kafka_has_secret_source(settings))
        akl_kafka_client_renew_credentials(client);
    else if (type == RD_KAFKA_EVENT_STATS && settings->on_statistics)
        settings->on_statistics(client->producer, rd_kafka_event_stats(event), settings->user);
}

static bool serve_until_empty(akl_kafka_client *client)
{
    bool has_served = false;
    for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(client->events, 0));) {
        serve_event(client, event);
        rd_kafka_event_destroy(event);
        has_served = true;
    }
    return has_served;
}

static rd_kafka_t *new_handle(akl_kafka_client *client, char error[AKL_KAFKA_ERROR_BYTES])
{
    /* Not every time, since librdkafka 2.8 can take a second to destroy the trial handle. */
    if (client->failed_to_start &&
        akl_kafka_handle_try(client->settings->conf, error) != ACKLINE_OK)
        return NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_dup(client->settings->conf);
    if (akl_kafka_credentials_configure(client->settings, conf) != ACKLINE_OK) {
        snprintf(error, AKL_KAFKA_ERROR_BYTES, "%s", ackline_last_error());
        rd_kafka_conf_destroy(conf);
        return NULL;
    }
    char batch_bytes[24];
    client->handle_batch_bytes = client->batch_bytes;
    snprintf(batch_bytes, sizeof batch_bytes, "%zu", client->batch_bytes);
    rd_kafka_conf_set(conf, "batch.size", batch_bytes, NULL, 0);
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, forward_log);
    rd_kafka_conf_set_throttle_cb(conf, note_throttle);
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_STATS);
    rd_kafka_conf_set(conf, "log.queue", "false", NULL, 0);
    akl_kafka_interceptors_add(client, conf);
    /* On failure `conf` must not be destroyed; see handle.h. */
    return rd_kafka_new(RD_KAFKA_PRODUCER, conf, error, AKL_KAFKA_ERROR_BYTES);
}

void akl_kafka_client_open(akl_kafka_client *client)
{
    char error[AKL_KAFKA_ERROR_BYTES];
    client->is_retiring = client->is_stalled = client->has_acked = false;
    client->has_paused = client->lacks_thread = false;
    client->handle = new_handle(client, error);
    client->failed_to_start = !client->handle;
    if (!client->handle) {
        note_error(client, RD_KAFKA_RESP_ERR__FAIL, "cannot start librdkafka", error);
        return;
    }
    akl_kafka_brokers_introduce(&client->brokers, client->handle);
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
        akl_kafka_progress_give(&client->progress, delivery);
        return ACKLINE_OFFER_TAKEN;
    }
    if (error == RD_KAFKA_RESP_ERR__FATAL)
        retire_after_fatal_error(client);
    if (error == RD_KAFKA_RESP_ERR__FATAL || error == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        return ACKLINE_OFFER_BUSY;
    if (fail(client, delivery, error, ACKLINE_FAILED) == ACKLINE_CAUSE_UNROUTABLE)
        akl_kafka_admin_create(client, topic);
    return ACKLINE_OFFER_TAKEN;
}

/*
 * Until a topic's limit is known it gets one message, or as many as surely fit in a batch. If the
 * broker will not tell, each report then lets two more go, so that a partition's first batch is
 * small: resend.h says why that matters. Returns until when this one waits, or zero.
 */
static uint64_t held_until_ns(akl_kafka_client *client, akl_kafka_topic *topic, size_t bytes)
{
    if (!topic->early_bytes || bytes <= AKL_KAFKA_LEAST_BATCH_BYTES)
        return 0;
    const uint64_t now_ns = ackline_engine_now_ns(client->engine);
    if (topic->limit_state == AKL_KAFKA_LIMIT_WANTED) {
        const uint64_t end_ns =
            topic->is_new ? ACKLINE_FOREVER : topic->answered_ns + LIMIT_GRACE_NS;
        return now_ns < end_ns ? end_ns : 0;
    }
    const uint64_t end_ns = (topic->is_new ? topic->met_ns : topic->answered_ns) + SLOW_START_NS;
    if (now_ns < end_ns && topic->early_bytes < 2 * client->handle_batch_bytes)
        return topic->early_count < 2 * topic->reported ? 0 : end_ns;
    topic->limit_state = AKL_KAFKA_LIMIT_ASKED;
    return 0;
}

static ackline_offer produce_unless_too_many(akl_kafka_client *client, akl_kafka_topic *topic,
                                             const ackline_message *message,
                                             ackline_delivery delivery)
{
    const bool is_first = !topic->early_bytes;
    const size_t bytes =
        topic->early_bytes + akl_kafka_record_most_bytes(client->settings, message);
    if ((client->offer_again_ns = held_until_ns(client, topic, bytes)))
        return ACKLINE_OFFER_BUSY;

    const size_t unreported = client->progress.unreported;
    const ackline_offer offer = produce(client, topic, message, delivery);
    if (client->progress.unreported != unreported) {
        topic->early_bytes = bytes;
        topic->early_count++;
        topic->is_new |= is_first;
        client->new_topics.count += is_first;
    }
    return offer;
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
        const uint64_t now_ns = ackline_engine_now_ns(client->engine);
        if (!akl_kafka_new_topics_have_room(&client->new_topics, now_ns)) {
            client->offer_again_ns = client->new_topics.give_up_ns;
            return ACKLINE_OFFER_BUSY;
        }
        topic =
            akl_kafka_topics_add(&client->topics, client->engine, client->handle, message->topic);
        if (!topic) {
            fail(client, delivery, RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE, ACKLINE_FAILED);
            return ACKLINE_OFFER_TAKEN;
        }
        topic->met_ns = now_ns;
        akl_kafka_admin_create(client, topic);
        akl_kafka_admin_want_limit(client, topic);
    }
    return topic->limit_state == AKL_KAFKA_LIMIT_WANTED ||
                   topic->limit_state == AKL_KAFKA_LIMIT_UNTOLD
               ? produce_unless_too_many(client, topic, message, delivery)
               : produce(client, topic, message, delivery);
}

void akl_kafka_client_limit_records(akl_kafka_client *client, ackline_bytes topic, size_t bytes)
{
    /* A broker judges the compressed size, which no sender knows. */
    if (!client->settings->compresses)
        akl_kafka_size_limits_set(client->size_limits, topic,
                                  bytes < client->settings->max_record_bytes ? bytes : SIZE_MAX);
}

void akl_kafka_client_limit_batches(akl_kafka_client *client, size_t bytes)
{
    if (bytes < AKL_KAFKA_LEAST_BATCH_BYTES)
        bytes = AKL_KAFKA_LEAST_BATCH_BYTES;
    if (bytes >= client->batch_bytes)
        return;
    client->batch_bytes = bytes;
    client->is_retiring = true;
    ackline_engine_log(client->engine, ACKLINE_LOG_INFO,
                       "%s: reconnecting with batch.size=%zu, to fit a topic's limit",
                       ackline_producer_name(client->producer), bytes);
}

void akl_kafka_client_close(akl_kafka_client *client)
{
    if (!client->handle)
        return;
    /* rd_kafka_destroy drops the reports that are still owed. */
    serve_until_empty(client);
    if (client->progress.unreported) {
        client->is_closing = true;
        rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        serve_until_empty(client);
    }
    rd_kafka_queue_cb_event_enable(client->events, NULL, NULL);
    rd_kafka_queue_destroy(client->events);
    akl_kafka_topics_clear(&client->topics, client->engine);
    rd_kafka_destroy(client->handle);
    client->handle = NULL;
    client->to_ask = NULL;
    client->asked_count = 0;
    akl_kafka_brokers_forget(&client->brokers);
    akl_kafka_retries_forget(&client->retries);
    akl_kafka_verdicts_clear(&client->verdicts);
    if (client->has_paused)
        akl_kafka_backlog_sort(&client->backlog);
}

void akl_kafka_client_stop(akl_kafka_client *client)
{
    akl_kafka_client_close(client);
    char reason[AKL_KAFKA_REASON_BYTES];
    ackline_settlement failure =
        akl_kafka_failure(RD_KAFKA_RESP_ERR__PURGE_QUEUE, 1, &client->last_error, reason);
    failure.cause = ACKLINE_CAUSE_CLOSED;
    for (; client->backlog.first; akl_kafka_backlog_remove(&client->backlog, NULL))
        ackline_transport_settle(client->producer, client->backlog.first->delivery, &failure);
}

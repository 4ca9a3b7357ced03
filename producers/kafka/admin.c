#include "admin.h"

#include "record.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define CREATION_INTERVAL_NS AKL_NS_PER_SECOND
#define LIMIT_NAME "max.message.bytes"
#define LONGEST_ASKING_MS 5000

void akl_kafka_admin_create(akl_kafka_client *client, akl_kafka_topic *topic)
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
        akl_kafka_client_log(client, ACKLINE_LOG_WARNING, "cannot create a topic", error);
        return;
    }
    for (size_t i = 0; i < settings->topic_setting_count; i++)
        rd_kafka_NewTopic_set_config(request, settings->topic_settings[i].name,
                                     settings->topic_settings[i].value);
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_CREATETOPICS);
    rd_kafka_AdminOptions_set_opaque(options, topic);
    rd_kafka_CreateTopics(client->handle, &request, 1, options, client->events);
    topic->is_being_created = true;
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_NewTopic_destroy(request);
}

void akl_kafka_admin_serve_creation(akl_kafka_client *client, rd_kafka_event_t *event)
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
    if (!error)
        akl_kafka_admin_want_limit(client, topic);
    /* Nobody answered, and messages may still be waiting for it. */
    if (error == RD_KAFKA_RESP_ERR__TIMED_OUT && client->progress.unreported)
        akl_kafka_admin_create(client, topic);
}

void akl_kafka_admin_want_limit(akl_kafka_client *client, akl_kafka_topic *topic)
{
    if (topic->limit_state == AKL_KAFKA_LIMIT_WANTED)
        return;
    topic->limit_state = AKL_KAFKA_LIMIT_WANTED;
    topic->next_to_ask = client->to_ask;
    client->to_ask = topic;
}

void akl_kafka_admin_ask_limits(akl_kafka_client *client)
{
    const int32_t broker = atomic_load_explicit(&client->brokers.up_id, memory_order_relaxed);
    if (!client->to_ask || client->asked_count || broker == AKL_KAFKA_NO_ID_YET ||
        !akl_kafka_brokers_any_up(&client->brokers))
        return;
    rd_kafka_ConfigResource_t *resources[AKL_KAFKA_MOST_ASKED];
    size_t count = 0;
    for (; client->to_ask && count < AKL_KAFKA_MOST_ASKED; count++) {
        akl_kafka_topic *topic = client->asked[count] = client->to_ask;
        client->to_ask = topic->next_to_ask;
        resources[count] = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic->name);
        rd_kafka_ConfigResource_set_config(resources[count], LIMIT_NAME, "");
    }
    client->asked_count = count;

    /* Messages wait for the answer, and must not spend all their time on it. */
    const uint64_t timeout_ms = client->settings->delivery_timeout_ns / 2 / AKL_NS_PER_MS + 1;
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS);
    rd_kafka_AdminOptions_set_request_timeout(
        options, timeout_ms < LONGEST_ASKING_MS ? (int)timeout_ms : LONGEST_ASKING_MS, NULL, 0);
    /* Any broker knows, and the default, the controller, may be down. */
    if (broker >= 0)
        rd_kafka_AdminOptions_set_broker(options, broker, NULL, 0);
    rd_kafka_DescribeConfigs(client->handle, resources, count, options, client->events);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_ConfigResource_destroy_array(resources, count);
}

/* Zero if the broker does not say. */
static size_t limit_in(const rd_kafka_ConfigResource_t *resource)
{
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (value && strcmp(rd_kafka_ConfigEntry_name(entries[i]), LIMIT_NAME) == 0)
            return strtoul(value, NULL, 10);
    }
    return 0;
}

static void take_limit(akl_kafka_client *client, const rd_kafka_ConfigResource_t *resource)
{
    const ackline_bytes name = ackline_text(rd_kafka_ConfigResource_name(resource));
    akl_kafka_topic *topic = akl_kafka_topics_find(&client->topics, name);
    const size_t limit = limit_in(resource);
    if (topic && rd_kafka_ConfigResource_error(resource) == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        topic->limit_state = AKL_KAFKA_LIMIT_TOPIC_MISSING;
    if (!topic || limit <= AKL_KAFKA_LEAST_FRAMING_BYTES)
        return;
    topic->limit_state = AKL_KAFKA_LIMIT_ASKED;
    akl_kafka_client_limit_records(client, name, limit - AKL_KAFKA_LEAST_FRAMING_BYTES);
    akl_kafka_client_limit_batches(client, akl_kafka_batch_bytes_under(limit));
}

void akl_kafka_admin_serve_limits(akl_kafka_client *client, rd_kafka_event_t *event)
{
    for (; client->asked_count; client->asked_count--)
        client->asked[client->asked_count - 1]->limit_state = AKL_KAFKA_LIMIT_UNTOLD;
    size_t count = 0;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(event), &count);
    for (size_t i = 0; i < count; i++)
        take_limit(client, resources[i]);
}

#include "settings.h"

#include "handle.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/structs.h"

#define DEFAULT_TIMEOUT_NS (10 * AKL_NS_PER_SECOND)
#define DEFAULT_MAX_TOPICS 8192
#define MOST_TOPICS (1u << 20)
/* These three are librdkafka's limits. */
#define MOST_PARTITIONS 100000
#define MOST_REPLICAS 10000
#define MOST_PROPAGATION_MS 3600000

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static const ackline_kafka_property defaults[] = {
    {"enable.idempotence", "true"},
    {"partitioner", "murmur2_random"}, /* a key goes where Java's client would put it */
    {"socket.nagle.disable", "true"},
    {"enable.random.seed", "false"}, /* it would call srand */
    {"queue.buffering.max.kbytes", "65536"},
    {"log.thread.name", "false"},
    {"client.id", "ackline"},
};

/* The end of the HOST[:PORT] that starts at `text`, or NULL if there is none. */
static const char *skip_address(const char *text)
{
    const bool is_ipv6 = *text == '[';
    const size_t length = strspn(text + is_ipv6, is_ipv6 ? NAME_BYTES ":%" : NAME_BYTES);
    if (length == 0 || length > 253)
        return NULL;
    text += is_ipv6 + length;
    if (is_ipv6 && *text++ != ']')
        return NULL;
    if (*text != ':')
        return text;

    char *end;
    const unsigned long port = strtoul(++text, &end, 10);
    return *text >= '1' && *text <= '9' && port <= UINT16_MAX ? end : NULL;
}

/* librdkafka takes any text, and would write a misplaced password to the log as a host's name. */
static ackline_status check_brokers(const char *text)
{
    if (!text || !*text)
        return ackline_set_error(ACKLINE_INVALID, "no Kafka broker is named");
    if (strchr(text, '@'))
        return ackline_set_error(ACKLINE_INVALID, "a Kafka address holds no credentials; set the "
                                                  "properties sasl.username and sasl.password");
    for (unsigned number = 1;; number++) {
        text = skip_address(text + strspn(text, " "));
        if (!text || (*text && *text != ','))
            return ackline_set_error(
                ACKLINE_INVALID, "Kafka broker %u is not HOST[:PORT], with a port from 1 to 65535",
                number);
        if (!*text++)
            return ACKLINE_OK;
    }
}

static ackline_status check_options(const ackline_kafka_options *options)
{
    const char *fault = NULL;
    if ((unsigned)options->topology > ACKLINE_TOPOLOGY_CREATE)
        fault = "topology must be assume, validate or create";
    else if (options->property_count && !options->properties)
        fault = "properties is NULL";
    else if (options->delivery_timeout_ns != ACKLINE_FOREVER &&
             options->delivery_timeout_ns > INT32_MAX * AKL_NS_PER_MS)
        fault = "delivery_timeout_ns must be under 2^31 ms, or ACKLINE_FOREVER";
    else if (!*options->id_header || strlen(options->id_header) > 255)
        fault = "id_header must be 1 to 255 bytes";
    else if (strcmp(options->id_header, "traceparent") == 0)
        fault = "id_header cannot be traceparent";
    else if (options->partitions > MOST_PARTITIONS || options->replication_factor > MOST_REPLICAS)
        fault = "partitions must be at most 100000, and replication_factor at most 10000";
    else if ((options->partitions || options->replication_factor) &&
             options->topology != ACKLINE_TOPOLOGY_CREATE)
        fault = "partitions and replication_factor need the topology create";
    else if (options->max_topics > MOST_TOPICS)
        fault = "max_topics must be at most 1048576";
    return fault ? ackline_set_error(ACKLINE_INVALID, "Kafka options: %s", fault)
                 : check_brokers(options->brokers);
}

static ackline_status set_all(rd_kafka_conf_t *conf, const ackline_kafka_property *properties,
                              size_t count)
{
    char error[512];
    for (size_t i = 0; i < count; i++) {
        if (!properties[i].name || !properties[i].value)
            return ackline_set_error(ACKLINE_INVALID, "Kafka property %zu has no name or no value",
                                     i + 1);
        if (rd_kafka_conf_set(conf, properties[i].name, properties[i].value, error, sizeof error))
            return ackline_set_error(ACKLINE_INVALID, "Kafka: %.*s", (int)strcspn(error, "\n"),
                                     error);
    }
    return ACKLINE_OK;
}

static ackline_status set_from_options(rd_kafka_conf_t *conf, const ackline_kafka_options *options)
{
    const bool is_endless = options->delivery_timeout_ns == ACKLINE_FOREVER;
    const uint64_t timeout_ms =
        is_endless ? 0 : (options->delivery_timeout_ns - 1) / AKL_NS_PER_MS + 1;

    /* A new topic takes a moment to show. Giving up on it before the messages time out lets them
     * fail with the true cause. */
    uint64_t propagation_ms = is_endless ? 30000 : timeout_ms / 2;
    if (propagation_ms > MOST_PROPAGATION_MS)
        propagation_ms = MOST_PROPAGATION_MS;
    if (options->topology == ACKLINE_TOPOLOGY_VALIDATE)
        propagation_ms = 0;

    char timeout[24], propagation[24];
    snprintf(timeout, sizeof timeout, "%" PRIu64, timeout_ms);
    snprintf(propagation, sizeof propagation, "%" PRIu64, propagation_ms);
    const bool assumes = options->topology == ACKLINE_TOPOLOGY_ASSUME;
    const ackline_kafka_property derived[] = {
        {"bootstrap.servers", options->brokers},
        {"message.timeout.ms", timeout},
        {"topic.metadata.propagation.max.ms", propagation},
        {"allow.auto.create.topics", assumes ? "true" : "false"},
    };
    return set_all(conf, derived, sizeof derived / sizeof *derived);
}

/* Reading a value back sees through aliases and spellings. */
static bool has_value(const rd_kafka_conf_t *conf, const char *name, const char *expected)
{
    char value[24] = "";
    size_t size = sizeof value;
    rd_kafka_conf_get(conf, name, value, &size);
    return strcmp(value, expected) == 0;
}

static uint64_t number_of(const rd_kafka_conf_t *conf, const char *name)
{
    char value[24] = "";
    size_t size = sizeof value;
    rd_kafka_conf_get(conf, name, value, &size);
    return strtoull(value, NULL, 10);
}

static ackline_status check_accountable(const rd_kafka_conf_t *conf)
{
    const char *fault = NULL;
    if (has_value(conf, "request.required.acks", "0"))
        fault = "acks=0 is refused: the broker would confirm nothing";
    else if (has_value(conf, "delivery.report.only.error", "true"))
        fault = "delivery.report.only.error is refused: every message needs its report";
    else if (!has_value(conf, "transactional.id", ""))
        fault = "transactional.id is refused: this producer opens no transactions";
    return fault ? ackline_set_error(ACKLINE_INVALID, "Kafka: %s", fault) : ACKLINE_OK;
}

static ackline_status configure(rd_kafka_conf_t *conf, const ackline_kafka_options *options)
{
    ackline_status status = set_all(conf, defaults, sizeof defaults / sizeof *defaults);
    if (status == ACKLINE_OK)
        status = set_from_options(conf, options);
    if (status == ACKLINE_OK)
        status = set_all(conf, options->properties, options->property_count);
    if (status == ACKLINE_OK)
        status = check_accountable(conf);
    if (status != ACKLINE_OK)
        return status;

    char error[AKL_KAFKA_ERROR_BYTES];
    status = akl_kafka_handle_try(conf, error);
    return status == ACKLINE_OK ? status : ackline_set_error(status, "Kafka: %s", error);
}

ackline_status akl_kafka_settings_read(akl_kafka_settings *settings,
                                       const ackline_kafka_options *options)
{
    ackline_kafka_options ours;
    ackline_status status = akl_read_struct(&ours, sizeof ours, options, "ackline_kafka_options");
    if (status != ACKLINE_OK)
        return status;
    if (!ours.delivery_timeout_ns)
        ours.delivery_timeout_ns = DEFAULT_TIMEOUT_NS;
    if (!ours.id_header)
        ours.id_header = "MessageId";
    if ((status = check_options(&ours)) != ACKLINE_OK)
        return status;

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if ((status = configure(conf, &ours)) != ACKLINE_OK) {
        rd_kafka_conf_destroy(conf);
        return status;
    }

    const uint64_t timeout_ms = number_of(conf, "message.timeout.ms");
    *settings = (akl_kafka_settings){
        .conf = conf,
        .delivery_timeout_ns = timeout_ms ? timeout_ms * AKL_NS_PER_MS : ACKLINE_FOREVER,
        .max_record_bytes = number_of(conf, "message.max.bytes"),
        .max_body_bytes = number_of(conf, "queue.buffering.max.kbytes") * 1024,
        .max_topics = ours.max_topics ? ours.max_topics : DEFAULT_MAX_TOPICS,
        .topology = ours.topology,
        .partitions = ours.partitions ? (int)ours.partitions : -1,
        .replication_factor = ours.replication_factor ? (int)ours.replication_factor : -1,
        .id_header_size = strlen(ours.id_header)};
    memcpy(settings->id_header, ours.id_header, settings->id_header_size);
    return ACKLINE_OK;
}

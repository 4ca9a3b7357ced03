#include "settings.h"

#include "credentials.h"
#include "handle.h"

#include <ackline/extension.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/structs.h"

#define DEFAULT_TIMEOUT_NS (10 * AKL_NS_PER_SECOND)
#define DEFAULT_STATISTICS_MS "10000"
#define LONGEST_RECONNECT_MS 1000
#define DEFAULT_MAX_TOPICS 8192
#define MOST_TOPICS (1u << 20)
/* These three are librdkafka's limits. */
#define MOST_PARTITIONS 100000
#define MOST_REPLICAS 10000
#define MOST_PROPAGATION_MS 3600000

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static const ackline_kafka_property defaults[] = {
    {"enable.idempotence", "true"},
    {"linger.ms", "1"},
    {"enable.sparse.connections", "false"}, /* down means that every broker has been tried */
    {"socket.connection.setup.timeout.ms", "10000"},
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

static bool are_whole(const ackline_kafka_property *list, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!list || !list[i].name || !*list[i].name || !list[i].value)
            return false;
    return true;
}

/* The last value of this name, or NULL. */
static const char *find_value(const ackline_kafka_property *list, size_t count, const char *name)
{
    while (count--)
        if (strcmp(list[count].name, name) == 0)
            return list[count].value;
    return NULL;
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
    else if (options->topic_setting_count && options->topology != ACKLINE_TOPOLOGY_CREATE)
        fault = "topic settings need the topology create";
    else if (!are_whole(options->topic_settings, options->topic_setting_count))
        fault = "a topic setting has no name or no value";
    else if (!!options->token_file + !!options->password_file + !!options->on_credentials > 1)
        fault = "give only one of token_file, password_file and on_credentials";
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
    const uint64_t timeout_ns =
        options->delivery_timeout_ns ? options->delivery_timeout_ns : DEFAULT_TIMEOUT_NS;
    const uint64_t timeout_ms = is_endless ? 0 : (timeout_ns - 1) / AKL_NS_PER_MS + 1;

    /* A new topic takes a moment to show. Giving up on it before the messages time out lets them
     * fail with the true cause. */
    uint64_t propagation_ms = is_endless ? 30000 : timeout_ms / 2;
    if (propagation_ms > MOST_PROPAGATION_MS)
        propagation_ms = MOST_PROPAGATION_MS;
    if (options->topology == ACKLINE_TOPOLOGY_VALIDATE)
        propagation_ms = 0;

    char timeout[24], propagation[24];
    /* Zero stands for the default, until read_timeout has seen what the properties made of it. */
    snprintf(timeout, sizeof timeout, "%" PRIu64, options->delivery_timeout_ns ? timeout_ms : 0);
    snprintf(propagation, sizeof propagation, "%" PRIu64, propagation_ms);
    const bool assumes = options->topology == ACKLINE_TOPOLOGY_ASSUME;
    const ackline_kafka_property derived[] = {
        {"bootstrap.servers", options->brokers},
        {"message.timeout.ms", timeout},
        {"topic.metadata.propagation.max.ms", propagation},
        {"allow.auto.create.topics", assumes ? "true" : "false"},
        {"statistics.interval.ms", options->on_statistics ? DEFAULT_STATISTICS_MS : "0"},
    };
    return set_all(conf, derived, sizeof derived / sizeof *derived);
}

/* Reading a value back sees through aliases and spellings. */
static bool has_value(const rd_kafka_conf_t *conf, const char *name, const char *expected)
{
    char value[24] = "";
    size_t size = sizeof value;
    rd_kafka_conf_get(conf, name, value, &size);
    return strcasecmp(value, expected) == 0;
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

static bool is_given(const ackline_kafka_options *options, const char *name)
{
    return find_value(options->properties, options->property_count, name);
}

/* Defaults that depend on what the user's properties came to. */
static void set_dependents(rd_kafka_conf_t *conf, const ackline_kafka_options *options)
{
    if (!has_value(conf, "request.required.acks", "-1") && !is_given(options, "enable.idempotence"))
        rd_kafka_conf_set(conf, "enable.idempotence", "false", NULL, 0);
    /* With librdkafka's 10 s, a message could time out after its broker came back. */
    if (number_of(conf, "reconnect.backoff.ms") <= LONGEST_RECONNECT_MS &&
        !is_given(options, "reconnect.backoff.max.ms"))
        rd_kafka_conf_set(conf, "reconnect.backoff.max.ms", "1000", NULL, 0);
}

static bool uses_mechanism(const rd_kafka_conf_t *conf, const char *mechanism)
{
    return (has_value(conf, "security.protocol", "sasl_plaintext") ||
            has_value(conf, "security.protocol", "sasl_ssl")) &&
           has_value(conf, "sasl.mechanisms", mechanism);
}

static bool uses_scram(const rd_kafka_conf_t *conf)
{
    return uses_mechanism(conf, "SCRAM-SHA-256") || uses_mechanism(conf, "SCRAM-SHA-512");
}

static ackline_status prepare_login(rd_kafka_conf_t *conf, const ackline_kafka_options *options)
{
    const bool takes_token = uses_mechanism(conf, "OAUTHBEARER");
    const bool takes_password = uses_mechanism(conf, "PLAIN") || uses_scram(conf);
    const bool makes_tokens = has_value(conf, "sasl.oauthbearer.method", "oidc") ||
                              has_value(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true");
    const char *fault = NULL;
    if (options->token_file && !takes_token)
        fault = "token_file needs a SASL security.protocol and sasl.mechanism=OAUTHBEARER";
    else if (options->password_file && !takes_password)
        fault = "password_file needs a SASL security.protocol, and PLAIN or SCRAM";
    else if (options->on_credentials && !takes_token && !takes_password)
        fault = "on_credentials needs a SASL security.protocol, and PLAIN, SCRAM or OAUTHBEARER";
    else if (takes_token && makes_tokens == (options->token_file || options->on_credentials))
        fault = "OAUTHBEARER needs one source of tokens: token_file, on_credentials or "
                "sasl.oauthbearer.method=oidc";
    if (fault)
        return ackline_set_error(ACKLINE_INVALID, "Kafka: %s", fault);

    /* librdkafka insists on these. Each handle that connects is given the real ones. */
    if (takes_password && (options->password_file || options->on_credentials))
        rd_kafka_conf_set(conf, "sasl.password", "-", NULL, 0);
    if (takes_password && options->on_credentials && !is_given(options, "sasl.username"))
        rd_kafka_conf_set(conf, "sasl.username", "-", NULL, 0);
    return ACKLINE_OK;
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
    if (status == ACKLINE_OK)
        status = prepare_login(conf, options);
    if (status != ACKLINE_OK)
        return status;
    set_dependents(conf, options);

    char error[AKL_KAFKA_ERROR_BYTES];
    status = akl_kafka_handle_try(conf, error);
    return status == ACKLINE_OK ? status : ackline_set_error(status, "Kafka: %s", error);
}

static const char *copy_text(char **end, const char *text)
{
    char *copy = *end;
    *end = stpcpy(copy, text) + 1;
    return copy;
}

static ackline_status keep_texts(akl_kafka_settings *settings, ackline_engine *engine,
                                 const ackline_kafka_options *options)
{
    const ackline_kafka_property *theirs = options->topic_settings;
    const size_t count = options->topic_setting_count;
    const char *file = options->token_file ? options->token_file : options->password_file;
    const char *username =
        find_value(options->properties, options->property_count, "sasl.username");
    if (!username)
        username = "";

    size_t size = count * sizeof *theirs + strlen(username) + 1 + (file ? strlen(file) + 1 : 0);
    for (size_t i = 0; i < count; i++)
        size += strlen(theirs[i].name) + strlen(theirs[i].value) + 2;
    ackline_kafka_property *ours = ackline_engine_allocate(engine, size);
    if (!ours)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a Kafka producer");

    char *end = (char *)(ours + count);
    for (size_t i = 0; i < count; i++) {
        ours[i].name = copy_text(&end, theirs[i].name);
        ours[i].value = copy_text(&end, theirs[i].value);
    }
    settings->topic_settings = ours;
    settings->topic_setting_count = count;
    settings->username = copy_text(&end, username);
    settings->secret_file = file ? copy_text(&end, file) : NULL;
    return ACKLINE_OK;
}

static size_t first_batch_bytes(const rd_kafka_conf_t *conf, const ackline_kafka_options *options)
{
    const char *text =
        find_value(options->topic_settings, options->topic_setting_count, "max.message.bytes");
    const size_t limit = text ? akl_kafka_batch_bytes_under(strtoull(text, NULL, 10)) : 0;
    size_t bytes = number_of(conf, "batch.size");
    if (bytes > number_of(conf, "message.max.bytes"))
        bytes = number_of(conf, "message.max.bytes");
    return limit && limit < bytes ? limit : bytes;
}

static void read_timeout(akl_kafka_settings *settings, const ackline_kafka_options *options)
{
    const uint64_t timeout_ms = number_of(settings->conf, "message.timeout.ms");
    settings->is_patient = !timeout_ms && !options->delivery_timeout_ns &&
                           !is_given(options, "message.timeout.ms") &&
                           !is_given(options, "delivery.timeout.ms");
    if (settings->is_patient)
        settings->delivery_timeout_ns =
            DEFAULT_TIMEOUT_NS +
            number_of(settings->conf, "queue.buffering.max.ms") * AKL_NS_PER_MS;
    else
        settings->delivery_timeout_ns = timeout_ms ? timeout_ms * AKL_NS_PER_MS : ACKLINE_FOREVER;
    /* The producer keeps the time itself; see kafka.c. */
    rd_kafka_conf_set(settings->conf, "message.timeout.ms", "0", NULL, 0);
}

static bool compresses(const rd_kafka_conf_t *conf)
{
    const rd_kafka_topic_conf_t *topic =
        rd_kafka_conf_get_default_topic_conf((rd_kafka_conf_t *)conf);
    char codec[24] = "inherit";
    size_t size = sizeof codec;
    if (topic)
        rd_kafka_topic_conf_get(topic, "compression.codec", codec, &size);
    return strcmp(codec, "inherit") ? strcmp(codec, "none") != 0
                                    : !has_value(conf, "compression.codec", "none");
}

ackline_status akl_kafka_settings_read(akl_kafka_settings *settings, ackline_engine *engine,
                                       const ackline_kafka_options *options)
{
    ackline_kafka_options ours;
    ackline_status status = akl_read_struct(&ours, sizeof ours, options, "ackline_kafka_options");
    if (status != ACKLINE_OK)
        return status;
    if (!ours.id_header)
        ours.id_header = "MessageId";
    if ((status = check_options(&ours)) != ACKLINE_OK)
        return status;

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    if ((status = configure(conf, &ours)) != ACKLINE_OK) {
        rd_kafka_conf_destroy(conf);
        return status;
    }

    *settings = (akl_kafka_settings){
        .conf = conf,
        .longest_pause_ns =
            (number_of(conf, "queue.buffering.max.ms") + 2 * number_of(conf, "retry.backoff.ms")) *
            AKL_NS_PER_MS,
        .is_idempotent = has_value(conf, "enable.idempotence", "true"),
        .compresses = compresses(conf),
        .uses_tls = has_value(conf, "security.protocol", "ssl") ||
                    has_value(conf, "security.protocol", "sasl_ssl"),
        .uses_scram = uses_scram(conf),
        .uses_token = uses_mechanism(conf, "OAUTHBEARER"),
        .max_record_bytes = number_of(conf, "message.max.bytes"),
        .max_body_bytes = number_of(conf, "queue.buffering.max.kbytes") * 1024,
        .max_queued = number_of(conf, "queue.buffering.max.messages"),
        .max_topics = ours.max_topics ? ours.max_topics : DEFAULT_MAX_TOPICS,
        .batch_bytes = first_batch_bytes(conf, &ours),
        .topology = ours.topology,
        .partitions = ours.partitions ? (int)ours.partitions : -1,
        .replication_factor = ours.replication_factor ? (int)ours.replication_factor : -1,
        .on_credentials = ours.on_credentials,
        .on_statistics = ours.on_statistics,
        .user = ours.user,
        .id_header_size = strlen(ours.id_header)};
    memcpy(settings->id_header, ours.id_header, settings->id_header_size);
    read_timeout(settings, &ours);

    if ((status = keep_texts(settings, engine, &ours)) == ACKLINE_OK)
        status = akl_kafka_credentials_check(settings);
    if (status != ACKLINE_OK)
        akl_kafka_settings_release(settings, engine);
    return status;
}

void akl_kafka_settings_release(akl_kafka_settings *settings, ackline_engine *engine)
{
    rd_kafka_conf_destroy(settings->conf);
    ackline_engine_release(engine, settings->topic_settings);
}

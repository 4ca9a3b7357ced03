/* kafka://HOST[:PORT][,HOST[:PORT]]. A property that is not ours is librdkafka's. */
#include "engine/url/broker_properties.h"
#include "engine/url/number.h"
#include "engine/url/scheme.h"

#include <ackline/extension.h>
#include <ackline/kafka.h>
#include <stdlib.h>
#include <string.h>

#define TOPIC_SETTING "topic_setting."

static ackline_status take_count(const ackline_property *property, uint32_t *count)
{
    return akl_parse_count(property->name, property->value, 1, UINT32_MAX, count);
}

static ackline_status take(const ackline_property *property, ackline_kafka_options *kafka,
                           ackline_kafka_property *passed)
{
    if (strcmp(property->name, "partitions") == 0)
        return take_count(property, &kafka->partitions);
    if (strcmp(property->name, "replication_factor") == 0)
        return take_count(property, &kafka->replication_factor);

    ackline_status status = ACKLINE_OK;
    if (strcmp(property->name, "max_topics") == 0) {
        uint32_t count;
        status = take_count(property, &count);
        kafka->max_topics = count;
    } else if (strcmp(property->name, "id_header") == 0) {
        kafka->id_header = property->value;
    } else if (strcmp(property->name, "token_file") == 0) {
        kafka->token_file = property->value;
    } else if (strcmp(property->name, "password_file") == 0) {
        kafka->password_file = property->value;
    } else if (strncmp(property->name, TOPIC_SETTING, strlen(TOPIC_SETTING)) == 0) {
        ((ackline_kafka_property *)kafka->topic_settings)[kafka->topic_setting_count++] =
            (ackline_kafka_property){property->name + strlen(TOPIC_SETTING), property->value};
    } else if (!akl_is_broker_property(property)) {
        passed[kafka->property_count++] = (ackline_kafka_property){property->name, property->value};
    }
    return status;
}

static ackline_status read_properties(const ackline_property *list, ackline_kafka_options *kafka,
                                      ackline_kafka_property *passed)
{
    ackline_status status =
        akl_broker_properties_apply(list, &kafka->topology, &kafka->delivery_timeout_ns);
    for (const ackline_property *p = akl_scheme_property(list); p && status == ACKLINE_OK;
         p = akl_scheme_property(p + 1))
        status = take(p, kafka, passed);
    return status;
}

ackline_status akl_scheme_open_kafka(ackline_engine *engine, const akl_scheme_request *request,
                                     ackline_producer **out)
{
    const size_t length = strcspn(request->address, "/?");
    const char *rest = request->address + length;
    if (*rest && strcmp(rest, "/") != 0)
        return ackline_set_error(ACKLINE_INVALID, "a kafka:// URL holds only HOST:PORT,...; give "
                                                  "the topic and the properties apart from it");

    size_t most = 1; /* calloc may answer NULL for none */
    for (const ackline_property *p = request->properties; p && p->name; p++)
        most++;
    /* librdkafka's properties, and then the topic settings. */
    ackline_kafka_property *passed = calloc(2 * most, sizeof *passed);
    char *brokers = strndup(request->address, length);

    ackline_kafka_options kafka =
        ACKLINE_KAFKA_OPTIONS(.brokers = brokers, .properties = passed,
                              .topic_settings = passed ? passed + most : NULL);
    ackline_status status = passed && brokers
                                ? read_properties(request->properties, &kafka, passed)
                                : ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a Kafka URL");
    if (status == ACKLINE_OK)
        status = ackline_kafka_producer_create(engine, &request->options, &kafka, out);
    free(brokers);
    free(passed);
    return status;
}

/* amqp[s]://USER:PASSWORD@HOST:PORT,.../VHOST?QUERY. The producer parses the URL itself. */
#include "engine/base/clock.h"
#include "engine/url/broker_properties.h"
#include "engine/url/number.h"
#include "engine/url/scheme.h"

#include <ackline/extension.h>
#include <ackline/rabbitmq.h>
#include <string.h>
#include <strings.h>

static bool is(const ackline_property *property, const char *name)
{
    return strcmp(property->name, name) == 0;
}

static const char **find_text(const ackline_property *property, ackline_rabbitmq_options *options)
{
    const struct {
        const char *name;
        const char **field;
    } texts[] = {
        {"username", &options->username},
        {"password", &options->password},
        {"exchange", &options->exchange},
        {"exchange_type", &options->exchange_type},
        {"tls_ca_file", &options->tls_ca_file},
        {"tls_cert_file", &options->tls_cert_file},
        {"tls_key_file", &options->tls_key_file},
        {"tls_key_password", &options->tls_key_password},
        {"username_file", &options->username_file},
        {"password_file", &options->password_file},
        {"integer_headers", &options->integer_headers},
        {"boolean_headers", &options->boolean_headers},
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (is(property, texts[i].name))
            return texts[i].field;
    return NULL;
}

/* Each of these switches is on by default, and its flag turns it off. */
static uint32_t find_off_flag(const ackline_property *property)
{
    return is(property, "persistent")   ? ACKLINE_RABBITMQ_TRANSIENT
           : is(property, "mandatory")  ? ACKLINE_RABBITMQ_NOT_MANDATORY
           : is(property, "tls_verify") ? ACKLINE_RABBITMQ_NO_TLS_VERIFY
                                        : 0;
}

static ackline_status take(const ackline_property *property, ackline_rabbitmq_options *options)
{
    const char *name = property->name, *value = property->value;
    const char **text = find_text(property, options);
    const uint32_t off_flag = find_off_flag(property);
    ackline_status status = ACKLINE_OK;

    if (text) {
        *text = value;
    } else if (off_flag) {
        bool on = true;
        status = akl_parse_switch(name, value, &on);
        options->flags = on ? options->flags & ~off_flag : options->flags | off_flag;
    } else if (is(property, "auth_mechanism")) {
        options->flags &= ~ACKLINE_RABBITMQ_SASL_EXTERNAL;
        if (strcasecmp(value, "external") == 0)
            options->flags |= ACKLINE_RABBITMQ_SASL_EXTERNAL;
        else if (strcasecmp(value, "plain") != 0)
            status = ackline_set_error(ACKLINE_INVALID, "auth_mechanism must be plain or external");
    } else if (is(property, "max_unconfirmed")) {
        status = akl_parse_count(name, value, 1, 1 << 20, &options->max_unconfirmed);
    } else if (is(property, "connect_timeout_ms")) {
        status = akl_parse_ms(name, value, INT32_MAX, &options->connect_timeout_ns);
    } else if (is(property, "heartbeat_ms")) {
        uint64_t number = 0;
        status = akl_parse_whole(name, value, 0, UINT16_MAX * 1000, &number);
        options->heartbeat_ns = number ? number * AKL_NS_PER_MS : ACKLINE_FOREVER;
    } else if (!akl_is_broker_property(property)) {
        status = ackline_set_error(ACKLINE_INVALID, "amqp:// has no property \"%s\"", name);
    }
    return status;
}

ackline_status akl_scheme_open_rabbitmq(ackline_engine *engine, const akl_scheme_request *request,
                                        ackline_producer **out)
{
    ackline_rabbitmq_options options = ACKLINE_RABBITMQ_OPTIONS(.url = request->url);
    ackline_status status = akl_broker_properties_apply(request->properties, &options.topology,
                                                        &options.delivery_timeout_ns);
    for (const ackline_property *p = akl_scheme_property(request->properties);
         p && status == ACKLINE_OK; p = akl_scheme_property(p + 1))
        status = take(p, &options);
    return status == ACKLINE_OK
               ? ackline_rabbitmq_producer_create(engine, &request->options, &options, out)
               : status;
}

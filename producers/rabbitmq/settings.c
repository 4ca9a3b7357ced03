#include "settings.h"

#include "codec.h"
#include "url.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/bytes.h"
#include "engine/base/clock.h"
#include "engine/base/structs.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define MOST_UNCONFIRMED (1u << 20)
#define KNOWN_FLAGS                                                                                \
    (ACKLINE_RABBITMQ_TRANSIENT | ACKLINE_RABBITMQ_NOT_MANDATORY |                                 \
     ACKLINE_RABBITMQ_NO_TLS_VERIFY | ACKLINE_RABBITMQ_SASL_EXTERNAL)

/* Without the spaces around it. The list becomes NULL after its last name. */
static ackline_bytes next_name(const char **list)
{
    const char *name = *list + strspn(*list, " ");
    size_t size = strcspn(name, ",");
    *list = name[size] ? name + size + 1 : NULL;
    while (size && name[size - 1] == ' ')
        size--;
    return (ackline_bytes){name, size};
}

bool akl_amqp_list_has(const char *list, ackline_bytes name)
{
    while (list && *list)
        if (akl_bytes_equal(next_name(&list), name))
            return true;
    return false;
}

/* Each option that is set replaces the URL's, and all are copied. */
static ackline_status keep_texts(akl_amqp_settings *settings,
                                 const ackline_rabbitmq_options *options)
{
    const struct {
        const char **field, *option;
    } texts[] = {
        {&settings->vhost, NULL},
        {&settings->exchange, options->exchange},
        {&settings->exchange_type, options->exchange_type},
        {&settings->username, options->username},
        {&settings->password, options->password},
        {&settings->username_file, options->username_file},
        {&settings->password_file, options->password_file},
        {&settings->integer_headers, options->integer_headers},
        {&settings->boolean_headers, options->boolean_headers},
        {&settings->tls_ca_file, options->tls_ca_file},
        {&settings->tls_cert_file, options->tls_cert_file},
        {&settings->tls_key_file, options->tls_key_file},
        {&settings->tls_key_password, options->tls_key_password},
        {&settings->tls_server_name, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (texts[i].option)
            *texts[i].field = texts[i].option;
        if (*texts[i].field)
            settings->texts_size += strlen(*texts[i].field) + 1;
    }
    char *next = settings->texts = ackline_engine_allocate(settings->engine, settings->texts_size);
    if (!next)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the RabbitMQ options");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i].field;
        if (text) {
            *texts[i].field = next;
            next = stpcpy(next, text) + 1;
        }
    }
    return ACKLINE_OK;
}

static ackline_status check_texts(const akl_amqp_settings *settings)
{
    const char *const names[][2] = {{settings->vhost, "virtual host"},
                                    {settings->exchange, "exchange"},
                                    {settings->exchange_type, "exchange type"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i][0]) > AKL_AMQP_SHORT_STRING_MAX)
            return ackline_set_error(ACKLINE_INVALID, "the RabbitMQ %s is over 255 bytes",
                                     names[i][1]);
    if (!settings->is_tls &&
        (settings->tls_ca_file || settings->tls_cert_file || settings->tls_key_file ||
         settings->tls_server_name || (settings->flags & ACKLINE_RABBITMQ_NO_TLS_VERIFY)))
        return ackline_set_error(ACKLINE_INVALID, "the TLS options need an amqps:// URL");

    for (const char *list = settings->integer_headers; list && *list;) {
        const ackline_bytes name = next_name(&list);
        if (akl_amqp_list_has(settings->boolean_headers, name))
            return ackline_set_error(ACKLINE_INVALID,
                                     "\"%.*s\" is in both integer_headers and boolean_headers",
                                     (int)name.size, (const char *)name.data);
    }
    return ACKLINE_OK;
}

static ackline_status read_numbers(akl_amqp_settings *settings,
                                   const ackline_rabbitmq_options *options)
{
    if ((unsigned)options->topology > ACKLINE_TOPOLOGY_CREATE)
        return ackline_set_error(ACKLINE_INVALID, "topology must be assume, validate or create");
    if (options->max_unconfirmed > MOST_UNCONFIRMED)
        return ackline_set_error(ACKLINE_INVALID, "max_unconfirmed is %u; the limit is %u",
                                 options->max_unconfirmed, MOST_UNCONFIRMED);

    if (options->heartbeat_ns)
        settings->heartbeat_ns = options->heartbeat_ns;
    if (settings->heartbeat_ns <= UINT16_MAX * AKL_NS_PER_SECOND)
        settings->heartbeat_seconds =
            (uint16_t)((settings->heartbeat_ns + AKL_NS_PER_SECOND - 1) / AKL_NS_PER_SECOND);
    else if (settings->heartbeat_ns != ACKLINE_FOREVER)
        return ackline_set_error(ACKLINE_INVALID, "the heartbeat is over %d s", UINT16_MAX);

    if (options->connect_timeout_ns)
        settings->connect_timeout_ns = options->connect_timeout_ns;
    /* A silent host must leave time to reach the next before the first message is due. */
    if (!settings->connect_timeout_ns)
        settings->connect_timeout_ns = (settings->host_count > 1 ? 3 : 10) * AKL_NS_PER_SECOND;
    settings->flags |= options->flags;
    settings->topology = options->topology;
    settings->max_unconfirmed = options->max_unconfirmed ? options->max_unconfirmed : 4096;
    settings->delivery_timeout_ns = options->delivery_timeout_ns;
    return ACKLINE_OK;
}

static ackline_status read_texts(akl_amqp_settings *settings,
                                 const ackline_rabbitmq_options *options)
{
    const size_t size = strlen(options->url) + 1;
    char *url = ackline_engine_allocate(settings->engine, size);
    if (!url)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for the RabbitMQ URL");
    ackline_status status = akl_amqp_url_read(settings, memcpy(url, options->url, size));
    if (status == ACKLINE_OK)
        status = keep_texts(settings, options);
    explicit_bzero(url, size);
    ackline_engine_release(settings->engine, url);
    return status;
}

ackline_status akl_amqp_settings_read(akl_amqp_settings *settings, ackline_engine *engine,
                                      const ackline_rabbitmq_options *theirs)
{
    settings->engine = engine;
    ackline_rabbitmq_options options;
    ackline_status status =
        akl_read_struct(&options, sizeof options, theirs, "ackline_rabbitmq_options");
    if (status == ACKLINE_OK)
        status = akl_check_flags(options.flags, KNOWN_FLAGS, "ackline_rabbitmq_options");
    if (status != ACKLINE_OK)
        return status;
    if (!options.url)
        return ackline_set_error(ACKLINE_INVALID, "a RabbitMQ producer needs a URL");
    if (options.on_credentials && (options.username_file || options.password_file))
        return ackline_set_error(ACKLINE_INVALID,
                                 "on_credentials excludes username_file and password_file");

    settings->on_credentials = options.on_credentials;
    settings->user = options.user;
    settings->exchange = "";
    settings->exchange_type = "topic";
    settings->frame_max = AKL_AMQP_FRAME_MAX;
    settings->heartbeat_ns = 30 * AKL_NS_PER_SECOND;
    status = read_texts(settings, &options);
    if (status == ACKLINE_OK)
        status = read_numbers(settings, &options);
    return status == ACKLINE_OK ? check_texts(settings) : status;
}

void akl_amqp_settings_release(akl_amqp_settings *settings)
{
    if (!settings->texts)
        return;
    explicit_bzero(settings->texts, settings->texts_size);
    ackline_engine_release(settings->engine, settings->texts);
}

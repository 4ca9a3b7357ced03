/* No error text repeats any part of the URL, since a mistyped one may hold a password anywhere. */
#include "settings.h"

#include "codec.h"
#include "tls.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/base/structs.h"

#define URL_BYTES 8192
#define MOST_UNCONFIRMED (1u << 20)
#define KNOWN_FLAGS                                                                                \
    (ACKLINE_RABBITMQ_TRANSIENT | ACKLINE_RABBITMQ_NOT_MANDATORY | ACKLINE_RABBITMQ_NO_TLS_VERIFY)

static ackline_status copy_name(char to[AKL_AMQP_NAME_BYTES], const char *name, const char *what)
{
    if (snprintf(to, AKL_AMQP_NAME_BYTES, "%s", name) >= AKL_AMQP_NAME_BYTES)
        return ackline_set_error(ACKLINE_INVALID, "the RabbitMQ %s is over 255 bytes", what);
    return ACKLINE_OK;
}

static ackline_status malformed_url(void)
{
    return ackline_set_error(ACKLINE_INVALID,
                             "the URL is not amqp[s]://USER:PASSWORD@HOST:PORT/VHOST?exchange=NAME;"
                             " percent-encode any of :/?#[]@%% inside a part");
}

static ackline_status read_query(akl_amqp_settings *settings, const char *query)
{
    static const char name[] = "exchange=";
    if (strncmp(query, name, strlen(name)) != 0 || strchr(query, '&'))
        return ackline_set_error(ACKLINE_INVALID, "only exchange=NAME may follow the URL's '?'; "
                                                  "write a '?' in a password as %%3F");

    /* rabbitmq-c parses no query, so it is given the name to decode as a path. */
    char path[URL_BYTES];
    snprintf(path, sizeof path, "amqp:///%s", query + strlen(name));
    struct amqp_connection_info parts;
    if (amqp_parse_url(path, &parts) != AMQP_STATUS_OK)
        return malformed_url();
    return copy_name(settings->exchange, parts.vhost, "exchange");
}

static ackline_status read_login(akl_amqp_settings *settings, const char *user,
                                 const char *password)
{
    const int size =
        snprintf(settings->login, sizeof settings->login, "%c%s%c%s", '\0', user, '\0', password);
    if (size < 0 || (size_t)size >= sizeof settings->login)
        return ackline_set_error(ACKLINE_INVALID, "the user name and password are over %zu bytes",
                                 sizeof settings->login - 3);
    settings->login_size = (size_t)size;
    return ACKLINE_OK;
}

static ackline_status read_tls(akl_amqp_settings *settings, const ackline_rabbitmq_options *options,
                               bool is_amqps)
{
    if (is_amqps)
        return akl_amqp_tls_create(options, &settings->tls);
    if (options->tls_ca_file || options->tls_cert_file || options->tls_key_file ||
        (options->flags & ACKLINE_RABBITMQ_NO_TLS_VERIFY))
        return ackline_set_error(ACKLINE_INVALID, "the TLS options need an amqps:// URL");
    return ACKLINE_OK;
}

/* `url` is a copy of the caller's, which parsing overwrites. */
static ackline_status read_url(akl_amqp_settings *settings, const ackline_rabbitmq_options *options,
                               char *url)
{
    const size_t scheme_size = strncasecmp(url, "amqps:", 6) == 0  ? 5
                               : strncasecmp(url, "amqp:", 5) == 0 ? 4
                                                                   : 0;
    memcpy(url, "amqps", scheme_size); /* NOLINT(bugprone-not-null-terminated-result) */
    char *query = strchr(url, '?');
    if (query)
        *query++ = '\0';
    ackline_status status = query ? read_query(settings, query) : ACKLINE_OK;
    if (status != ACKLINE_OK)
        return status;

    struct amqp_connection_info parts;
    if (strstr(options->url, "%00") || amqp_parse_url(url, &parts) != AMQP_STATUS_OK || !parts.port)
        return malformed_url();
    if (strchr(parts.host, ','))
        return ackline_set_error(ACKLINE_INVALID, "an amqp:// URL names one host");
    settings->port = (uint16_t)parts.port;

    status = copy_name(settings->host, parts.host, "host");
    if (status == ACKLINE_OK)
        status = copy_name(settings->vhost, *parts.vhost ? parts.vhost : "/", "virtual host");
    if (status == ACKLINE_OK)
        status = read_login(settings, options->username ? options->username : parts.user,
                            options->password ? options->password : parts.password);
    return status == ACKLINE_OK ? read_tls(settings, options, parts.ssl) : status;
}

static ackline_status read_numbers(akl_amqp_settings *settings,
                                   const ackline_rabbitmq_options *options)
{
    if ((unsigned)options->topology > ACKLINE_TOPOLOGY_CREATE)
        return ackline_set_error(ACKLINE_INVALID, "topology must be assume, validate or create");
    if (options->max_unconfirmed > MOST_UNCONFIRMED)
        return ackline_set_error(ACKLINE_INVALID, "max_unconfirmed is %u; the limit is %u",
                                 options->max_unconfirmed, MOST_UNCONFIRMED);

    const uint64_t heartbeat_ns =
        options->heartbeat_ns ? options->heartbeat_ns : 30 * AKL_NS_PER_SECOND;
    if (heartbeat_ns <= UINT16_MAX * AKL_NS_PER_SECOND)
        settings->heartbeat_seconds =
            (uint16_t)((heartbeat_ns + AKL_NS_PER_SECOND - 1) / AKL_NS_PER_SECOND);
    else if (heartbeat_ns != ACKLINE_FOREVER)
        return ackline_set_error(ACKLINE_INVALID, "the heartbeat is over %d s", UINT16_MAX);

    settings->flags = options->flags;
    settings->topology = options->topology;
    settings->max_unconfirmed = options->max_unconfirmed ? options->max_unconfirmed : 4096;
    settings->delivery_timeout_ns =
        options->delivery_timeout_ns ? options->delivery_timeout_ns : 10 * AKL_NS_PER_SECOND;
    settings->connect_timeout_ns =
        options->connect_timeout_ns ? options->connect_timeout_ns : 10 * AKL_NS_PER_SECOND;
    return ACKLINE_OK;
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
    if (status == ACKLINE_OK)
        status = read_numbers(settings, &options);
    if (status != ACKLINE_OK)
        return status;
    if (!options.url)
        return ackline_set_error(ACKLINE_INVALID, "a RabbitMQ producer needs a URL");

    char url[URL_BYTES];
    status = snprintf(url, sizeof url, "%s", options.url) < URL_BYTES
                 ? read_url(settings, &options, url)
                 : ackline_set_error(ACKLINE_INVALID, "the URL is over %d bytes", URL_BYTES - 1);
    explicit_bzero(url, sizeof url);

    if (status == ACKLINE_OK && options.exchange)
        status = copy_name(settings->exchange, options.exchange, "exchange");
    if (status == ACKLINE_OK)
        status =
            copy_name(settings->exchange_type,
                      options.exchange_type ? options.exchange_type : "topic", "exchange type");
    return status;
}

void akl_amqp_settings_release(akl_amqp_settings *settings)
{
    SSL_CTX_free(settings->tls);
    explicit_bzero(settings->login, sizeof settings->login);
}

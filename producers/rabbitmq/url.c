/*
 * rabbitmq-c knows neither lists of hosts nor queries, so the URL is cut up here, and each piece is
 * given to it as a URL of its own.
 *
 * No error text repeats any part of the URL, since a mistyped one may hold a password anywhere.
 */
#include "url.h"

#include "codec.h"

#include <ackline/extension.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/base/clock.h"
#include "engine/base/deadline.h"

static ackline_status malformed(void)
{
    return ackline_set_error(
        ACKLINE_INVALID,
        "the URL is not amqp[s]://USER:PASSWORD@HOST:PORT,.../VHOST?NAME=VALUE&...;"
        " percent-encode any of :/?#[]@%% inside a part");
}

/* In place, as a virtual host. A path is decoded between its slashes. */
static bool decode(char *text, bool is_path)
{
    char url[PATH_MAX], *to = text;
    bool is_good = true;
    for (char *rest = text; rest && is_good;) {
        const char *piece = strsep(&rest, is_path ? "/" : "");
        struct amqp_connection_info parts;
        is_good = snprintf(url, sizeof url, "amqp:///%s", piece) < (int)sizeof url &&
                  amqp_parse_url(url, &parts) == AMQP_STATUS_OK;
        if (is_good)
            to = stpcpy(to, parts.vhost);
        if (is_good && rest)
            *to++ = '/';
    }
    explicit_bzero(url, sizeof url);
    return is_good;
}

static ackline_status read_number(const char *name, const char *text, uint64_t least, uint64_t most,
                                  uint64_t *out)
{
    *out = strtoull(text, NULL, 10);
    if (*text && !text[strspn(text, "0123456789")] && *out >= least && *out <= most)
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID,
                             "the URL's %s must be a whole number from %llu to %llu", name,
                             (unsigned long long)least, (unsigned long long)most);
}

/* Whether the value is `set`, which turns the flag on, or `clear`. */
static ackline_status read_choice(akl_amqp_settings *settings, const char *name, const char *value,
                                  const char *clear, const char *set, uint32_t flag)
{
    if (strcasecmp(value, set) == 0)
        settings->flags |= flag;
    else if (strcasecmp(value, clear) != 0)
        return ackline_set_error(ACKLINE_INVALID, "the URL's %s must be %s or %s", name, clear,
                                 set);
    return ACKLINE_OK;
}

static const char **find_text(akl_amqp_settings *settings, const char *name)
{
    return strcmp(name, "exchange") == 0                 ? &settings->exchange
           : strcmp(name, "cacertfile") == 0             ? &settings->tls_ca_file
           : strcmp(name, "certfile") == 0               ? &settings->tls_cert_file
           : strcmp(name, "keyfile") == 0                ? &settings->tls_key_file
           : strcmp(name, "password") == 0               ? &settings->tls_key_password
           : strcmp(name, "server_name_indication") == 0 ? &settings->tls_server_name
                                                         : NULL;
}

static ackline_status read_parameter(akl_amqp_settings *settings, const char *name, char *value)
{
    const char **text = find_text(settings, name);
    ackline_status status = ACKLINE_OK;
    uint64_t number = 0;

    if (text) {
        *text = value;
        status = decode(value, strstr(name, "file")) ? ACKLINE_OK : malformed();
    } else if (strcmp(name, "heartbeat") == 0) {
        status = read_number(name, value, 0, UINT16_MAX, &number);
        settings->heartbeat_ns = number ? number * AKL_NS_PER_SECOND : ACKLINE_FOREVER;
    } else if (strcmp(name, "connection_timeout") == 0) {
        status = read_number(name, value, 0, INT32_MAX, &number);
        settings->connect_timeout_ns = number ? number * AKL_NS_PER_MS : ACKLINE_FOREVER;
    } else if (strcmp(name, "frame_max") == 0) {
        status = read_number(name, value, strcmp(value, "0") == 0 ? 0 : AMQP_FRAME_MIN_SIZE,
                             UINT32_MAX, &number);
        settings->frame_max =
            (uint32_t)akl_least(number ? number : AKL_AMQP_FRAME_MAX, AKL_AMQP_FRAME_MAX);
    } else if (strcmp(name, "channel_max") == 0) {
        /* One channel is within any limit. */
        status = read_number(name, value, 0, UINT16_MAX, &number);
    } else if (strcmp(name, "verify") == 0) {
        status = read_choice(settings, name, value, "verify_peer", "verify_none",
                             ACKLINE_RABBITMQ_NO_TLS_VERIFY);
    } else if (strcmp(name, "fail_if_no_peer_cert") == 0) {
        /* It means something only to a server, but RabbitMQ's own sample URLs have it. */
        status = read_choice(settings, name, value, "false", "true", 0);
    } else if (strcmp(name, "auth_mechanism") == 0) {
        status =
            read_choice(settings, name, value, "plain", "external", ACKLINE_RABBITMQ_SASL_EXTERNAL);
    } else {
        status = ackline_set_error(
            ACKLINE_INVALID,
            "the URL's parameters are exchange, heartbeat, connection_timeout, frame_max, "
            "channel_max, auth_mechanism, cacertfile, certfile, keyfile, password, verify and "
            "server_name_indication; write a '?' in a password as %%3F");
    }
    return status;
}

static ackline_status read_query(akl_amqp_settings *settings, char *query)
{
    ackline_status status = ACKLINE_OK;
    while (query && *query && status == ACKLINE_OK) {
        char *value = strsep(&query, "&");
        const char *name = strsep(&value, "=");
        status = read_parameter(settings, value ? name : "", value);
    }
    return status;
}

static ackline_status read_host(akl_amqp_settings *settings, const char *text)
{
    if (settings->host_count == AKL_AMQP_MOST_HOSTS)
        return ackline_set_error(ACKLINE_INVALID, "the URL has over %d hosts", AKL_AMQP_MOST_HOSTS);
    char url[4 * AKL_AMQP_NAME_BYTES];
    struct amqp_connection_info parts;
    if (strchr(text, '@') ||
        snprintf(url, sizeof url, "amqp%s://%s", settings->is_tls ? "s" : "", text) >=
            (int)sizeof url ||
        amqp_parse_url(url, &parts) != AMQP_STATUS_OK || !parts.port)
        return malformed();

    akl_amqp_host *host = &settings->hosts[settings->host_count++];
    host->port = (uint16_t)parts.port;
    if (snprintf(host->name, sizeof host->name, "%s", parts.host) >= (int)sizeof host->name)
        return ackline_set_error(ACKLINE_INVALID, "the RabbitMQ host is over 255 bytes");
    return ACKLINE_OK;
}

/* Reads the hosts, and cuts them out of the URL. */
static ackline_status take_hosts(akl_amqp_settings *settings, char *authority)
{
    char *end = authority + strcspn(authority, "/");
    char *at = memchr(authority, '@', (size_t)(end - authority));
    char *hosts = at ? at + 1 : authority;
    const char separator = *end;
    *end = '\0';

    const bool is_list = strchr(hosts, ',');
    ackline_status status = ACKLINE_OK;
    for (char *rest = hosts; rest && status == ACKLINE_OK;) {
        const char *host = strsep(&rest, ",");
        status = is_list && !*host ? malformed() : read_host(settings, host);
    }
    *end = separator;
    memmove(hosts, end, strlen(end) + 1);
    return status;
}

ackline_status akl_amqp_url_read(akl_amqp_settings *settings, char *url)
{
    settings->is_tls = strncasecmp(url, "amqps://", strlen("amqps://")) == 0;
    const char *scheme = settings->is_tls ? "amqps://" : "amqp://";
    if (strncasecmp(url, scheme, strlen(scheme)) != 0 || strstr(url, "%00"))
        return malformed();
    char *authority = mempcpy(url, scheme, strlen(scheme)), *query = authority;
    strsep(&query, "?");

    ackline_status status = read_query(settings, query);
    if (status == ACKLINE_OK)
        status = take_hosts(settings, authority);
    if (status != ACKLINE_OK)
        return status;
    struct amqp_connection_info parts;
    if (amqp_parse_url(url, &parts) != AMQP_STATUS_OK)
        return malformed();
    settings->username = parts.user;
    settings->password = parts.password;
    settings->vhost = *parts.vhost ? parts.vhost : "/";
    return ACKLINE_OK;
}

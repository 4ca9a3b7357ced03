#include "command/bench/amqp_admin.h"

#include "command/console.h"
#include "engine/url/number.h"

#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const struct timeval patience = {.tv_sec = 10};

static bool fail(akl_amqp_admin *admin, const char *cause)
{
    snprintf(admin->error, sizeof admin->error, "%s", cause);
    return false;
}

static bool check_status(akl_amqp_admin *admin, int status)
{
    return status == AMQP_STATUS_OK || fail(admin, amqp_error_string2(status));
}

static bool check_reply(akl_amqp_admin *admin, amqp_rpc_reply_t reply)
{
    if (reply.reply_type != AMQP_RESPONSE_SERVER_EXCEPTION)
        return reply.reply_type == AMQP_RESPONSE_NORMAL ||
               fail(admin, amqp_error_string2(reply.library_error));
    const amqp_bytes_t text = reply.reply.id == AMQP_CHANNEL_CLOSE_METHOD
                                  ? ((amqp_channel_close_t *)reply.reply.decoded)->reply_text
                                  : ((amqp_connection_close_t *)reply.reply.decoded)->reply_text;
    snprintf(admin->error, sizeof admin->error, "%.*s", (int)text.len, (const char *)text.bytes);
    return false;
}

bool akl_amqp_admin_check(akl_amqp_admin *admin)
{
    return check_reply(admin, amqp_get_rpc_reply(admin->connection));
}

static const char *setting(const akl_amqp_admin *admin, const char *name, const char *otherwise)
{
    for (size_t i = admin->settings.count; i-- > 0;)
        if (strcmp(admin->settings.items[i].name, name) == 0)
            return admin->settings.items[i].value;
    return otherwise;
}

static bool add_setting(akl_amqp_admin *admin, const char *name, const char *value)
{
    return !value ||
           akl_resolved_add(&admin->settings, (ackline_property){name, value}) == ACKLINE_OK ||
           fail(admin, ackline_last_error());
}

/* rabbitmq-c has no other call that undoes percent-encoding. Slashes stay as they are. */
static void decode(char *text)
{
    for (char *at = text; (at = strchr(at, '%')) && at[1] && at[2]; at++) {
        char url[] = {'a', 'm', 'q', 'p', ':', '/', '/', '/', '%', at[1], at[2], '\0'};
        struct amqp_connection_info parts;
        if (amqp_parse_url(url, &parts) == AMQP_STATUS_OK) {
            *at = *parts.vhost;
            memmove(at + 1, at + 3, strlen(at + 3) + 1);
        }
    }
}

static bool read_query(akl_amqp_admin *admin, char *query)
{
    static const char *const properties[][2] = {
        {"exchange", "exchange"},
        {"cacertfile", "tls_ca_file"},
        {"certfile", "tls_cert_file"},
        {"keyfile", "tls_key_file"},
        {"password", "tls_key_password"},
        {"auth_mechanism", "auth_mechanism"},
        {"verify", "verify"},
        {"server_name_indication", "server_name"},
    };
    while (query) {
        char *value = strsep(&query, "&");
        const char *name = strsep(&value, "=");
        for (size_t i = 0; value && i < sizeof properties / sizeof *properties; i++) {
            if (strcmp(name, properties[i][0]) != 0)
                continue;
            decode(value);
            if (!add_setting(admin, properties[i][1], value))
                return false;
        }
    }
    return true;
}

static bool set_up_tls(akl_amqp_admin *admin, amqp_socket_t *socket)
{
    const char *authorities = setting(admin, "tls_ca_file", NULL);
    const char *chain = setting(admin, "tls_cert_file", NULL);
    bool verifies = true;
    akl_parse_switch("tls_verify", setting(admin, "tls_verify", "true"), &verifies);
    verifies &= strcasecmp(setting(admin, "verify", ""), "verify_none") != 0;
    amqp_ssl_socket_set_verify_peer(socket, verifies);
    const char *name = setting(admin, "server_name", NULL);
    amqp_ssl_socket_set_verify_hostname(socket, verifies && !name);

    SSL_CTX *context = amqp_ssl_socket_get_context(socket);
    if (name && verifies &&
        (!*name || !X509_VERIFY_PARAM_set1_host(SSL_CTX_get0_param(context), name, 0)))
        return fail(admin, "server_name_indication is not a host name");
    if (!authorities)
        SSL_CTX_set_default_verify_paths(context);
    amqp_ssl_socket_set_key_passwd(socket, setting(admin, "tls_key_password", ""));
    return (!authorities || check_status(admin, amqp_ssl_socket_set_cacert(socket, authorities))) &&
           (!chain ||
            check_status(admin, amqp_ssl_socket_set_key(socket, chain,
                                                        setting(admin, "tls_key_file", chain))));
}

static bool log_in(akl_amqp_admin *admin, const struct amqp_connection_info *parts)
{
    const char *vhost = *parts->vhost ? parts->vhost : "/";
    const bool is_external = strcasecmp(setting(admin, "auth_mechanism", ""), "external") == 0;
    const amqp_rpc_reply_t reply =
        is_external ? amqp_login(admin->connection, vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                 AMQP_SASL_METHOD_EXTERNAL, "")
                    : amqp_login(admin->connection, vhost, 0, AMQP_DEFAULT_FRAME_SIZE, 0,
                                 AMQP_SASL_METHOD_PLAIN, setting(admin, "username", parts->user),
                                 setting(admin, "password", parts->password));
    admin->is_logged_in = check_reply(admin, reply);
    return admin->is_logged_in;
}

/* `url` has one host and no query. */
static bool connect_to(akl_amqp_admin *admin, char *url)
{
    struct amqp_connection_info parts;
    if (!check_status(admin, amqp_parse_url(url, &parts)))
        return false;
    amqp_destroy_connection(admin->connection);
    admin->connection = akl_must(amqp_new_connection());
    amqp_set_rpc_timeout(admin->connection, &patience);
    amqp_socket_t *socket = akl_must(parts.ssl ? amqp_ssl_socket_new(admin->connection)
                                               : amqp_tcp_socket_new(admin->connection));
    return (!parts.ssl || set_up_tls(admin, socket)) &&
           check_status(admin,
                        amqp_socket_open_noblock(socket, parts.host, parts.port, &patience)) &&
           log_in(admin, &parts);
}

/* `url` is SCHEME://[LOGIN@]HOST[,HOST...][/VHOST]. */
static bool connect_to_any(akl_amqp_admin *admin, const char *url)
{
    const char *authority = strstr(url, "//") + 2;
    const char *path = strchrnul(authority, '/');
    const char *at = memchr(authority, '@', (size_t)(path - authority));
    const char *hosts = at ? at + 1 : authority;
    const char *scheme = strncasecmp(url, "amqps", 5) == 0 ? "amqps" : "amqp";
    const size_t size = strlen(url) + 1;
    char *single = akl_must(malloc(size));

    for (const char *host = hosts; host <= path && !admin->is_logged_in;) {
        const size_t length = strcspn(host, ",/");
        snprintf(single, size, "%s://%.*s%.*s%s", scheme, (int)(hosts - authority), authority,
                 (int)length, host, path);
        connect_to(admin, single);
        host += length + 1;
    }
    free(single);
    return admin->is_logged_in;
}

bool akl_amqp_admin_open(akl_amqp_admin *admin, const akl_target *target)
{
    char *url = akl_must(strdup(target->url)), *query = url;
    strsep(&query, "?");
    const bool is_connected =
        read_query(admin, query) &&
        (akl_resolve_with_secrets(&admin->settings, target->url, target->properties,
                                  target->count) == ACKLINE_OK ||
         fail(admin, ackline_last_error())) &&
        add_setting(admin, AKL_FILE_PREFIX "username", setting(admin, "username_file", NULL)) &&
        add_setting(admin, AKL_FILE_PREFIX "password", setting(admin, "password_file", NULL)) &&
        connect_to_any(admin, url);
    free(url);
    if (!is_connected)
        return false;
    admin->exchange = setting(admin, "exchange", "");
    amqp_channel_open(admin->connection, AKL_AMQP_ADMIN_CHANNEL);
    return akl_amqp_admin_check(admin);
}

void akl_amqp_admin_close(akl_amqp_admin *admin)
{
    if (admin->is_logged_in)
        amqp_connection_close(admin->connection, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(admin->connection);
    akl_resolved_release(&admin->settings);
}

#include "credentials.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/base/lines.h"

#define MOST_SECRET_BYTES 32768
/* Of a token whose expiry is not given. librdkafka asks for the next after four fifths of it. */
#define TOKEN_LIFETIME_MS 10000

typedef struct login {
    ackline_kafka_credentials credentials;
    char text[MOST_SECRET_BYTES + 1];
} login;

static ackline_status read_secret(const char *path, char text[MOST_SECRET_BYTES + 1])
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t size = file < 0 ? -1 : read(file, text, MOST_SECRET_BYTES + 1);
    const int error = errno;
    if (file >= 0)
        close(file);
    errno = error;
    if (size < 0)
        return ackline_set_error(ACKLINE_INVALID, "cannot read %s: %m", path);
    if (size > MOST_SECRET_BYTES)
        return ackline_set_error(ACKLINE_INVALID, "%s is over %d bytes", path, MOST_SECRET_BYTES);
    if (memchr(text, '\0', (size_t)size))
        return ackline_set_error(ACKLINE_INVALID, "%s holds a NUL byte; save it as UTF-8", path);
    while (size && (text[size - 1] == '\n' || text[size - 1] == '\r'))
        size--;
    text[size] = '\0';
    const size_t mark = strlen(AKL_UTF8_MARK);
    if (strncmp(text, AKL_UTF8_MARK, mark) == 0)
        memmove(text, text + mark, (size_t)size - mark + 1);
    return *text ? ACKLINE_OK : ackline_set_error(ACKLINE_INVALID, "%s is empty", path);
}

static ackline_status fetch(const akl_kafka_settings *settings, login *current)
{
    ackline_kafka_credentials *credentials = &current->credentials;
    *credentials = (ackline_kafka_credentials){.struct_size = sizeof *credentials,
                                               .username = settings->username};
    if (settings->secret_file) {
        credentials->secret = current->text;
        return read_secret(settings->secret_file, current->text);
    }
    ackline_set_error(ACKLINE_INVALID, "on_credentials failed");
    const ackline_status status = settings->on_credentials(credentials, settings->user);
    if (status == ACKLINE_OK && (!credentials->secret || !credentials->username))
        return ackline_set_error(ACKLINE_INVALID, "on_credentials gave no secret or no username");
    return status;
}

static ackline_status set_token(rd_kafka_t *handle, const ackline_kafka_credentials *token)
{
    const int64_t expires_ms = token->expires_unix_ns
                                   ? (int64_t)(token->expires_unix_ns / AKL_NS_PER_MS)
                                   : (int64_t)time(NULL) * 1000 + TOKEN_LIFETIME_MS;
    char error[256];
    if (!rd_kafka_oauthbearer_set_token(handle, token->secret, expires_ms, token->username,
                                        (const char **)token->extensions,
                                        2 * (size_t)token->extension_count, error, sizeof error))
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID, "%s", error);
}

ackline_status akl_kafka_credentials_check(const akl_kafka_settings *settings)
{
    login current;
    const ackline_status status = settings->secret_file ? fetch(settings, &current) : ACKLINE_OK;
    explicit_bzero(&current, sizeof current);
    return status;
}

ackline_status akl_kafka_credentials_configure(const akl_kafka_settings *settings,
                                               rd_kafka_conf_t *conf)
{
    if (settings->uses_token || !akl_kafka_has_secret_source(settings))
        return ACKLINE_OK;
    login current;
    const ackline_status status = fetch(settings, &current);
    if (status == ACKLINE_OK) {
        rd_kafka_conf_set(conf, "sasl.username", current.credentials.username, NULL, 0);
        rd_kafka_conf_set(conf, "sasl.password", current.credentials.secret, NULL, 0);
    }
    explicit_bzero(&current, sizeof current);
    return status;
}

ackline_status akl_kafka_credentials_renew(const akl_kafka_settings *settings, rd_kafka_t *handle)
{
    login current;
    ackline_status status = fetch(settings, &current);
    if (status == ACKLINE_OK && settings->uses_token)
        status = set_token(handle, &current.credentials);
    else if (status == ACKLINE_OK) /* fails only for NULL */
        rd_kafka_sasl_set_credentials(handle, current.credentials.username,
                                      current.credentials.secret);
    explicit_bzero(&current, sizeof current);
    return status;
}

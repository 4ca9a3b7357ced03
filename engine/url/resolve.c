/*
 * An error names the property, and never the variable or the path that was given for it: a slip
 * of the shell puts the secret itself in their place.
 */
#include "engine/url/resolve.h"

#include "engine/base/lines.h"

#include <ackline/extension.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define MOST_FILE_BYTES ((size_t)1 << 20)

/* The environment keeps a secret out of process listings and shell histories. */
static const struct {
    const char *url_start, *variable, *property;
} secrets[] = {
    {"kafka", "ACKLINE_KAFKA_SASL_USERNAME", "sasl.username"},
    {"kafka", "ACKLINE_KAFKA_SASL_PASSWORD", "sasl.password"},
    {"kafka", "ACKLINE_KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET", "sasl.oauthbearer.client.secret"},
    {"kafka", "ACKLINE_KAFKA_SSL_KEY_PASSWORD", "ssl.key.password"},
    {"kafka", "ACKLINE_KAFKA_SSL_KEYSTORE_PASSWORD", "ssl.keystore.password"},
    {"amqp", "ACKLINE_RABBITMQ_USERNAME", "username"},
    {"amqp", "ACKLINE_RABBITMQ_PASSWORD", "password"},
    {"amqp", "ACKLINE_RABBITMQ_TLS_KEY_PASSWORD", "tls_key_password"},
};

static const char *after(const char *prefix, const char *text)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static ackline_status no_memory(void)
{
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a property");
}

/* The value shares its name's allocation. */
static ackline_status append(akl_resolved *list, const char *name, const char *value)
{
    ackline_property *items = reallocarray(list->items, list->count + 2, sizeof *items);
    if (!items)
        return no_memory();
    list->items = items;
    items[list->count] = items[list->count + 1] = (ackline_property){0};

    const size_t name_size = strlen(name) + 1, value_size = strlen(value) + 1;
    char *copy = malloc(name_size + value_size);
    if (!copy)
        return no_memory();
    memcpy(mempcpy(copy, name, name_size), value, value_size);
    items[list->count++] = (ackline_property){copy, copy + name_size};
    return ACKLINE_OK;
}

static ackline_status append_variable(akl_resolved *list, const char *name, const char *variable)
{
    const char *value = getenv(variable);
    if (!value)
        return ackline_set_error(ACKLINE_INVALID,
                                 "the environment variable given for \"%s\" is not set", name);
    return append(list, name, value);
}

/* Returns an errno, or zero. Without stdio, whose buffer would keep a copy of the secret. */
static int read_file(const char *path, char *text, size_t capacity, size_t *size)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno;
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(fd, text + *size, capacity - *size))) > 0)
        *size += (size_t)got;
    const int error = got < 0 ? errno : 0;
    close(fd);
    return error;
}

static void cut_line_ending(char *text, size_t size)
{
    if (size && text[size - 1] == '\n')
        size -= size > 1 && text[size - 2] == '\r' ? 2 : 1;
    text[size] = '\0';
}

static ackline_status append_file(akl_resolved *list, const char *name, const char *path)
{
    char *text = malloc(MOST_FILE_BYTES + 1);
    if (!text)
        return no_memory();

    size_t size = 0;
    const int error = read_file(path, text, MOST_FILE_BYTES + 1, &size);
    const char *fault = error                      ? strerror(error)
                        : size > MOST_FILE_BYTES   ? "it is larger than 1 MiB"
                        : memchr(text, '\0', size) ? "it has a NUL byte; save it as UTF-8"
                                                   : NULL;
    ackline_status status;
    if (fault) {
        status = ackline_set_error(ACKLINE_INVALID, "cannot read the file given for \"%s\": %s",
                                   name, fault);
    } else {
        cut_line_ending(text, size);
        status =
            append(list, name, after(AKL_UTF8_MARK, text) ? text + strlen(AKL_UTF8_MARK) : text);
    }
    explicit_bzero(text, size);
    free(text);
    return status;
}

ackline_status akl_resolved_add(akl_resolved *list, ackline_property given)
{
    if (!given.name || !*given.name)
        return ackline_set_error(ACKLINE_INVALID, "a property has no name");
    if (!given.value)
        return ackline_set_error(ACKLINE_INVALID, "the property \"%s\" has no value", given.name);

    const char *from_variable = after(AKL_ENV_PREFIX, given.name);
    const char *name = from_variable ? from_variable : after(AKL_FILE_PREFIX, given.name);
    if (!name)
        return append(list, given.name, given.value);
    if (!*name || after(AKL_ENV_PREFIX, name) || after(AKL_FILE_PREFIX, name))
        return ackline_set_error(ACKLINE_INVALID, "a property's name must follow env. or file.");
    return from_variable ? append_variable(list, name, given.value)
                         : append_file(list, name, given.value);
}

ackline_status akl_resolve(akl_resolved *list, const ackline_property *given, size_t count)
{
    if (count && !given)
        return ackline_set_error(ACKLINE_INVALID, "properties is NULL");

    ackline_status status = ACKLINE_OK;
    for (size_t i = 0; i < count && status == ACKLINE_OK; i++)
        status = akl_resolved_add(list, given[i]);
    return status;
}

ackline_status akl_resolve_with_secrets(akl_resolved *list, const char *url,
                                        const ackline_property *given, size_t count)
{
    ackline_status status = ACKLINE_OK;
    for (size_t i = 0; i < sizeof secrets / sizeof *secrets && status == ACKLINE_OK; i++) {
        const char *start = secrets[i].url_start, *value = getenv(secrets[i].variable);
        if (value && *value && strncasecmp(url, start, strlen(start)) == 0)
            status = append(list, secrets[i].property, value);
    }
    return status == ACKLINE_OK ? akl_resolve(list, given, count) : status;
}

void akl_resolved_release(akl_resolved *list)
{
    for (size_t i = 0; i < list->count; i++) {
        explicit_bzero((void *)list->items[i].value, strlen(list->items[i].value));
        free((void *)list->items[i].name);
    }
    free(list->items);
    *list = (akl_resolved){0};
}

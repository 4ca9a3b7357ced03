#include "command/kafka_options.h"

#include "command/text.h"
#include "command/text_file.h"

#include <ackline/extension.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_LINE_BYTES ((size_t)64 * 1024)

#define JAAS_MODULE "org\\.apache\\.kafka\\.common\\.security\\.(plain\\.Plain|scram\\.Scram)"
#define JAAS_VALUE " *= *(\"[^\"\\]*\"|'[^'\\]*')"
#define JAAS_LOGIN                                                                                 \
    "^" JAAS_MODULE "LoginModule +required +username" JAAS_VALUE " +password" JAAS_VALUE " *;?$"

static void set_unquoted(akl_target *target, const char *name, char *text, regmatch_t quoted)
{
    text[quoted.rm_eo - 1] = '\0';
    akl_target_set(target, name, text + quoted.rm_so + 1);
}

/* Java's clients keep their login in this one property, which librdkafka refuses. */
static ackline_status take_jaas_login(akl_target *target, char *text)
{
    regex_t login;
    regmatch_t parts[4];
    akl_must(regcomp(&login, JAAS_LOGIN, REG_EXTENDED) == 0 ? &login : NULL);
    const bool is_understood = regexec(&login, text, sizeof parts / sizeof *parts, parts, 0) == 0;
    regfree(&login);
    if (!is_understood)
        return ackline_set_error(ACKLINE_INVALID,
                                 "sasl.jaas.config must be a PLAIN or SCRAM login on one line, "
                                 "with no backslash; or else set sasl.username and sasl.password");
    set_unquoted(target, "sasl.username", text, parts[2]);
    set_unquoted(target, "sasl.password", text, parts[3]);
    return ACKLINE_OK;
}

static ackline_status take_setting(char *line, akl_target *target)
{
    if (*akl_strip(line) == '#')
        return ACKLINE_OK;
    ackline_property property;
    const ackline_status status = akl_property_split(line, &property);
    if (status != ACKLINE_OK)
        return status;
    char *value = akl_strip(line + (property.value - line));
    const char *name = akl_strip(line);
    return strcmp(name, "sasl.jaas.config") == 0
               ? take_jaas_login(target, value)
               : akl_target_resolve(target, (ackline_property){name, value});
}

static ackline_status take_line(ackline_bytes line, void *target)
{
    if (memchr(line.data, '\0', line.size))
        return ackline_set_error(ACKLINE_INVALID, "the line has a NUL byte");
    char *copy = akl_must(strndup(line.data, line.size));
    const ackline_status status = take_setting(copy, target);
    free(copy);
    return status;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is akl_option's */
ackline_status akl_take_properties_file(char *path, void *target)
{
    return akl_text_file_read(
        &(akl_text_file){path, MAX_LINE_BYTES, .take_line = take_line, .user = target});
}

/* Left among the properties, these would outrank the URL. Returns the last, to free, or NULL. */
static char *take_out_brokers(akl_target *target)
{
    akl_target rest = {.url = target->url};
    const char *last = NULL;
    for (size_t i = 0; i < target->count; i++) {
        const ackline_property each = target->properties[i];
        if (!strcmp(each.name, "bootstrap.servers") || !strcmp(each.name, "metadata.broker.list"))
            last = each.value;
        else
            akl_target_set(&rest, each.name, each.value);
    }
    char *brokers = last ? akl_must(strdup(last)) : NULL;
    akl_target_release(target);
    *target = rest;
    return brokers;
}

/* Brokers are often written as listeners, such as SSL://HOST:PORT. */
static void take_out_protocol(char *brokers, akl_target *target)
{
    static const char *const protocols[] = {"plaintext", "ssl", "sasl_plaintext", "sasl_ssl"};
    for (size_t i = 0; i < sizeof protocols / sizeof *protocols; i++) {
        char prefix[24];
        const size_t size = (size_t)snprintf(prefix, sizeof prefix, "%s://", protocols[i]);
        if (strncasecmp(brokers, prefix, size) != 0)
            continue;
        for (char *at = brokers; at; at = strchr(at, ',')) {
            at += strspn(at, ", ");
            if (strncasecmp(at, prefix, size) == 0)
                memmove(at, at + size, strlen(at + size) + 1);
        }

        bool is_given = false;
        for (size_t j = 0; j < target->count; j++)
            is_given |= strcmp(target->properties[j].name, "security.protocol") == 0;
        if (!is_given)
            akl_target_set(target, "security.protocol", protocols[i]);
        return;
    }
}

static ackline_status make_url(akl_kafka_options *options, akl_target *target, const char *brokers)
{
    const int size = asprintf(&options->url, "kafka://%s", brokers);
    target->url = akl_must(size < 0 ? NULL : options->url);
    char *list = options->url + strlen("kafka://");
    take_out_protocol(list, target);
    if (!strstr(list, "://"))
        return ACKLINE_OK;
    return ackline_set_error(ACKLINE_INVALID,
                             "brokers are written HOST:PORT,..., or all with one security protocol "
                             "such as SSL://HOST:PORT; a URL follows --to");
}

ackline_status akl_kafka_options_apply(akl_kafka_options *options, akl_target *target)
{
    if (options->brokers && target->url)
        return ackline_set_error(ACKLINE_INVALID, "give --to or --brokers, not both");
    char *listed = take_out_brokers(target);
    const char *brokers = options->brokers ? options->brokers : listed;
    const ackline_status status =
        brokers && !target->url ? make_url(options, target, brokers) : ACKLINE_OK;
    free(listed);
    return status;
}

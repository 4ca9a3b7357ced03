#include "command/target.h"

#include "command/console.h"
#include "engine/url/resolve.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_MAX_MESSAGE_BYTES ((size_t)1 << 20)

void akl_target_set(akl_target *target, const char *name, const char *value)
{
    if (strcmp(name, "debug") == 0) /* librdkafka's, whose text the usual level would hide */
        akl_log_everything();
    target->properties =
        akl_must(realloc(target->properties, (target->count + 2) * sizeof *target->properties));
    target->properties[target->count++] =
        (ackline_property){akl_must(strdup(name)), akl_must(strdup(value))};
    target->properties[target->count] = (ackline_property){0};
}

ackline_status akl_target_resolve(akl_target *target, ackline_property given)
{
    akl_resolved plain = {0};
    const ackline_status status = akl_resolved_add(&plain, given);
    if (status == ACKLINE_OK)
        akl_target_set(target, plain.items->name, plain.items->value);
    akl_resolved_release(&plain);
    return status;
}

ackline_status akl_target_take_property(char *text, void *target)
{
    ackline_property property;
    const ackline_status status = akl_property_split(text, &property);
    return status == ACKLINE_OK ? akl_target_resolve(target, property) : status;
}

ackline_status akl_target_take_secret(char *text, void *target)
{
    ackline_property property;
    if (akl_property_split(text, &property) != ACKLINE_OK)
        return ackline_set_error(ACKLINE_INVALID, "a secret is written name=VARIABLE");
    char *name = NULL;
    akl_must(asprintf(&name, AKL_ENV_PREFIX "%s", property.name) < 0 ? NULL : name);
    const ackline_status status =
        akl_target_resolve(target, (ackline_property){name, property.value});
    free(name);
    return status;
}

ackline_status akl_target_take_fail_topic(char *topic, void *target)
{
    akl_target_set(target, "fail_topic", topic);
    return ACKLINE_OK;
}

ackline_status akl_target_read_options(const akl_target *target, ackline_producer_options *out)
{
    *out = (ackline_producer_options)ACKLINE_PRODUCER_OPTIONS(.max_message_bytes =
                                                                  DEFAULT_MAX_MESSAGE_BYTES);
    return akl_properties_apply(target->properties, out);
}

ackline_status akl_target_open(const akl_target *target, ackline_engine *engine,
                               ackline_producer **out)
{
    const char *url = target->url ? target->url : "memory://";
    akl_resolved all = {0};
    ackline_status status = akl_resolve_with_secrets(&all, url, target->properties, target->count);
    if (status == ACKLINE_OK)
        status = ackline_producer_open(engine, url, all.items, all.count, out);
    akl_resolved_release(&all);
    return status;
}

void akl_target_print_default(const akl_target *target, FILE *to)
{
    if (!target->url)
        fputs("target    memory://, as there is no --to: nothing was delivered anywhere\n", to);
}

void akl_target_release(akl_target *target)
{
    for (size_t i = 0; i < target->count; i++) {
        free((void *)target->properties[i].name);
        free((void *)target->properties[i].value);
    }
    free(target->properties);
    *target = (akl_target){0};
}

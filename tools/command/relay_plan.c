#include "command/relay_plan.h"

#include "command/console.h"
#include "engine/url/number.h"

#include <ackline/extension.h>
#include <stdlib.h>
#include <string.h>

#define OUTBOX_PREFIX "outbox."
#define MAX_MILLISECONDS UINT64_C(1000000000000) /* thirty years, and far from overflow */

static ackline_status set_text(akl_relay_plan *plan, const char *name, const char *value,
                               const char **out)
{
    if (!*value)
        return ackline_set_error(ACKLINE_INVALID, "%s is empty", name);
    plan->strings = akl_must(realloc(plan->strings, (plan->string_count + 1) * sizeof(char *)));
    *out = plan->strings[plan->string_count++] = akl_must(strdup(value));
    return ACKLINE_OK;
}

static ackline_status set_backoff(const char *value, ackline_backoff *out)
{
    static const char *const words[] = {[ACKLINE_BACKOFF_EXPONENTIAL] = "exponential",
                                        [ACKLINE_BACKOFF_LINEAR] = "linear",
                                        [ACKLINE_BACKOFF_FIXED] = "fixed"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcmp(value, words[i]) == 0) {
            *out = (ackline_backoff)i;
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "backoff must be exponential, linear or fixed");
}

static ackline_status set_let_pass(const char *name, const char *value, uint32_t *flags)
{
    bool is_on = false;
    ackline_status status = akl_parse_switch(name, value, &is_on);
    *flags = is_on ? ACKLINE_DESTINATION_LET_PASS : 0;
    return status;
}

/* NULL if the name lacks the prefix. */
static const char *outbox_name(const char *name)
{
    return strncmp(name, OUTBOX_PREFIX, strlen(OUTBOX_PREFIX)) == 0 ? name + strlen(OUTBOX_PREFIX)
                                                                    : NULL;
}

/* Whether to create or join a store is each command's own decision, so no property can say it. */
static ackline_status set_store(akl_target *store, const char *name, const char *value)
{
    static const char *const names[] = {"user", "password", "schema", "hints", "timeout_ms"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(name, names[i]) == 0) {
            akl_target_set(store, name, value);
            return ACKLINE_OK;
        }
    }
    return ackline_set_error(ACKLINE_INVALID, "the outbox has no setting \"%s\"", name);
}

ackline_status akl_take_store_property(char *text, void *store)
{
    akl_target given = {0};
    ackline_status status = akl_target_take_property(text, &given);
    if (status == ACKLINE_OK) {
        const char *name = outbox_name(given.properties->name);
        status = name ? set_store(store, name, given.properties->value)
                      : ackline_set_error(ACKLINE_INVALID,
                                          "a property here is written outbox.NAME=VALUE");
    }
    akl_target_release(&given);
    return status;
}

/* ACKLINE_NOT_FOUND, with no error text, if the name is not one of these. */
static ackline_status set_relaying(akl_relay_plan *plan, const char *name, const char *value)
{
    ackline_outbox_options *outbox = &plan->outbox;
    if (strcmp(name, "url") == 0)
        return set_text(plan, name, value, &plan->outbox_url);
    if (strcmp(name, "instance") == 0)
        return set_text(plan, name, value, &outbox->instance);
    if (strcmp(name, "lease_ms") == 0)
        return akl_parse_ms(name, value, MAX_MILLISECONDS, &outbox->lease_ns);
    if (strcmp(name, "poll_interval_ms") == 0)
        return akl_parse_ms(name, value, MAX_MILLISECONDS, &outbox->poll_interval_ns);
    if (strcmp(name, "keep_completed_ms") == 0)
        return akl_parse_ms(name, value, MAX_MILLISECONDS, &outbox->keep_completed_ns);
    return ACKLINE_NOT_FOUND;
}

ackline_status akl_plan_set_outbox(akl_relay_plan *plan, const char *name, const char *value)
{
    const ackline_status status = set_relaying(plan, name, value);
    return status == ACKLINE_NOT_FOUND ? set_store(&plan->store, name, value) : status;
}

ackline_status akl_plan_add_route(akl_relay_plan *plan, const char *id)
{
    plan->routes = akl_must(realloc(plan->routes, (plan->route_count + 1) * sizeof *plan->routes));
    akl_route *route = &plan->routes[plan->route_count++];
    *route = (akl_route){.destination = ACKLINE_DESTINATION()};
    return akl_plan_rename_route(plan, id);
}

ackline_status akl_plan_rename_route(akl_relay_plan *plan, const char *id)
{
    akl_route *route = &plan->routes[plan->route_count - 1];
    return set_text(plan, "the destination's id", id, &route->destination.id);
}

ackline_status akl_plan_set_route(akl_relay_plan *plan, const char *name, const char *value)
{
    akl_route *route = &plan->routes[plan->route_count - 1];
    ackline_destination *destination = &route->destination;
    if (strcmp(name, "url") == 0)
        return set_text(plan, name, value, &route->target.url);
    if (strcmp(name, "dead_letter_topic") == 0)
        return set_text(plan, name, value, &destination->dead_letter_topic);
    if (strcmp(name, "max_attempts") == 0)
        return akl_parse_count(name, value, 1, INT32_MAX, &destination->max_attempts);
    if (strcmp(name, "backoff") == 0)
        return set_backoff(value, &destination->backoff);
    if (strcmp(name, "retry_delay_ms") == 0)
        return akl_parse_ms(name, value, MAX_MILLISECONDS, &destination->retry_delay_ns);
    if (strcmp(name, "max_retry_delay_ms") == 0)
        return akl_parse_ms(name, value, MAX_MILLISECONDS, &destination->max_retry_delay_ns);
    if (strcmp(name, "jitter_percent") == 0)
        return akl_parse_count(name, value, 0, 100, &destination->jitter_percent);
    if (strcmp(name, "window") == 0)
        return akl_parse_count(name, value, 1, 65536, &destination->window);
    if (strcmp(name, "let_pass") == 0)
        return set_let_pass(name, value, &destination->flags);
    akl_target_set(&route->target, name, value);
    return ACKLINE_OK;
}

ackline_status akl_plan_add_target(akl_relay_plan *plan, const char *id, const akl_target *target)
{
    ackline_status status = akl_plan_add_route(plan, id ? id : AKL_DEFAULT_DESTINATION);
    if (status == ACKLINE_OK && target->url)
        status = akl_plan_set_route(plan, "url", target->url);
    for (size_t i = 0; i < target->count && status == ACKLINE_OK; i++) {
        const ackline_property *property = &target->properties[i];
        const char *prefixed = outbox_name(property->name);
        if (strcmp(prefixed ? prefixed : property->name, "url") == 0)
            return ackline_set_error(ACKLINE_INVALID, "a URL follows --to or --outbox");
        status = prefixed ? akl_plan_set_outbox(plan, prefixed, property->value)
                          : set_relaying(plan, property->name, property->value);
        if (status == ACKLINE_NOT_FOUND)
            status = akl_plan_set_route(plan, property->name, property->value);
    }
    return status;
}

void akl_plan_release(akl_relay_plan *plan)
{
    for (size_t i = 0; i < plan->route_count; i++)
        akl_target_release(&plan->routes[i].target);
    for (size_t i = 0; i < plan->string_count; i++)
        free(plan->strings[i]);
    akl_target_release(&plan->store);
    free(plan->routes);
    free(plan->strings);
    *plan = (akl_relay_plan){0};
}

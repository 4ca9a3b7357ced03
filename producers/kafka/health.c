#include "health.h"

#include <stdio.h>
#include <string.h>

#define DOWN_AFTER_NS AKL_NS_PER_SECOND
#define RENEWAL_INTERVAL_NS AKL_NS_PER_SECOND
#define RELOAD_INTERVAL_NS (3 * AKL_NS_PER_SECOND)

static void report(akl_kafka_health *health, akl_kafka_client *client, ackline_health_state state)
{
    akl_kafka_last_error *last_error = &client->last_error;
    const bool is_ready = state == ACKLINE_HEALTH_READY;
    if (is_ready && health->state != state && last_error->cause == ACKLINE_CAUSE_DENIED &&
        !client->is_retiring)
        last_error->cause = ACKLINE_CAUSE_NONE;

    const char *reason = is_ready                       ? ""
                         : last_error->cause            ? last_error->text
                         : state == ACKLINE_HEALTH_DOWN ? "no broker can be reached"
                                                        : "";
    if (state == health->state && strcmp(reason, health->reason) == 0)
        return;
    health->state = state;
    snprintf(health->reason, sizeof health->reason, "%s", reason);
    ackline_transport_set_health(client->producer, state, reason);
}

static uint64_t renew_login(akl_kafka_health *health, akl_kafka_client *client, uint64_t now_ns)
{
    const akl_kafka_settings *settings = client->settings;
    const unsigned failures = atomic_load_explicit(&client->brokers.failures, memory_order_relaxed);
    const bool is_denied = client->last_error.cause == ACKLINE_CAUSE_DENIED;
    /* A file is cheap to read, but a callback may ask a server. */
    if (!(settings->secret_file || (settings->on_credentials && is_denied)) ||
        (failures == health->failures_at_renewal && health->state != ACKLINE_HEALTH_DOWN))
        return ACKLINE_FOREVER;
    if (now_ns >= health->next_renewal_ns) {
        akl_kafka_client_renew_credentials(client);
        health->failures_at_renewal = failures;
        health->next_renewal_ns = now_ns + RENEWAL_INTERVAL_NS;
    }
    return health->next_renewal_ns - now_ns;
}

/* Only a new handle reads the certificates and keys again. Failed attempts wake the pump. */
static void reload_certificates(akl_kafka_health *health, akl_kafka_client *client, uint64_t now_ns)
{
    if (!client->settings->uses_tls || health->state != ACKLINE_HEALTH_DOWN ||
        client->last_error.cause != ACKLINE_CAUSE_DENIED || !health->is_failing ||
        client->progress.unreported || now_ns < health->next_reload_ns)
        return;
    client->is_retiring = true;
    health->next_reload_ns = now_ns + RELOAD_INTERVAL_NS;
}

uint64_t akl_kafka_health_update(akl_kafka_health *health, akl_kafka_client *client,
                                 uint64_t now_ns)
{
    const bool is_up = akl_kafka_brokers_any_up(&client->brokers);
    if (!health->is_failing)
        health->failing_since_ns = now_ns;
    health->is_failing =
        !is_up && !atomic_load_explicit(&client->brokers.trying, memory_order_relaxed);
    const uint64_t down_ns = health->failing_since_ns + DOWN_AFTER_NS;
    const bool is_down =
        health->state == ACKLINE_HEALTH_DOWN || (health->is_failing && now_ns >= down_ns);
    report(health, client,
           is_up     ? ACKLINE_HEALTH_READY
           : is_down ? ACKLINE_HEALTH_DOWN
                     : ACKLINE_HEALTH_CONNECTING);

    const uint64_t change_ns = health->is_failing && !is_down ? down_ns - now_ns : ACKLINE_FOREVER;
    if (!client->handle)
        return change_ns;
    reload_certificates(health, client, now_ns);
    const uint64_t renewal_ns = renew_login(health, client, now_ns);
    return renewal_ns < change_ns ? renewal_ns : change_ns;
}

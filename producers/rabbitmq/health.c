#include "health.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>

#include "engine/base/deadline.h"

#define DOWN_AFTER_NS AKL_NS_PER_SECOND

static uint64_t all_hosts(const akl_amqp_settings *settings)
{
    return (UINT64_C(1) << settings->host_count) - 1;
}

static void log_text(const akl_amqp_session *session, size_t host, ackline_log_level level,
                     const char *text)
{
    const akl_amqp_settings *settings = session->settings;
    ackline_engine_log(settings->engine, level, "%s: RabbitMQ at %s port %u: %s",
                       ackline_producer_name(session->confirms.producer),
                       settings->hosts[host].name, settings->hosts[host].port, text);
}

/* One warning for each change, so a broker that stays down does not fill the log. */
static void note_error(akl_amqp_health *health, const akl_amqp_session *session, size_t host)
{
    const char *text = session->error.text;
    const uint64_t hash = XXH64(text, strlen(text), 0);
    if (health->logged[host] != hash)
        log_text(session, host, ACKLINE_LOG_WARNING, text);
    health->logged[host] = hash;

    const akl_amqp_host *at = &session->settings->hosts[host];
    snprintf(health->reason, sizeof health->reason, "%.64s port %u: %.176s", at->name, at->port,
             text);
    health->has_news = true;
}

void akl_amqp_health_fail(akl_amqp_health *health, const akl_amqp_session *session, size_t host,
                          bool is_whole_host)
{
    health->has_failed = true;
    if (is_whole_host)
        health->failed_hosts |= UINT64_C(1) << host;
    if (!health->down_ns && health->failed_hosts == all_hosts(session->settings))
        health->down_ns = akl_deadline_after(DOWN_AFTER_NS);
    note_error(health, session, host);
}

void akl_amqp_health_fail_everywhere(akl_amqp_health *health, const akl_amqp_session *session,
                                     size_t host)
{
    health->failed_hosts = all_hosts(session->settings);
    akl_amqp_health_fail(health, session, host, true);
}

static void set_state(akl_amqp_health *health, const akl_amqp_session *session,
                      ackline_health_state state)
{
    if (state != health->state || health->has_news)
        ackline_transport_set_health(session->confirms.producer, state, health->reason);
    health->state = state;
    health->has_news = false;
}

static void report_connected(akl_amqp_health *health, const akl_amqp_session *session, size_t host)
{
    const ackline_health_state state =
        session->is_blocked ? ACKLINE_HEALTH_BLOCKED : ACKLINE_HEALTH_READY;
    if (state == health->state && !health->has_failed)
        return;
    if (session->is_blocked) {
        note_error(health, session, host);
    } else {
        if (*health->reason)
            log_text(session, host, ACKLINE_LOG_INFO, "publishing again");
        *health->reason = '\0';
        memset(health->logged, 0, sizeof health->logged);
    }
    health->has_failed = false;
    health->failed_hosts = health->down_ns = 0;
    set_state(health, session, state);
}

uint64_t akl_amqp_health_report(akl_amqp_health *health, const akl_amqp_session *session,
                                size_t host)
{
    if (session->phase == AKL_AMQP_READY)
        report_connected(health, session, host);
    /* Renewing a channel after one bad message, or a connection for a new login, is no failure. */
    if (!health->has_failed)
        return ACKLINE_FOREVER;

    const uint64_t now_ns = akl_monotonic_ns();
    const bool is_down = health->down_ns && now_ns >= health->down_ns;
    set_state(health, session, is_down ? ACKLINE_HEALTH_DOWN : ACKLINE_HEALTH_CONNECTING);
    return health->down_ns && !is_down ? health->down_ns - now_ns : ACKLINE_FOREVER;
}

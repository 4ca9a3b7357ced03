#include "link.h"

#include <ackline/extension.h>
#include <poll.h>

#include "engine/base/deadline.h"

#define FIRST_BACKOFF_NS (100 * AKL_NS_PER_MS)
#define LONGEST_BACKOFF_NS (3 * AKL_NS_PER_SECOND)
#define STEADY_NS AKL_NS_PER_SECOND /* a channel that lasts this long resets the back-off */
#define HANDOVER_GAP_NS (5 * AKL_NS_PER_SECOND) /* without answers, before a new login goes on */
#define GOODBYE_MS 50
#define READ_BYTES 16384 /* a whole TLS record */
#define READS_PER_POLL 16

static uint64_t set_up_deadline_ns(const akl_amqp_link *link)
{
    return akl_deadline_after(link->session.settings->connect_timeout_ns);
}

static void warn(const akl_amqp_link *link, const char *what, const char *why)
{
    ackline_engine_log(link->session.settings->engine, ACKLINE_LOG_WARNING, "%s: %s: %s",
                       ackline_producer_name(link->session.confirms.producer), what, why);
}

static const akl_amqp_host *host_in_use(const akl_amqp_link *link)
{
    return &link->session.settings->hosts[link->host];
}

static void back_off(akl_amqp_link *link)
{
    const uint64_t now = akl_monotonic_ns();
    if (!link->backoff_ns ||
        (link->timed_phase == AKL_AMQP_READY && now - link->ready_ns >= STEADY_NS))
        link->backoff_ns = FIRST_BACKOFF_NS;
    link->due_ns = now + akl_jittered(link->backoff_ns);
    link->backoff_ns =
        2 * link->backoff_ns < LONGEST_BACKOFF_NS ? 2 * link->backoff_ns : LONGEST_BACKOFF_NS;
    link->timed_phase = link->session.phase;
}

static void hang_up(akl_amqp_link *link)
{
    akl_amqp_stream_close(&link->stream);
    akl_amqp_session_end(&link->session);
    link->write_error.cause = ACKLINE_CAUSE_NONE;
    link->may_have_input = false;
}

static void forget_addresses(akl_amqp_link *link)
{
    akl_amqp_lookup_release(link->lookup);
    link->lookup = NULL;
    link->untried = NULL;
}

static void dial_at_once(akl_amqp_link *link)
{
    link->session.is_refused = false;
    link->due_ns = 0;
}

/* A refusal is the better reason, whichever host gave it. */
static void end_round(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    session->is_refused = link->refusal.cause;
    if (session->is_refused)
        session->error = link->refusal;
    link->refusal.cause = ACKLINE_CAUSE_NONE;
    link->hosts_tried = 0;
    back_off(link);
}

void akl_amqp_link_drop(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    const size_t host_count = session->settings->host_count;
    const bool was_dialling = link->timed_phase == AKL_AMQP_LOGGING_IN;
    if (session->phase == AKL_AMQP_LOGGING_IN && session->error.cause == ACKLINE_CAUSE_DENIED)
        session->is_refused = true;
    hang_up(link);
    if (link->untried && !session->is_refused) {
        dial_at_once(link);
        return;
    }
    forget_addresses(link);
    if (session->is_refused && akl_amqp_logins_fall_back(&session->logins)) {
        warn(link, "keeping the old RabbitMQ login, since the new one was refused",
             session->error.text);
        dial_at_once(link);
        return;
    }

    /* A name with several addresses may stand for a cluster, of which only one broker was lost. */
    akl_amqp_health_fail(&link->health, session, link->host, was_dialling || link->has_one_address);
    if (session->is_refused)
        link->refusal = session->error;
    link->host = (link->host + 1) % host_count;
    if (was_dialling && ++link->hosts_tried < host_count)
        dial_at_once(link);
    else
        end_round(link);
}

/* False while the look-up is under way. */
static bool find_addresses(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    session->is_refused = false;
    if (!link->lookup) {
        if (akl_amqp_tls_load(&link->tls, session->settings) != ACKLINE_OK)
            warn(link, "keeping the old TLS files", ackline_last_error());
        link->lookup = akl_amqp_lookup_begin(host_in_use(link)->name, host_in_use(link)->port);
        link->lookup_due_ns =
            session->settings->host_count > 1 ? set_up_deadline_ns(link) : AKL_NEVER;
    }
    const char *reason = "out of memory, threads or descriptors";
    if (link->lookup && !akl_amqp_lookup_result(link->lookup, &link->untried, &reason)) {
        if (!akl_deadline_passed(link->lookup_due_ns))
            return false;
        reason = "no answer within the connect timeout";
    }
    if (!link->untried)
        akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED,
                           "cannot look the host up: %s", reason);
    link->has_one_address = link->untried && !link->untried->ai_next;
    return true;
}

static void start_connecting(akl_amqp_link *link)
{
    if (!link->untried && !find_addresses(link))
        return;
    akl_amqp_session *session = &link->session;
    const struct addrinfo *address = link->untried;
    link->untried = address ? address->ai_next : NULL;
    link->timed_phase = AKL_AMQP_LOGGING_IN;
    link->due_ns = set_up_deadline_ns(link);
    const char *server_name = session->settings->tls_server_name;
    if (!address ||
        !akl_amqp_stream_open(&link->stream, link->tls.context,
                              server_name ? server_name : host_in_use(link)->name, address,
                              &session->error) ||
        !akl_amqp_session_begin(session))
        akl_amqp_link_drop(link);
}

void akl_amqp_link_flush(akl_amqp_link *link)
{
    akl_amqp_output *output = &link->session.output;
    while (akl_amqp_output_size(output) && !link->write_error.cause) {
        const ssize_t size =
            akl_amqp_stream_write(&link->stream, output->bytes + output->first,
                                  akl_amqp_output_size(output), &link->write_error);
        if (size <= 0)
            return;
        akl_amqp_output_advance(output, (size_t)size);
        link->last_write_ns = akl_monotonic_ns();
    }
}

static bool receive(akl_amqp_link *link)
{
    char bytes[READ_BYTES];
    for (int i = 0; i < READS_PER_POLL; i++) {
        const ssize_t size =
            akl_amqp_stream_read(&link->stream, bytes, sizeof bytes, &link->session.error);
        link->may_have_input = size > 0;
        if (size <= 0)
            return size == 0;
        link->last_read_ns = akl_monotonic_ns();
        if (!akl_amqp_session_receive(&link->session, (amqp_bytes_t){(size_t)size, bytes})) {
            akl_amqp_link_flush(link);
            return false;
        }
    }
    return true;
}

/* A write can fail before the broker's last confirms, and its reason for leaving, are read. */
static bool exchange_bytes(akl_amqp_link *link)
{
    akl_amqp_error *error = &link->session.error;
    akl_amqp_link_flush(link);
    const bool was_broken = link->write_error.cause;
    const bool is_open = receive(link);
    if (is_open && (!was_broken || link->may_have_input))
        return true;
    const bool read_says_why = !is_open && error->cause != ACKLINE_CAUSE_DISCONNECTED;
    if (was_broken && (is_open || (!error->code && !read_says_why)))
        *error = link->write_error;
    return false;
}

static void follow_phase(akl_amqp_link *link)
{
    const akl_amqp_phase phase = link->session.phase;
    if (phase == link->timed_phase)
        return;
    forget_addresses(link);
    link->hosts_tried = 0;
    link->refusal.cause = ACKLINE_CAUSE_NONE;
    akl_amqp_logins_accept(&link->session.logins);
    if (phase == AKL_AMQP_NO_CHANNEL) {
        akl_amqp_health_fail_everywhere(&link->health, &link->session, link->host);
        back_off(link);
        return;
    }
    if (phase == AKL_AMQP_READY) {
        link->ready_ns = akl_monotonic_ns();
        link->due_ns = ACKLINE_FOREVER;
    } else if (link->timed_phase != AKL_AMQP_LOGGING_IN) {
        link->due_ns = set_up_deadline_ns(link);
    }
    link->timed_phase = phase;
}

static bool handle_deadline(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    if (akl_monotonic_ns() < link->due_ns)
        return true;
    if (session->phase != AKL_AMQP_NO_CHANNEL)
        return akl_amqp_error_set(&session->error, ACKLINE_CAUSE_TIMED_OUT,
                                  "no answer within the connect timeout");
    link->timed_phase = AKL_AMQP_OPENING_CHANNEL;
    link->due_ns = set_up_deadline_ns(link);
    return akl_amqp_session_open_channel(session);
}

static bool keep_alive(akl_amqp_link *link, ackline_watch *watch)
{
    akl_amqp_session *session = &link->session;
    const uint64_t interval_ns = session->heartbeat_seconds * AKL_NS_PER_SECOND,
                   now = akl_monotonic_ns();
    if (!interval_ns)
        return true;
    if (now - link->last_read_ns >= 2 * interval_ns)
        return akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED,
                                  "no heartbeat from the broker for %d s",
                                  2 * session->heartbeat_seconds);
    akl_amqp_wake_within(watch, link->last_read_ns + 2 * interval_ns - now);

    const uint64_t beat_ns = link->last_write_ns + interval_ns / 2;
    akl_amqp_wake_within(watch, now < beat_ns ? beat_ns - now : interval_ns / 2);
    return now < beat_ns || akl_amqp_output_size(&session->output) ||
           akl_amqp_session_heartbeat(session);
}

static bool serve_connection(akl_amqp_link *link, ackline_watch *watch)
{
    if (!exchange_bytes(link))
        return false;
    follow_phase(link);
    return handle_deadline(link) && keep_alive(link, watch);
}

static uint32_t awaited_events(const akl_amqp_link *link)
{
    const bool has_output = akl_amqp_output_size(&link->session.output);
    return link->stream.read_awaits | (has_output ? link->stream.write_awaits : 0);
}

static void wake_by(ackline_watch *watch, uint64_t due_ns)
{
    if (due_ns != AKL_NEVER)
        akl_amqp_wake_within(watch, due_ns - akl_least(akl_monotonic_ns(), due_ns));
}

/* The old connection takes no more messages, and ends once those on it are answered. */
static void follow_login(akl_amqp_link *link, ackline_watch *watch)
{
    akl_amqp_session *session = &link->session;
    const bool is_dialling =
        session->phase == AKL_AMQP_OFFLINE && akl_monotonic_ns() >= link->due_ns;
    if (akl_amqp_logins_refresh(&session->logins, session->settings, is_dialling) != ACKLINE_OK)
        warn(link, "keeping the old RabbitMQ login", ackline_last_error());
    if (!session->logins.has_next || session->is_blocked || session->phase == AKL_AMQP_LOGGING_IN)
        return;

    const uint64_t wait_ns = akl_amqp_confirms_quiet_in(&session->confirms, HANDOVER_GAP_NS);
    if (wait_ns) {
        akl_amqp_wake_within(watch, wait_ns);
        return;
    }
    if (session->phase != AKL_AMQP_OFFLINE) {
        if (akl_amqp_session_close(session))
            akl_amqp_link_flush(link);
        akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED,
                           "unanswered when the login was replaced");
        hang_up(link);
        session->error.cause = ACKLINE_CAUSE_NONE;
    }
    akl_amqp_logins_advance(&session->logins);
    dial_at_once(link);
}

void akl_amqp_link_poll(akl_amqp_link *link, ackline_watch *watch)
{
    const akl_amqp_session *session = &link->session;
    if (session->phase == AKL_AMQP_OFFLINE)
        follow_login(link, watch);
    if (session->phase == AKL_AMQP_OFFLINE && akl_monotonic_ns() >= link->due_ns)
        start_connecting(link);
    if (session->phase != AKL_AMQP_OFFLINE && !serve_connection(link, watch))
        akl_amqp_link_drop(link);
    if (session->phase != AKL_AMQP_OFFLINE)
        follow_login(link, watch);
    akl_amqp_wake_within(watch, akl_amqp_health_report(&link->health, session, link->host));

    if (session->phase != AKL_AMQP_OFFLINE) {
        /* Output that a read produced is tried once, so that the stream says what it awaits. */
        akl_amqp_link_flush(link);
        watch->fd = link->stream.fd;
        watch->events = awaited_events(link);
    } else if (link->lookup && !link->untried) {
        watch->fd = akl_amqp_lookup_fd(link->lookup);
        watch->events = POLLIN;
        wake_by(watch, link->lookup_due_ns);
        return;
    }
    wake_by(watch, link->may_have_input || link->write_error.cause ? 0 : link->due_ns);
}

/* Spares the broker's log a warning. It is the only wait, and is skipped if the broker
 * is behind. */
static void close_gracefully(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    if (session->phase == AKL_AMQP_LOGGING_IN || session->is_blocked ||
        session->confirms.unanswered || !akl_amqp_session_close(session))
        return;
    const uint64_t until_ns = akl_monotonic_ns() + GOODBYE_MS * AKL_NS_PER_MS;
    for (uint64_t now; exchange_bytes(link) && (now = akl_monotonic_ns()) < until_ns;) {
        struct pollfd socket = {.fd = link->stream.fd, .events = (short)awaited_events(link)};
        poll(&socket, 1, (int)((until_ns - now) / AKL_NS_PER_MS) + 1);
    }
}

void akl_amqp_link_stop(akl_amqp_link *link)
{
    if (link->session.phase != AKL_AMQP_OFFLINE && receive(link))
        close_gracefully(link);
    akl_amqp_error_set(&link->session.error, ACKLINE_CAUSE_CLOSED,
                       "closed before the broker confirmed it");
    hang_up(link);
    forget_addresses(link);
}

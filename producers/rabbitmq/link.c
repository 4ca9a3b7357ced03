#include "link.h"

#include <ackline/extension.h>
#include <poll.h>
#include <string.h>

#include "engine/base/deadline.h"

#define FIRST_BACKOFF_NS (100 * AKL_NS_PER_MS)
#define LONGEST_BACKOFF_NS (3 * AKL_NS_PER_SECOND)
#define STEADY_NS AKL_NS_PER_SECOND /* a channel that lasts this long resets the back-off */
#define GOODBYE_MS 50
#define READ_BYTES 16384 /* a whole TLS record */
#define READS_PER_POLL 16

static uint64_t set_up_deadline_ns(const akl_amqp_link *link)
{
    return akl_deadline_after(link->session.settings->connect_timeout_ns);
}

/* One entry for each change, so a broker that stays down does not fill the log. */
static void log_change(akl_amqp_link *link)
{
    const akl_amqp_error *error = &link->session.error;
    if (error->cause == link->logged.cause &&
        (!error->cause || strcmp(error->text, link->logged.text) == 0))
        return;
    link->logged = *error;
    const akl_amqp_settings *settings = link->session.settings;
    ackline_engine_log(settings->engine, error->cause ? ACKLINE_LOG_WARNING : ACKLINE_LOG_INFO,
                       "%s: RabbitMQ at %s port %u: %s",
                       ackline_producer_name(link->session.confirms.producer), settings->host,
                       settings->port, error->cause ? error->text : "publishing again");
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
    log_change(link);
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

void akl_amqp_link_drop(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    if (session->phase == AKL_AMQP_LOGGING_IN && session->error.cause == ACKLINE_CAUSE_DENIED)
        session->is_refused = true;
    hang_up(link);
    if (link->untried && !session->is_refused) {
        link->due_ns = 0;
        return;
    }
    forget_addresses(link);
    back_off(link);
}

/* False while the look-up is under way. */
static bool find_addresses(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    session->is_refused = false;
    if (!link->lookup)
        link->lookup = akl_amqp_lookup_begin(session->settings->host, session->settings->port);
    const char *reason = "out of memory, threads or descriptors";
    if (link->lookup && !akl_amqp_lookup_result(link->lookup, &link->untried, &reason))
        return false;
    if (!link->untried)
        akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED,
                           "cannot look the host up: %s", reason);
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
    if (!address ||
        !akl_amqp_stream_open(&link->stream, session->settings, address, &session->error) ||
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
    if (phase == AKL_AMQP_NO_CHANNEL) {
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
    if (!handle_deadline(link) || !keep_alive(link, watch))
        return false;
    if (link->session.phase == AKL_AMQP_READY)
        log_change(link);
    return true;
}

static uint32_t awaited_events(const akl_amqp_link *link)
{
    const bool has_output = akl_amqp_output_size(&link->session.output);
    return link->stream.read_awaits | (has_output ? link->stream.write_awaits : 0);
}

void akl_amqp_link_poll(akl_amqp_link *link, ackline_watch *watch)
{
    const akl_amqp_session *session = &link->session;
    if (session->phase == AKL_AMQP_OFFLINE && akl_monotonic_ns() >= link->due_ns)
        start_connecting(link);
    if (session->phase != AKL_AMQP_OFFLINE && !serve_connection(link, watch))
        akl_amqp_link_drop(link);

    if (session->phase != AKL_AMQP_OFFLINE) {
        /* Output that a read produced is tried once, so that the stream says what it awaits. */
        akl_amqp_link_flush(link);
        watch->fd = link->stream.fd;
        watch->events = awaited_events(link);
    } else if (link->lookup && !link->untried) {
        watch->fd = akl_amqp_lookup_fd(link->lookup);
        watch->events = POLLIN;
        return;
    }
    const uint64_t now = akl_monotonic_ns();
    if (link->may_have_input || link->write_error.cause || link->due_ns <= now)
        akl_amqp_wake_within(watch, 0);
    else if (link->due_ns != ACKLINE_FOREVER)
        akl_amqp_wake_within(watch, link->due_ns - now);
}

/* Spares the broker's log a warning. It is the only wait, and is skipped if the broker is behind.
 */
static void close_gracefully(akl_amqp_link *link)
{
    akl_amqp_session *session = &link->session;
    if (session->phase == AKL_AMQP_LOGGING_IN || session->is_blocked ||
        akl_amqp_confirms_span(&session->confirms) || !akl_amqp_session_close(session))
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

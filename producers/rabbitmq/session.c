#include "session.h"

#include <ackline/extension.h>
#include <stdio.h>
#include <string.h>

#define COUNT_OF(array) (int)(sizeof(array) / sizeof *(array))
#define CLIENT_PROPERTIES_BYTES 1024
#define METHOD_BOUND (sizeof(akl_amqp_login) + CLIENT_PROPERTIES_BYTES)

static bool no_memory(akl_amqp_session *session)
{
    return akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED, "out of memory");
}

static bool protocol_error(akl_amqp_session *session, const char *how)
{
    return akl_amqp_error_set(&session->error, ACKLINE_CAUSE_DISCONNECTED,
                              "the peer does not speak AMQP 0-9-1 as expected: %s", how);
}

static bool send_method(akl_amqp_session *session, amqp_method_number_t id, void *fields,
                        amqp_method_number_t awaited)
{
    if (!akl_amqp_output_reserve(&session->output, METHOD_BOUND))
        return no_memory(session);
    const bool is_on_connection = id >> 16 == AMQP_CONNECTION_CLASS;
    akl_amqp_output_method(&session->output, is_on_connection ? 0 : AKL_AMQP_CHANNEL, id, fields);
    session->awaited = awaited;
    return true;
}

bool akl_amqp_session_begin(akl_amqp_session *session)
{
    static const char greeting[] = {'A', 'M', 'Q', 'P', 0, 0, 9, 1};
    session->decoder = amqp_new_connection();
    if (!session->decoder || !akl_amqp_output_reserve(&session->output, sizeof greeting))
        return no_memory(session);
    memcpy(session->output.bytes, greeting, sizeof greeting);
    session->output.end = sizeof greeting;
    session->phase = AKL_AMQP_LOGGING_IN;
    session->awaited = AMQP_CONNECTION_START_METHOD;
    session->is_refused = false;
    return true;
}

static amqp_table_entry_t text_entry(const char *name, const char *text)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_UTF8, {.bytes = amqp_cstring_bytes(text)}}};
}

static amqp_table_entry_t capability(const char *name)
{
    return (amqp_table_entry_t){amqp_cstring_bytes(name),
                                {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
}

static bool log_in(akl_amqp_session *session, const amqp_connection_start_t *start)
{
    const bool is_external = session->settings->flags & ACKLINE_RABBITMQ_SASL_EXTERNAL;
    const amqp_bytes_t mechanism = amqp_cstring_bytes(is_external ? "EXTERNAL" : "PLAIN");
    const amqp_bytes_t offered = start->mechanisms;
    if (offered.len && !memmem(offered.bytes, offered.len, mechanism.bytes, mechanism.len))
        return akl_amqp_error_set(
            &session->error, ACKLINE_CAUSE_DENIED, "the broker does not offer SASL %s, only: %.*s",
            (const char *)mechanism.bytes, (int)offered.len, (const char *)offered.bytes);

    akl_amqp_login *login = &session->logins.current;
    char name[AKL_AMQP_NAME_BYTES];
    snprintf(name, sizeof name, "%s", ackline_producer_name(session->confirms.producer));
    /* Without the first, a wrong password is only a hang-up. */
    amqp_table_entry_t capabilities[] = {capability("authentication_failure_close"),
                                         capability("connection.blocked"), capability("basic.nack"),
                                         capability("publisher_confirms")};
    amqp_table_entry_t properties[] = {
        text_entry("product", "Ackline"),
        text_entry("version", ackline_version()),
        text_entry("connection_name", name),
        {amqp_cstring_bytes("capabilities"),
         {AMQP_FIELD_KIND_TABLE, {.table = {COUNT_OF(capabilities), capabilities}}}}};
    amqp_connection_start_ok_t reply = {
        .client_properties = {COUNT_OF(properties), properties},
        .mechanism = mechanism,
        .response = {is_external ? 0 : login->size, login->response},
        .locale = amqp_cstring_bytes("en_US")};
    return send_method(session, AMQP_CONNECTION_START_OK_METHOD, &reply,
                       AMQP_CONNECTION_TUNE_METHOD);
}

static bool tune(akl_amqp_session *session, const amqp_connection_tune_t *offer)
{
    amqp_connection_tune_ok_t reply = {.channel_max = AKL_AMQP_CHANNEL,
                                       .frame_max = session->settings->frame_max,
                                       .heartbeat = session->settings->heartbeat_seconds};
    if (offer->frame_max && offer->frame_max < reply.frame_max)
        reply.frame_max = offer->frame_max;
    if (offer->heartbeat && offer->heartbeat < reply.heartbeat)
        reply.heartbeat = offer->heartbeat;
    if (reply.frame_max < AMQP_FRAME_MIN_SIZE)
        return protocol_error(session, "its frame_max is too small");
    session->frame_max = reply.frame_max;
    session->heartbeat_seconds = reply.heartbeat;

    /* Twice the size, since the broker may add headers to a message that it returns. */
    if (amqp_tune_connection(session->decoder, AKL_AMQP_CHANNEL, 2 * AKL_AMQP_FRAME_MAX, 0) != 0)
        return no_memory(session);
    amqp_connection_open_t open = {.virtual_host = amqp_cstring_bytes(session->settings->vhost)};
    return send_method(session, AMQP_CONNECTION_TUNE_OK_METHOD, &reply, 0) &&
           send_method(session, AMQP_CONNECTION_OPEN_METHOD, &open, AMQP_CONNECTION_OPEN_OK_METHOD);
}

bool akl_amqp_session_open_channel(akl_amqp_session *session)
{
    session->phase = AKL_AMQP_OPENING_CHANNEL;
    session->is_refused = false;
    return send_method(session, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){0},
                       AMQP_CHANNEL_OPEN_OK_METHOD);
}

static bool select_confirms(akl_amqp_session *session)
{
    return send_method(session, AMQP_CONFIRM_SELECT_METHOD, &(amqp_confirm_select_t){0},
                       AMQP_CONFIRM_SELECT_OK_METHOD);
}

/*
 * Once the exchange has been found missing it is checked under every policy: a message that is held
 * back fails for certain, where one that closes the channel leaves its neighbours unknown. It is
 * created only then, so that one that exists may have any type and needs no right to configure.
 */
static bool check_exchange(akl_amqp_session *session)
{
    const akl_amqp_settings *settings = session->settings;
    const bool was_missing = session->exchange_was_missing;
    if (!*settings->exchange || (settings->topology == ACKLINE_TOPOLOGY_ASSUME && !was_missing))
        return select_confirms(session);
    amqp_exchange_declare_t declare = {
        .exchange = amqp_cstring_bytes(settings->exchange),
        .type = amqp_cstring_bytes(settings->exchange_type),
        .passive = !(settings->topology == ACKLINE_TOPOLOGY_CREATE && was_missing),
        .durable = true};
    return send_method(session, AMQP_EXCHANGE_DECLARE_METHOD, &declare,
                       AMQP_EXCHANGE_DECLARE_OK_METHOD);
}

static bool take_next_step(akl_amqp_session *session, const amqp_method_t *method)
{
    switch (method->id) {
    case AMQP_CONNECTION_START_METHOD:
        return log_in(session, method->decoded);
    case AMQP_CONNECTION_TUNE_METHOD:
        return tune(session, method->decoded);
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        return akl_amqp_session_open_channel(session);
    case AMQP_CHANNEL_OPEN_OK_METHOD:
        return check_exchange(session);
    case AMQP_EXCHANGE_DECLARE_OK_METHOD:
        session->exchange_was_missing = false;
        return select_confirms(session);
    default:
        session->awaited = 0;
        session->phase = AKL_AMQP_READY;
        akl_amqp_confirms_begin(&session->confirms);
        if (!session->is_blocked)
            session->error.cause = ACKLINE_CAUSE_NONE;
        return true;
    }
}

static void note_reply(akl_amqp_session *session, uint16_t code, amqp_bytes_t text)
{
    akl_amqp_error_from_reply(&session->error, code, (ackline_bytes){text.bytes, text.len});
    session->is_refused =
        session->phase != AKL_AMQP_READY && session->error.cause != ACKLINE_CAUSE_DISCONNECTED;
}

static bool channel_closed(akl_amqp_session *session, const amqp_channel_close_t *close)
{
    note_reply(session, close->reply_code, close->reply_text);
    const bool is_over_publish =
        ((uint32_t)close->class_id << 16 | close->method_id) == AMQP_BASIC_PUBLISH_METHOD;
    const bool is_contained =
        is_over_publish &&
        akl_amqp_refusals_blame(&session->refusals, &session->confirms, &session->error,
                                &session->resends, &session->output, session->frame_max);
    akl_amqp_confirms_abandon(&session->confirms, &session->error, session->output.written);
    akl_amqp_refusals_end_channel(&session->refusals);

    const bool is_missing = close->reply_code == AMQP_NOT_FOUND && !is_contained;
    const bool creates_now = is_missing && !session->exchange_was_missing &&
                             session->settings->topology == ACKLINE_TOPOLOGY_CREATE;
    /* After any other refusal the next attempt only looks, since someone else may have made it. */
    session->exchange_was_missing = is_missing;
    session->phase = AKL_AMQP_NO_CHANNEL;
    if (is_contained)
        session->error.cause = ACKLINE_CAUSE_NONE;
    return send_method(session, AMQP_CHANNEL_CLOSE_OK_METHOD, &(amqp_channel_close_ok_t){0}, 0) &&
           (!(creates_now || is_contained) || akl_amqp_session_open_channel(session));
}

static bool connection_closed(akl_amqp_session *session, const amqp_connection_close_t *close)
{
    note_reply(session, close->reply_code, close->reply_text);
    session->exchange_was_missing &= !session->is_refused;
    send_method(session, AMQP_CONNECTION_CLOSE_OK_METHOD, &(amqp_connection_close_ok_t){0}, 0);
    return false;
}

static void blocked(akl_amqp_session *session, amqp_bytes_t reason)
{
    session->is_blocked = true;
    akl_amqp_error_set(&session->error, ACKLINE_CAUSE_TIMED_OUT,
                       "the broker has blocked publishing: %.*s", (int)reason.len,
                       (const char *)reason.bytes);
}

static void unblocked(akl_amqp_session *session)
{
    session->is_blocked = false;
    if (session->phase == AKL_AMQP_READY)
        session->error.cause = ACKLINE_CAUSE_NONE;
}

static bool receive_frame(akl_amqp_session *session, const amqp_frame_t *frame)
{
    if (frame->frame_type == AMQP_FRAME_HEARTBEAT)
        return true;
    const amqp_method_t *method = &frame->payload.method;
    const amqp_method_number_t id = frame->frame_type == AMQP_FRAME_METHOD ? method->id : 0;
    if (session->phase == AKL_AMQP_CLOSING)
        return id != AMQP_CONNECTION_CLOSE_OK_METHOD && id != AMQP_CONNECTION_CLOSE_METHOD;
    if (id && id == session->awaited)
        return take_next_step(session, method);

    switch (id) {
    case AMQP_CONNECTION_CLOSE_METHOD:
        return connection_closed(session, method->decoded);
    case AMQP_CONNECTION_BLOCKED_METHOD:
        blocked(session, ((const amqp_connection_blocked_t *)method->decoded)->reason);
        return true;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
        unblocked(session);
        return true;
    case AMQP_CHANNEL_CLOSE_METHOD:
        if (session->phase == AKL_AMQP_LOGGING_IN)
            return protocol_error(session, "it closed a channel that was never open");
        return channel_closed(session, method->decoded);
    default:
        return (session->phase == AKL_AMQP_READY && frame->channel == AKL_AMQP_CHANNEL &&
                akl_amqp_confirms_receive(&session->confirms, frame)) ||
               protocol_error(session, "it sent a frame that answers nothing");
    }
}

bool akl_amqp_session_receive(akl_amqp_session *session, amqp_bytes_t bytes)
{
    while (bytes.len) {
        amqp_frame_t frame;
        const int used = amqp_handle_input(session->decoder, bytes, &frame);
        if (used < 0)
            return protocol_error(session, amqp_error_string2(used));
        bytes = (amqp_bytes_t){bytes.len - (size_t)used, (char *)bytes.bytes + used};
        if (frame.frame_type && !receive_frame(session, &frame))
            return false;
        amqp_maybe_release_buffers(session->decoder);
    }
    const akl_amqp_confirms *confirms = &session->confirms;
    akl_amqp_output_forget(&session->output,
                           confirms->unanswered ? confirms->taken_offset : session->output.written);
    return true;
}

bool akl_amqp_session_heartbeat(akl_amqp_session *session)
{
    if (!akl_amqp_output_reserve(&session->output, AKL_AMQP_FRAME_OVERHEAD))
        return no_memory(session);
    akl_amqp_output_frame(&session->output, AMQP_FRAME_HEARTBEAT, 0, 0);
    return true;
}

bool akl_amqp_session_close(akl_amqp_session *session)
{
    session->phase = AKL_AMQP_CLOSING;
    amqp_connection_close_t close = {.reply_code = AMQP_REPLY_SUCCESS};
    return send_method(session, AMQP_CONNECTION_CLOSE_METHOD, &close, 0);
}

/* A broker gives no reason when it hangs up on a first frame that it finds too large. */
static void explain_long_login(akl_amqp_session *session)
{
    const akl_amqp_error cause = session->error;
    if (session->phase == AKL_AMQP_LOGGING_IN && session->awaited == AMQP_CONNECTION_TUNE_METHOD &&
        cause.cause == ACKLINE_CAUSE_DISCONNECTED &&
        session->logins.current.size + CLIENT_PROPERTIES_BYTES > AMQP_FRAME_MIN_SIZE)
        akl_amqp_error_set(&session->error, cause.cause,
                           "%.150s; a login of %zu bytes may need a larger initial_frame_max there",
                           cause.text, session->logins.current.size);
}

void akl_amqp_session_end(akl_amqp_session *session)
{
    explain_long_login(session);
    akl_amqp_confirms_abandon(&session->confirms, &session->error, session->output.written);
    akl_amqp_refusals_end_connection(&session->refusals);
    akl_amqp_output_clear(&session->output);
    if (session->decoder)
        amqp_destroy_connection(session->decoder);
    session->decoder = NULL;
    session->phase = AKL_AMQP_OFFLINE;
    session->heartbeat_seconds = 0;
    session->is_blocked = false;
}

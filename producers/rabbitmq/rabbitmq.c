/*
 * The RabbitMQ producer.
 *
 * The pump owns one non-blocking socket, so nothing that a broker or a resolver does can hold up a
 * deadline. A run of messages is encoded into one buffer and leaves in one write. While there is
 * no channel, or no room on it, messages stay in the ring: they cost no other memory, and one that
 * reaches its deadline there has certainly not been delivered.
 */
#include "link.h"
#include "properties.h"
#include "publish.h"

#include <ackline/extension.h>
#include <string.h>

#include "engine/base/deadline.h"

#define WRITE_BATCH_BYTES (64 * 1024)

typedef struct rabbitmq_transport {
    akl_amqp_link link;
    struct {
        bool is_present, goes_alone;
        uint64_t accepted_ns; /* on the engine's clock */
    } waiter;                 /* the message at the head of the ring, if it was answered BUSY */
    akl_amqp_settings settings;
} rabbitmq_transport;

static ackline_status rabbitmq_check(const ackline_message *message, void *state)
{
    rabbitmq_transport *self = state;
    const ackline_status status = akl_amqp_publish_check(&self->settings, message);
    return status == ACKLINE_OK ? akl_amqp_refusals_check(&self->link.session.refusals, message)
                                : status;
}

static void rabbitmq_start(ackline_producer *producer, void *state)
{
    rabbitmq_transport *self = state;
    self->link.session.confirms.producer = producer;
    ackline_transport_wake(producer);
}

/* Zero to publish now; otherwise the longest wait, which the socket may cut short. */
static uint64_t publish_in_ns(akl_amqp_link *link, bool goes_alone)
{
    akl_amqp_session *session = &link->session;
    if (session->phase != AKL_AMQP_READY || session->is_blocked || session->logins.has_next ||
        akl_amqp_confirms_full(&session->confirms) || link->write_error.cause ||
        akl_amqp_output_size(&session->output) >= WRITE_BATCH_BYTES)
        return ACKLINE_FOREVER;
    return akl_amqp_refusals_hold_ns(&session->refusals, &session->confirms, goes_alone);
}

static void publish(akl_amqp_link *link, const ackline_message *message, akl_amqp_pending *entry,
                    bool goes_alone)
{
    akl_amqp_session *session = &link->session;
    akl_amqp_output *output = &session->output;
    amqp_bytes_t properties;
    akl_amqp_error error;
    if (!akl_amqp_publish_encode(output, session->settings, session->frame_max, message,
                                 &properties, &error)) {
        akl_amqp_error_settle(&error, session->confirms.producer, entry->delivery, ACKLINE_FAILED);
        return;
    }
    entry->fingerprint = akl_amqp_fingerprint_of(entry->route, message, properties);
    entry->end_offset = output->written + akl_amqp_output_size(output);
    akl_amqp_confirms_add(&session->confirms, entry);
    if (goes_alone)
        akl_amqp_refusals_begin_trial(&session->refusals, entry);
    if (akl_amqp_output_size(output) >= WRITE_BATCH_BYTES)
        akl_amqp_link_flush(link);
}

static void fail_as_timed_out(const akl_amqp_session *session, ackline_delivery delivery)
{
    const akl_amqp_error *known = &session->error;
    const char *guess =
        session->phase == AKL_AMQP_READY ? "the broker is not keeping up" : "still connecting";
    akl_amqp_error timeout;
    akl_amqp_error_set(&timeout, known->cause ? known->cause : ACKLINE_CAUSE_TIMED_OUT,
                       "not sent in time: %s", known->cause ? known->text : guess);
    timeout.code = known->cause ? known->code : 0;
    akl_amqp_error_settle(&timeout, session->confirms.producer, delivery, ACKLINE_FAILED);
}

/* Kept back, a message fails for certain. Published, it would most likely end as unknown. */
static bool is_about_to_expire(const akl_amqp_confirms *confirms, uint64_t age_ns,
                               uint64_t timeout_ns)
{
    const uint64_t margin_ns =
        akl_least(akl_greatest(2 * confirms->round_trip_ns, timeout_ns / 10), timeout_ns / 2);
    return timeout_ns && age_ns >= timeout_ns - margin_ns;
}

static ackline_offer rabbitmq_send(ackline_producer *producer, const ackline_message *message,
                                   ackline_delivery delivery, void *state)
{
    static const akl_amqp_error expiring = {
        .cause = ACKLINE_CAUSE_EXPIRED,
        .text = "not sent, since its confirm_timeout_ns would pass before the broker's answer"};
    rabbitmq_transport *self = state;
    akl_amqp_session *session = &self->link.session;
    const uint64_t age_ns = ackline_transport_age_ns(producer, delivery);
    const uint64_t now_ns = ackline_engine_now_ns(self->settings.engine);
    akl_amqp_pending entry = {
        .delivery = delivery,
        .route = akl_amqp_route_of(akl_amqp_exchange_of(&self->settings, message), message->topic),
        .since_ns = now_ns - akl_least(age_ns, now_ns),
        .published_ns = now_ns,
        .body_size = (uint32_t)message->body.size};
    self->waiter.is_present = false;

    bool goes_alone = false;
    const akl_amqp_error *refusal =
        session->is_refused ? &session->error
                            : akl_amqp_refusals_recall(&session->refusals, &entry, &goes_alone);
    const bool is_due =
        now_ns >= akl_amqp_confirms_unsent_due_ns(&session->confirms, entry.since_ns);
    if (!refusal && !is_due && publish_in_ns(&self->link, goes_alone)) {
        self->waiter.is_present = true;
        self->waiter.goes_alone = goes_alone;
        self->waiter.accepted_ns = entry.since_ns;
        return ACKLINE_OFFER_BUSY;
    }

    if (refusal)
        akl_amqp_error_settle(refusal, producer, delivery, ACKLINE_FAILED);
    else if (is_due ||
             is_about_to_expire(&session->confirms, age_ns, self->settings.delivery_timeout_ns))
        fail_as_timed_out(session, delivery);
    else if (is_about_to_expire(&session->confirms, age_ns, message->confirm_timeout_ns))
        akl_amqp_error_settle(&expiring, producer, delivery, ACKLINE_FAILED);
    else
        publish(&self->link, message, &entry, goes_alone);
    return ACKLINE_OFFER_TAKEN;
}

static void watch_waiter(rabbitmq_transport *self, ackline_watch *watch)
{
    const akl_amqp_session *session = &self->link.session;
    const uint64_t now_ns = ackline_engine_now_ns(self->settings.engine);
    const uint64_t due_ns =
        akl_amqp_confirms_unsent_due_ns(&session->confirms, self->waiter.accepted_ns);
    const uint64_t wait_ns = publish_in_ns(&self->link, self->waiter.goes_alone);
    if (!wait_ns || session->is_refused || now_ns >= due_ns) {
        self->waiter.is_present = false;
        watch->timeout_ns = 0;
        return;
    }
    akl_amqp_wake_within(watch, wait_ns);
    if (due_ns != ACKLINE_FOREVER)
        akl_amqp_wake_within(watch, due_ns - now_ns);
}

static void rabbitmq_poll(ackline_producer *producer, ackline_watch *watch, void *state)
{
    (void)producer;
    rabbitmq_transport *self = state;
    akl_amqp_session *session = &self->link.session;
    akl_amqp_link_poll(&self->link, watch);
    akl_amqp_wake_within(watch, akl_amqp_confirms_expire(&session->confirms, &session->error));

    /* A blocked broker will answer in the end, and would block a new connection too. */
    const uint64_t stall_ns =
        session->is_blocked ? ACKLINE_FOREVER : akl_amqp_confirms_stall_in(&session->confirms);
    akl_amqp_wake_within(watch, stall_ns);
    if (!stall_ns) {
        akl_amqp_error_set(&session->error, ACKLINE_CAUSE_TIMED_OUT,
                           "the broker has stopped confirming");
        akl_amqp_link_drop(&self->link);
        watch->fd = -1;
    }
    if (self->waiter.is_present)
        watch_waiter(self, watch);
}

static void rabbitmq_stop(ackline_producer *producer, void *state)
{
    (void)producer;
    akl_amqp_link_stop(&((rabbitmq_transport *)state)->link);
}

static void rabbitmq_destroy(void *state)
{
    rabbitmq_transport *self = state;
    akl_amqp_confirms_release(&self->link.session.confirms);
    SSL_CTX_free(self->link.tls.context);
    explicit_bzero(&self->link.session.logins, sizeof self->link.session.logins);
    akl_amqp_settings_release(&self->settings);
    ackline_engine_release(self->settings.engine, self);
}

static ackline_status no_memory(void)
{
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a RabbitMQ producer");
}

static ackline_status prepare(akl_amqp_link *link, const akl_amqp_settings *settings)
{
    akl_amqp_refusals_init(&link->session.refusals, settings);
    if (!akl_amqp_confirms_init(&link->session.confirms, settings))
        return no_memory();
    const ackline_status status = akl_amqp_login_read(&link->session.logins.current, settings);
    return status == ACKLINE_OK ? akl_amqp_tls_load(&link->tls, settings) : status;
}

ackline_status ackline_rabbitmq_producer_create(ackline_engine *engine,
                                                const ackline_producer_options *options,
                                                const ackline_rabbitmq_options *rabbitmq,
                                                ackline_producer **out)
{
    static const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TIMED | ACKLINE_TRANSPORT_CONNECTS |
                                   ACKLINE_TRANSPORT_TIMESTAMPS,
                          .system = "rabbitmq", .check = rabbitmq_check, .start = rabbitmq_start,
                          .send = rabbitmq_send, .poll = rabbitmq_poll, .stop = rabbitmq_stop,
                          .destroy = rabbitmq_destroy);
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;

    rabbitmq_transport *self = ackline_engine_allocate(engine, sizeof *self);
    if (!self)
        return no_memory();
    memset(self, 0, sizeof *self);
    self->link.session.settings = &self->settings;
    self->link.session.output.engine = engine;
    self->link.stream.fd = -1;

    status = akl_amqp_settings_read(&self->settings, engine, rabbitmq);
    if (status == ACKLINE_OK)
        status = prepare(&self->link, &self->settings);
    if (status == ACKLINE_OK)
        status = ackline_producer_create(engine, options, &transport, self, out);
    if (status != ACKLINE_OK)
        rabbitmq_destroy(self);
    return status;
}

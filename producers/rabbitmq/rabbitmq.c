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
    bool has_waiter;
    akl_amqp_pending waiter; /* the message at the head of the ring, if it was answered BUSY */
    akl_amqp_settings settings;
} rabbitmq_transport;

/** What becomes of the next message. */
typedef struct plan {
    uint64_t
        wait_ns; /* zero to act now; otherwise the longest wait, which the socket may cut short */
    const akl_amqp_error *refusal;
    bool is_due;
    akl_amqp_trial trial;
} plan;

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

static bool can_publish(const akl_amqp_link *link)
{
    const akl_amqp_session *session = &link->session;
    return session->phase == AKL_AMQP_READY && !session->is_blocked && !session->logins.has_next &&
           !akl_amqp_confirms_full(&session->confirms) && !link->write_error.cause &&
           akl_amqp_output_size(&session->output) < WRITE_BATCH_BYTES;
}

static plan make_plan(akl_amqp_link *link, const akl_amqp_pending *entry, bool is_next,
                      uint64_t now_ns)
{
    akl_amqp_session *session = &link->session;
    akl_amqp_confirms *confirms = &session->confirms;
    const uint64_t due_ns = akl_amqp_confirms_unsent_due_ns(confirms, entry->since_ns);
    plan next = {.is_due = now_ns >= due_ns};
    next.refusal = session->is_refused
                       ? &session->error
                       : akl_amqp_refusals_recall(&session->refusals, confirms, entry, &next.trial);
    uint64_t wait_ns = 0;
    if (!next.refusal)
        next.refusal = akl_amqp_routes_check(&confirms->routes, entry->route.key, now_ns, &wait_ns);
    if (next.refusal || next.is_due)
        return next;

    if (!is_next || !can_publish(link))
        wait_ns = wait_ns ? wait_ns : ACKLINE_FOREVER;
    else if (!wait_ns)
        wait_ns =
            akl_amqp_refusals_hold_ns(&session->refusals, confirms, entry, next.trial, now_ns);
    next.wait_ns = due_ns == ACKLINE_FOREVER ? wait_ns : akl_least(wait_ns, due_ns - now_ns);
    return next;
}

/* Its frames are the last in the output. */
static void note_published(akl_amqp_link *link, akl_amqp_pending *entry, akl_amqp_trial trial)
{
    akl_amqp_session *session = &link->session;
    entry->end_offset = akl_amqp_output_offset(&session->output);
    akl_amqp_confirms_add(&session->confirms, entry);
    if (trial)
        akl_amqp_refusals_begin_trial(&session->refusals, entry, trial);
    if (akl_amqp_output_size(&session->output) >= WRITE_BATCH_BYTES)
        akl_amqp_link_flush(link);
}

static void publish(akl_amqp_link *link, const ackline_message *message, akl_amqp_pending *entry,
                    akl_amqp_trial trial)
{
    akl_amqp_session *session = &link->session;
    akl_amqp_output *output = &session->output;
    const uint64_t start = akl_amqp_output_offset(output);
    amqp_bytes_t properties;
    akl_amqp_error error;
    if (!akl_amqp_publish_encode(output, session->settings, session->frame_max, message,
                                 &properties, &error)) {
        akl_amqp_error_settle(&error, session->confirms.producer, entry->delivery, ACKLINE_FAILED);
        return;
    }
    entry->fingerprint = akl_amqp_fingerprint_of(entry->route, message, properties);
    entry->frames_size = akl_amqp_output_offset(output) - start;
    note_published(link, entry, trial);
}

static void publish_again(akl_amqp_link *link, akl_amqp_pending *entry, akl_amqp_trial trial)
{
    akl_amqp_session *session = &link->session;
    akl_amqp_error error;
    if (akl_amqp_resends_encode(&session->resends, &session->output, session->frame_max, &error))
        note_published(link, entry, trial);
    else
        akl_amqp_error_settle(&error, session->confirms.producer, entry->delivery, ACKLINE_FAILED);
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

/* Fail it if it is not to be published, and answer whether it failed. */
static bool fails_unsent(const akl_amqp_session *session, const akl_amqp_pending *entry,
                         const plan *next, uint64_t age_ns)
{
    static const akl_amqp_error expiring = {
        .cause = ACKLINE_CAUSE_EXPIRED,
        .text = "not sent, since its confirm_timeout_ns would pass before the broker's answer"};
    const akl_amqp_confirms *confirms = &session->confirms;
    if (next->refusal)
        akl_amqp_error_settle(next->refusal, confirms->producer, entry->delivery, ACKLINE_FAILED);
    else if (next->is_due ||
             is_about_to_expire(confirms, age_ns, session->settings->delivery_timeout_ns))
        fail_as_timed_out(session, entry->delivery);
    else if (is_about_to_expire(confirms, age_ns, entry->confirm_timeout_ns))
        akl_amqp_error_settle(&expiring, confirms->producer, entry->delivery, ACKLINE_FAILED);
    else
        return false;
    return true;
}

/* Keys are seldom refused, so their trials must not make a message miss a deadline. */
static uint64_t time_for_key_trials_ns(const akl_amqp_settings *settings,
                                       const ackline_message *message)
{
    const uint64_t timeouts_ns[] = {settings->delivery_timeout_ns, message->timeout_ns,
                                    message->confirm_timeout_ns};
    uint64_t least_ns = ACKLINE_FOREVER;
    for (size_t i = 0; i < sizeof timeouts_ns / sizeof *timeouts_ns; i++)
        if (timeouts_ns[i])
            least_ns = akl_least(least_ns, timeouts_ns[i]);
    return least_ns / 4;
}

static ackline_offer rabbitmq_send(ackline_producer *producer, const ackline_message *message,
                                   ackline_delivery delivery, void *state)
{
    rabbitmq_transport *self = state;
    akl_amqp_session *session = &self->link.session;
    const uint64_t age_ns = ackline_transport_age_ns(producer, delivery);
    const uint64_t now_ns = ackline_engine_now_ns(self->settings.engine);
    akl_amqp_pending entry = {
        .delivery = delivery,
        .route = akl_amqp_route_of(akl_amqp_exchange_of(&self->settings, message), message->topic),
        .since_ns = now_ns - akl_least(age_ns, now_ns),
        .published_ns = now_ns,
        .confirm_timeout_ns = message->confirm_timeout_ns,
        .body_size = (uint32_t)message->body.size};
    entry.hurry_ns =
        akl_add_saturating(entry.since_ns, time_for_key_trials_ns(&self->settings, message));

    const plan next = make_plan(&self->link, &entry, !session->resends.first, now_ns);
    self->has_waiter = next.wait_ns;
    if (self->has_waiter) {
        self->waiter = entry;
        return ACKLINE_OFFER_BUSY;
    }
    if (!fails_unsent(session, &entry, &next, age_ns))
        publish(&self->link, message, &entry, next.trial);
    return ACKLINE_OFFER_TAKEN;
}

static void resend(akl_amqp_link *link, ackline_watch *watch)
{
    akl_amqp_session *session = &link->session;
    for (; session->resends.first; akl_amqp_resends_pop(&session->resends)) {
        akl_amqp_pending *entry = &session->resends.first->entry;
        const uint64_t age_ns =
            ackline_transport_age_ns(session->confirms.producer, entry->delivery);
        if (!age_ns)
            continue; /* the engine has settled it */
        entry->published_ns = ackline_engine_now_ns(session->settings->engine);
        const plan next = make_plan(link, entry, true, entry->published_ns);
        /* A timeout of zero has the next poll write what is published here. */
        akl_amqp_wake_within(watch, next.wait_ns);
        if (next.wait_ns)
            return;
        if (!fails_unsent(session, entry, &next, age_ns))
            publish_again(link, entry, next.trial);
    }
}

static void watch_waiter(rabbitmq_transport *self, ackline_watch *watch)
{
    const plan next = make_plan(&self->link, &self->waiter, !self->link.session.resends.first,
                                ackline_engine_now_ns(self->settings.engine));
    self->has_waiter = next.wait_ns;
    akl_amqp_wake_within(watch, next.wait_ns);
}

static void rabbitmq_poll(ackline_producer *producer, ackline_watch *watch, void *state)
{
    (void)producer;
    rabbitmq_transport *self = state;
    akl_amqp_session *session = &self->link.session;
    session->confirms.routes.polled_ns = ackline_engine_now_ns(self->settings.engine);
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
    resend(&self->link, watch);
    if (self->has_waiter)
        watch_waiter(self, watch);
}

static void rabbitmq_stop(ackline_producer *producer, void *state)
{
    static const akl_amqp_error closed = {.cause = ACKLINE_CAUSE_CLOSED,
                                          .text = "closed before it was sent"};
    rabbitmq_transport *self = state;
    akl_amqp_resends *resends = &self->link.session.resends;
    akl_amqp_link_stop(&self->link);
    for (; resends->first; akl_amqp_resends_pop(resends))
        akl_amqp_error_settle(&closed, producer, resends->first->entry.delivery, ACKLINE_FAILED);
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
    self->link.session.output.engine = self->link.session.resends.engine = engine;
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

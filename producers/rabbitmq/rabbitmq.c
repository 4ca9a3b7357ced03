/*
 * The RabbitMQ producer.
 *
 * The pump owns one non-blocking socket, so nothing that a broker or a resolver does can hold up a
 * deadline. A run of messages is encoded into one buffer and leaves in one write. While there is
 * no channel, or no room on it, messages stay in the ring: they cost no other memory, and one that
 * reaches its deadline there has certainly not been delivered.
 */
#include "link.h"
#include "publish.h"

#include <ackline/extension.h>

#define WRITE_BATCH_BYTES (64 * 1024)

typedef struct rabbitmq_transport {
    akl_amqp_link link;
    bool has_waiter;        /* the message at the head of the ring was answered BUSY */
    uint64_t waiter_due_ns; /* its deadline, on the engine's clock */
    akl_amqp_settings settings;
} rabbitmq_transport;

static void rabbitmq_start(ackline_producer *producer, void *state)
{
    rabbitmq_transport *self = state;
    self->link.session.confirms.producer = producer;
    ackline_transport_wake(producer);
}

static bool can_publish(const akl_amqp_link *link)
{
    const akl_amqp_session *session = &link->session;
    return session->phase == AKL_AMQP_READY && !session->is_blocked &&
           !akl_amqp_confirms_full(&session->confirms) && !link->write_error.cause &&
           akl_amqp_output_size(&session->output) < WRITE_BATCH_BYTES;
}

static void publish(akl_amqp_link *link, ackline_producer *producer, const ackline_message *message,
                    ackline_delivery delivery)
{
    akl_amqp_session *session = &link->session;
    akl_amqp_output *output = &session->output;
    amqp_bytes_t properties;
    akl_amqp_error error;
    if (!akl_amqp_publish_encode(output, session->settings, session->frame_max, message,
                                 &properties, &error)) {
        akl_amqp_error_settle(&error, producer, delivery, ACKLINE_FAILED);
        return;
    }
    akl_amqp_confirms_add(&session->confirms, delivery, message, properties,
                          output->written + akl_amqp_output_size(output));
    if (akl_amqp_output_size(output) >= WRITE_BATCH_BYTES)
        akl_amqp_link_flush(link);
}

static void fail_as_timed_out(const akl_amqp_session *session, ackline_producer *producer,
                              ackline_delivery delivery)
{
    const akl_amqp_error *known = &session->error;
    const char *guess =
        session->phase == AKL_AMQP_READY ? "the broker is not keeping up" : "still connecting";
    akl_amqp_error timeout;
    akl_amqp_error_set(&timeout, known->cause ? known->cause : ACKLINE_CAUSE_TIMED_OUT,
                       "not sent in time: %s", known->cause ? known->text : guess);
    timeout.code = known->cause ? known->code : 0;
    akl_amqp_error_settle(&timeout, producer, delivery, ACKLINE_FAILED);
}

static ackline_offer rabbitmq_send(ackline_producer *producer, const ackline_message *message,
                                   ackline_delivery delivery, void *state)
{
    rabbitmq_transport *self = state;
    const akl_amqp_session *session = &self->link.session;
    const uint64_t timeout_ns = self->settings.delivery_timeout_ns;
    const uint64_t age_ns = ackline_transport_age_ns(producer, delivery);
    self->has_waiter = false;

    if (session->is_refused) {
        akl_amqp_error_settle(&session->error, producer, delivery, ACKLINE_FAILED);
    } else if (age_ns >= timeout_ns) {
        fail_as_timed_out(session, producer, delivery);
    } else if (can_publish(&self->link)) {
        publish(&self->link, producer, message, delivery);
    } else {
        self->has_waiter = true;
        if (__builtin_add_overflow(ackline_engine_now_ns(self->settings.engine),
                                   timeout_ns - age_ns, &self->waiter_due_ns))
            self->waiter_due_ns = ACKLINE_FOREVER;
        return ACKLINE_OFFER_BUSY;
    }
    return ACKLINE_OFFER_TAKEN;
}

static void watch_waiter(rabbitmq_transport *self, ackline_watch *watch)
{
    const uint64_t now_ns = ackline_engine_now_ns(self->settings.engine);
    if (can_publish(&self->link) || self->link.session.is_refused ||
        now_ns >= self->waiter_due_ns) {
        self->has_waiter = false;
        watch->timeout_ns = 0;
    } else if (self->settings.delivery_timeout_ns != ACKLINE_FOREVER) {
        akl_amqp_wake_within(watch, self->waiter_due_ns - now_ns);
    }
}

static void rabbitmq_poll(ackline_producer *producer, ackline_watch *watch, void *state)
{
    (void)producer;
    rabbitmq_transport *self = state;
    akl_amqp_session *session = &self->link.session;
    akl_amqp_link_poll(&self->link, watch);
    akl_amqp_wake_within(watch, akl_amqp_confirms_expire(&session->confirms, &session->error));

    /* A blocked broker will answer in the end, and would block a new connection too. */
    if (akl_amqp_confirms_stalled(&session->confirms) && !session->is_blocked) {
        akl_amqp_error_set(&session->error, ACKLINE_CAUSE_TIMED_OUT,
                           "the broker has stopped confirming");
        akl_amqp_link_drop(&self->link);
        watch->fd = -1;
        watch->timeout_ns = 0;
    }
    if (self->has_waiter)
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
    akl_amqp_settings_release(&self->settings);
    ackline_engine_release(self->settings.engine, self);
}

static ackline_status no_memory(void)
{
    return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a RabbitMQ producer");
}

ackline_status ackline_rabbitmq_producer_create(ackline_engine *engine,
                                                const ackline_producer_options *options,
                                                const ackline_rabbitmq_options *rabbitmq,
                                                ackline_producer **out)
{
    static const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TIMED, .system = "rabbitmq",
                          .check = akl_amqp_publish_check, .start = rabbitmq_start,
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
    *self = (rabbitmq_transport){
        .link = {.session = {.settings = &self->settings, .output.engine = engine},
                 .stream.fd = -1}};

    status = akl_amqp_settings_read(&self->settings, engine, rabbitmq);
    if (status == ACKLINE_OK &&
        !akl_amqp_confirms_init(&self->link.session.confirms, &self->settings))
        status = no_memory();
    if (status == ACKLINE_OK)
        status = ackline_producer_create(engine, options, &transport, self, out);
    if (status != ACKLINE_OK)
        rabbitmq_destroy(self);
    return status;
}

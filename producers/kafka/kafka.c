/*
 * The Kafka transport: deadlines, back-pressure, and replacing a client that takes no more.
 *
 * librdkafka's threads own the sockets and reconnect by themselves. They wake the pump when they
 * have reports, so there is no descriptor to watch. A message that cannot be handed over stays in
 * the ring, where its deadline keeps running.
 */
#include "client.h"
#include "deadline_queue.h"
#include "record.h"

#include <ackline/extension.h>

/* librdkafka looks for timeouts once a second, so a shorter wait in the ring is lost in that. */
#define LONG_WAIT_NS AKL_NS_PER_SECOND
#define FIRST_BACKOFF_NS (100 * AKL_NS_PER_MS)
#define LAST_BACKOFF_NS (10 * AKL_NS_PER_SECOND)
#define PURGE_INTERVAL_NS (100 * AKL_NS_PER_MS)

typedef struct kafka_transport {
    akl_kafka_settings settings; /* read by every sender */
    char apart[128];             /* keeps the pump's writes off those cache lines */
    akl_kafka_client client;
    akl_kafka_deadline_queue deadlines;
    bool is_run_fresh;       /* a message since the last poll was far from its deadline */
    uint64_t blocked_for_ns; /* the time left to the message that was just refused, or zero */
    uint64_t backoff_ns, reopen_ns;
    akl_kafka_topic *topics[];
} kafka_transport;

static void wake_within(ackline_watch *watch, uint64_t timeout_ns)
{
    if (timeout_ns < watch->timeout_ns)
        watch->timeout_ns = timeout_ns;
}

static ackline_status kafka_check(const ackline_message *message, void *state)
{
    return akl_kafka_record_check(&((const kafka_transport *)state)->settings, message);
}

static void kafka_start(ackline_producer *producer, void *state)
{
    akl_kafka_client *client = &((kafka_transport *)state)->client;
    client->producer = producer;
    akl_kafka_client_open(client);
}

static ackline_offer hand_over(kafka_transport *kafka, const ackline_message *message,
                               ackline_delivery delivery)
{
    akl_kafka_client *client = &kafka->client;
    const ackline_offer offer =
        client->handle ? akl_kafka_client_send(client, message, delivery) : ACKLINE_OFFER_BUSY;
    if (offer == ACKLINE_OFFER_BUSY) {
        const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
        const uint64_t age_ns = ackline_transport_age_ns(client->producer, delivery);
        kafka->blocked_for_ns = timeout_ns == ACKLINE_FOREVER ? ACKLINE_FOREVER
                                : age_ns < timeout_ns         ? timeout_ns - age_ns
                                                              : 1;
    }
    return offer;
}

static ackline_offer kafka_send(ackline_producer *producer, const ackline_message *message,
                                ackline_delivery delivery, void *state)
{
    kafka_transport *kafka = state;
    if (kafka->is_run_fresh)
        return hand_over(kafka, message, delivery);

    const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
    const uint64_t age_ns = ackline_transport_age_ns(producer, delivery);
    if (age_ns >= timeout_ns) {
        akl_kafka_client_time_out(&kafka->client, delivery, ACKLINE_FAILED);
        return ACKLINE_OFFER_TAKEN;
    }
    /* Those behind a young message are younger still, so they need no look at the clock. */
    kafka->is_run_fresh = age_ns < LONG_WAIT_NS / 2 && age_ns < timeout_ns / 2;

    const ackline_offer offer = hand_over(kafka, message, delivery);
    if (offer == ACKLINE_OFFER_TAKEN && age_ns > LONG_WAIT_NS && timeout_ns != ACKLINE_FOREVER)
        akl_kafka_deadline_queue_add(&kafka->deadlines, kafka->client.engine, delivery);
    return offer;
}

static void expire_deadline_queue(kafka_transport *kafka, ackline_watch *watch)
{
    const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
    ackline_delivery delivery;
    uint64_t age_ns;
    while (akl_kafka_deadline_queue_oldest(&kafka->deadlines, kafka->client.producer, &delivery,
                                           &age_ns)) {
        if (age_ns < timeout_ns) {
            wake_within(watch, timeout_ns - age_ns);
            return;
        }
        /* librdkafka still has it, and may yet deliver it. */
        akl_kafka_client_time_out(&kafka->client, delivery, ACKLINE_UNKNOWN);
    }
}

static void drain_retiring_client(kafka_transport *kafka, ackline_watch *watch)
{
    akl_kafka_client *client = &kafka->client;
    const bool is_fatal = rd_kafka_fatal_error(client->handle, NULL, 0);
    if (!client->unreported) {
        if (client->has_acked || !is_fatal)
            kafka->backoff_ns = kafka->reopen_ns = 0;
        akl_kafka_client_close(client);
    } else if (is_fatal) {
        /* Requests in flight get their true answers, but a retry would wait out its timeout. */
        rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_NON_BLOCKING);
        wake_within(watch, PURGE_INTERVAL_NS);
    }
}

/* Clients that keep failing are opened ever further apart. */
static void reopen_client(kafka_transport *kafka, ackline_watch *watch)
{
    const uint64_t now_ns = ackline_engine_now_ns(kafka->client.engine);
    if (now_ns >= kafka->reopen_ns) {
        akl_kafka_client_open(&kafka->client);
        kafka->backoff_ns = kafka->backoff_ns ? 2 * kafka->backoff_ns : FIRST_BACKOFF_NS;
        if (kafka->backoff_ns > LAST_BACKOFF_NS)
            kafka->backoff_ns = LAST_BACKOFF_NS;
        kafka->reopen_ns = now_ns + kafka->backoff_ns;
    }
    wake_within(watch, kafka->client.handle ? 0 : kafka->reopen_ns - now_ns);
}

static void kafka_poll(ackline_producer *producer, ackline_watch *watch, void *state)
{
    (void)producer;
    kafka_transport *kafka = state;
    akl_kafka_client *client = &kafka->client;

    const bool made_room = akl_kafka_client_serve(client);
    if (kafka->blocked_for_ns)
        wake_within(watch, made_room ? 0 : kafka->blocked_for_ns);
    kafka->blocked_for_ns = 0;
    kafka->is_run_fresh = false;

    expire_deadline_queue(kafka, watch);
    if (client->handle && client->is_retiring)
        drain_retiring_client(kafka, watch);
    if (!client->handle)
        reopen_client(kafka, watch);
}

static void kafka_stop(ackline_producer *producer, void *state)
{
    (void)producer;
    akl_kafka_client_close(&((kafka_transport *)state)->client);
}

static void kafka_destroy(void *state)
{
    kafka_transport *kafka = state;
    rd_kafka_conf_destroy(kafka->settings.conf);
    ackline_engine_release(kafka->client.engine, kafka->deadlines.deliveries);
    ackline_engine_release(kafka->client.engine, kafka);
}

ackline_status ackline_kafka_producer_create(ackline_engine *engine,
                                             const ackline_producer_options *options,
                                             const ackline_kafka_options *kafka,
                                             ackline_producer **out)
{
    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;

    akl_kafka_settings settings;
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = akl_kafka_settings_read(&settings, kafka);
    if (status != ACKLINE_OK)
        return status;

    kafka_transport *state = ackline_engine_allocate(
        engine, sizeof *state + settings.max_topics * sizeof(akl_kafka_topic *));
    if (!state) {
        rd_kafka_conf_destroy(settings.conf);
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a Kafka producer");
    }
    *state = (kafka_transport){.settings = settings,
                               .client = {.engine = engine,
                                          .settings = &state->settings,
                                          .topics = {state->topics, 0},
                                          .retries = AKL_KAFKA_RETRIES_INIT}};

    const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TIMED | ACKLINE_TRANSPORT_TOMBSTONES |
                                   ACKLINE_TRANSPORT_TIMESTAMPS,
                          .system = "kafka", .check = kafka_check, .start = kafka_start,
                          .send = kafka_send, .poll = kafka_poll, .stop = kafka_stop,
                          .destroy = kafka_destroy);
    status = ackline_producer_create(engine, options, &transport, state, out);
    if (status != ACKLINE_OK)
        kafka_destroy(state);
    return status;
}

/*
 * The Kafka transport: deadlines, back-pressure, and replacing a client that takes no more.
 *
 * librdkafka's threads own the sockets and reconnect by themselves. They wake the pump when they
 * have reports, so there is no descriptor to watch. A message that cannot be handed over stays in
 * the ring, where its deadline keeps running. In an outage it moves to the backlog, or else a file
 * would fail one ringful at a time, and each would wait out a timeout of its own.
 *
 * A timeout that the user set runs from acceptance, and the default one only while nothing is
 * answered. librdkafka has none: when it times one message out, it sends the others of an
 * unanswered batch again under new sequence numbers, and the broker stores them twice. The producer
 * takes messages back by purging the client instead.
 */
#include "admin.h"
#include "client.h"
#include "deadline_queue.h"
#include "health.h"
#include "record.h"

#include <ackline/extension.h>

/* How long past a timeout that the user set a purge may wait for other partitions. */
#define LONGEST_OVERRUN_NS AKL_NS_PER_SECOND
/* A message in the last part of its time is not sent: its outcome would likely be unknown. */
#define LAST_PART 20
/* How far past the default timeout a message may go, for having waited before it was sent. */
#define LONGEST_GRACE_NS (2 * AKL_NS_PER_SECOND)
#define OUTAGE_NS AKL_NS_PER_SECOND
#define LEAST_QUIET_NS (100 * AKL_NS_PER_MS)
#define LONGEST_QUIET_NS (2 * AKL_NS_PER_SECOND)
#define FIRST_BACKOFF_NS (100 * AKL_NS_PER_MS)
#define LAST_BACKOFF_NS (10 * AKL_NS_PER_SECOND)
#define PURGE_INTERVAL_NS (100 * AKL_NS_PER_MS)

typedef struct kafka_transport {
    akl_kafka_settings settings;       /* read by every sender */
    akl_kafka_size_limits size_limits; /* the same */
    char apart[128];                   /* keeps the pump's writes off those cache lines */
    akl_kafka_client client;
    akl_kafka_health health;
    /* Under a timeout that the user set, every message. By default, those that were sent late. */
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
    const kafka_transport *kafka = state;
    return akl_kafka_record_check(&kafka->settings, &kafka->size_limits, message);
}

static void kafka_read_stats(ackline_transport_stats *stats, void *state)
{
    const akl_kafka_brokers *brokers = &((const kafka_transport *)state)->client.brokers;
    stats->requests = atomic_load_explicit(&brokers->requests, memory_order_relaxed);
    stats->round_trip_ns = atomic_load_explicit(&brokers->round_trip_ns, memory_order_relaxed);
    stats->throttle_ns = atomic_load_explicit(&brokers->throttle_ns, memory_order_relaxed);
}

static void kafka_start(ackline_producer *producer, void *state)
{
    akl_kafka_client *client = &((kafka_transport *)state)->client;
    client->producer = client->brokers.producer = producer;
    akl_kafka_client_open(client);
}

/* How much of its timeout a message has used. */
static uint64_t used_ns(const kafka_transport *kafka, ackline_delivery delivery)
{
    const akl_kafka_client *client = &kafka->client;
    const uint64_t age_ns = ackline_transport_age_ns(client->producer, delivery);
    if (!kafka->settings.is_patient || !client->answered_ns)
        return age_ns;
    const uint64_t silence_ns = ackline_engine_now_ns(client->engine) - client->answered_ns;
    return silence_ns < age_ns ? silence_ns : age_ns;
}

static ackline_offer keep_waiting(kafka_transport *kafka, ackline_delivery delivery)
{
    const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
    const uint64_t waited_ns = used_ns(kafka, delivery);
    kafka->blocked_for_ns = timeout_ns == ACKLINE_FOREVER ? ACKLINE_FOREVER
                            : waited_ns < timeout_ns      ? timeout_ns - waited_ns
                                                          : 1;
    return ACKLINE_OFFER_BUSY;
}

static bool is_bounded(const akl_kafka_settings *settings)
{
    return !settings->is_patient && settings->delivery_timeout_ns != ACKLINE_FOREVER;
}

static ackline_offer hand_over(kafka_transport *kafka, const ackline_message *message,
                               ackline_delivery delivery)
{
    akl_kafka_client *client = &kafka->client;
    if (!client->handle || !akl_kafka_brokers_any_up(&client->brokers) ||
        akl_kafka_client_send(client, message, delivery) == ACKLINE_OFFER_BUSY)
        return keep_waiting(kafka, delivery);
    return ACKLINE_OFFER_TAKEN;
}

/* For the oldest message that is not inside librdkafka. */
static ackline_offer send_or_time_out(kafka_transport *kafka, const ackline_message *message,
                                      ackline_delivery delivery)
{
    if (kafka->is_run_fresh)
        return hand_over(kafka, message, delivery);

    const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
    const uint64_t waited_ns = used_ns(kafka, delivery);
    if (waited_ns >= timeout_ns) {
        akl_kafka_client_time_out(&kafka->client, delivery, ACKLINE_FAILED);
        return ACKLINE_OFFER_TAKEN;
    }
    if (is_bounded(&kafka->settings) && timeout_ns - waited_ns < timeout_ns / LAST_PART)
        return keep_waiting(kafka, delivery);
    /* Those behind a young message are younger still, so they need no look at the clock. */
    const bool is_patient = kafka->settings.is_patient;
    kafka->is_run_fresh = waited_ns < (is_patient ? LONGEST_GRACE_NS : timeout_ns / 2);
    const ackline_offer offer = hand_over(kafka, message, delivery);
    if (offer == ACKLINE_OFFER_TAKEN && is_patient && !kafka->is_run_fresh)
        akl_kafka_deadline_queue_add(&kafka->deadlines, kafka->client.engine, delivery);
    return offer;
}

/* The backlog stands in for librdkafka's queue, and has its limits. */
static bool has_room_for(const kafka_transport *kafka, const ackline_message *message)
{
    const akl_kafka_client *client = &kafka->client;
    const size_t max_queued = kafka->settings.max_queued;
    return (!max_queued || client->backlog.count + client->progress.unreported < max_queued) &&
           client->backlog.bytes + message->body.size <= kafka->settings.max_body_bytes;
}

static bool move_to_backlog(kafka_transport *kafka, const ackline_message *message,
                            ackline_delivery delivery)
{
    akl_kafka_client *client = &kafka->client;
    /* The engine keeps a message's own timeouts, and can call it failed only in the ring. */
    if (akl_kafka_brokers_any_up(&client->brokers) || message->timeout_ns ||
        message->confirm_timeout_ns || !has_room_for(kafka, message))
        return false;
    const uint64_t waited_ns = client->backlog.first ? OUTAGE_NS : used_ns(kafka, delivery);
    if (waited_ns >= OUTAGE_NS)
        return akl_kafka_backlog_add(&client->backlog, message, delivery);
    if (OUTAGE_NS - waited_ns < kafka->blocked_for_ns)
        kafka->blocked_for_ns = OUTAGE_NS - waited_ns;
    return false;
}

static ackline_offer kafka_send(ackline_producer *producer, const ackline_message *message,
                                ackline_delivery delivery, void *state)
{
    (void)producer;
    kafka_transport *kafka = state;
    const bool is_sent = !kafka->client.backlog.first &&
                         send_or_time_out(kafka, message, delivery) == ACKLINE_OFFER_TAKEN;
    if (!is_sent && !move_to_backlog(kafka, message, delivery))
        return ACKLINE_OFFER_BUSY;
    if (is_bounded(&kafka->settings))
        akl_kafka_deadline_queue_add(&kafka->deadlines, kafka->client.engine, delivery);
    return ACKLINE_OFFER_TAKEN;
}

/* Returns whether any message left it. */
static bool send_backlog(kafka_transport *kafka)
{
    akl_kafka_backlog *backlog = &kafka->client.backlog;
    const size_t count = backlog->count;
    kafka->is_run_fresh = false;
    for (const akl_kafka_copy *copy; (copy = backlog->first);) {
        const bool is_settled = !ackline_transport_age_ns(kafka->client.producer, copy->delivery);
        if (!is_settled &&
            send_or_time_out(kafka, &copy->message, copy->delivery) == ACKLINE_OFFER_BUSY)
            break;
        akl_kafka_backlog_remove(backlog, NULL);
    }
    kafka->is_run_fresh = false;
    return backlog->count < count;
}

/*
 * A purge comes a whole timeout after sending, or a slow broker that is back would never get to
 * answer. So a message that was sent late is given up alone, and left inside librdkafka.
 */
static void give_up_late_messages(kafka_transport *kafka, ackline_watch *watch)
{
    const uint64_t most_ns = kafka->settings.delivery_timeout_ns + LONGEST_GRACE_NS;
    for (ackline_delivery oldest;
         (oldest = akl_kafka_deadline_queue_oldest(&kafka->deadlines, kafka->client.producer));) {
        const uint64_t waited_ns = used_ns(kafka, oldest);
        if (waited_ns < most_ns) {
            wake_within(watch, most_ns - waited_ns);
            return;
        }
        akl_kafka_client_time_out(&kafka->client, oldest, ACKLINE_UNKNOWN);
    }
}

static uint64_t oldest_age_ns(kafka_transport *kafka)
{
    ackline_producer *producer = kafka->client.producer;
    const ackline_delivery oldest = akl_kafka_deadline_queue_oldest(&kafka->deadlines, producer);
    return oldest ? ackline_transport_age_ns(producer, oldest) : 0;
}

/* A purge takes every message, so the partitions that work are first left to finish. */
static void purge_if_overdue(kafka_transport *kafka, uint64_t now_ns, ackline_watch *watch)
{
    akl_kafka_client *client = &kafka->client;
    const uint64_t timeout_ns = kafka->settings.delivery_timeout_ns;
    const uint64_t stalled_ns = akl_kafka_progress_stalled_ns(&client->progress, now_ns);
    const uint64_t age_ns = is_bounded(&kafka->settings) ? oldest_age_ns(kafka) : 0;
    const uint64_t waited_ns = age_ns > stalled_ns ? age_ns : stalled_ns;
    if (!client->progress.unreported || timeout_ns == ACKLINE_FOREVER)
        return;
    if (waited_ns < timeout_ns) {
        wake_within(watch, timeout_ns - waited_ns);
        return;
    }
    client->is_retiring = true;

    uint64_t quiet_ns =
        LEAST_QUIET_NS +
        2 * atomic_load_explicit(&client->brokers.last_round_trip_ns, memory_order_relaxed);
    if (quiet_ns > LONGEST_QUIET_NS)
        quiet_ns = LONGEST_QUIET_NS;
    if (now_ns - client->answered_ns >= quiet_ns || age_ns >= timeout_ns + LONGEST_OVERRUN_NS) {
        client->is_stalled = true;
        rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                           RD_KAFKA_PURGE_F_NON_BLOCKING);
    }
    wake_within(watch, PURGE_INTERVAL_NS);
}

static bool have_others_finished(const akl_kafka_client *client, uint64_t now_ns)
{
    return !atomic_load_explicit(&client->brokers.unanswered, memory_order_relaxed) &&
           now_ns - client->answered_ns >= LEAST_QUIET_NS + client->settings->longest_pause_ns;
}

static void drain_retiring_client(kafka_transport *kafka, uint64_t now_ns, ackline_watch *watch)
{
    akl_kafka_client *client = &kafka->client;
    const bool is_fatal = rd_kafka_fatal_error(client->handle, NULL, 0);
    if (!client->progress.unreported) {
        if (client->has_acked || !is_fatal)
            kafka->backoff_ns = kafka->reopen_ns = 0;
        akl_kafka_client_close(client);
    } else if (is_fatal || client->has_paused) {
        /* Requests in flight get their true answers, but what is queued would never go. */
        if (is_fatal || have_others_finished(client, now_ns))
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

    /* A broker that comes up wakes the pump, which offers the ring before it polls. */
    if (akl_kafka_client_serve(client) && kafka->blocked_for_ns)
        wake_within(watch, 0);
    if (send_backlog(kafka))
        wake_within(watch, 0);
    if (kafka->blocked_for_ns)
        wake_within(watch, kafka->blocked_for_ns);
    kafka->blocked_for_ns = 0;

    const uint64_t now_ns = ackline_engine_now_ns(client->engine);
    if (client->offer_again_ns)
        wake_within(watch, client->offer_again_ns > now_ns ? client->offer_again_ns - now_ns : 0);
    client->offer_again_ns = 0;
    if (kafka->settings.is_patient)
        give_up_late_messages(kafka, watch);
    purge_if_overdue(kafka, now_ns, watch);
    wake_within(watch, akl_kafka_health_update(&kafka->health, client, now_ns));
    if (client->handle && client->is_retiring)
        drain_retiring_client(kafka, now_ns, watch);
    else if (client->handle)
        akl_kafka_admin_ask_limits(client);
    if (!client->handle)
        reopen_client(kafka, watch);
}

static void kafka_stop(ackline_producer *producer, void *state)
{
    (void)producer;
    akl_kafka_client_stop(&((kafka_transport *)state)->client);
}

static void kafka_destroy(void *state)
{
    kafka_transport *kafka = state;
    akl_kafka_settings_release(&kafka->settings, kafka->client.engine);
    akl_kafka_size_limits_release(&kafka->size_limits);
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
        status = akl_kafka_settings_read(&settings, engine, kafka);
    if (status != ACKLINE_OK)
        return status;

    kafka_transport *state = ackline_engine_allocate(
        engine, sizeof *state + settings.max_topics * sizeof(akl_kafka_topic *));
    if (!state) {
        akl_kafka_settings_release(&settings, engine);
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a Kafka producer");
    }
    *state = (kafka_transport){
        .settings = settings,
        .size_limits = {.engine = engine, .least = SIZE_MAX},
        .client = {.engine = engine,
                   .settings = &state->settings,
                   .topics = {state->topics, 0},
                   .retries = AKL_KAFKA_RETRIES_INIT,
                   .brokers = AKL_KAFKA_BROKERS_INIT,
                   .verdicts = {.engine = engine, .lock = PTHREAD_MUTEX_INITIALIZER},
                   .backlog = {.engine = engine},
                   .size_limits = &state->size_limits,
                   .batch_bytes = settings.batch_bytes}};

    const ackline_transport transport =
        ACKLINE_TRANSPORT(.flags = ACKLINE_TRANSPORT_TIMED | ACKLINE_TRANSPORT_CONNECTS |
                                   ACKLINE_TRANSPORT_TOMBSTONES | ACKLINE_TRANSPORT_TIMESTAMPS,
                          .system = "kafka", .check = kafka_check, .start = kafka_start,
                          .send = kafka_send, .poll = kafka_poll, .stop = kafka_stop,
                          .destroy = kafka_destroy, .id_header = state->settings.id_header,
                          .read_stats = kafka_read_stats);
    status = ackline_producer_create(engine, options, &transport, state, out);
    if (status != ACKLINE_OK)
        kafka_destroy(state);
    return status;
}

/* Reading an engine's figures into sample lines, which merge.c then puts in order. */
#include "engine/dispatch/producer.h"
#include "engine/telemetry/metrics/merge.h"

/* Reply topics are without number, and each series costs the consumer memory. */
#define MAX_TOPIC_SERIES 100

/* The metric's value rises with how bad it is, so that the worst of several is their maximum. */
enum {
    RANK_CLOSED,
    RANK_HALF_OPEN,
    RANK_OPEN,
    RANK_COUNT
};

typedef struct circuits {
    akl_label producer;
    akl_text lines[RANK_COUNT];
    size_t ends[RANK_COUNT][MAX_TOPIC_SERIES]; /* of each line */
    size_t counts[RANK_COUNT];
} circuits;

static bool note_circuit(const ackline_tripped_topic *tripped, void *user)
{
    circuits *found = user;
    const size_t rank = tripped->state == ACKLINE_CIRCUIT_OPEN        ? RANK_OPEN
                        : tripped->state == ACKLINE_CIRCUIT_HALF_OPEN ? RANK_HALF_OPEN
                                                                      : RANK_CLOSED;
    if (found->counts[rank] < MAX_TOPIC_SERIES) {
        akl_text_add_count(&found->lines[rank], AKL_FAMILY_CIRCUIT,
                           AKL_LABELS(found->producer, {"topic", tripped->topic}), rank);
        found->ends[rank][found->counts[rank]++] = found->lines[rank].size;
    }
    return found->counts[RANK_OPEN] < MAX_TOPIC_SERIES;
}

/* Past the cap, open circuits come before half-open ones, and those before closed ones. */
static void add_circuits(akl_text *text, ackline_producer *producer, akl_label name)
{
    circuits found = {.producer = name};
    for (size_t rank = 0; rank < RANK_COUNT; rank++)
        found.lines[rank].allocator = text->allocator;
    if (ackline_breaker_list(ackline_producer_breaker(producer), note_circuit, &found) !=
        ACKLINE_OK)
        text->out_of_memory = true;

    size_t room = MAX_TOPIC_SERIES;
    for (size_t rank = RANK_COUNT; rank-- > 0;) {
        const size_t shown = found.counts[rank] < room ? found.counts[rank] : room;
        text->out_of_memory |= found.lines[rank].out_of_memory;
        if (shown)
            akl_text_add(text,
                         (ackline_bytes){found.lines[rank].data, found.ends[rank][shown - 1]});
        room -= shown;
        akl_text_release(&found.lines[rank]);
    }
}

static void add_latency(akl_text *text, const akl_latency *latency, akl_label name)
{
    uint64_t count = 0;
    for (size_t bucket = 0; bucket <= AKL_LATENCY_BOUNDS; bucket++) {
        char digits[AKL_FIGURE_SIZE];
        const ackline_bytes bound =
            bucket < AKL_LATENCY_BOUNDS
                ? akl_figure_format(akl_seconds(akl_latency_bounds_ns[bucket]), digits)
                : ackline_text("+Inf");
        /* Relaxed, here and below: counts. */
        count += atomic_load_explicit(&latency->counts[bucket], memory_order_relaxed);
        akl_text_add_sample(text, AKL_FAMILY_LATENCY, "_bucket", AKL_LABELS(name, {"le", bound}),
                            (akl_figure){count, 0});
    }
    const uint64_t sum_ns = atomic_load_explicit(&latency->sum_ns, memory_order_relaxed);
    akl_text_add_sample(text, AKL_FAMILY_LATENCY, "_sum", AKL_LABELS(name), akl_seconds(sum_ns));
    akl_text_add_sample(text, AKL_FAMILY_LATENCY, "_count", AKL_LABELS(name),
                        (akl_figure){count, 0});
}

static void add_each(akl_text *text, akl_family family, akl_label name, const char *label,
                     const akl_labelled_count *counts)
{
    for (; counts->label; counts++)
        akl_text_add_count(text, family, AKL_LABELS(name, {label, ackline_text(counts->label)}),
                           counts->count);
}

static void add_transport(akl_text *text, const ackline_producer *producer, const akl_label *labels)
{
    ackline_transport_stats stats = {.struct_size = sizeof stats};
    producer->transport.read_stats(&stats, producer->state);
    akl_text_add_count(text, AKL_FAMILY_REQUESTS, labels, stats.requests);
    akl_text_add_sample(text, AKL_FAMILY_ROUND_TRIP, "", labels, akl_seconds(stats.round_trip_ns));
    akl_text_add_sample(text, AKL_FAMILY_THROTTLE, "", labels, akl_seconds(stats.throttle_ns));
}

static void add_producer(akl_text *text, ackline_producer *producer)
{
    ackline_producer_stats stats = {.struct_size = sizeof stats};
    ackline_health health = ACKLINE_HEALTH();
    if (ackline_producer_read_stats(producer, &stats) != ACKLINE_OK ||
        ackline_producer_health(producer, &health) != ACKLINE_OK)
        return;

    const akl_label name = {"producer", ackline_text(ackline_producer_name(producer))};
    const akl_label *labels = AKL_LABELS(name);
    const akl_labelled_count refusals[] = {
        {"full", stats.refused_full},       {"closed", stats.refused_closed},
        {"tripped", stats.refused_tripped}, {"too_large", stats.refused_too_large},
        {"invalid", stats.refused_invalid}, {0},
    };
    const akl_labelled_count outcomes[] = {
        {"acked", stats.acked}, {"failed", stats.failed}, {"unknown", stats.unknown}, {0}};

    akl_text_add_count(text, AKL_FAMILY_UP, labels, health.state == ACKLINE_HEALTH_READY);
    akl_text_add_count(text, AKL_FAMILY_ACCEPTED, labels, stats.accepted);
    add_each(text, AKL_FAMILY_REFUSED, name, "cause", refusals);
    add_each(text, AKL_FAMILY_CONFIRMED, name, "outcome", outcomes);
    akl_text_add_count(text, AKL_FAMILY_IN_FLIGHT, labels, stats.in_flight);
    akl_text_add_count(text, AKL_FAMILY_DELAYED, labels, stats.delayed);
    akl_text_add_count(text, AKL_FAMILY_RING_SIZE, labels, stats.ring_bytes);
    akl_text_add_count(text, AKL_FAMILY_RING_USED, labels, stats.ring_used_bytes);
    akl_text_add_count(text, AKL_FAMILY_TRIPS, labels, stats.trips);
    akl_text_add_count(text, AKL_FAMILY_NOT_CLOSED, labels, stats.topics_not_closed);
    add_circuits(text, producer, name);
    if (producer->transport.read_stats)
        add_transport(text, producer, labels);
    if (producer->engine->options.flags & ACKLINE_ENGINE_TIMED)
        add_latency(text, &producer->latency, name);
}

static void add_producers(akl_text *text, ackline_engine *engine)
{
    for (uint32_t i = 0; i < akl_lane_count(engine); i++) {
        ackline_producer *producer = akl_lane_pin(engine->lanes[i]);
        if (producer) {
            add_producer(text, producer);
            akl_lane_unpin(engine->lanes[i]);
        }
    }
}

static void add_clients(akl_text *text, ackline_engine *engine, uint64_t deadline_ns)
{
    for (akl_client *client = NULL; (client = akl_pin_next_client(engine, client));)
        client->prepare_metrics(client);
    for (akl_client *client = NULL; (client = akl_pin_next_client(engine, client));)
        client->add_metrics(client, deadline_ns, text);
}

static void add_dropped_spans(akl_text *text, ackline_engine *engine)
{
    /* An observer may still be being added, but one that is counted never changes. */
    pthread_mutex_lock(&engine->control);
    const uint32_t count = engine->tracing.count;
    pthread_mutex_unlock(&engine->control);

    for (uint32_t i = 0; i < count; i++) {
        const ackline_observer *observer = &engine->tracing.observers[i];
        if (observer->dropped)
            akl_text_add_count(text, AKL_FAMILY_SPANS_DROPPED, NULL,
                               observer->dropped(observer->user));
    }
}

static void add_engine(akl_text *text, ackline_engine *engine)
{
    ackline_engine_stats stats = {.struct_size = sizeof stats};
    if (ackline_engine_read_stats(engine, &stats) != ACKLINE_OK)
        return;
    akl_text_add_count(text, AKL_FAMILY_OBSERVER_ERRORS, NULL, stats.observer_errors);
    akl_text_add_count(text, AKL_FAMILY_LOGS_LEFT_OUT, NULL, stats.log_entries_left_out);
}

ackline_status ackline_metrics_render(ackline_engine *engine, uint64_t store_wait_ns,
                                      ackline_metrics_sink *sink, void *user)
{
    ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;
    if (!sink)
        return ackline_set_error(ACKLINE_INVALID, "the metrics need a sink");

    akl_text lines = {.allocator = &engine->environment.allocator};
    /* First, since it may wait, and the other figures would grow old meanwhile. */
    add_clients(&lines, engine, akl_deadline_after(store_wait_ns));
    add_producers(&lines, engine);
    add_dropped_spans(&lines, engine);
    add_engine(&lines, engine);

    status = akl_metrics_expose(&lines, sink, user);
    akl_text_release(&lines);
    return status;
}

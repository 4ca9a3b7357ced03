/* Creating, starting and destroying a producer. */
#include "engine/dispatch/producer.h"

#include <errno.h>
#include <stdio.h>

#include "engine/base/cpus.h"
#include "engine/base/headers.h"

#define MIB ((size_t)1 << 20)
#define SMALLEST_RING_BYTES 256
#define LARGEST_RING_BYTES ((size_t)AKL_RING_MAX_LINES * AKL_LINE)
#define DEFAULT_COUNT 65536

static ackline_status check_limit(const char *name, size_t value, size_t limit)
{
    if (value > limit)
        return ackline_set_error(ACKLINE_INVALID, "%s is %zu; the limit is %zu", name, value,
                                 limit);
    return ACKLINE_OK;
}

static ackline_status check_text(const char *name, const char *text, size_t limit)
{
    if (text && strnlen(text, limit + 1) > limit)
        return ackline_set_error(ACKLINE_INVALID, "%s is longer than %zu bytes", name, limit);
    return ACKLINE_OK;
}

static ackline_status read_options(ackline_producer_options *ours,
                                   const ackline_producer_options *theirs)
{
    if (akl_read_struct(ours, sizeof *ours, theirs, "ackline_producer_options") ||
        akl_check_flags(ours->flags, ACKLINE_PRODUCER_FAIL_FAST, "ackline_producer_options") ||
        check_text("name", ours->name, AKL_MAX_NAME_BYTES) ||
        check_text("topic", ours->topic, ACKLINE_MAX_TOPIC_BYTES) ||
        check_limit("ring_bytes", ours->ring_bytes, LARGEST_RING_BYTES) ||
        check_limit("max_in_flight", ours->max_in_flight, AKL_MAX_SLOTS) ||
        check_limit("max_delayed", ours->max_delayed, AKL_MAX_SLOTS) ||
        check_limit("breaker_failure_percent", ours->breaker_failure_percent, 100) ||
        check_limit("breaker_max_topics", ours->breaker_max_topics, AKL_MAX_TOPICS))
        return ACKLINE_INVALID;
    if (ours->breaker_max_cooldown_ns && ours->breaker_max_cooldown_ns < ours->breaker_cooldown_ns)
        return ackline_set_error(ACKLINE_INVALID,
                                 "breaker_max_cooldown_ns is less than breaker_cooldown_ns");

    const size_t wanted_ring_bytes = ours->ring_bytes ? ours->ring_bytes : 4 * MIB;
    for (ours->ring_bytes = SMALLEST_RING_BYTES; ours->ring_bytes < wanted_ring_bytes;)
        ours->ring_bytes *= 2;
    if (!ours->max_in_flight)
        ours->max_in_flight = DEFAULT_COUNT;
    if (!ours->max_delayed)
        ours->max_delayed = DEFAULT_COUNT;
    if (!ours->max_message_bytes)
        ours->max_message_bytes = MIB;
    return ACKLINE_OK;
}

static ackline_status read_transport(ackline_transport *ours, const ackline_transport *theirs,
                                     const ackline_engine *engine)
{
    if (akl_read_struct(ours, sizeof *ours, theirs, "ackline_transport") ||
        akl_check_flags(ours->flags,
                        ACKLINE_TRANSPORT_INLINE | ACKLINE_TRANSPORT_TIMED |
                            ACKLINE_TRANSPORT_CONNECTS | ACKLINE_TRANSPORT_TOMBSTONES |
                            ACKLINE_TRANSPORT_TIMESTAMPS,
                        "ackline_transport") ||
        check_text("system", ours->system, AKL_MAX_NAME_BYTES))
        return ACKLINE_INVALID;
    if (!ours->system || !ours->send)
        return ackline_set_error(ACKLINE_INVALID, "a transport needs a system and a send");
    if (!(ours->flags & ACKLINE_TRANSPORT_INLINE))
        return ACKLINE_OK;
    if (ours->start || ours->poll || ours->stop)
        return ackline_set_error(ACKLINE_INVALID, "an inline transport has no start, poll or stop");
    if (akl_is_polled(engine))
        return ackline_set_error(ACKLINE_INVALID, "an inline producer cannot run in poll mode");
    return ACKLINE_OK;
}

static void call_on_circuit(ackline_breaker *breaker, ackline_bytes topic, ackline_circuit state)
{
    ackline_producer *producer = AKL_CONTAINER_OF(breaker, ackline_producer, breaker);
    const ackline_engine *engine = producer->engine;
    const ackline_span_context context = ackline_span_current();
    akl_frame frame;

    if (!engine->options.on_circuit)
        return;
    akl_frame_enter(&frame, &engine->environment, &context);
    engine->options.on_circuit(producer, topic, state, engine->options.user);
    akl_frame_leave(&frame);
}

static void configure(ackline_producer *producer, const ackline_producer_options *options)
{
    const ackline_transport *transport = &producer->transport;
    const akl_environment *environment = &producer->engine->environment;
    const ackline_engine_options *inherited = &producer->engine->options;
    /* With every optional part, so that the answer to a send does not depend on the breaker. */
    const size_t ring_room = options->ring_bytes - AKL_RECORD_MOST_OVERHEAD;

    snprintf(producer->system, sizeof producer->system, "%s", transport->system);
    snprintf(producer->name, sizeof producer->name, "%s",
             options->name && *options->name ? options->name : transport->system);
    snprintf(producer->topic_text, sizeof producer->topic_text, "%s",
             options->topic ? options->topic : "");
    producer->transport.system = producer->system;
    producer->topic = ackline_text(producer->topic_text);
    producer->id_header =
        ackline_text(transport->id_header ? transport->id_header : AKL_DEFAULT_ID_HEADER);

    producer->on_confirm = options->on_confirm ? options->on_confirm : inherited->on_confirm;
    producer->user = options->user ? options->user : inherited->user;
    producer->fork_generation = environment->fork_generation;
    producer->max_message_bytes = options->max_message_bytes;
    producer->max_bytes = akl_least(options->max_message_bytes, ring_room);
    producer->max_stored_bytes =
        akl_least(producer->max_bytes + ACKLINE_MAX_HEADERS * AKL_HEADER_OVERHEAD, ring_room);
    producer->is_fail_fast = options->flags & ACKLINE_PRODUCER_FAIL_FAST;
    producer->is_inline = transport->flags & ACKLINE_TRANSPORT_INLINE;
    producer->has_exact_times = producer->engine->options.flags & ACKLINE_ENGINE_TIMED;
    producer->is_timed = producer->has_exact_times || (transport->flags & ACKLINE_TRANSPORT_TIMED);
    producer->empty_record.size = AKL_RECORD_FIXED_BYTES;
    akl_layout_add(&producer->empty_record, producer->is_timed ? AKL_RECORD_TIMED : 0);
    producer->cpus = environment->cpus;
    producer->parker.event_fd = -1;
    atomic_init(&producer->close_deadline_ns, AKL_NEVER);
    akl_delays_init(&producer->delays, (uint32_t)options->max_delayed, options->ring_bytes);
    akl_health_init(&producer->health, transport->flags & ACKLINE_TRANSPORT_CONNECTS
                                           ? ACKLINE_HEALTH_CONNECTING
                                           : ACKLINE_HEALTH_READY);
}

static ackline_status reserve_memory(ackline_producer *producer,
                                     const ackline_producer_options *options)
{
    const akl_environment *environment = &producer->engine->environment;
    /* An inline producer uses its ring only for the flags in the tail. */
    const uint32_t lines = producer->is_inline ? 1 : (uint32_t)(options->ring_bytes / AKL_LINE);
    const uint32_t record_lines =
        producer->is_inline ? 1
                            : akl_lines_for(producer->max_stored_bytes + AKL_RECORD_MOST_OVERHEAD);
    void *memory =
        akl_allocate(environment, akl_ring_memory_size(lines, record_lines), 2 * AKL_LINE);

    if (!memory)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a ring of %zu bytes",
                                 options->ring_bytes);
    akl_ring_init(&producer->ring, memory, lines, record_lines, 0);
    if (!akl_breaker_init(&producer->breaker, environment, call_on_circuit, options))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a circuit breaker");
    if (!akl_slots_init(&producer->slots, environment, (uint32_t)options->max_in_flight) ||
        !akl_texts_init(&producer->pump.texts, environment, &producer->slots))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for %zu messages in flight",
                                 options->max_in_flight);
    if (!akl_parker_init(&producer->parker, producer->transport.poll != NULL))
        return ackline_set_error(ACKLINE_NO_MEMORY, "no descriptor for the pump: %s",
                                 strerror(errno));
    return ACKLINE_OK;
}

static void release(ackline_producer *producer)
{
    ackline_engine *engine = producer->engine;

    akl_health_destroy(&producer->health);
    akl_breaker_destroy(&producer->breaker);
    akl_delays_destroy(&producer->delays, engine);
    akl_parker_destroy(&producer->parker);
    akl_texts_destroy(&producer->pump.texts);
    akl_slots_destroy(&producer->slots, &engine->environment);
    ackline_engine_release(engine, producer->ring.lines);
    ackline_engine_release(engine, producer);
}

ackline_status akl_producer_start(ackline_producer *producer)
{
    if (producer->has_thread || atomic_load_explicit(&producer->is_closing, memory_order_relaxed))
        return ACKLINE_OK;

    char role[16];
    snprintf(role, sizeof role, "pump%u", (unsigned)((producer->serial - 1) % 1000));
    const ackline_status status =
        akl_thread_start(&producer->thread, &producer->engine->environment, role, &producer->cpus,
                         akl_pump_run, producer);
    producer->has_thread = status == ACKLINE_OK;
    return status;
}

static ackline_status find_lane(ackline_engine *engine, akl_lane **out)
{
    const uint32_t count = akl_lane_count(engine);

    for (uint32_t i = 0; i < count; i++)
        if (!engine->lanes[i]->in_use) {
            *out = engine->lanes[i];
            return ACKLINE_OK;
        }
    if (count == AKL_MAX_PRODUCERS)
        return ackline_set_error(ACKLINE_INVALID, "an engine takes up to %d producers",
                                 AKL_MAX_PRODUCERS);
    *out = akl_allocate_zeroed(&engine->environment, sizeof **out, _Alignof(akl_lane));
    if (!*out)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a producer");
    (*out)->engine = engine;
    engine->lanes[count] = *out;
    /* [lane-count] release. */
    atomic_store_explicit(&engine->lane_count, count + 1, memory_order_release);
    return ACKLINE_OK;
}

/* Under the control mutex. */
static ackline_status join_engine(ackline_producer *producer)
{
    ackline_engine *engine = producer->engine;
    akl_lane *lane = NULL;

    if (atomic_load_explicit(&engine->is_closing, memory_order_relaxed))
        return ackline_set_error(ACKLINE_CLOSED, "the engine is closed");
    ackline_status status = find_lane(engine, &lane);
    if (!lane)
        return status;

    producer->lane = lane;
    producer->serial = ++engine->producers_made;
    /* Relaxed: the lane's last pump has been joined. Its counters run on from there. */
    producer->pump.settled = producer->pump.published =
        atomic_load_explicit(&lane->published, memory_order_relaxed);
    if (engine->is_started && (status = akl_producer_start(producer)) != ACKLINE_OK)
        return status;
    lane->in_use = true;
    atomic_store_explicit(&lane->producer, producer, memory_order_seq_cst); /* [lane-pin] */
    if (engine->is_started)
        akl_ring_open_gate(&producer->ring);
    return ACKLINE_OK;
}

ackline_status ackline_producer_create(ackline_engine *engine,
                                       const ackline_producer_options *options,
                                       const ackline_transport *transport, void *state,
                                       ackline_producer **out)
{
    ackline_producer_options our_options;
    ackline_transport our_transport;

    if (!out)
        return ackline_set_error(ACKLINE_INVALID, "out is NULL");
    *out = NULL;
    ackline_status status = ackline_engine_check(engine);
    if (status == ACKLINE_OK)
        status = read_options(&our_options, options);
    if (status == ACKLINE_OK)
        status = read_transport(&our_transport, transport, engine);
    if (status != ACKLINE_OK)
        return status;

    ackline_producer *producer =
        akl_allocate_zeroed(&engine->environment, sizeof *producer, _Alignof(ackline_producer));
    if (!producer)
        return ackline_set_error(ACKLINE_NO_MEMORY, "no memory for a producer");
    producer->engine = engine;
    producer->transport = our_transport;
    producer->state = state;
    configure(producer, &our_options);

    status = akl_read_cpus(our_options.cpus, &producer->cpus);
    if (status == ACKLINE_OK)
        status = reserve_memory(producer, &our_options);
    if (status == ACKLINE_OK) {
        pthread_mutex_lock(&engine->control);
        status = join_engine(producer);
        pthread_mutex_unlock(&engine->control);
    }
    if (status == ACKLINE_OK)
        *out = producer;
    else
        release(producer);
    return status;
}

void akl_producer_free(ackline_producer *producer)
{
    if (producer->has_thread)
        pthread_join(producer->thread, NULL);
    akl_lane_vacate(producer->lane);
    if (producer->transport.destroy)
        producer->transport.destroy(producer->state);
    release(producer);
}

static ackline_status destroy(ackline_producer *producer, const char *call)
{
    if (!producer)
        return ACKLINE_OK;
    const ackline_status status = akl_check_destroy(producer->engine, producer, call);
    if (status != ACKLINE_OK)
        return status;
    ackline_producer_close(producer, AKL_DESTROY_TIMEOUT_NS);
    ackline_producer_close(producer, ACKLINE_FOREVER);
    akl_producer_free(producer);
    return ACKLINE_OK;
}

void ackline_producer_destroy(ackline_producer *producer)
{
    destroy(producer, __func__);
}

ackline_status ackline_producer_try_destroy(ackline_producer *producer)
{
    return destroy(producer, __func__);
}

void *ackline_producer_user(const ackline_producer *producer)
{
    return akl_check_producer(producer) == ACKLINE_OK ? producer->user : NULL;
}

const char *ackline_producer_name(const ackline_producer *producer)
{
    return akl_check_producer(producer) == ACKLINE_OK ? producer->name : "";
}

ackline_breaker *ackline_producer_breaker(ackline_producer *producer)
{
    return akl_check_producer(producer) == ACKLINE_OK ? &producer->breaker : NULL;
}

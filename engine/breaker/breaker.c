/*
 * The circuits.
 *
 * What happens often takes no lock: a lookup, a further trip of a circuit that is not closed, the
 * step from open to half-open, and taking or giving back the probe's turn. Those change a topic's
 * word by compare-and-swap, and never its generation. Opening and closing hold the table's mutex,
 * and start a new generation. A probe carries the generation it was admitted in, so a late result
 * finds another and decides nothing.
 *
 * The clock and on_change are the host's code, so they run outside read sections and the mutex.
 */
#include "engine/breaker/breaker.h"

#include <string.h>

#include "engine/base/clock.h"

#define DEFAULT_COOLDOWN_NS AKL_NS_PER_SECOND
#define DEFAULT_MAX_COOLDOWN_NS (30 * AKL_NS_PER_SECOND)

/* A probe is its generation, above a bit that says whether it holds the turn. */
#define PROBE_HAS_TURN UINT64_C(1)
#define PROBE_BY_HAND UINT64_MAX /* decides whichever generation is half-open */

/* An open topic's count is offered more room at each multiple of this many trips. */
#define STORM_TRIPS 4096

/* What a trip does to a closed circuit. */
typedef enum weight {
    ISOLATED, /* nothing */
    NOISE,    /* counts towards the threshold, but acks outweigh it */
    OUTAGE,   /* opens it, if the threshold is met */
} weight;

typedef struct snapshot {
    uint64_t word; /* zero, which is closed, if the topic is absent */
    uint64_t open_until_ns;
} snapshot;

bool akl_breaker_init(ackline_breaker *breaker, const akl_environment *environment,
                      akl_circuit_listener *on_change, const ackline_producer_options *options)
{
    const uint64_t first =
        options->breaker_cooldown_ns ? options->breaker_cooldown_ns : DEFAULT_COOLDOWN_NS;
    const uint64_t default_most = first > DEFAULT_MAX_COOLDOWN_NS ? first : DEFAULT_MAX_COOLDOWN_NS;
    const uint64_t most =
        options->breaker_max_cooldown_ns ? options->breaker_max_cooldown_ns : default_most;

    breaker->environment = environment;
    breaker->on_change = on_change;
    breaker->threshold = options->breaker_threshold ? options->breaker_threshold : 1;
    breaker->cooldown_ns = first < most ? first : most;
    breaker->max_cooldown_ns = most;
    breaker->failure_percent =
        options->breaker_failure_percent ? (uint32_t)options->breaker_failure_percent : 50;
    akl_topics_init(&breaker->table,
                    options->breaker_max_topics ? options->breaker_max_topics : AKL_MAX_TOPICS);
    return akl_histories_init(&breaker->histories, environment, breaker->table.capacity, most);
}

void akl_breaker_destroy(ackline_breaker *breaker)
{
    akl_histories_destroy(&breaker->histories, breaker->environment);
    akl_topics_destroy(&breaker->table, breaker->environment);
}

static uint64_t generation_of(uint64_t word)
{
    return word >> AKL_CIRCUIT_GENERATION_SHIFT;
}

static uint64_t read_word(const akl_topic *topic)
{
    /* [circuit-word] acquire: an open word comes with its period's end. */
    return atomic_load_explicit(&topic->word, memory_order_acquire);
}

AKL_INLINE snapshot look(const ackline_breaker *breaker, ackline_bytes name)
{
    snapshot seen = {0};

    akl_topics_read_begin();
    const akl_topic *topic = akl_topics_find(&breaker->table, name);
    if (topic) {
        seen.word = read_word(topic);
        seen.open_until_ns = atomic_load_explicit(&topic->open_until_ns, memory_order_relaxed);
    }
    akl_topics_read_end();
    return seen;
}

static bool swap_word(const ackline_breaker *breaker, ackline_bytes name, uint64_t from,
                      uint64_t to)
{
    akl_topics_read_begin();
    akl_topic *topic = akl_topics_find(&breaker->table, name);
    /* Relaxed: it publishes nothing, and continues the release sequence of [circuit-word]. */
    const bool is_swapped =
        topic && atomic_compare_exchange_strong_explicit(
                     &topic->word, &from, to, memory_order_relaxed, memory_order_relaxed);
    akl_topics_read_end();
    return is_swapped;
}

bool akl_breaker_is_closed(const ackline_breaker *breaker, ackline_bytes topic)
{
    return !topic.size || akl_circuit_of(look(breaker, topic).word) == ACKLINE_CIRCUIT_CLOSED;
}

/* The topic's word, after ending its cooldown if that is over. */
static uint64_t current_word(ackline_breaker *breaker, ackline_bytes name)
{
    for (;;) {
        const snapshot seen = look(breaker, name);
        if (akl_circuit_of(seen.word) != ACKLINE_CIRCUIT_OPEN ||
            !akl_time_has_come(breaker->environment, seen.open_until_ns))
            return seen.word;

        const uint64_t half_open = (seen.word & ~AKL_CIRCUIT_MASK) | ACKLINE_CIRCUIT_HALF_OPEN;
        if (swap_word(breaker, name, seen.word, half_open)) {
            breaker->on_change(breaker, name, ACKLINE_CIRCUIT_HALF_OPEN);
            return half_open;
        }
    }
}

bool akl_breaker_admit(ackline_breaker *breaker, ackline_bytes topic, bool fail_fast,
                       uint64_t *probe)
{
    *probe = 0;
    for (;;) {
        const uint64_t word = topic.size ? current_word(breaker, topic) : 0;
        if (akl_circuit_of(word) != ACKLINE_CIRCUIT_HALF_OPEN)
            return !fail_fast || akl_circuit_of(word) == ACKLINE_CIRCUIT_CLOSED;
        if (fail_fast && (word & AKL_CIRCUIT_PROBING))
            return false;
        if (!fail_fast || swap_word(breaker, topic, word, word | AKL_CIRCUIT_PROBING)) {
            *probe = generation_of(word) << 1 | (fail_fast ? PROBE_HAS_TURN : 0);
            return true;
        }
    }
}

void akl_breaker_withdraw(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe)
{
    const uint64_t word = probe >> 1 << AKL_CIRCUIT_GENERATION_SHIFT | ACKLINE_CIRCUIT_HALF_OPEN;
    if (probe & PROBE_HAS_TURN)
        swap_word(breaker, topic, word | AKL_CIRCUIT_PROBING, word);
}

/* Under the mutex. It overwrites any swap that it races with, as the new generation would. */
static void begin_generation(ackline_breaker *breaker, akl_topic *topic, ackline_circuit state)
{
    const bool was_closed = akl_circuit_of(read_word(topic)) == ACKLINE_CIRCUIT_CLOSED;

    /* Relaxed, but raised first: whoever has seen the circuit open must not find all quiet. */
    if (was_closed && state != ACKLINE_CIRCUIT_CLOSED)
        atomic_fetch_add_explicit(&breaker->not_closed, 1, memory_order_relaxed);
    /* [circuit-word] release. */
    atomic_store_explicit(&topic->word,
                          ++breaker->generations << AKL_CIRCUIT_GENERATION_SHIFT | state,
                          memory_order_release);
    if (!was_closed && state == ACKLINE_CIRCUIT_CLOSED)
        atomic_fetch_sub_explicit(&breaker->not_closed, 1, memory_order_relaxed);
    topic->failures = 0;
    akl_topics_rerank(&breaker->table, topic);
}

static void open_circuit(ackline_breaker *breaker, akl_topic *topic, uint64_t period_ns,
                         uint64_t now_ns)
{
    topic->period_ns = period_ns < breaker->max_cooldown_ns ? period_ns : breaker->max_cooldown_ns;
    /* Relaxed: [circuit-word] follows. */
    atomic_store_explicit(&topic->open_until_ns, akl_add_saturating(now_ns, topic->period_ns),
                          memory_order_relaxed);
    begin_generation(breaker, topic, ACKLINE_CIRCUIT_OPEN);
}

/* Whether this probe's result settles the circuit, one way or the other. */
AKL_INLINE bool decides(const akl_topic *topic, uint64_t probe, uint64_t now_ns)
{
    const uint64_t word = read_word(topic);

    if (probe != PROBE_BY_HAND)
        return akl_circuit_of(word) == ACKLINE_CIRCUIT_HALF_OPEN &&
               generation_of(word) == probe >> 1;
    return akl_circuit_of(word) == ACKLINE_CIRCUIT_HALF_OPEN ||
           (akl_circuit_of(word) == ACKLINE_CIRCUIT_OPEN &&
            now_ns >= atomic_load_explicit(&topic->open_until_ns, memory_order_relaxed));
}

/* False if the entry has been evicted. Relaxed: the time only ranks. */
AKL_INLINE bool count_trip(akl_topic *topic, uint64_t now_ns)
{
    if (now_ns > atomic_load_explicit(&topic->last_trip_ns, memory_order_relaxed))
        atomic_store_explicit(&topic->last_trip_ns, now_ns, memory_order_relaxed);
    return akl_tally_add(&topic->trips);
}

AKL_INLINE bool is_storm(const akl_topic *topic)
{
    return !akl_tally_stripes(&topic->trips) &&
           atomic_load_explicit(&topic->trips.count, memory_order_relaxed) % STORM_TRIPS ==
               STORM_TRIPS - 1;
}

static bool count_without_change(ackline_breaker *breaker, ackline_bytes name, uint64_t probe)
{
    const uint64_t coarse_ns = akl_coarse_now(breaker->environment);

    akl_topics_read_begin();
    akl_topic *topic = akl_topics_find(&breaker->table, name);
    const bool is_counted =
        topic && akl_circuit_of(read_word(topic)) != ACKLINE_CIRCUIT_CLOSED &&
        !decides(topic, probe, akl_add_saturating(coarse_ns, AKL_COARSE_LAG_NS)) &&
        !is_storm(topic) && count_trip(topic, coarse_ns);
    akl_topics_read_end();
    return is_counted;
}

/* Under the mutex. True if the circuit opened. */
static bool count_with_change(ackline_breaker *breaker, akl_topic *topic, uint64_t probe,
                              weight how, uint64_t now_ns)
{
    const uint64_t last_ns = atomic_load_explicit(&topic->last_trip_ns, memory_order_relaxed);

    if (is_storm(topic))
        akl_topics_spread_trips(&breaker->table, breaker->environment, topic);
    count_trip(topic, now_ns);
    if (akl_circuit_of(read_word(topic)) != ACKLINE_CIRCUIT_CLOSED) {
        if (!decides(topic, probe, now_ns))
            return false;
        open_circuit(breaker, topic, akl_add_saturating(topic->period_ns, topic->period_ns),
                     now_ns);
        return true;
    }
    if (now_ns > akl_add_saturating(last_ns, breaker->max_cooldown_ns))
        topic->failures = 0;
    if (how != ISOLATED && topic->failures < breaker->threshold)
        topic->failures++;
    if (how != OUTAGE || topic->failures < breaker->threshold)
        return false;
    open_circuit(breaker, topic, breaker->cooldown_ns, now_ns);
    return true;
}

__attribute__((noinline)) static void trip_under_mutex(ackline_breaker *breaker, ackline_bytes name,
                                                       uint64_t probe, weight how, uint64_t now_ns)
{
    akl_topic_table *table = &breaker->table;
    akl_topic *evicted = NULL;
    unsigned char evicted_name[ACKLINE_MAX_TOPIC_BYTES];
    size_t evicted_size = 0;

    pthread_mutex_lock(&table->mutex);
    akl_topic *topic = akl_topics_find(table, name);
    if (!topic)
        topic = akl_topics_add(table, breaker->environment, name, now_ns, &evicted);
    if (!topic)
        table->trips_of_absent++;
    const bool has_opened = topic && count_with_change(breaker, topic, probe, how, now_ns);
    if (evicted && akl_circuit_of(read_word(evicted)) != ACKLINE_CIRCUIT_CLOSED) {
        atomic_fetch_sub_explicit(&breaker->not_closed, 1, memory_order_relaxed);
        evicted_size = evicted->size;
        memcpy(evicted_name, evicted->name, evicted_size);
    }
    akl_topics_unlock(table, breaker->environment);

    if (evicted_size)
        breaker->on_change(breaker, (ackline_bytes){evicted_name, evicted_size},
                           ACKLINE_CIRCUIT_CLOSED);
    if (has_opened)
        breaker->on_change(breaker, name, ACKLINE_CIRCUIT_OPEN);
}

static void trip(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe, weight how)
{
    if (topic.size && !count_without_change(breaker, topic, probe))
        trip_under_mutex(breaker, topic, probe, how, akl_now(breaker->environment));
}

void akl_breaker_fail(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe)
{
    const uint32_t percent =
        akl_history_add(&breaker->histories, topic, true, akl_coarse_now(breaker->environment));

    trip(breaker, topic, probe, percent >= breaker->failure_percent ? OUTAGE : NOISE);
}

void akl_breaker_count_isolated(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe)
{
    akl_breaker_withdraw(breaker, topic, probe);
    trip(breaker, topic, 0, ISOLATED);
}

static void close_circuit(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe)
{
    pthread_mutex_lock(&breaker->table.mutex);
    akl_topic *entry = akl_topics_find(&breaker->table, topic);
    const bool closes = entry && (probe == PROBE_BY_HAND || decides(entry, probe, 0));
    const bool is_change = closes && akl_circuit_of(read_word(entry)) != ACKLINE_CIRCUIT_CLOSED;
    if (is_change)
        akl_history_forget(&breaker->histories, topic);
    if (closes)
        begin_generation(breaker, entry, ACKLINE_CIRCUIT_CLOSED);
    pthread_mutex_unlock(&breaker->table.mutex);
    if (is_change)
        breaker->on_change(breaker, topic, ACKLINE_CIRCUIT_CLOSED);
}

void akl_breaker_succeed(ackline_breaker *breaker, ackline_bytes topic, uint64_t probe)
{
    if (probe)
        close_circuit(breaker, topic, probe);
    akl_history_add(&breaker->histories, topic, false, akl_coarse_now(breaker->environment));
}

static bool can_hold(const ackline_breaker *breaker, ackline_bytes topic)
{
    return breaker && !akl_is_forked(breaker->environment) && topic.data && topic.size &&
           topic.size <= ACKLINE_MAX_TOPIC_BYTES;
}

void ackline_breaker_trip(ackline_breaker *breaker, ackline_bytes topic)
{
    if (can_hold(breaker, topic))
        trip(breaker, topic, PROBE_BY_HAND, OUTAGE);
}

void ackline_breaker_reset(ackline_breaker *breaker, ackline_bytes topic)
{
    if (can_hold(breaker, topic))
        close_circuit(breaker, topic, PROBE_BY_HAND);
}

ackline_circuit ackline_breaker_state(ackline_breaker *breaker, ackline_bytes topic)
{
    if (!breaker || akl_breaker_is_quiet(breaker) || !can_hold(breaker, topic))
        return ACKLINE_CIRCUIT_CLOSED;
    return akl_circuit_of(current_word(breaker, topic));
}

uint64_t ackline_breaker_open_ns(ackline_breaker *breaker, ackline_bytes topic)
{
    if (!can_hold(breaker, topic))
        return 0;
    const snapshot seen = look(breaker, topic);
    return akl_time_left_open(seen.word, seen.open_until_ns, akl_now(breaker->environment));
}

uint64_t ackline_breaker_trips(ackline_breaker *breaker, ackline_bytes topic)
{
    if (!can_hold(breaker, topic))
        return 0;
    akl_topics_read_begin();
    const akl_topic *entry = akl_topics_find(&breaker->table, topic);
    const uint64_t trips = entry ? akl_tally_read(&entry->trips) : 0;
    akl_topics_read_end();
    return trips;
}

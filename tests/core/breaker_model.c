/* Seeded random histories of sends, results, trips, resets and time, against a plain model. */
#include <stdlib.h>

#include "manual_transport.h"

CORE_SUITE(breaker_model);

enum {
    TOPICS = 3,
    MAX_PENDING = 8,
    STEPS = 3000,
    COOLDOWN_NS = 100,
    MAX_COOLDOWN_NS = 700
};

typedef struct model_circuit {
    const char *topic;
    ackline_circuit state;
    uint64_t trips, failures_while_closed, last_failure_ns, cooldown_ns, open_until_ns;
    uint64_t period; /* counts the half-open periods */
    bool probing;
    bool has_failed[STEPS]; /* its outcomes; those from `first_outcome` on count */
    uint32_t first_outcome, outcomes;
    uint64_t last_ack_ns;
} model_circuit;

typedef struct pending_message {
    uint64_t token;
    model_circuit *circuit;
    uint64_t period; /* the one it probes, or zero */
} pending_message;

static model_circuit circuits[TOPICS] = {{.topic = "a"}, {.topic = "ab"}, {.topic = "b"}};
static pending_message pending[MAX_PENDING];
static uint32_t pending_count, sent, probes_decided, noise_ignored;
static unsigned short random_state[3];

static uint32_t below(uint32_t bound)
{
    return (uint32_t)nrand48(random_state) % bound;
}

static void model_open(model_circuit *circuit, uint64_t cooldown_ns)
{
    circuit->state = ACKLINE_CIRCUIT_OPEN;
    circuit->cooldown_ns = cooldown_ns < MAX_COOLDOWN_NS ? cooldown_ns : MAX_COOLDOWN_NS;
    circuit->open_until_ns = test_clock_now(NULL) + circuit->cooldown_ns;
}

static void model_close(model_circuit *circuit)
{
    if (circuit->state != ACKLINE_CIRCUIT_CLOSED)
        circuit->first_outcome = circuit->outcomes;
    circuit->state = ACKLINE_CIRCUIT_CLOSED;
    circuit->failures_while_closed = 0;
}

/* Whether failures are then at least half of the recent outcomes. */
static bool model_outcome(model_circuit *circuit, bool is_failure)
{
    uint32_t failures = 0;

    if (!circuit->outcomes)
        circuit->last_ack_ns = test_clock_now(NULL);
    if (test_clock_now(NULL) - circuit->last_ack_ns > MAX_COOLDOWN_NS)
        circuit->first_outcome = circuit->outcomes;
    if (!is_failure)
        circuit->last_ack_ns = test_clock_now(NULL);
    circuit->has_failed[circuit->outcomes++] = is_failure;
    if (circuit->outcomes - circuit->first_outcome > 100)
        circuit->first_outcome++;
    for (uint32_t i = circuit->first_outcome; i < circuit->outcomes; i++)
        failures += circuit->has_failed[i];
    return 2 * failures >= circuit->outcomes - circuit->first_outcome;
}

static void model_trip(model_circuit *circuit)
{
    circuit->trips++;
    if (test_clock_now(NULL) - circuit->last_failure_ns > MAX_COOLDOWN_NS)
        circuit->failures_while_closed = 0;
    circuit->last_failure_ns = test_clock_now(NULL);
}

static void model_fail(model_circuit *circuit, bool is_probe, bool is_outage)
{
    model_trip(circuit);
    noise_ignored += !is_outage && circuit->state == ACKLINE_CIRCUIT_CLOSED;
    if (circuit->state == ACKLINE_CIRCUIT_HALF_OPEN && is_probe)
        model_open(circuit, 2 * circuit->cooldown_ns);
    else if (circuit->state == ACKLINE_CIRCUIT_CLOSED &&
             ++circuit->failures_while_closed >= producer_options.breaker_threshold && is_outage)
        model_open(circuit, COOLDOWN_NS);
}

static void pass_time(void)
{
    test_clock_advance(below(8) * 25);
    for (model_circuit *circuit = circuits; circuit < circuits + TOPICS; circuit++) {
        if (circuit->state == ACKLINE_CIRCUIT_OPEN &&
            test_clock_now(NULL) >= circuit->open_until_ns) {
            circuit->state = ACKLINE_CIRCUIT_HALF_OPEN;
            circuit->period++;
            circuit->probing = false;
        }
    }
}

static void send_one(model_circuit *circuit)
{
    const bool half_open = circuit->state == ACKLINE_CIRCUIT_HALF_OPEN;
    const bool refused =
        (producer_options.flags & ACKLINE_PRODUCER_FAIL_FAST) &&
        (circuit->state == ACKLINE_CIRCUIT_OPEN || (half_open && circuit->probing));
    REQUIRE_EQ(send_to(circuit->topic, "body", sent), refused ? ACKLINE_TRIPPED : ACKLINE_OK);
    if (refused)
        return;
    circuit->probing |= half_open;
    pending[pending_count++] = (pending_message){sent++, circuit, half_open ? circuit->period : 0};
}

static void settle_one(void)
{
    static const ackline_settlement results[] = {
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_TOO_LARGE),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_REJECTED),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_UNKNOWN, .cause = ACKLINE_CAUSE_DISCONNECTED),
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .cause = ACKLINE_CAUSE_EXPIRED),
    };
    const ackline_settlement *result = &results[below(COUNT_OF(results))];
    pending_message *place = &pending[below(pending_count)];
    const pending_message message = *place;
    *place = pending[--pending_count];
    REQUIRE_EQ(settle(message.token, result), ACKLINE_OK);
    await_confirmations(sent - pending_count);

    model_circuit *circuit = message.circuit;
    const bool is_probe =
        circuit->state == ACKLINE_CIRCUIT_HALF_OPEN && message.period == circuit->period;
    probes_decided += is_probe;
    if (result->cause == ACKLINE_CAUSE_EXPIRED || result->cause == ACKLINE_CAUSE_TOO_LARGE) {
        circuit->probing &= !is_probe;
        if (result->cause == ACKLINE_CAUSE_TOO_LARGE)
            model_trip(circuit);
    } else if (result->outcome != ACKLINE_ACKED) {
        model_fail(circuit, is_probe, model_outcome(circuit, true));
    } else {
        if (is_probe)
            model_close(circuit);
        model_outcome(circuit, false);
    }
}

static void take_a_step(void)
{
    model_circuit *circuit = &circuits[below(TOPICS)];
    uint32_t choice = below(20);
    if (choice == 0) {
        ackline_breaker_reset(breaker, ackline_text(circuit->topic));
        model_close(circuit);
    } else if (choice == 1) {
        ackline_breaker_trip(breaker, ackline_text(circuit->topic));
        model_fail(circuit, true, true);
    } else if (choice < 6) {
        pass_time();
    } else if (pending_count == 0 || (choice < 14 && pending_count < MAX_PENDING)) {
        send_one(circuit);
    } else {
        settle_one();
    }
}

static void compare_with_model(void)
{
    uint32_t not_closed = 0;
    for (const model_circuit *circuit = circuits; circuit < circuits + TOPICS; circuit++) {
        const ackline_bytes topic = ackline_text(circuit->topic);
        const bool open = circuit->state == ACKLINE_CIRCUIT_OPEN;
        REQUIRE_EQ(ackline_breaker_trips(breaker, topic), circuit->trips);
        REQUIRE_EQ(ackline_breaker_open_ns(breaker, topic),
                   open ? circuit->open_until_ns - test_clock_now(NULL) : 0);
        /* Not always, since asking is itself what ends a cooldown. */
        if (below(4) == 0)
            REQUIRE_EQ(ackline_breaker_state(breaker, topic), circuit->state);
        not_closed += circuit->state != ACKLINE_CIRCUIT_CLOSED;
    }
    REQUIRE_EQ(stats().topics_not_closed, not_closed);
}

static void run_history(unsigned short seed, uint32_t flags, uint32_t threshold)
{
    random_state[1] = seed;
    engine_options.now_ns = test_clock_now;
    producer_options.flags = flags;
    producer_options.breaker_threshold = threshold;
    producer_options.breaker_cooldown_ns = COOLDOWN_NS;
    producer_options.breaker_max_cooldown_ns = MAX_COOLDOWN_NS;
    open_manual();
    for (uint32_t step = 0; step < STEPS; step++) {
        take_a_step();
        compare_with_model();
    }
    REQUIRE(probes_decided > 30 && noise_ignored > 10);
    ASSERT_OK(ackline_engine_close_begin(engine, 0));
}

Test(breaker_model, a_producer_that_lets_sends_pass_follows_it)
{
    run_history(1, 0, 1);
}

Test(breaker_model, a_fail_fast_producer_follows_it)
{
    run_history(2, ACKLINE_PRODUCER_FAIL_FAST, 1);
}

Test(breaker_model, a_producer_with_a_threshold_follows_it)
{
    run_history(3, 0, 3);
}

Test(breaker_model, a_fail_fast_producer_with_a_threshold_follows_it)
{
    run_history(4, ACKLINE_PRODUCER_FAIL_FAST, 2);
}

/* A topic's circuit, and the bounded table that holds them. */
#include <stdio.h>

#include "manual_transport.h"

#define TOPIC ackline_text("default")
#define REQUIRE_CIRCUIT(state)                                                                     \
    REQUIRE_EQ(ackline_breaker_state(breaker, TOPIC), ACKLINE_CIRCUIT_##state)

static void begin_with_test_clock(void)
{
    fixture_begin();
    engine_options.now_ns = test_clock_now;
}

TestSuite(circuit, .init = begin_with_test_clock, .fini = fixture_end);
TestSuite(breaker_table, .init = begin_with_test_clock, .fini = fixture_end);

static void make_half_open(void)
{
    ackline_breaker_trip(breaker, TOPIC);
    test_clock_advance(SECOND_NS);
}

static void finish(uint64_t token, ackline_outcome outcome)
{
    uint32_t before = confirmation_count();
    settle_as(token, outcome);
    await_confirmations(before + 1);
}

Test(circuit, it_opens_on_the_first_failure_and_closes_on_an_acked_probe)
{
    open_memory();
    REQUIRE_CIRCUIT(CLOSED);
    ASSERT_OK(send_to(NULL, "fail", 0));
    flush();
    REQUIRE_EQ(ackline_breaker_open_ns(breaker, TOPIC), SECOND_NS);
    test_clock_advance(SECOND_NS - 1);
    REQUIRE_CIRCUIT(OPEN);
    test_clock_advance(1);
    REQUIRE_CIRCUIT(HALF_OPEN);
    REQUIRE(ackline_breaker_open_ns(breaker, TOPIC) == 0 && stats().topics_not_closed == 1);
    ASSERT_OK(send_token(1));
    flush();
    REQUIRE_CIRCUIT(CLOSED);
    REQUIRE(ackline_breaker_trips(breaker, TOPIC) == 1 && stats().topics_not_closed == 0);
}

Test(circuit, each_failed_probe_doubles_the_cooldown_up_to_thirty_seconds)
{
    static const uint64_t seconds[] = {1, 2, 4, 8, 16, 30, 30};
    open_memory();
    for (uint32_t i = 0; i < 100; i++) {
        ASSERT_OK(send_to(NULL, "fail", i));
        flush();
        REQUIRE_EQ(ackline_breaker_open_ns(breaker, TOPIC), seconds[i < 6 ? i : 6] * SECOND_NS);
        test_clock_advance(30 * SECOND_NS);
    }
}

Test(circuit, on_the_real_clock_it_is_half_open_no_sooner_and_no_later_than_the_cooldown_ends)
{
    engine_options.now_ns = NULL;
    producer_options.breaker_cooldown_ns = 5 * BRIEF_NS;
    open_memory();
    const uint64_t earliest_ns = real_clock_now() + 5 * BRIEF_NS;
    ackline_breaker_trip(breaker, TOPIC);
    const uint64_t latest_ns = real_clock_now() + 5 * BRIEF_NS;

    uint64_t asked_ns;
    AWAIT((asked_ns = real_clock_now(),
           ackline_breaker_state(breaker, TOPIC) != ACKLINE_CIRCUIT_OPEN) ||
          asked_ns >= latest_ns);
    REQUIRE(real_clock_now() >= earliest_ns);
    REQUIRE_CIRCUIT(HALF_OPEN);
}

Test(circuit, the_longest_cooldown_does_not_wrap_around)
{
    producer_options.breaker_cooldown_ns = ACKLINE_FOREVER;
    open_memory();
    ackline_breaker_trip(breaker, TOPIC);
    test_clock_advance(1000 * GUARD_NS);
    REQUIRE_CIRCUIT(OPEN);
}

Test(circuit, direct_sends_pass_an_open_circuit_and_their_acks_do_not_close_it)
{
    open_manual();
    ackline_breaker_trip(breaker, TOPIC);
    send_run(0, 2);
    finish(0, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(OPEN);
    test_clock_advance(SECOND_NS);
    finish(1, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(HALF_OPEN);
}

Test(circuit, a_late_result_from_before_the_trip_decides_nothing)
{
    open_manual();
    send_run(0, 2);
    make_half_open();
    REQUIRE_CIRCUIT(HALF_OPEN);
    finish(0, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(HALF_OPEN);
    finish(1, ACKLINE_FAILED);
    REQUIRE_CIRCUIT(HALF_OPEN);
    REQUIRE_EQ(ackline_breaker_trips(breaker, TOPIC), 2);
}

Test(circuit, the_first_probe_to_finish_decides_and_a_stale_one_cannot_close_a_later_period)
{
    open_manual();
    make_half_open();
    send_run(0, 3);
    finish(2, ACKLINE_FAILED);
    finish(1, ACKLINE_ACKED);
    REQUIRE_EQ(ackline_breaker_open_ns(breaker, TOPIC), 2 * SECOND_NS);
    test_clock_advance(2 * SECOND_NS);
    REQUIRE_CIRCUIT(HALF_OPEN);
    finish(0, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(HALF_OPEN);
}

Test(circuit, a_probe_from_before_an_eviction_cannot_close_the_new_entry)
{
    producer_options.breaker_max_topics = 1;
    open_manual();
    make_half_open();
    ASSERT_OK(send_token(0));
    ackline_breaker_trip(breaker, ackline_text("other"));
    make_half_open();
    REQUIRE_CIRCUIT(HALF_OPEN);
    finish(0, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(HALF_OPEN);
}

static latch admitted;

static void try_to_probe(uint32_t index, void *user)
{
    (void)index, (void)user;
    ackline_status status = send_token(0);
    if (status == ACKLINE_OK)
        latch_arrive(&admitted);
    else
        REQUIRE_EQ(status, ACKLINE_TRIPPED);
}

Test(circuit, a_fail_fast_producer_refuses_while_open_and_admits_one_probe_of_many)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    open_manual();
    ackline_breaker_trip(breaker, TOPIC);
    ASSERT_STATUS(send_token(0), ACKLINE_TRIPPED);
    test_clock_advance(SECOND_NS);
    run_together(8, try_to_probe, NULL);
    REQUIRE(latch_count(&admitted) == 1 && stats().refused_tripped == 8);
    finish(0, ACKLINE_ACKED);
    REQUIRE_CIRCUIT(CLOSED);
}

Test(circuit, a_probe_that_finds_the_ring_full_or_expires_frees_its_turn)
{
    producer_options.flags = ACKLINE_PRODUCER_FAIL_FAST;
    producer_options.ring_bytes = 4096;
    open_memory();
    stall_pump(0);
    ackline_message probe = numbered(1000);
    probe.topic = ackline_text("expires");
    probe.timeout_ns = 1;
    ackline_breaker_trip(breaker, probe.topic);
    test_clock_advance(SECOND_NS);
    ASSERT_OK(ackline_send(producer, &probe));
    fill_ring(1);
    make_half_open();
    ASSERT_STATUS(send_token(1001), ACKLINE_FULL);
    ASSERT_STATUS(send_token(1001), ACKLINE_FULL);

    gate_open(&pump_gate);
    flush();
    REQUIRE_OUTCOME(1000, FAILED, EXPIRED);
    REQUIRE_EQ(ackline_breaker_state(breaker, probe.topic), ACKLINE_CIRCUIT_HALF_OPEN);
    ASSERT_OK(send_to("expires", "body", 1002));
    ASSERT_OK(send_token(1001));
    flush();
    REQUIRE_EQ(stats().topics_not_closed, 0);
}

static char changes[16];

static void note_change(ackline_producer *self, ackline_bytes topic, ackline_circuit state,
                        void *user)
{
    (void)user;
    REQUIRE(self == producer && bytes_are(topic, "default"));
    REQUIRE_EQ(ackline_breaker_state(breaker, topic), state);
    changes[strlen(changes)] = "COH"[state];
}

Test(circuit, on_circuit_hears_each_change_once)
{
    engine_options.on_circuit = note_change;
    open_memory();
    ackline_breaker_reset(breaker, TOPIC);
    ackline_breaker_trip(breaker, TOPIC);
    make_half_open();
    REQUIRE_CIRCUIT(HALF_OPEN);
    REQUIRE_CIRCUIT(HALF_OPEN);
    ackline_breaker_trip(breaker, TOPIC);
    test_clock_advance(2 * SECOND_NS);
    ASSERT_OK(send_token(0));
    flush();
    ackline_breaker_trip(breaker, TOPIC);
    ackline_breaker_reset(breaker, TOPIC);
    ackline_breaker_reset(breaker, TOPIC);
    cr_expect_str_eq(changes, "OHOHCOC");
}

Test(circuit, each_producer_has_its_own)
{
    open_memory();
    ackline_breaker_trip(breaker, TOPIC);
    open_memory();
    REQUIRE_CIRCUIT(CLOSED);
}

/* Valid until the thread's next call. */
static ackline_bytes topic_number(uint32_t number)
{
    static _Thread_local char name[32];
    snprintf(name, sizeof name, "reply.%u", number);
    return ackline_text(name);
}

static bool count_topic(const ackline_tripped_topic *topic, void *user)
{
    REQUIRE(topic->trips > 0 && topic->topic.size > 0);
    ++*(uint32_t *)user;
    return true;
}

static uint32_t topics_in_table(void)
{
    uint32_t count = 0;
    REQUIRE_EQ(ackline_breaker_list(breaker, count_topic, &count), ACKLINE_OK);
    return count;
}

Test(breaker_table, an_empty_or_over_long_topic_is_ignored)
{
    open_memory();
    static const char name[256] = "long";
    const ackline_bytes ignored[] = {{NULL, 0}, {"", 0}, {name, sizeof name}};
    ackline_breaker_trip(breaker, TOPIC);
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        ackline_breaker_trip(breaker, ignored[i]);
        REQUIRE_EQ(ackline_breaker_state(breaker, ignored[i]), ACKLINE_CIRCUIT_CLOSED);
        ackline_breaker_reset(breaker, ignored[i]);
    }
    REQUIRE(topics_in_table() == 1 && stats().trips == 1);
}

static bool reset_and_stop(const ackline_tripped_topic *topic, void *user)
{
    REQUIRE(topic->state == ACKLINE_CIRCUIT_OPEN && topic->open_ns == SECOND_NS - 5);
    REQUIRE(topic->struct_size == sizeof *topic && topic->trips == 1);
    ackline_breaker_reset(breaker, topic->topic);
    ackline_breaker_trip(breaker, ackline_text(user));
    return false;
}

Test(breaker_table, a_visitor_may_change_the_table_and_stop_the_listing)
{
    open_memory();
    for (uint32_t i = 0; i < 3; i++)
        ackline_breaker_trip(breaker, topic_number(i));
    test_clock_advance(5);
    ASSERT_OK(ackline_breaker_list(breaker, reset_and_stop, "new"));
    REQUIRE(topics_in_table() == 4 && stats().topics_not_closed == 3 && stats().trips == 4);
}

Test(breaker_table, a_full_table_evicts_closed_entries_first_and_then_the_longest_quiet)
{
    producer_options.breaker_max_topics = 4;
    open_memory();
    for (uint32_t i = 0; i < 5; i++) {
        test_clock_advance(1);
        ackline_breaker_trip(breaker, topic_number(i % 4));
    }
    ackline_breaker_reset(breaker, topic_number(3));

    ackline_breaker_trip(breaker, topic_number(4));
    REQUIRE_EQ(ackline_breaker_trips(breaker, topic_number(3)), 0);
    REQUIRE_EQ(ackline_breaker_trips(breaker, topic_number(1)), 1);
    ackline_breaker_trip(breaker, topic_number(5));
    REQUIRE_EQ(ackline_breaker_trips(breaker, topic_number(1)), 0);
    REQUIRE_EQ(ackline_breaker_trips(breaker, topic_number(0)), 2);
    REQUIRE(stats().topics_not_closed == 4 && stats().trips == 7);
}

Test(breaker_table, a_new_trip_always_finds_a_place_among_at_most_65536)
{
    open_memory();
    for (uint32_t i = 0; i < 70000; i++) {
        ackline_breaker_trip(breaker, topic_number(i));
        REQUIRE_EQ(ackline_breaker_state(breaker, topic_number(i)), ACKLINE_CIRCUIT_OPEN);
    }
    uint32_t topics = topics_in_table();
    REQUIRE(topics > 32768 && topics <= 65536);
    REQUIRE(stats().topics_not_closed == topics && stats().trips == 70000);
}

Test(breaker_table, evicted_entries_are_freed_as_it_goes)
{
    producer_options.breaker_max_topics = 8;
    open_memory();
    for (uint32_t i = 0; i < 10000; i++) {
        ackline_breaker_trip(breaker, topic_number(i));
        REQUIRE(allocations.live < 2000);
    }
}

static latch in_step;

static void trip_each_in_step(uint32_t index, void *user)
{
    (void)index, (void)user;
    for (uint32_t i = 0; i < 200; i++) {
        latch_meet(&in_step, 4);
        ackline_breaker_trip(breaker, topic_number(i));
    }
}

Test(breaker_table, racing_first_trips_make_one_entry_and_are_all_counted)
{
    open_memory();
    run_together(4, trip_each_in_step, NULL);
    REQUIRE(topics_in_table() == 200 && stats().topics_not_closed == 200);
    for (uint32_t i = 0; i < 200; i++)
        REQUIRE_EQ(ackline_breaker_trips(breaker, topic_number(i)), 4);
}

enum {
    STORM = 10000
};

static void trip_one_topic(uint32_t index, void *user)
{
    (void)index, (void)user;
    for (uint32_t i = 0; i < STORM; i++)
        ackline_breaker_trip(breaker, TOPIC);
}

Test(breaker_table, every_trip_of_a_storm_is_counted)
{
    open_memory();
    run_together(4, trip_one_topic, NULL);
    REQUIRE_EQ(ackline_breaker_trips(breaker, TOPIC), 4 * STORM);
    REQUIRE_EQ(stats().trips, 4 * STORM);
}

static latch storms_over;
static _Atomic uint32_t evictions;

static void storm_or_evict(uint32_t index, void *user)
{
    if (index > 0) {
        for (int i = 0; i < 4; i++)
            trip_one_topic(index, user);
        latch_arrive(&storms_over);
        return;
    }
    for (bool is_over = false; !is_over; evictions++) {
        AWAIT((is_over = latch_count(&storms_over) == 3) ||
              ackline_breaker_trips(breaker, TOPIC) > STORM / 2);
        ackline_breaker_trip(breaker, ackline_text("other"));
    }
}

Test(breaker_table, no_trip_of_a_storm_is_lost_when_its_topic_is_evicted)
{
    producer_options.breaker_max_topics = 1;
    open_memory();
    run_together(4, storm_or_evict, NULL);
    REQUIRE_EQ(stats().trips, 12 * STORM + evictions);
}

static void churn(uint32_t index, void *user)
{
    (void)user;
    for (uint32_t i = 0; i < 1500; i++) {
        const ackline_bytes topic = topic_number(i * (2 * index + 1) % 32);
        if (index < 2) {
            ackline_breaker_trip(breaker, topic);
            continue;
        }
        const ackline_message message = ACKLINE_MESSAGE(.topic = topic);
        REQUIRE_EQ(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_OK);
        test_clock_advance(SECOND_NS / 4);
        ackline_breaker_reset(breaker, topic_number(i % 32));
        REQUIRE(topics_in_table() <= 8);
    }
}

Test(breaker_table, the_counts_stay_true_while_evictions_race_probes_resets_and_listings)
{
    producer_options.breaker_max_topics = 8;
    open_memory();
    run_together(4, churn, NULL);
    flush();
    REQUIRE_EQ(stats().trips, 3000);
    for (uint32_t i = 0; i < 32; i++)
        ackline_breaker_reset(breaker, topic_number(i));
    REQUIRE_EQ(stats().topics_not_closed, 0);
}

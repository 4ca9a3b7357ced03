/* Faults that outboxes are prone to: starvation, lost rows, lost leases, clocks and crashes. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "stage.h"

OUTBOX_SUITE(scenarios);

/* More than one fetch takes, and more than the default window. */
#define CROWD 2500

Test(scenarios, a_crowd_of_dead_topic_rows_neither_starves_a_healthy_one_nor_is_hammered)
{
    SERVE();
    schedule_many("d", CROWD, CROWD, "dead", NULL);
    schedule("healthy", "k");
    SERVE(.producer = scripted_producer());
    AWAIT(!row_of("healthy").exists && !STATS.in_flight);

    const uint32_t before = call_count();
    cr_assert_lt(before, CROWD);
    test_clock_advance(SECOND_NS / 2); /* past the first retry delay, inside the cooldown */
    AWAIT(rows_in(ACKLINE_ROWS(ACKLINE_ROW_TRIPPED)) == CROWD);
    cr_assert_eq(call_count(), before);
    cr_assert_eq(row_of("d2499").attempts, 0);

    test_clock_advance(SECOND_NS);
    AWAIT(call_count() > before && !STATS.in_flight);
    await_sweeps();
    cr_assert_eq(call_count(), before + 1, "one probe for each cooldown");

    is_mended = true;
    test_clock_advance(2 * SECOND_NS);
    drain();
    cr_assert_eq(rows_in(0), 0);
    cr_assert_eq(call_count(), before + 1 + CROWD);
}

Test(scenarios, a_crowd_of_undecodable_rows_does_not_starve_a_healthy_one)
{
    SERVE();
    schedule_many("u", CROWD, CROWD, "orders", "unknown");
    schedule("healthy", "k");
    SERVE(.handler = scripted_handler);
    drain();
    await_sweeps();

    ASSERT_CALLS("healthy ");
    cr_assert_eq(STATS.holds, CROWD);
    cr_assert_eq(logs_with(ACKLINE_LOG_WARNING, "is held"), 1);
}

Test(scenarios, a_crowd_behind_one_slow_key_does_not_starve_another)
{
    SERVE();
    schedule_many("slow", CROWD, 1, "orders", NULL);
    schedule("healthy", "k");
    SERVE(.handler = scripted_handler);
    gate_await_reached(&slow_gate, 1);
    AWAIT(!row_of("healthy").exists);
    cr_assert_eq(call_count(), 2);

    gate_open(&slow_gate);
    AWAIT(call_count() > 5);
    ASSERT_CONTAINS(calls(), "slow1 slow2 slow3 slow4 ");
}

Test(scenarios, a_blocked_destination_does_not_starve_another)
{
    static const char *const slow_topic[] = {"slow"}, *const orders[] = {"orders"};

    outbox = NEW_OUTBOX();
    ADD(outbox, .id = "blocked", .handler = scripted_handler, .topics = slow_topic,
        .topic_count = 1);
    ADD(outbox, .handler = scripted_handler, .topics = orders, .topic_count = 1);
    schedule_many("slow", 20, 0, "slow", NULL);
    gate_await_reached(&slow_gate, 4);
    schedule("healthy", NULL);
    AWAIT(!row_of("healthy").exists);
    cr_assert_eq(call_count(), 5);
}

Test(scenarios, a_lower_sequence_that_commits_after_a_sweep_is_still_delivered)
{
    SERVE(.handler = scripted_handler);
    faults.uncommitted_id = "fourth";
    schedule("fourth", "k");
    schedule("fifth", "k");
    AWAIT(STATS.attempts_completed == 1);
    faults.uncommitted_id = NULL;
    drain();
    ASSERT_CALLS("fifth fourth ");
}

Test(scenarios, a_row_inserted_between_the_read_and_the_clean_up_is_not_removed_with_it)
{
    static gate at_write;

    SERVE(.producer = scripted_producer());
    faults.results_gate = &at_write;
    schedule("read", NULL);
    gate_await_reached(&at_write, 1);
    faults.refuses_fetches = true;
    schedule("inserted", NULL);
    gate_open(&at_write);
    AWAIT(STATS.attempts_completed == 1);
    cr_assert_not(row_of("read").exists);
    cr_assert(row_of("inserted").exists);

    faults.refuses_fetches = false;
    drain();
    ASSERT_CALLS("read inserted ");
}

typedef struct lease_survey {
    uint64_t renewed_at;
    uint32_t renewed;
} lease_survey;

static void survey_owner(const ackline_owner *owner, void *user)
{
    lease_survey *survey = user;
    survey->renewed += owner->expires_unix_ns == survey->renewed_at + LEASE_NS;
}

static uint32_t leases_renewed_now(void)
{
    lease_survey survey = {.renewed_at = stage_unix_ns(NULL)};
    REQUIRE(ackline_outbox_list_owners(outbox, survey_owner, &survey) == ACKLINE_OK);
    return survey.renewed;
}

/* The upper half is what a lone owner hands over first. */
static const char *key_in_upper_half(void)
{
    static char key[8];
    for (unsigned i = 0;; i++) {
        snprintf(key, sizeof key, "k%u", i % 1000);
        if (ackline_store_partition(ackline_text(key), ackline_text(NULL)) >= 128)
            return key;
    }
}

Test(scenarios, a_handler_blocked_past_the_lease_time_keeps_its_key_from_a_second_instance)
{
    SERVE(.handler = scripted_handler);
    schedule("slow", key_in_upper_half());
    schedule("later", key_in_upper_half());
    gate_await_reached(&slow_gate, 1);

    ackline_outbox *second = NEW_OUTBOX();
    ADD(second, .handler = scripted_handler);
    ASSERT_OK(ackline_outbox_start(second));
    AWAIT(stats_of(second).partitions == 127);
    for (int step = 0; step < 4; step++) {
        test_clock_advance(LEASE_NS / 2);
        AWAIT(leases_renewed_now() == ACKLINE_OUTBOX_PARTITIONS);
    }
    cr_assert_eq(STATS.partitions, 129);
    ASSERT_CALLS("slow ");

    gate_open(&slow_gate);
    AWAIT(stats_of(second).attempts_completed == 1);
    ASSERT_CALLS("slow later ");
    cr_assert_eq(STATS.partitions, 128);

    ackline_outbox_destroy(second);
    AWAIT(STATS.partitions == ACKLINE_OUTBOX_PARTITIONS);
}

Test(scenarios, an_instance_that_has_lost_its_lease_makes_no_more_calls_and_its_write_is_fenced)
{
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS];

    SERVE();
    schedule("slow", "a");
    schedule("queued", "b");
    SERVE(.handler = scripted_handler, .threads = 1);
    gate_await_reached(&slow_gate, 1);

    /* A rival whose clock is far ahead finds every lease expired. */
    ackline_lease rival = {.struct_size = sizeof rival,
                           .destination = "main",
                           .instance = "rival",
                           .clock_unix_ns = stage_unix_ns(NULL) + 2 * LEASE_NS,
                           .duration_ns = LEASE_NS,
                           .epochs = epochs};
    AWAIT(real_store->lease(&rival, real_store->state) == ACKLINE_OK && STATS.partitions == 0);
    gate_open(&slow_gate);
    AWAIT(STATS.attempts_error == 1 && !STATS.in_flight);

    ASSERT_CALLS("slow ");
    ASSERT_ATTEMPTS("slow", "1 ERROR(primary ok) ");
    cr_assert_eq(rows_in(ACKLINE_ROWS(ACKLINE_ROW_READY)), 2);
}

Test(scenarios, a_call_left_over_from_a_lost_lease_strands_none_of_its_key)
{
    const ackline_bytes key = ackline_text(key_in_upper_half());

    SERVE(.handler = scripted_handler);
    schedule("slow", key_in_upper_half());
    gate_await_reached(&slow_gate, 1);

    /* A rival takes every partition, finishes the record, and leaves. */
    uint64_t epochs[ACKLINE_OUTBOX_PARTITIONS];
    ackline_lease rival = {.struct_size = sizeof rival,
                           .destination = "main",
                           .instance = "rival",
                           .clock_unix_ns = stage_unix_ns(NULL) + 2 * LEASE_NS,
                           .duration_ns = LEASE_NS,
                           .epochs = epochs};
    AWAIT(real_store->lease(&rival, real_store->state) == ACKLINE_OK && STATS.partitions == 0);
    const ackline_fence fence = {
        .struct_size = sizeof fence, .destination = "main", .epochs = epochs};
    const ackline_row_update done = {.struct_size = sizeof done,
                                     .state = ACKLINE_ROW_COMPLETED,
                                     .sequence = row_of("slow").sequence,
                                     .key = key,
                                     .partition = ackline_store_partition(key, key)};
    const ackline_row_update *updates[] = {&done};
    bool is_applied = false;
    ASSERT_OK(real_store->write(&fence, updates, 1, &is_applied, real_store->state));
    cr_assert(is_applied);
    for (char id[] = "a"; id[0] <= 't'; id[0]++)
        schedule(id, key_in_upper_half());
    rival.duration_ns = 0;
    ASSERT_OK(real_store->lease(&rival, real_store->state));
    AWAIT(STATS.partitions == ACKLINE_OUTBOX_PARTITIONS);
    await_sweeps();

    gate_open(&slow_gate);
    drain();
    ASSERT_CALLS("slow a b c d e f g h i j k l m n o p q r s t ");
}

Test(scenarios, a_drain_after_a_crash_waits_for_the_dead_instances_leases)
{
    SERVE(.handler = scripted_handler);
    drain();
    faults.is_cut_off = true;
    SERVE();
    faults.is_cut_off = false;
    schedule("left", NULL);
    SERVE(.handler = scripted_handler);
    ASSERT_STATUS(ackline_outbox_drain(outbox, 100 * MILLISECOND_NS), ACKLINE_TIMEOUT);
    ASSERT_CALLS("");

    test_clock_advance(LEASE_NS);
    drain();
    ASSERT_CALLS("left ");
}

Test(scenarios, a_run_without_a_destination_uses_no_attempts_and_keeps_the_order)
{
    SERVE();
    schedule_many("m", 12, 1, "orders", NULL);
    SERVE(.id = "another", .handler = scripted_handler);
    AWAIT(!rows_in(ACKLINE_ROWS(ACKLINE_ROW_READY)));
    SERVE(.handler = scripted_handler);
    drain();

    ASSERT_CALLS("m0 m1 m2 m3 m4 m5 m6 m7 m8 m9 m10 m11 ");
    ASSERT_ATTEMPTS("m0", "1 COMPATIBILITY_DEFERRED() 1 COMPLETED(primary ok) ");
}

Test(scenarios, a_due_time_holds_to_the_millisecond_in_any_time_zone)
{
    const ackline_message message = message_of("due", NULL, "orders");
    const ackline_schedule_options options =
        ACKLINE_SCHEDULE_OPTIONS(.not_before_unix_ns = stage_unix_ns(NULL) + 60 * SECOND_NS);

    setenv("TZ", "NPT-5:45", 1);
    tzset();
    SERVE(.handler = scripted_handler);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &options, NULL));
    test_clock_advance(60 * SECOND_NS - MILLISECOND_NS);
    await_sweeps();
    drain();
    ASSERT_CALLS("");

    test_clock_advance(2 * MILLISECOND_NS);
    drain();
    ASSERT_CALLS("due ");
}

Test(scenarios, close_waits_for_a_held_mark_dispatched_write)
{
    static gate at_write;

    SERVE(.producer = scripted_producer());
    faults.results_gate = &at_write;
    schedule("sent", NULL);
    gate_await_reached(&at_write, 1);
    cr_assert_eq(confirmation_count(), 1, "the confirmation comes before the write");
    ASSERT_STATUS(ackline_outbox_close(outbox, BRIEF_NS), ACKLINE_TIMEOUT);
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    cr_assert(row_of("sent").exists);

    gate_open(&at_write);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_not(row_of("sent").exists);
    cr_assert_eq(leases_renewed_now(), 0);
}

Test(scenarios, close_leaves_records_that_had_not_begun_free_of_suspicion)
{
    SERVE();
    schedule("slow", NULL);
    schedule("queued", NULL);
    SERVE(.handler = scripted_handler, .threads = 1);
    gate_await_reached(&slow_gate, 1);
    cr_assert_neq(row_of("queued").claim, 0);
    ASSERT_STATUS(ackline_outbox_close(outbox, 0), ACKLINE_TIMEOUT);
    gate_open(&slow_gate);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));

    ASSERT_CALLS("slow ");
    cr_assert_not(row_of("slow").exists);
    cr_assert_eq(row_of("queued").claim, 0);
    cr_assert_eq(row_of("queued").state, ACKLINE_ROW_READY);
}

/* To the store, a process that is cut off looks like one that has died. */
static ackline_verdict die_on_poison(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                     void *user)
{
    (void)reason, (void)user;
    if (bytes_are(record->message->id, "poison")) {
        note_call("", record->message->id);
        faults.is_cut_off = true;
    }
    return ACKLINE_HANDLED;
}

Test(scenarios, a_record_that_keeps_killing_the_process_fails_and_its_batch_does_not)
{
    SERVE();
    schedule("poison", "p");
    schedule_many("innocent", 5, 5, "orders", NULL);
    for (uint32_t lives = 0; lives < 4; lives++) {
        SERVE(.handler = die_on_poison, .threads = 1);
        AWAIT(faults.is_cut_off);
        ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
        cr_assert_eq(row_of("poison").crashes, lives ? lives - 1 : 0);
        faults.is_cut_off = false;
        test_clock_advance(LEASE_NS);
    }
    SERVE(.handler = die_on_poison);
    drain();

    ASSERT_CALLS("poison poison poison poison ");
    cr_assert_eq(row_of("poison").state, ACKLINE_ROW_FAILED);
    ASSERT_CONTAINS(row_of("poison").reason, "ended 3 times");
    cr_assert_eq(rows_in(0), 1);
    cr_assert_eq(STATS.attempts_completed, 5);
}

Test(scenarios, a_suspect_stays_one_when_it_is_deferred_between_crashes)
{
    SERVE();
    schedule("poison", "p");
    for (uint32_t lives = 0; lives < 2; lives++) {
        SERVE(.handler = die_on_poison);
        AWAIT(faults.is_cut_off);
        ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
        faults.is_cut_off = false;
        test_clock_advance(LEASE_NS);
        SERVE(.id = "another", .handler = scripted_handler);
        AWAIT_STATE("poison", ACKLINE_ROW_HELD);
    }
    cr_assert_eq(row_of("poison").crashes, 1);
}

enum {
    KEYS = 40,
    RECORDS = 1200
};
static _Atomic uint32_t next_of_key[KEYS];
static _Atomic bool key_is_busy[KEYS];

static ackline_verdict check_order(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                   void *user)
{
    char id[16] = "";

    (void)reason, (void)user;
    memcpy(id, record->message->id.data, record->message->id.size);
    const uint32_t number = (uint32_t)strtoul(id + 1, NULL, 10), key = number % KEYS;
    REQUIRE(!atomic_exchange(&key_is_busy[key], true));
    REQUIRE(next_of_key[key] == number / KEYS);
    const bool fails = number % 37 == 0 && record->attempt == 1;
    next_of_key[key] += !fails;
    key_is_busy[key] = false;
    return fails ? ACKLINE_RETRY : ACKLINE_HANDLED;
}

Test(scenarios, keys_keep_their_order_through_retries_while_instances_come_and_go)
{
    SERVE(.handler = check_order, .window = 64, .retry_delay_ns = MILLISECOND_NS);
    schedule_many("m", RECORDS, KEYS, "orders", NULL);

    ackline_outbox *other = NULL;
    for (uint32_t round = 0; rows_in(0); round++) {
        if (round % 16 == 0) {
            ackline_outbox_destroy(other);
            other = NEW_OUTBOX();
            ADD(other, .handler = check_order, .retry_delay_ns = MILLISECOND_NS);
            ASSERT_OK(ackline_outbox_start(other));
        }
        test_clock_advance(MILLISECOND_NS);
        ackline_outbox_drain(outbox, 5 * MILLISECOND_NS);
        cr_assert_lt(round, GUARD_NS / (5 * MILLISECOND_NS));
    }
    ackline_outbox_destroy(other);
    for (size_t key = 0; key < KEYS; key++)
        cr_assert_eq(next_of_key[key], RECORDS / KEYS);
}

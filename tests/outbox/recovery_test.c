/* The outbox goes on after a clock is set back or a suspect hangs, and removes only what
 * it should. */
#include "faulty_store.h"

OUTBOX_SUITE(recovery);

#define HOUR_NS (3600 * SECOND_NS)

static void count_owner(const ackline_owner *owner, void *user)
{
    *(uint32_t *)user += owner->expires_unix_ns <= stage_unix_ns(NULL) + LEASE_NS;
}

static uint32_t leases_that_end_in_time(void)
{
    uint32_t count = 0;
    REQUIRE(ackline_outbox_list_owners(outbox, count_owner, &count) == ACKLINE_OK);
    return count;
}

Test(recovery, after_a_crash_and_a_clock_set_back_delivery_resumes_in_one_lease_time)
{
    SERVE(.handler = scripted_handler);
    schedule("flaky", NULL);
    AWAIT_STATE("flaky", ACKLINE_ROW_WAITING);
    faults.is_cut_off = true;
    SERVE();
    faults.is_cut_off = false;
    wall_clock_set_back_ns = 5 * HOUR_NS;
    schedule("left", NULL);
    SERVE(.handler = scripted_handler, .threads = 1);
    AWAIT(leases_that_end_in_time() == ACKLINE_OUTBOX_PARTITIONS);
    ASSERT_CALLS("flaky ");

    test_clock_advance(LEASE_NS);
    drain();
    cr_assert_eq(call_count(), 3);
    cr_assert_eq(rows_in(0), 0);
}

Test(recovery, a_running_relay_retries_after_the_clock_is_set_back_but_keeps_not_before_times)
{
    const ackline_message later = message_of("later", NULL, "orders");
    const ackline_schedule_options options =
        ACKLINE_SCHEDULE_OPTIONS(.not_before_unix_ns = stage_unix_ns(NULL) + HOUR_NS);

    SERVE(.handler = scripted_handler);
    ASSERT_OK(ackline_outbox_schedule(outbox, &later, &options, NULL));
    schedule("flaky", NULL);
    AWAIT_STATE("flaky", ACKLINE_ROW_WAITING);
    wall_clock_set_back_ns = HOUR_NS;
    drain();
    ASSERT_CALLS("flaky flaky ");
}

/* Leaves the row as a process does that dies in its handler. */
static void insert_suspect(const char *destination, const char *id)
{
    const ackline_fence unowned = {sizeof unowned, .destination = destination};
    bool applied = false;

    insert_row((ackline_row){.destination = destination, .id = ackline_text(id)});
    const ackline_row_update update = {
        sizeof update, .sequence = row_of(id).sequence, .claim = 1,
        .partition = ackline_store_partition((ackline_bytes){0}, ackline_text(id))};
    ASSERT_OK(real_store->write(&unowned, &(const ackline_row_update *){&update}, 1, &applied,
                                real_store->state));
    cr_assert(applied);
}

Test(recovery, a_suspect_that_hangs_keeps_another_destinations_waiting_for_only_a_second)
{
    insert_suspect("one", "slow1");
    insert_suspect("two", "slow2");
    outbox = NEW_OUTBOX();
    ADD(outbox, .id = "one", .handler = scripted_handler);
    ADD(outbox, .id = "two", .handler = scripted_handler);
    ASSERT_OK(ackline_outbox_start(outbox));
    gate_await_reached(&slow_gate, 1);
    AWAIT(STATS.in_flight == 2);
    cr_assert_eq(call_count(), 1);
    test_clock_advance(SECOND_NS);
    gate_await_reached(&slow_gate, 2);
    gate_open(&slow_gate);
    drain();
    cr_assert_eq(rows_in(0), 0);
}

static uint64_t discard_held(ackline_row_filter filter)
{
    uint64_t changed;
    filter.struct_size = sizeof filter;
    filter.states = ACKLINE_ROWS(ACKLINE_ROW_HELD);
    ASSERT_OK(ackline_outbox_discard(outbox, &filter, &changed));
    return changed;
}

Test(recovery, held_rows_that_only_lack_a_relay_are_discarded_only_with_their_destination_named)
{
    insert_row((ackline_row){.destination = "down", .id = ackline_text("healthy")});
    SERVE(.handler = scripted_handler);
    schedule_many("undecodable", 40, 0, "orders", "unknown");
    insert_row((ackline_row){.destination = "down", .id = ackline_text("undecodable39")});
    AWAIT(rows_in(ACKLINE_ROWS(ACKLINE_ROW_HELD)) == 42);

    cr_assert_eq(discard_held((ackline_row_filter){.id = ackline_text("healthy")}), 0);
    cr_assert_not_null(warning_with("only lack a relay were kept (1)"));
    cr_assert_eq(discard_held((ackline_row_filter){.limit = 2}), 2);
    cr_assert_eq(discard_held((ackline_row_filter){0}), 38);
    cr_assert_eq(rows_in(0), 2);
    cr_assert_eq(discard_held((ackline_row_filter){.destination = "down"}), 2);
}

Test(recovery, a_relay_purges_only_its_own_destinations_history)
{
    outbox = NEW_OUTBOX(.keep_completed_ns = 24 * HOUR_NS);
    ADD(outbox, .id = "audit", .handler = scripted_handler);
    schedule("theirs", NULL);
    drain();
    ackline_outbox_destroy(outbox);

    outbox = NEW_OUTBOX(.keep_completed_ns = SECOND_NS);
    ADD(outbox, .id = "audit");
    ADD(outbox, .handler = scripted_handler);
    insert_row((ackline_row){.id = ackline_text("ours")});
    drain();
    test_clock_advance(SECOND_NS);
    AWAIT(!row_of("ours").exists);
    cr_assert_eq(row_of("theirs").state, ACKLINE_ROW_COMPLETED);
}

Test(recovery, a_store_without_the_methods_after_destroy_still_delivers_and_purges)
{
    const ackline_outbox_options options =
        ACKLINE_OUTBOX_OPTIONS(.keep_completed_ns = SECOND_NS, .now_unix_ns = stage_unix_ns,
                               .poll_interval_ns = 10 * MILLISECOND_NS);
    ackline_store older = faulty_store();

    older.struct_size = offsetof(ackline_store, interrupt);
    ASSERT_OK(ackline_outbox_create(engine, &older, &options, &outbox));
    ADD(outbox, .handler = scripted_handler);
    schedule("kept", "k");
    drain();
    ASSERT_CALLS("kept ");
    test_clock_advance(SECOND_NS);
    AWAIT(!row_of("kept").exists);
}

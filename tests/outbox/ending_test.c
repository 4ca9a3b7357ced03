/* Draining, closing and destroying, in the right order and in the wrong one. */
#include <ackline/memory.h>
#include <ackline/metrics.h>

#include "stage.h"

OUTBOX_SUITE(ending);

Test(ending, what_an_outbox_uses_cannot_be_destroyed_before_it)
{
    ackline_producer *producer = scripted_producer(), *dead_letters = scripted_producer();

    ASSERT_OK(ackline_outbox_create(engine, real_store, NULL, &outbox));
    ADD(outbox, .producer = producer, .dead_letter_producer = dead_letters,
        .dead_letter_topic = "letters");
    ackline_producer_destroy(producer);
    ackline_producer_destroy(dead_letters);
    ackline_producer_destroy(scripted_producer());
    ackline_store_destroy(real_store);
    ackline_engine_destroy(engine);
    cr_assert_eq(logs_with(ACKLINE_LOG_ERROR, "ackline_producer_destroy did nothing"), 2);
    cr_assert_eq(logs_with(ACKLINE_LOG_ERROR, "ackline_store_destroy did nothing"), 1);
    cr_assert_eq(logs_with(ACKLINE_LOG_ERROR, "ackline_engine_destroy did nothing"), 1);

    schedule("after", NULL);
    drain();
    ASSERT_CALLS("after ");
}

Test(ending, a_destination_whose_producer_was_closed_says_so_and_keeps_its_records)
{
    ackline_producer *producer = scripted_producer();

    SERVE(.producer = producer);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    schedule("kept", NULL);
    ASSERT_STATUS(ackline_outbox_drain(outbox, GUARD_NS), ACKLINE_CLOSED);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(logs_with(ACKLINE_LOG_ERROR, "\"main\" is no longer served"), 1);
    cr_assert_eq(row_of("kept").state, ACKLINE_ROW_READY);
}

Test(ending, a_stalled_store_holds_no_slot_from_direct_sends_flush_or_close)
{
    static gate at_write;
    const ackline_producer_options one_slot = ACKLINE_PRODUCER_OPTIONS(.max_in_flight = 1);
    const ackline_message direct = message_of("direct", NULL, "orders");
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, &one_slot, NULL, &producer));
    outbox = NEW_OUTBOX();
    ADD(outbox, .producer = producer);
    faults.results_gate = &at_write;
    schedule_many("record", 50, 0, "orders", NULL);
    gate_await_reached(&at_write, 1);

    ASSERT_OK(ackline_send(producer, &direct));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    gate_open(&at_write);
}

static void try_to_end(const ackline_message *message, void *user)
{
    (void)user;
    REQUIRE(ackline_outbox_drain(outbox, ACKLINE_FOREVER) == ACKLINE_INVALID);
    REQUIRE(ackline_outbox_close(outbox, ACKLINE_FOREVER) == ACKLINE_INVALID);
    ackline_outbox_destroy(outbox);
    note_call("", message->id);
}

Test(ending, a_pump_may_not_wait_for_the_outbox_that_waits_for_it)
{
    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.on_message = try_to_end);
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
    SERVE(.producer = producer);
    schedule("sent", NULL);
    drain();
    ASSERT_CALLS("sent ");
    cr_assert_eq(logs_with(ACKLINE_LOG_ERROR, "ackline_outbox_destroy was called inside"), 1);
}

/* A direct send takes the only slot until someone polls, and a record is sent behind it. */
static void send_behind_an_unserved_confirmation(ackline_producer *producer, const char *id)
{
    const ackline_message direct = message_of("direct", NULL, "orders");
    ackline_producer_stats stats = {.struct_size = sizeof stats};

    ASSERT_OK(ackline_producer_read_stats(producer, &stats));
    const uint64_t before = stats.accepted;
    ASSERT_OK(ackline_send(producer, &direct));
    schedule(id, NULL);
    AWAIT(ackline_producer_read_stats(producer, &stats) == ACKLINE_OK &&
          stats.accepted == before + 2);
}

Test(ending, drain_and_close_do_not_wait_for_a_poll_that_only_their_caller_could_make)
{
    const ackline_engine_options polled = ACKLINE_ENGINE_OPTIONS(.flags = ACKLINE_ENGINE_POLL);
    const ackline_producer_options one_slot = ACKLINE_PRODUCER_OPTIONS(.max_in_flight = 1);
    ackline_engine *polled_engine;
    ackline_producer *producer;

    ASSERT_OK(ackline_engine_create(&polled, &polled_engine));
    ASSERT_OK(ackline_memory_producer_create(polled_engine, &one_slot, NULL, &producer));
    ASSERT_OK(ackline_outbox_create(polled_engine, real_store, NULL, &outbox));
    ADD(outbox, .producer = producer);
    send_behind_an_unserved_confirmation(producer, "drained");
    drain();
    send_behind_an_unserved_confirmation(producer, "closed");
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(rows_in(0), 0);

    ackline_outbox_destroy(outbox);
    outbox = NULL;
    ackline_engine_destroy(polled_engine);
}

static ackline_verdict pass_on(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                               void *user)
{
    const ackline_verdict verdict = scripted_handler(record, reason, user);
    const ackline_message next = message_of("retry", NULL, "orders");

    REQUIRE(ackline_outbox_schedule(outbox, &next, NULL, NULL) == ACKLINE_OK);
    return verdict;
}

static void let_the_handler_end(void)
{
    gate_open(&slow_gate);
    AWAIT(STATS.attempts_completed == 1 && STATS.attempts_retry_scheduled == 1 && !STATS.in_flight);
}

Test(ending, a_drain_sees_what_a_handler_schedules_for_a_destination_it_has_looked_at)
{
    static const char *const first[] = {"first"}, *const orders[] = {"orders"};

    outbox = NEW_OUTBOX();
    ADD(outbox, .handler = scripted_handler, .topics = orders, .topic_count = 1);
    ADD(outbox, .id = "before", .handler = pass_on, .topics = first, .topic_count = 1);
    drain();
    schedule_many("slow", 1, 0, "first", NULL);
    gate_await_reached(&slow_gate, 1);
    faults.after_deliverable = let_the_handler_end;
    ASSERT_STATUS(ackline_outbox_drain(outbox, 0), ACKLINE_TIMEOUT);
}

static _Atomic uint32_t unstored;

static void count_unstored(const ackline_receipt *receipt, void *user)
{
    (void)user;
    unstored += receipt->status == ACKLINE_STORE;
}

static void submit_one(const char *id)
{
    const ackline_message message = message_of(id, NULL, "orders");
    ASSERT_OK(ackline_outbox_submit(outbox, &message, NULL));
}

static void destroy_in_steps(void)
{
    AWAIT(ackline_outbox_try_destroy(outbox, 0) == ACKLINE_OK);
    outbox = NULL;
    cr_assert_not(faults.is_interrupted, "another outbox may go on using the store");
}

Test(ending, a_close_that_times_out_leaves_a_slow_commit_to_finish)
{
    static gate at_append;

    outbox = NEW_OUTBOX(.on_stored = count_unstored);
    ADD(outbox, .id = "main");
    faults.appends_gate = &at_append;
    submit_one("first");
    gate_await_reached(&at_append, 1);
    submit_one("second");
    ASSERT_STATUS(ackline_outbox_close(outbox, 11 * SECOND_NS / 10), ACKLINE_TIMEOUT);
    cr_assert_not(faults.is_interrupted);
    gate_open(&at_append);
    ackline_outbox_destroy(outbox);
    outbox = NULL;
    cr_assert(!unstored && row_of("first").exists && row_of("second").exists);
}

Test(ending, try_destroy_gives_up_on_a_silent_store_and_reports_each_submit)
{
    outbox = NEW_OUTBOX(.on_stored = count_unstored);
    ADD(outbox, .id = "main");
    schedule("stored", NULL);
    faults.is_silent = true;
    submit_one("first");
    AWAIT(faults.silent_calls == 1);
    submit_one("second");
    destroy_in_steps();
    cr_assert_eq(unstored, 2);
    cr_assert_eq(faults.silent_calls, 1, "the store is not asked again");
    cr_assert(row_of("stored").exists);
}

Test(ending, a_silent_store_holds_up_neither_a_drain_nor_try_destroy)
{
    SERVE(.handler = scripted_handler);
    drain();
    faults.is_silent = true;
    ASSERT_STATUS(ackline_outbox_drain(outbox, 0), ACKLINE_TIMEOUT);
    AWAIT(faults.silent_calls == 2); /* the drain's question, and a heartbeat */
    destroy_in_steps();
}

/* Leaves a heartbeat that has waited a second, and a close under way. */
static void close_behind_a_stuck_heartbeat(void)
{
    faults.is_silent = true;
    AWAIT(faults.silent_calls == 1);
    ASSERT_STATUS(ackline_outbox_close(outbox, SECOND_NS), ACKLINE_TIMEOUT);
}

Test(ending, a_closing_outbox_waits_out_only_one_timeout_of_its_store)
{
    SERVE(.handler = scripted_handler);
    drain();
    close_behind_a_stuck_heartbeat();
    gate_open(&faults.silent_gate);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(faults.silent_calls, 1, "it does not try to release its leases");
}

Test(ending, a_heartbeat_that_times_out_costs_a_closing_outbox_no_submit)
{
    static gate at_append;

    SERVE(.handler = scripted_handler);
    drain();
    faults.appends_gate = &at_append;
    submit_one("first");
    gate_await_reached(&at_append, 1);
    submit_one("second");
    close_behind_a_stuck_heartbeat();
    faults.is_silent = false;
    gate_open(&faults.silent_gate);
    AWAIT(STATS.store_errors);
    gate_open(&at_append);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert(row_of("first").exists && row_of("second").exists);
}

static ackline_status ignore_text(ackline_bytes text, void *user)
{
    (void)text, (void)user;
    return ACKLINE_OK;
}

Test(ending, try_destroy_does_not_wait_for_a_silent_store_to_count_for_the_metrics)
{
    SERVE();
    faults.is_silent = true;
    ASSERT_OK(ackline_metrics_render(engine, 0, ignore_text, NULL));
    AWAIT(faults.silent_calls == 1);
    destroy_in_steps();
}

/* The seventeen things that can happen to a record, as docs/outbox.md numbers them. */
#include "stage.h"

OUTBOX_SUITE(cases);

static _Atomic uint32_t decodes, releases;

/* Bodies that begin with "bad" do not decode until `is_mended`. */
static bool decode(ackline_bytes body, void **value, void *user)
{
    (void)user;
    decodes++;
    *value = &decodes;
    return is_mended || memcmp(body.data, "bad", 3) != 0;
}

static void release(void *value, void *user)
{
    (void)user;
    REQUIRE(value == &decodes);
    releases++;
}

static const ackline_decoder order_decoder = {"order", decode, release};

/* Stores without serving, so that a test can line its rows up first. */
static void store_only(void)
{
    serve((ackline_destination)ACKLINE_DESTINATION());
}

static void assert_failed(const char *id, uint32_t attempts, const char *reason)
{
    const stored_row row = row_of(id);
    cr_assert_eq(row.state, ACKLINE_ROW_FAILED);
    cr_assert_eq(row.attempts, attempts);
    cr_assert_str_eq(row.reason, reason);
}

static void assert_untried(const char *id)
{
    cr_assert(row_of(id).exists);
    cr_assert_eq(row_of(id).attempts, 0);
    cr_assert_eq(record_span_count(ACKLINE_OPERATION_OUTBOX_ATTEMPT, id), 0);
}

static void assert_held(const char *id, const char *reason)
{
    const stored_row row = row_of(id);
    cr_assert_eq(row.state, ACKLINE_ROW_HELD);
    cr_assert_eq(row.attempts, 0);
    cr_assert_eq(row.claim, 0);
    cr_assert_eq(row.due_unix_ns, stage_unix_ns(NULL) + 30 * SECOND_NS);
    ASSERT_CONTAINS(row.reason, reason);
    cr_assert_geq(STATS.holds, 1);
    cr_assert_eq(logs_with(ACKLINE_LOG_WARNING, "is held"), 1);

    const recorded_log *entry = warning_with("is held");
    ASSERT_CONTAINS(entry->text, reason);
    cr_assert_eq(span_of(entry->context)->operation, ACKLINE_OPERATION_OUTBOX_POLL);
    cr_assert(no_context(span_of(entry->context)->parent));
}

Test(cases, case_01_a_scheduled_record_is_pending_and_its_key_queues_behind_it)
{
    store_only();
    schedule("first", "k");
    schedule("second", "k");

    char traceparent[56];
    const recorded_span *span = record_span(ACKLINE_OPERATION_OUTBOX_SCHEDULE, "first", 0);
    ackline_traceparent_format(&span->context, traceparent);
    cr_assert_str_eq(span->name, "outbox.record.schedule");
    cr_assert_str_empty(span->error_type);
    cr_assert_str_eq(row_of("first").context, traceparent);
    cr_assert_eq(row_of("first").state, ACKLINE_ROW_READY);
    ASSERT_ATTEMPTS("first", "");

    SERVE(.handler = scripted_handler);
    drain();
    ASSERT_CALLS("first second ");
}

Test(cases, case_02_a_failed_schedule_tells_the_caller_and_its_span_and_stores_nothing)
{
    const ackline_message message = message_of("lost", "k", "orders");
    ackline_receipt receipt = {.struct_size = sizeof receipt};

    SERVE(.handler = scripted_handler);
    faults.refuses_appends = true;
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, &receipt), ACKLINE_STORE);
    cr_assert_str_eq(ackline_last_error(), "the disk is full");
    cr_assert_str_eq(receipt.error, "the disk is full");
    cr_assert_eq(receipt.stored, 0);

    const recorded_span *span = record_span(ACKLINE_OPERATION_OUTBOX_SCHEDULE, "lost", 0);
    cr_assert_str_eq(span->error_type, "store");
    cr_assert_str_eq(span->error_text, "the disk is full");
    cr_assert_not(row_of("lost").exists);

    faults.refuses_appends = false;
    schedule("next", "k");
    drain();
    ASSERT_CALLS("next ");
    ASSERT_ATTEMPTS("lost", "");
}

Test(cases, case_03_a_primary_that_succeeds_completes_the_record)
{
    SERVE(.handler = scripted_handler, .fallback = good_fallback);
    schedule("first", "k");
    schedule("second", "k");
    drain();

    ASSERT_CALLS("first second ");
    ASSERT_ATTEMPTS("first", "1 COMPLETED(primary ok) ");
    cr_assert_eq(rows_in(0), 0);
    cr_assert_eq(STATS.attempts_completed, 2);
    cr_assert_lt(record_span(ACKLINE_OPERATION_OUTBOX_ATTEMPT, "first", 0)->end_step,
                 record_span(ACKLINE_OPERATION_OUTBOX_ATTEMPT, "second", 0)->begin_step);
}

Test(cases, case_04_a_failure_with_retries_left_waits_and_so_does_its_key)
{
    SERVE(.handler = scripted_handler, .fallback = good_fallback);
    schedule("flaky", "k");
    schedule("later", "k");
    AWAIT(STATS.attempts_retry_scheduled == 1);
    await_sweeps();

    const stored_row row = row_of("flaky");
    cr_assert_eq(row.state, ACKLINE_ROW_WAITING);
    cr_assert_eq(row.attempts, 1);
    cr_assert_eq(row.due_unix_ns, stage_unix_ns(NULL) + 2 * SECOND_NS);
    cr_assert_str_eq(row.reason, "primary broke");
    ASSERT_CALLS("flaky ");
    ASSERT_ATTEMPTS("flaky", "1 RETRY_SCHEDULED(primary error) ");
    cr_assert(same_trace(warning_with("primary broke")->context, application()));

    test_clock_advance(2 * SECOND_NS);
    drain();
    ASSERT_CALLS("flaky flaky later ");
    ASSERT_ATTEMPTS("flaky", "1 RETRY_SCHEDULED(primary error) 2 COMPLETED(primary ok) ");
}

Test(cases, case_05_a_failure_that_is_not_retriable_forfeits_its_retries)
{
    SERVE(.handler = scripted_handler, .fallback = good_fallback, .max_attempts = 100);
    schedule("fatal", "k");
    schedule("later", "k");
    drain();

    ASSERT_CALLS("fatal fallback:fatal later ");
    ASSERT_ATTEMPTS("fatal", "1 COMPLETED(primary error, fallback ok) ");
    cr_assert_eq(rows_in(0), 0);
}

Test(cases, case_06_when_retries_run_out_the_fallback_runs_in_the_last_attempt)
{
    SERVE(.handler = scripted_handler, .fallback = good_fallback);
    schedule("retry", "k");
    schedule("later", "k");
    for (uint32_t failures = 1; failures <= 3; failures++) {
        AWAIT(STATS.attempts_retry_scheduled == failures);
        cr_assert_eq(row_of("retry").due_unix_ns, stage_unix_ns(NULL) + (SECOND_NS << failures));
        test_clock_advance(SECOND_NS << failures);
    }
    drain();

    ASSERT_CALLS("retry retry retry retry fallback:retry later ");
    ASSERT_ATTEMPTS("retry", "1 RETRY_SCHEDULED(primary error) 2 RETRY_SCHEDULED(primary error) "
                             "3 RETRY_SCHEDULED(primary error) "
                             "4 COMPLETED(primary error, fallback ok) ");
    cr_assert_eq(rows_in(0), 0);
}

Test(cases, case_07_a_failed_fallback_fails_the_record_with_its_own_reason)
{
    SERVE(.handler = scripted_handler, .fallback = bad_fallback, .max_attempts = 1);
    schedule("retry", "k");
    schedule("later", "k");
    drain();

    ASSERT_CALLS("retry fallback:retry ");
    ASSERT_ATTEMPTS("retry", "1 FAILED(primary error, fallback error) ");
    assert_failed("retry", 1, "fallback broke");
    assert_untried("later");
}

Test(cases, case_08_with_no_fallback_the_record_fails_with_the_primarys_reason)
{
    SERVE(.handler = scripted_handler, .max_attempts = 1);
    schedule("retry", "k");
    schedule("later", "k");
    schedule("other", "another key");
    drain();

    cr_assert_eq(call_count(), 2);
    ASSERT_ATTEMPTS("retry", "1 FAILED(primary error) ");
    assert_failed("retry", 1, "primary broke");
    assert_untried("later");
    cr_assert_not(row_of("other").exists);
}

Test(cases, case_09_a_failed_record_blocks_its_key_until_requeued_or_discarded)
{
    const ackline_row_filter first = ACKLINE_ROW_FILTER(.id = ackline_text("fatal1"));
    uint64_t changed;

    SERVE(.handler = scripted_handler);
    schedule("fatal1", "k");
    schedule("fatal2", "k");
    schedule("later", "k");
    drain();
    test_clock_advance(600 * SECOND_NS);
    await_sweeps();
    ASSERT_CALLS("fatal1 ");

    ASSERT_OK(ackline_outbox_discard(outbox, &first, &changed));
    cr_assert_eq(changed, 1);
    drain();
    ASSERT_CALLS("fatal1 fatal2 ");
    assert_failed("fatal2", 1, "primary broke");

    is_mended = true;
    ASSERT_OK(ackline_outbox_requeue(outbox, NULL, &changed));
    cr_assert_eq(changed, 1);
    drain();
    ASSERT_CALLS("fatal1 fatal2 fatal2 later ");
    ASSERT_ATTEMPTS("fatal2", "1 FAILED(primary error) 1 COMPLETED(primary ok) ");
}

Test(cases, case_10_an_unknown_type_is_held_until_an_owner_knows_it)
{
    SERVE(.handler = scripted_handler, .flags = ACKLINE_DESTINATION_LET_PASS);
    schedule_typed("typed", "k", "order");
    schedule("later", "k");
    drain();

    ASSERT_CALLS("");
    assert_held("typed", "no decoder for the type \"order\"");
    assert_untried("typed");
    assert_untried("later");

    SERVE(.handler = scripted_handler, .decoders = &order_decoder, .decoder_count = 1);
    drain();
    ASSERT_CALLS("typed later ");
    ASSERT_ATTEMPTS("typed", "1 COMPLETED(primary ok) ");
    cr_assert_eq(releases, 1);
}

Test(cases, case_11_a_destination_that_nobody_serves_is_deferred)
{
    store_only();
    schedule("first", "k");
    schedule("later", "k");
    SERVE(.id = "another", .handler = scripted_handler);
    AWAIT(STATS.attempts_compatibility_deferred == 1);
    AWAIT_STATE("later", ACKLINE_ROW_BEHIND);

    ASSERT_CALLS("");
    ASSERT_ATTEMPTS("first", "1 COMPATIBILITY_DEFERRED() ");
    assert_held("first", "no instance serves the destination");
    assert_untried("later");
}

Test(cases, case_12_a_body_that_will_not_decode_is_held_and_looked_at_after_30_seconds)
{
    SERVE(.handler = scripted_handler, .fallback = good_fallback, .decoders = &order_decoder,
          .decoder_count = 1, .flags = ACKLINE_DESTINATION_LET_PASS);
    schedule_typed("bad", "k", "order");
    schedule("later", "k");
    drain();
    assert_held("bad", "does not decode as \"order\"");
    assert_untried("bad");

    is_mended = true;
    test_clock_advance(30 * SECOND_NS - MILLISECOND_NS);
    await_sweeps();
    ASSERT_CALLS("");
    cr_assert_eq(decodes, 1);
    cr_assert_eq(releases, 0);

    test_clock_advance(MILLISECOND_NS);
    AWAIT(STATS.attempts_completed == 2);
    ASSERT_CALLS("bad later ");
}

Test(cases, case_13_a_context_that_will_not_decode_is_held)
{
    insert_row((ackline_row){
        .id = ackline_text("garbled"), .key = ackline_text("k"), .context = ackline_text("\1\2")});
    SERVE(.handler = scripted_handler, .flags = ACKLINE_DESTINATION_LET_PASS);
    schedule("later", "k");
    drain();

    ASSERT_CALLS("");
    assert_held("garbled", "context");
    assert_untried("garbled");
    assert_untried("later");
}

Test(cases, a_readable_context_without_a_traceparent_starts_a_new_trace)
{
    insert_row((ackline_row){.id = ackline_text("odd"), .context = ackline_text("00-nonsense")});
    SERVE(.handler = scripted_handler);
    drain();

    const recorded_span *attempt = record_span(ACKLINE_OPERATION_OUTBOX_ATTEMPT, "odd", 0);
    ASSERT_CALLS("odd ");
    cr_assert(no_context(attempt->parent));
    cr_assert_not(no_context(attempt->context));
}

Test(cases, case_14_a_row_that_will_not_load_is_held_and_earlier_rows_still_go)
{
    store_only();
    schedule("earlier", "k");
    schedule("broken", "k");
    schedule("later", "k");
    faults.unreadable_id = "broken";
    SERVE(.handler = scripted_handler, .flags = ACKLINE_DESTINATION_LET_PASS);
    drain();

    ASSERT_CALLS("earlier ");
    assert_held("broken", "a column has the wrong type");
    assert_untried("broken");
    assert_untried("later");
}

Test(cases, headers_that_will_not_load_are_held)
{
    static const char *const malformed[] = {"1:a,", "1:a,9:b,", "1:a,1:b",
                                            "a",    ":,:,",     "99999999999999999999999:a,1:b,"};

    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        insert_row(
            (ackline_row){.id = ackline_text(malformed[i]), .headers = ackline_text(malformed[i])});
    SERVE(.handler = scripted_handler);
    drain();

    ASSERT_CALLS("");
    cr_assert_eq(STATS.holds, COUNT_OF(malformed));
    assert_held("1:a,", "netstrings");
}

Test(cases, case_15_when_the_final_write_fails_the_record_is_sent_again_and_never_falls_back)
{
    static gate at_write;

    SERVE(.handler = scripted_handler, .fallback = good_fallback, .max_attempts = 1);
    faults.refuses_results = true;
    schedule("first", "k");
    schedule("later", "k");
    AWAIT(STATS.attempts_error >= 1);
    faults.results_gate = &at_write;
    gate_await_reached(&at_write, 1);

    cr_assert_eq(row_of("first").state, ACKLINE_ROW_READY);
    cr_assert_eq(row_of("first").attempts, 0);
    cr_assert_null(strstr(calls(), "later"));
    ASSERT_CONTAINS(attempts_of("first"), "1 ERROR(primary ok) ");
    cr_assert_str_eq(record_span(ACKLINE_OPERATION_OUTBOX_ATTEMPT, "first", 0)->error_text,
                     "the disk is full");

    faults.refuses_results = false;
    gate_open(&at_write);
    drain();
    ASSERT_CONTAINS(calls(), "first first later ");
    ASSERT_CONTAINS(attempts_of("first"), "1 ERROR(primary ok) 1 COMPLETED(primary ok) ");
    cr_assert_null(strstr(calls(), "fallback"));
    cr_assert_eq(rows_in(0), 0);
}

Test(cases, a_final_write_that_took_effect_unreported_causes_no_second_call)
{
    SERVE(.handler = scripted_handler);
    faults.loses_replies = true;
    schedule("first", "k");
    schedule("later", "k");
    drain();

    ASSERT_CALLS("first later ");
    ASSERT_ATTEMPTS("first", "1 ERROR(primary ok) ");
    cr_assert_eq(rows_in(0), 0);
}

Test(cases, case_16_a_record_that_the_workers_have_no_room_for_stays_pending_at_no_cost)
{
    SERVE(.handler = scripted_handler, .window = 1);
    schedule("slow", "a");
    gate_await_reached(&slow_gate, 1);
    schedule("first", "k");
    schedule("second", "k");
    ASSERT_STATUS(ackline_outbox_drain(outbox, BRIEF_NS), ACKLINE_TIMEOUT);

    assert_untried("first");
    cr_assert_eq(row_of("first").state, ACKLINE_ROW_READY);
    cr_assert_eq(row_of("first").claim, 0);

    gate_open(&slow_gate);
    drain();
    ASSERT_CALLS("slow first second ");
    ASSERT_ATTEMPTS("first", "1 COMPLETED(primary ok) ");
}

static ackline_status fail_to_begin(const ackline_span *span, void **state, void *user)
{
    (void)span, (void)state, (void)user;
    return ACKLINE_NO_MEMORY;
}

static ackline_status fail_to_end(const ackline_span *span, void *state, void *user)
{
    return fail_to_begin(span, &state, user);
}

Test(cases, case_17_an_observer_that_fails_changes_nothing)
{
    const ackline_observer failing = ACKLINE_OBSERVER(.begin = fail_to_begin, .end = fail_to_end);
    ackline_engine_stats stats = {.struct_size = sizeof stats};

    ASSERT_OK(ackline_engine_observe(engine, &failing));
    SERVE(.handler = scripted_handler, .fallback = good_fallback);
    schedule("fatal", "k");
    schedule("later", "k");
    drain();

    ASSERT_CALLS("fatal fallback:fatal later ");
    ASSERT_ATTEMPTS("fatal", "1 COMPLETED(primary error, fallback ok) ");
    cr_assert_eq(rows_in(0), 0);
    ASSERT_OK(ackline_engine_read_stats(engine, &stats));
    cr_assert_gt(stats.observer_errors, 0);
}

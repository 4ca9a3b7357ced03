/* Producers as destinations, dead letters, retry policies, ordering modes and retention. */
#include <ackline/extension.h>
#include <ackline/transport.h>

#include "stage.h"

OUTBOX_SUITE(delivery);

Test(delivery, an_acked_record_is_marked_dispatched_inside_its_settle_span)
{
    SERVE(.producer = scripted_producer());
    schedule("sent", "k");
    drain();

    const recorded_span *process = record_span(ACKLINE_OPERATION_OUTBOX_PROCESS, "sent", 0);
    const recorded_span *publish = record_span(ACKLINE_OPERATION_PUBLISH, "sent", 0);
    const recorded_span *settle = record_span(ACKLINE_OPERATION_SETTLE, "sent", 0);
    const recorded_span *mark = record_span(ACKLINE_OPERATION_MARK_DISPATCHED, "sent", 0);
    const recorded_confirmation *confirmation = confirmation_at(0);
    ASSERT_ATTEMPTS("sent", "1 COMPLETED(primary ok) ");
    cr_assert(same_context(publish->parent, process->context));
    cr_assert(same_context(settle->link, publish->context));
    cr_assert(same_context(mark->parent, settle->context));
    cr_assert_eq(mark->kind, ACKLINE_SPAN_CLIENT);
    cr_assert(settle->begin_step < confirmation->step && confirmation->step < mark->begin_step &&
              mark->end_step < settle->end_step);
    cr_assert(confirmation->flags & ACKLINE_CONFIRMATION_FROM_OUTBOX);
    cr_assert_eq(confirmation->token, 0);
    cr_assert_eq(rows_in(0), 0);
}

Test(delivery, a_failed_confirmation_leaves_the_record_pending_and_the_open_circuit_costs_nothing)
{
    SERVE(.producer = scripted_producer());
    schedule("retry", "k");
    AWAIT(STATS.attempts_retry_scheduled == 1);
    cr_assert_eq(row_of("retry").state, ACKLINE_ROW_WAITING);
    cr_assert_eq(logs_with(ACKLINE_LOG_WARNING, ""), 1);
    cr_assert_eq(operation_count(ACKLINE_OPERATION_MARK_DISPATCHED), 0);

    test_clock_advance(SECOND_NS / 2);
    AWAIT_STATE("retry", ACKLINE_ROW_TRIPPED);
    cr_assert_eq(row_of("retry").attempts, 1);
    ASSERT_STATUS(ackline_outbox_drain(outbox, BRIEF_NS), ACKLINE_TIMEOUT);

    is_mended = true;
    test_clock_advance(SECOND_NS);
    drain();
    ASSERT_ATTEMPTS("retry", "1 RETRY_SCHEDULED(primary error) 2 COMPLETED(primary ok) ");
}

Test(delivery, a_record_that_always_fails_does_not_keep_its_topic_shut)
{
    SERVE(.producer = scripted_producer());
    schedule("retry", "a");
    AWAIT(STATS.attempts_retry_scheduled == 1);
    schedule("healthy", "b");
    test_clock_advance(SECOND_NS / 2);
    AWAIT(rows_in(ACKLINE_ROWS(ACKLINE_ROW_TRIPPED)) == 2);

    test_clock_advance(SECOND_NS);
    AWAIT(!row_of("healthy").exists);
    ASSERT_CONTAINS(calls(), "retry healthy ");
}

static void check_message(const ackline_message *message, void *user)
{
    const bool is_dead_letter = user != NULL;

    REQUIRE(bytes_are(message->topic, is_dead_letter ? "dead-letters" : "orders"));
    REQUIRE(message->key.size == 3 && memcmp(message->key.data, "k\0\xff", 3) == 0);
    REQUIRE(message->body.size == 4 && memcmp(message->body.data, "\0\1'\xfe", 4) == 0);
    REQUIRE(message->header_count == (is_dead_letter ? 4 : 2));
    REQUIRE(bytes_are(message->headers[0].name, "list"));
    REQUIRE(bytes_are(message->headers[0].value, "1:a,20:b,and more"));
    REQUIRE(bytes_are(message->headers[1].name, "empty") && !message->headers[1].value.size);
    if (is_dead_letter) {
        REQUIRE(bytes_are(message->headers[2].name, "ackline-topic"));
        REQUIRE(bytes_are(message->headers[2].value, "orders"));
        REQUIRE(bytes_are(message->headers[3].name, "ackline-reason"));
        REQUIRE(bytes_are(message->headers[3].value, "primary broke"));
    }
    note_call("checked:", message->id);
}

static ackline_producer *checking_producer(bool for_dead_letters)
{
    const ackline_memory_options memory =
        ACKLINE_MEMORY_OPTIONS(.on_message = check_message,
                               .user = for_dead_letters ? engine : NULL);
    ackline_producer *producer;
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
    return producer;
}

static void schedule_awkward_bytes(const char *id)
{
    const ackline_header headers[] = {{ackline_text("list"), ackline_text("1:a,20:b,and more")},
                                      {ackline_text("empty"), ackline_text(NULL)}};
    const ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS();
    ackline_message message = message_of(id, NULL, "orders");

    message.key = (ackline_bytes){"k\0\xff", 3};
    message.body = (ackline_bytes){"\0\1'\xfe", 4};
    message.headers = headers;
    message.header_count = COUNT_OF(headers);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &options, NULL));
}

Test(delivery, a_producer_gets_the_bytes_as_they_were_given)
{
    SERVE(.producer = checking_producer(false));
    schedule_awkward_bytes("bytes");
    drain();
    ASSERT_CALLS("checked:bytes ");
}

Test(delivery, a_dead_letter_carries_its_first_topic_and_the_reason)
{
    SERVE(.handler = scripted_handler, .dead_letter_producer = checking_producer(true),
          .dead_letter_topic = "dead-letters");
    schedule_awkward_bytes("fatal");
    drain();

    ASSERT_CALLS("fatal checked:fatal ");
    ASSERT_ATTEMPTS("fatal", "1 COMPLETED(primary error, fallback ok) ");
    cr_assert_eq(rows_in(0), 0);
}

Test(delivery, a_dead_letter_that_is_not_acked_fails_the_record)
{
    SERVE(.handler = scripted_handler, .dead_letter_producer = scripted_producer(),
          .dead_letter_topic = "dead");
    schedule("fatal", "k");
    drain();

    ASSERT_ATTEMPTS("fatal", "1 FAILED(primary error, fallback error) ");
    cr_assert_eq(row_of("fatal").state, ACKLINE_ROW_FAILED);
}

Test(delivery, a_message_that_the_producer_refuses_goes_straight_to_the_fallback)
{
    const ackline_producer_options small = ACKLINE_PRODUCER_OPTIONS(.max_message_bytes = 24);
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, &small, NULL, &producer));
    SERVE(.producer = producer, .fallback = good_fallback);
    schedule("much-too-long-for-it", "k");
    schedule_typed("fits", "k", "a type means nothing to a producer");
    drain();

    ASSERT_CALLS("fallback:much-too-long-for-it ");
    ASSERT_ATTEMPTS("much-too-long-for-it", "1 COMPLETED(primary error, fallback ok) ");
    ASSERT_ATTEMPTS("fits", "1 COMPLETED(primary ok) ");
}

/* Never answers for "silent", and refuses "refused" for good. */
static ackline_offer answer_by_id(ackline_producer *producer, const ackline_message *message,
                                  ackline_delivery delivery, void *state)
{
    const ackline_settlement refusal =
        ACKLINE_SETTLEMENT(.outcome = ACKLINE_FAILED, .reason = "the broker says no");

    (void)state;
    note_call("", message->id);
    if (bytes_are(message->id, "refused"))
        ackline_transport_settle(producer, delivery, &refusal);
    else if (!bytes_are(message->id, "silent"))
        return ACKLINE_OFFER_ACKED;
    return ACKLINE_OFFER_TAKEN;
}

static ackline_producer *answering_producer(void)
{
    const ackline_transport transport = ACKLINE_TRANSPORT(.system = "test", .send = answer_by_id);
    ackline_producer *producer;
    ASSERT_OK(ackline_producer_create(engine, NULL, &transport, NULL, &producer));
    return producer;
}

Test(delivery, a_failure_that_the_broker_calls_final_fails_the_record)
{
    SERVE(.producer = answering_producer());
    schedule("refused", NULL);
    drain();
    cr_assert_eq(row_of("refused").state, ACKLINE_ROW_FAILED);
    cr_assert_str_eq(row_of("refused").reason, "the broker says no");
}

Test(delivery, only_its_own_ack_completes_a_record_and_a_closed_engine_costs_no_attempt)
{
    SERVE(.producer = answering_producer(), .max_attempts = 1);
    schedule("silent", NULL);
    schedule("acked", NULL);
    AWAIT(STATS.attempts_completed == 1);
    await_sweeps();
    ASSERT_CALLS("silent acked ");

    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(row_of("silent").state, ACKLINE_ROW_READY);
    cr_assert_eq(row_of("silent").attempts, 0);
}

Test(delivery, a_small_ring_slows_the_relay_and_costs_no_attempts)
{
    const ackline_producer_options small =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 1024, .max_in_flight = 4);
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, &small, NULL, &producer));
    SERVE(.producer = producer);
    schedule_many("m", 100, 0, "orders", NULL);
    drain();
    cr_assert_eq(outcome_count(ACKLINE_ACKED), 100);
    cr_assert_eq(operation_count(ACKLINE_OPERATION_OUTBOX_ATTEMPT), 100);
}

Test(delivery, with_let_pass_later_records_pass_a_waiting_or_failed_one)
{
    SERVE();
    schedule("flaky", "k");
    schedule("fatal", "k");
    schedule("later", "k");
    SERVE(.handler = scripted_handler, .flags = ACKLINE_DESTINATION_LET_PASS);
    AWAIT(STATS.attempts_completed == 1);
    test_clock_advance(2 * SECOND_NS);
    drain();
    ASSERT_CALLS("flaky fatal later flaky ");
}

static void assert_delays_ms(ackline_backoff backoff, const uint64_t delays[4])
{
    SERVE(.handler = scripted_handler, .backoff = backoff,
          .max_attempts = ACKLINE_UNLIMITED_ATTEMPTS, .retry_delay_ns = 10 * MILLISECOND_NS,
          .max_retry_delay_ns = 35 * MILLISECOND_NS);
    schedule("retry", NULL);
    for (uint32_t i = 0; i < 4; i++) {
        AWAIT(STATS.attempts_retry_scheduled == i + 1);
        cr_assert_eq(row_of("retry").due_unix_ns - stage_unix_ns(NULL), delays[i] * MILLISECOND_NS);
        test_clock_advance(delays[i] * MILLISECOND_NS);
    }
}

Test(delivery, exponential_delays_double_up_to_the_cap)
{
    assert_delays_ms(ACKLINE_BACKOFF_EXPONENTIAL, (const uint64_t[]){10, 20, 35, 35});
}

Test(delivery, linear_delays_grow_by_steps_up_to_the_cap)
{
    assert_delays_ms(ACKLINE_BACKOFF_LINEAR, (const uint64_t[]){10, 20, 30, 35});
}

Test(delivery, fixed_delays_stay_the_same)
{
    assert_delays_ms(ACKLINE_BACKOFF_FIXED, (const uint64_t[]){10, 10, 10, 10});
}

static bool widen_range(const ackline_row *row, void *user)
{
    uint64_t *range = user;
    const uint64_t delay_ns = row->due_unix_ns - stage_unix_ns(NULL);
    range[0] = delay_ns < range[0] ? delay_ns : range[0];
    range[1] = delay_ns > range[1] ? delay_ns : range[1];
    return true;
}

Test(delivery, jitter_shortens_delays_by_up_to_its_share)
{
    uint64_t range[2] = {UINT64_MAX, 0};

    SERVE(.handler = scripted_handler, .jitter_percent = 50);
    schedule_many("retry", 200, 0, "orders", NULL);
    AWAIT(STATS.attempts_retry_scheduled == 200);
    ASSERT_OK(ackline_outbox_list(outbox, NULL, widen_range, range));
    cr_assert(range[0] >= SECOND_NS && range[0] < SECOND_NS * 5 / 4);
    cr_assert(range[1] <= 2 * SECOND_NS && range[1] > SECOND_NS * 7 / 4);
}

Test(delivery, only_the_named_records_are_made_due)
{
    const ackline_bytes id = ackline_text("flaky1");

    SERVE(.handler = scripted_handler);
    schedule_many("flaky", 2, 0, "orders", NULL);
    AWAIT(STATS.attempts_retry_scheduled == 2);
    ASSERT_OK(ackline_outbox_make_due(outbox, &id, 1));
    AWAIT(STATS.attempts_completed == 1);
    cr_assert_not(row_of("flaky1").exists);
    cr_assert_eq(row_of("flaky0").state, ACKLINE_ROW_WAITING);
}

Test(delivery, a_kept_record_refuses_its_id_until_it_is_purged)
{
    const ackline_message again = message_of("kept", NULL, "orders");
    uint64_t changed;

    outbox = NEW_OUTBOX(.keep_completed_ns = 60 * SECOND_NS);
    ADD(outbox, .handler = scripted_handler);
    schedule("kept", NULL);
    drain();
    cr_assert_eq(row_of("kept").state, ACKLINE_ROW_COMPLETED);
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &again, NULL, NULL), ACKLINE_DUPLICATE);

    test_clock_advance(30 * SECOND_NS);
    schedule("newer", NULL);
    drain();
    test_clock_advance(30 * SECOND_NS);
    AWAIT(!row_of("kept").exists);
    ASSERT_OK(ackline_outbox_purge(outbox, 31 * SECOND_NS, &changed));
    cr_assert_eq(changed, 0);
    ASSERT_OK(ackline_outbox_purge(outbox, 30 * SECOND_NS, &changed));
    cr_assert_eq(changed, 1);
}

Test(delivery, requeue_and_discard_go_through_any_number_of_rows_once)
{
    const ackline_row_filter some = ACKLINE_ROW_FILTER(.limit = 1100);
    const ackline_row_filter ready = ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_READY));
    uint64_t changed;

    SERVE(.handler = scripted_handler);
    schedule_many("fatal", 1200, 0, "orders", NULL);
    drain();
    ASSERT_OK(ackline_outbox_requeue(outbox, NULL, &changed));
    cr_assert_eq(changed, 1200);
    drain();
    cr_assert_eq(call_count(), 2400);

    ASSERT_STATUS(ackline_outbox_discard(outbox, &ready, NULL), ACKLINE_INVALID);
    ASSERT_OK(ackline_outbox_discard(outbox, &some, &changed));
    cr_assert_eq(changed, 1100);
    cr_assert_eq(rows_in(0), 100);
}

static void note_backlog(const ackline_backlog *backlog, void *user)
{
    ackline_backlog *by_destination = user;
    by_destination[strcmp(backlog->destination, "main") != 0] = *backlog;
}

Test(delivery, the_backlog_shows_each_destination_even_an_empty_one)
{
    static const char *const other_topic[] = {"other"};
    ackline_backlog seen[2] = {0};

    outbox = NEW_OUTBOX();
    ADD(outbox, .handler = scripted_handler);
    ADD(outbox, .id = "idle", .topics = other_topic, .topic_count = 1);
    schedule("fatal", "k");
    schedule("later", "k");
    schedule_typed("typed", NULL, "unknown");
    drain();

    ASSERT_OK(ackline_outbox_read_backlog(outbox, note_backlog, seen));
    cr_assert(seen[0].pending == 2 && seen[0].held == 1 && seen[0].failed == 1);
    cr_assert_eq(seen[0].oldest_pending_unix_ns, stage_unix_ns(NULL));
    cr_assert(seen[1].struct_size && !seen[1].pending);
}

Test(delivery, a_commit_wakes_the_sweeper_without_a_poll)
{
    outbox = NEW_OUTBOX(.poll_interval_ns = 3600 * SECOND_NS);
    ADD(outbox, .handler = scripted_handler);
    drain();
    schedule("first", "k");
    schedule("second", "k");
    AWAIT(STATS.attempts_completed == 2);

    insert_row((ackline_row){.id = ackline_text("by-hand")});
    ackline_outbox_wake(outbox);
    AWAIT(STATS.attempts_completed == 3);
}

/* Scheduling, and setting an outbox up. */
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stage.h"

OUTBOX_SUITE(schedule);

static _Atomic uint32_t receipts, failed_receipts;

/* Tokens count from zero. */
static void count_receipt(const ackline_receipt *receipt, void *user)
{
    (void)user;
    REQUIRE(receipt->token == receipts);
    REQUIRE(row_of(receipt->id).exists == (receipt->status != ACKLINE_STORE));
    failed_receipts += receipt->status == ACKLINE_STORE;
    receipts++;
}

static ackline_status submit(uint64_t token)
{
    ackline_message message = message_of(NULL, NULL, "orders");
    message.token = token;
    return ackline_outbox_submit(outbox, &message, NULL);
}

Test(schedule, each_subscriber_gets_a_record_and_a_repeated_id_only_fills_gaps)
{
    static const char *const both[] = {"orders", "refunds"}, *const refunds[] = {"refunds"};
    ackline_message message = message_of("same", NULL, "orders");
    ackline_receipt receipt = {.struct_size = sizeof receipt};

    outbox = NEW_OUTBOX();
    ADD(outbox, .id = "a", .topics = both, .topic_count = 2);
    ADD(outbox, .id = "b", .topics = both, .topic_count = 2);
    ADD(outbox, .id = "c", .topics = refunds, .topic_count = 1);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, &receipt));
    cr_assert(receipt.stored == 2 && receipt.duplicates == 0);
    cr_assert_eq(operation_count(ACKLINE_OPERATION_OUTBOX_SCHEDULE), 1);

    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, &receipt), ACKLINE_DUPLICATE);
    cr_assert(receipt.stored == 0 && receipt.duplicates == 2);
    message.topic = ackline_text("refunds");
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, &receipt), ACKLINE_CONFLICT);
    cr_assert(receipt.status == ACKLINE_CONFLICT && receipt.stored == 0 && receipt.duplicates == 0);
    ASSERT_CONTAINS(receipt.error, "already stored with the id \"same\"");
    cr_assert_eq(rows_in(0), 2);

    const ackline_schedule_options only_c = ACKLINE_SCHEDULE_OPTIONS(.destination = "c");
    message.id = ackline_text("partly");
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &only_c, NULL));
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, &receipt));
    cr_assert(receipt.stored == 2 && receipt.duplicates == 1);

    message.topic = ackline_text("order");
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, NULL), ACKLINE_NOT_FOUND);
    ASSERT_CONTAINS(ackline_last_error(), "no destination subscribes to the topic \"order\"");
    cr_assert_eq(rows_in(0), 5);
    cr_assert(STATS.scheduled == 5 && STATS.duplicates == 3 && STATS.schedule_errors == 2);
}

static ackline_status statuses[8];

static void keep_status(const ackline_receipt *receipt, void *user)
{
    (void)user;
    statuses[receipt->token] = receipt->status;
}

Test(schedule, a_conflict_refuses_only_its_own_message_of_a_shared_commit)
{
    static const struct {
        const char *id, *body, *destination;
        ackline_status status;
    } submits[] = {{"7", "lamp", "a", ACKLINE_OK},  {"7", "desk", NULL, ACKLINE_CONFLICT},
                   {"7", "sofa", "b", ACKLINE_OK},  {"7", "lamp", "a", ACKLINE_DUPLICATE},
                   {"8", "lamp", NULL, ACKLINE_OK}, {"8", "desk", NULL, ACKLINE_CONFLICT},
                   {"9", "lamp", NULL, ACKLINE_OK}};
    static gate first_commit;

    outbox = NEW_OUTBOX(.on_stored = keep_status, .flags = ACKLINE_OUTBOX_STOP_AT_FAILURE);
    ADD(outbox, .id = "a");
    ADD(outbox, .id = "b");
    faults.appends_gate = &first_commit;
    for (size_t i = 0; i < COUNT_OF(submits); i++) {
        const ackline_schedule_options options =
            ACKLINE_SCHEDULE_OPTIONS(.destination = submits[i].destination);
        ackline_message message = message_of(submits[i].id, NULL, "orders");
        message.body = ackline_text(submits[i].body);
        message.token = i;
        ASSERT_OK(ackline_outbox_submit(outbox, &message, &options));
        gate_await_reached(&first_commit, 1);
    }
    gate_open(&first_commit);
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
    for (size_t i = 0; i < COUNT_OF(submits); i++)
        cr_assert_eq(statuses[i], submits[i].status, "submit %zu", i);
    cr_assert_eq(rows_in(0), 6);
    cr_assert_eq(STATS.store_errors, 0);
}

Test(schedule, a_named_destination_alone_gets_a_record_and_only_one_that_it_could_send)
{
    static const char *const refunds[] = {"refunds"};
    static const char large[1000];
    const ackline_producer_options small = ACKLINE_PRODUCER_OPTIONS(.max_message_bytes = 100);
    ackline_message message = message_of(NULL, NULL, "orders");
    ackline_schedule_options options = ACKLINE_SCHEDULE_OPTIONS(.destination = "b");
    ackline_receipt receipt = {.struct_size = sizeof receipt};
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, &small, NULL, &producer));
    outbox = NEW_OUTBOX();
    ADD(outbox, .id = "a");
    ADD(outbox, .id = "b");
    ADD(outbox, .id = "c", .topics = refunds, .topic_count = 1);
    ADD(outbox, .id = "small", .producer = producer);
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, &options, &receipt));
    cr_assert_eq(receipt.stored, 1);

    options.destination = "c";
    ASSERT_STATUS(ackline_outbox_submit(outbox, &message, &options), ACKLINE_NOT_FOUND);
    options.destination = "absent";
    ASSERT_STATUS(ackline_outbox_submit(outbox, &message, &options), ACKLINE_NOT_FOUND);
    ASSERT_CONTAINS(ackline_last_error(), "no destination \"absent\"");
    options.destination = "small";
    message.body = (ackline_bytes){large, sizeof large};
    ASSERT_STATUS(ackline_outbox_submit(outbox, &message, &options), ACKLINE_TOO_LARGE);
    cr_assert_eq(rows_in(0), 1);
}

Test(schedule, an_empty_id_becomes_a_uuid7)
{
    const ackline_message message = message_of(NULL, NULL, "orders");
    ackline_receipt receipt = {.struct_size = sizeof receipt};

    SERVE();
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, &receipt));
    cr_assert(receipt.id_size == 36 && receipt.id[14] == '7');
    cr_assert(row_of(receipt.id).exists);
}

static void assert_refused(ackline_message message, ackline_status status, const char *cause)
{
    ASSERT_STATUS(ackline_outbox_submit(outbox, &message, NULL), status);
    ASSERT_CONTAINS(ackline_last_error(), cause);
}

Test(schedule, a_message_past_a_limit_is_refused_by_name)
{
    static const char filler[1 << 20];
    static const ackline_header headers[ACKLINE_MAX_HEADERS + 1];
    const ackline_bytes topic = ackline_text("orders");

    SERVE();
#define REFUSED(status, cause, ...)                                                                \
    assert_refused((ackline_message)ACKLINE_MESSAGE(__VA_ARGS__), status, cause)
    REFUSED(ACKLINE_INVALID, "needs a topic", .body = topic);
    REFUSED(ACKLINE_INVALID, "NUL", .topic = {filler, 2});
    REFUSED(ACKLINE_INVALID, "NULL data", .topic = topic, .body = {NULL, 1});
    REFUSED(ACKLINE_INVALID, "timeout", .topic = topic, .timeout_ns = 1);
    REFUSED(ACKLINE_TOO_LARGE, "the id", .topic = topic, .id = {filler, 256});
    REFUSED(ACKLINE_TOO_LARGE, "the key", .topic = topic, .key = {filler, 1025});
    REFUSED(ACKLINE_TOO_LARGE, "the limit", .topic = topic, .body = {filler, sizeof filler});
    REFUSED(ACKLINE_TOO_LARGE, "the limit", .topic = topic, .body = {filler, SIZE_MAX});
    REFUSED(ACKLINE_TOO_LARGE, "headers", .topic = topic, .headers = headers,
            .header_count = COUNT_OF(headers));
    ASSERT_STATUS(ackline_outbox_schedule_in(outbox, "other", outbox, NULL, NULL, NULL),
                  ACKLINE_INVALID);
    cr_assert_eq(faults.appends, 0);
}

Test(schedule, submits_that_come_during_a_commit_share_the_next)
{
    static gate at_append;

    outbox = NEW_OUTBOX(.on_stored = count_receipt);
    ADD(outbox);
    faults.appends_gate = &at_append;
    ASSERT_OK(submit(0));
    gate_await_reached(&at_append, 1);
    for (uint64_t token = 1; token <= 300; token++)
        ASSERT_OK(submit(token));
    ASSERT_STATUS(ackline_outbox_flush(outbox, BRIEF_NS), ACKLINE_TIMEOUT);
    cr_assert_eq(receipts, 0);

    gate_open(&at_append);
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(receipts, 301);
    cr_assert_eq(faults.appends, 2);
    ASSERT_STATUS(submit(301), ACKLINE_CLOSED);
}

Test(schedule, a_full_queue_refuses_submits_and_a_failed_commit_is_reported)
{
    static gate at_append;
    uint64_t accepted = 0;

    outbox = NEW_OUTBOX(.on_stored = count_receipt, .max_queued_bytes = 10000);
    ADD(outbox);
    faults.appends_gate = &at_append;
    faults.refuses_appends = true;
    while (submit(accepted) == ACKLINE_OK)
        cr_assert_lt(++accepted, 100);
    ASSERT_STATUS(submit(accepted), ACKLINE_FULL);

    gate_open(&at_append);
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
    cr_assert_eq(failed_receipts, accepted);
    faults.refuses_appends = false;
    ASSERT_OK(submit(accepted));
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
    cr_assert_eq(rows_in(0), 1);
}

Test(schedule, stopping_at_a_failure_lets_nothing_overtake_it_until_a_flush)
{
    outbox = NEW_OUTBOX(.on_stored = count_receipt, .flags = ACKLINE_OUTBOX_STOP_AT_FAILURE);
    ADD(outbox);
    faults.refuses_appends = true;
    ASSERT_OK(submit(0));
    AWAIT(failed_receipts == 1);
    faults.refuses_appends = false;
    ASSERT_OK(submit(1));
    drain();
    ASSERT_OK(submit(2));
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
    cr_assert_eq(failed_receipts, 3);
    cr_assert_eq(rows_in(0), 0);

    ASSERT_OK(submit(3));
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
    cr_assert_eq(rows_in(0), 1);
}

Test(schedule, in_poll_mode_receipts_wait_for_the_host)
{
    size_t served;

    outbox = NEW_OUTBOX(.on_stored = count_receipt, .flags = ACKLINE_OUTBOX_POLL);
    ADD(outbox);
    struct pollfd watched = {.fd = ackline_outbox_fd(outbox), .events = POLLIN};
    ASSERT_OK(submit(0));
    cr_assert_eq(poll(&watched, 1, GUARD_NS / MILLISECOND_NS), 1);
    cr_assert_eq(receipts, 0);
    ASSERT_OK(ackline_outbox_poll(outbox, 0, &served));
    cr_assert(served == 1 && receipts == 1);
    cr_assert_eq(poll(&watched, 1, 0), 0);

    ASSERT_OK(submit(1));
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    cr_assert_eq(receipts, 2);
}

Test(schedule, a_poll_stops_at_its_limit_and_signals_what_is_left)
{
    const ackline_message message = message_of(NULL, NULL, "orders");
    size_t served;

    outbox = NEW_OUTBOX(.on_stored = count_receipt, .flags = ACKLINE_OUTBOX_POLL);
    ADD(outbox);
    struct pollfd watched = {.fd = ackline_outbox_fd(outbox), .events = POLLIN};
    for (int i = 0; i < 3; i++)
        ASSERT_OK(submit(i));
    /* The second has a later commit than any submit, so by then all three receipts wait. */
    for (int i = 0; i < 2; i++)
        ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, NULL));

    ASSERT_OK(ackline_outbox_poll(outbox, 2, &served));
    cr_assert(served == 2 && receipts == 2);
    cr_assert_eq(poll(&watched, 1, 0), 1);
    ASSERT_OK(ackline_outbox_poll(outbox, 2, &served));
    cr_assert(served == 1 && receipts == 3);
    cr_assert_eq(poll(&watched, 1, 0), 0);
}

static void schedule_from_thread(uint32_t index, void *user)
{
    const ackline_message message = message_of(NULL, NULL, "orders");

    (void)index, (void)user;
    for (int i = 0; i < 10; i++)
        REQUIRE(ackline_outbox_schedule(outbox, &message, NULL, NULL) == ACKLINE_OK);
}

Test(schedule, threads_that_race_to_start_the_outbox_lose_nothing)
{
    outbox = NEW_OUTBOX();
    ADD(outbox, .handler = scripted_handler);
    run_together(8, schedule_from_thread, NULL);
    drain();
    cr_assert_eq(call_count(), 80);
}

Test(schedule, the_caps_count_what_was_already_stored_and_give_way_as_rows_complete)
{
    const ackline_message message = message_of("third", NULL, "orders");

    SERVE();
    schedule("slow1", NULL);
    schedule("slow2", NULL);
    ackline_outbox_destroy(outbox);
    outbox = NEW_OUTBOX(.max_pending_bytes = 14);
    ADD(outbox);
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, NULL), ACKLINE_FULL);

    ackline_outbox_destroy(outbox);
    outbox = NEW_OUTBOX(.max_pending_rows = 2, .poll_interval_ns = 3600 * SECOND_NS);
    ADD(outbox, .handler = scripted_handler);
    ASSERT_STATUS(ackline_outbox_schedule(outbox, &message, NULL, NULL), ACKLINE_FULL);
    ASSERT_CONTAINS(ackline_last_error(), "cap");
    gate_open(&slow_gate);
    drain();
    ASSERT_OK(ackline_outbox_schedule(outbox, &message, NULL, NULL));
}

static ackline_verdict schedule_a_follow_up(const ackline_record *record,
                                            char reason[ACKLINE_REASON_SIZE], void *user)
{
    const ackline_message next = message_of("follow-up", NULL, "orders");

    REQUIRE(ackline_outbox_drain(outbox, 0) == ACKLINE_INVALID);
    REQUIRE(ackline_outbox_close(outbox, 0) == ACKLINE_INVALID);
    if (bytes_are(record->message->id, "first"))
        REQUIRE(ackline_outbox_schedule(outbox, &next, NULL, NULL) == ACKLINE_OK);
    return scripted_handler(record, reason, user);
}

Test(schedule, a_handler_may_schedule_but_not_wait_for_itself)
{
    SERVE(.handler = schedule_a_follow_up, .threads = 1);
    schedule("first", NULL);
    drain();
    ASSERT_CALLS("first follow-up ");
}

static void assert_not_added(ackline_destination destination, const char *cause)
{
    ASSERT_STATUS(ackline_outbox_add(outbox, &destination), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), cause);
}

Test(schedule, a_malformed_destination_is_refused_by_name)
{
    ackline_producer *producer = scripted_producer();

    outbox = NEW_OUTBOX();
    ADD(outbox);
#define NOT_ADDED(cause, ...)                                                                      \
    assert_not_added((ackline_destination)ACKLINE_DESTINATION(__VA_ARGS__), cause)
    NOT_ADDED("printable", .id = "");
    NOT_ADDED("printable", .id = "two\nlines");
    NOT_ADDED("taken", .id = "main");
    NOT_ADDED("both", .id = "x", .producer = producer, .handler = scripted_handler);
    NOT_ADDED("fall back from", .id = "x", .fallback = good_fallback);
    NOT_ADDED("dead-letter", .id = "x", .producer = producer, .dead_letter_producer = producer);
    NOT_ADDED("array", .id = "x", .topic_count = 1);
    NOT_ADDED("window", .id = "x", .window = 65537);
    ASSERT_OK(ackline_outbox_start(outbox));
    NOT_ADDED("started", .id = "x");
}

Test(schedule, running_out_of_memory_while_starting_leaks_nothing)
{
    const ackline_destination destination =
        ACKLINE_DESTINATION(.id = "main", .handler = scripted_handler, .threads = 2);
    ackline_status status = ACKLINE_NO_MEMORY;

    ASSERT_OK(ackline_engine_start(engine));
    for (uint64_t allowed = 0; status == ACKLINE_NO_MEMORY; allowed++) {
        allocations.fail_from = allocations.calls + 1 + allowed;
        status = ackline_outbox_create(engine, real_store, NULL, &outbox);
        if (status == ACKLINE_OK)
            status = ackline_outbox_add(outbox, &destination);
        if (status == ACKLINE_OK)
            status = ackline_outbox_start(outbox);
        allocations.fail_from = 0;
        ackline_outbox_destroy(outbox);
        outbox = NULL;
    }
    ASSERT_OK(status);
}

Test(schedule, a_forked_child_is_refused_and_the_parent_goes_on)
{
    const ackline_message message = message_of("child", NULL, "orders");
    int result;

    SERVE(.handler = scripted_handler);
    const pid_t child = fork();
    if (child == 0) {
        const ackline_status status = ackline_outbox_schedule(outbox, &message, NULL, NULL);
        ackline_outbox_destroy(outbox);
        _exit(status != ACKLINE_FORKED);
    }
    cr_assert_eq(waitpid(child, &result, 0), child);
    cr_assert_eq(result, 0);
    schedule("parent", NULL);
    drain();
    ASSERT_CALLS("parent ");
}

/* XXH64 of "a" is d24ec4f1a98c6e5b, and of "abc" 44bc2cf5ad770999. */
Test(schedule, the_partition_is_the_low_byte_of_the_keys_hash_or_else_the_ids)
{
    cr_assert_eq(ackline_store_partition(ackline_text("a"), ackline_text("abc")), 0x5b);
    cr_assert_eq(ackline_store_partition(ackline_text(NULL), ackline_text("abc")), 0x99);
}

Test(schedule, spans_name_the_store_as_the_convention_does)
{
    char expected[64];

    SERVE();
    schedule("a", NULL);
    snprintf(expected, sizeof expected, "db.system.name=%s\n", real_store->system);
    ASSERT_CONTAINS(record_span(ACKLINE_OPERATION_OUTBOX_SCHEDULE, "a", 0)->attributes, expected);
}

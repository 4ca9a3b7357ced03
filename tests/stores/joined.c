/* Both SQL stores, under a running outbox: the caller's transaction and other programs' rows. */
#include "stage.h"

static ackline_outbox *outbox;

static ackline_verdict note_body(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                 void *user)
{
    (void)reason;
    (void)user;
    words_add("%.*s", (int)record->message->body.size, (const char *)record->message->body.data);
    return ACKLINE_HANDLED;
}

static void start(void)
{
    stage_engine();
    store = fixture_open(engine);
    ASSERT_OK(ackline_outbox_create(engine, store, NULL, &outbox));
    ackline_destination destination =
        ACKLINE_DESTINATION(.id = DESTINATION, .handler = note_body, .threads = 1);
    ASSERT_OK(ackline_outbox_add(outbox, &destination));
    ASSERT_OK(ackline_outbox_start(outbox));
}

static void stop(void)
{
    ackline_outbox_destroy(outbox);
    stage_close();
}

TestSuite(joined, .init = start, .fini = stop);

static ackline_status schedule(const char *id)
{
    ackline_message message = ACKLINE_MESSAGE(.id = ackline_text(id), .topic = ackline_text("t"),
                                              .key = ackline_text("k"), .body = ackline_text(id));
    return fixture_schedule(outbox, &message);
}

static const char *delivered(void)
{
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
    ASSERT_OK(ackline_outbox_close(outbox, GUARD_NS));
    return words();
}

Test(joined, a_schedule_is_delivered_only_if_its_transaction_commits)
{
    fixture_sql("BEGIN");
    ASSERT_OK(schedule("rolled-back"));
    fixture_sql("ROLLBACK; BEGIN");
    ASSERT_OK(schedule("committed"));
    fixture_sql("SAVEPOINT part");
    ASSERT_OK(schedule("partly-rolled-back"));
    fixture_sql("ROLLBACK TO part; COMMIT");
    ASSERT_TEXT(delivered(), "committed");
}

Test(joined, a_duplicate_leaves_the_transaction_usable)
{
    fixture_sql("BEGIN");
    ASSERT_OK(schedule("a"));
    ASSERT_STATUS(schedule("a"), ACKLINE_DUPLICATE);
    const ackline_message other =
        ACKLINE_MESSAGE(.id = ackline_text("a"), .topic = ackline_text("t"));
    ASSERT_STATUS(fixture_schedule(outbox, &other), ACKLINE_CONFLICT);
    ASSERT_OK(schedule("b"));
    fixture_sql("COMMIT");
    ASSERT_TEXT(delivered(), "a b");
}

Test(joined, a_connection_with_no_transaction_is_refused)
{
    ASSERT_STATUS(schedule("a"), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "no open transaction");
    ASSERT_TEXT(delivered(), "");
}

Test(joined, plain_inserts_and_schedules_are_delivered_in_one_order)
{
    fixture_sql("BEGIN; INSERT INTO ackline_outbox (destination, topic, key, body, headers)"
                " VALUES ('main', 't', 'k', 'first', '4:name,5:value,')");
    ASSERT_OK(schedule("second"));
    fixture_sql("INSERT INTO ackline_outbox (destination, topic, key, body)"
                " VALUES ('main', 't', 'k', 'third'); COMMIT");
    ASSERT_TEXT(delivered(), "first second third");
}

static void insert_after_a_failed_row(void)
{
    fixture_sql("INSERT INTO ackline_outbox (destination, topic, key, body, id, state) VALUES"
                " ('main', 't', 'k', 'failed', 'failed', 5), ('main', 't', 'k', 'next', NULL, 0),"
                " ('main', 't', 'k', 'last', NULL, 0)");
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox WHERE state = 4"), 2);
}

Test(joined, a_running_relay_releases_a_key_whose_blocker_was_deleted)
{
    insert_after_a_failed_row();
    fixture_sql("DELETE FROM ackline_outbox WHERE id = 'failed'");
    AWAIT(fixture_number("SELECT count(*) FROM ackline_outbox") == 0);
    ASSERT_TEXT(delivered(), "next last");
}

Test(joined, a_drain_does_not_end_before_a_key_whose_blocker_was_deleted_has_gone)
{
    insert_after_a_failed_row();
    fixture_sql("DELETE FROM ackline_outbox WHERE id = 'failed'");
    ASSERT_TEXT(delivered(), "next last");
}

static ackline_receipt last_receipt;

static void keep_receipt(const ackline_receipt *receipt, void *user)
{
    (void)user;
    last_receipt = *receipt;
}

Test(joined, try_destroy_interrupts_a_commit_that_the_database_keeps_waiting)
{
    const ackline_outbox_options options = ACKLINE_OUTBOX_OPTIONS(.on_stored = keep_receipt);
    const ackline_message message =
        ACKLINE_MESSAGE(.id = ackline_text("a"), .topic = ackline_text("t"));

    ackline_outbox_destroy(outbox);
    ASSERT_OK(ackline_outbox_create(engine, store, &options, &outbox));
    ASSERT_OK(
        ackline_outbox_add(outbox, &(ackline_destination)ACKLINE_DESTINATION(.id = DESTINATION)));
    fixture_sql("BEGIN");
    ASSERT_OK(schedule("a"));
    ASSERT_OK(ackline_outbox_submit(outbox, &message, NULL));
    AWAIT(ackline_outbox_try_destroy(outbox, 0) == ACKLINE_OK);
    outbox = NULL;
    cr_assert_eq(last_receipt.status, ACKLINE_STORE);
    ASSERT_CONTAINS(last_receipt.error, "interrupted");
    fixture_sql("ROLLBACK");
    add("b", NULL);
    ASSERT_TEXT(all_rows(), "b:ready");
}

/*
 * Databases that earlier versions wrote, which every later one must open. The files in fixtures/
 * are never rewritten. To add a release's, run the first test on each store with
 * ACKLINE_SAVE_FIXTURE=tests/stores/fixtures/release-N.
 */
#include "stage.h"

#include <stdlib.h>

#include "engine/outbox/row.h"

#define BINARY "\x00\xff\x80 bytes"
#define HEADERS "4:name,5:value,"
#define AMQP_HEADERS "9:amqp.type,5:order,"
#define CONTEXT "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

TestSuite(versions, .init = stage_engine, .fini = stage_close);

static void write_everything(void)
{
    heartbeat(&owner, NOW, LEASE_NS, NULL);
    ackline_row full = row_with("full", "customer-42");
    full.type = ackline_text("order.v1");
    full.body = (ackline_bytes){BINARY, sizeof BINARY - 1};
    full.headers = ackline_text(HEADERS);
    full.context = ackline_text(CONTEXT);
    add_row(full);

    add("failed", "k");
    add("behind", "k");
    ackline_row_update failure = update_of("failed", ACKLINE_ROW_FAILED, 0);
    failure.attempts = 4;
    failure.crashes = 2;
    failure.claim = 1;
    failure.reason = ackline_text("card declined");
    cr_assert(write_one(&owner.fence, failure));

    const ackline_row_state states[] = {ACKLINE_ROW_WAITING, ACKLINE_ROW_HELD, ACKLINE_ROW_TRIPPED,
                                        ACKLINE_ROW_COMPLETED};
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        add(ackline_row_state_text(states[i]), NULL);
        set_state(ackline_row_state_text(states[i]), states[i], LATER);
    }
    fetched();
    fixture_sql("INSERT INTO ackline_outbox (destination, topic, body, id, created_at)"
                " SELECT 'main', 'topic', 'text', 'plain', min(created_at) FROM ackline_outbox");
    add("deleted", NULL);
    complete("deleted");
}

static void find_everything(void)
{
    ASSERT_TEXT(all_rows(), "full:ready failed:failed behind:behind waiting:waiting held:held "
                            "tripped:tripped completed:completed plain:ready");
    ackline_row row = find("full");
    cr_assert(bytes_are(row.topic, "topic") && bytes_are(row.key, "customer-42") &&
              bytes_are(row.type, "order.v1") && bytes_are(row.headers, HEADERS) &&
              bytes_are(row.context, CONTEXT) && row.created_unix_ns == NOW);
    cr_assert(row.body.size == sizeof BINARY - 1 && !memcmp(row.body.data, BINARY, row.body.size));
    cr_assert_eq(row.partition, ackline_store_partition(row.key, row.id));
    row = find("failed");
    cr_assert(row.attempts == 4 && row.crashes == 2 && row.claim == 1 &&
              bytes_are(row.reason, "card declined"));
    cr_assert_eq(find("waiting").due_unix_ns, LATER);

    owner.name = "successor";
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, NULL), 0);
    cr_assert_eq(heartbeat(&owner, LATER, LEASE_NS, NULL), ACKLINE_OUTBOX_PARTITIONS);
    cr_assert_eq(owner.epochs[0], 2);

    ASSERT_STATUS(try_add(row_with("completed", NULL)), ACKLINE_DUPLICATE);
    add("new", NULL);
    cr_assert_gt(find("new").sequence, 9, "the deleted row's sequence was used again");
    cr_assert_eq(amend(ACKLINE_AMEND_DISCARD, ACKLINE_ROW_FAILED, NULL), 1);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.now_unix_ns = LATER}),
                "full behind waiting held plain new");
}

/* What release 0.2 added, in a destination of its own. */
static void write_whole_messages(void)
{
    ackline_row row = row_with("whole", "k");
    row.destination = "whole";
    row.body.size = 0;
    row.headers = ackline_text(AMQP_HEADERS);
    row.message_flags = ACKLINE_MESSAGE_TOMBSTONE | ACKLINE_MESSAGE_PARTITION;
    row.message_partition = 3;
    row.timestamp_unix_ns = LATER;
    add_row(row);
    fixture_sql("INSERT INTO ackline_outbox (destination, topic, body, headers)"
                " VALUES ('whole', 'topic', '', '9:MessageId,5:whole,')");
    const ackline_fence unleased = {.struct_size = sizeof unleased, .destination = "whole"};
    fetch_with(&unleased, &(ackline_fetch){0});
}

static bool check_whole_message(const ackline_row *row, void *count)
{
    if (++*(int *)count == 1)
        cr_assert(row->message_flags == (ACKLINE_MESSAGE_TOMBSTONE | ACKLINE_MESSAGE_PARTITION) &&
                  row->message_partition == 3 && row->timestamp_unix_ns == LATER &&
                  bytes_are(row->headers, AMQP_HEADERS) && !akl_row_has_stand_in(row));
    else
        cr_assert(akl_row_has_stand_in(row));
    return true;
}

static void find_and_remove_whole_messages(void)
{
    const ackline_row_filter filter = ACKLINE_ROW_FILTER(.destination = "whole");
    int count = 0;
    ASSERT_OK(CALL(list, &filter, check_whole_message, &count));
    cr_assert_eq(count, 2);
    fixture_sql("DELETE FROM ackline_outbox WHERE destination = 'whole'");
}

Test(versions, this_version_finds_what_it_wrote)
{
    fixture_isolate();
    store = fixture_open(engine);
    write_everything();
    write_whole_messages();
    const char *stem = getenv("ACKLINE_SAVE_FIXTURE");
    if (stem)
        fixture_save(stem);
    find_and_remove_whole_messages();
    find_everything();
}

Test(versions, everything_that_version_1_wrote_is_found)
{
    fixture_load(SAVED "/version-1");
    store = fixture_open(engine);
    find_everything();
}

Test(versions, everything_that_release_0_2_wrote_is_found)
{
    fixture_load(SAVED "/release-0.2");
    store = fixture_open(engine);
    find_and_remove_whole_messages();
    find_everything();
}

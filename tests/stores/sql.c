/* Both SQL stores: the table contract, the caller's transaction, versions and commit hints. */
#include "stage.h"

#include <ackline/transport.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define INSERT "INSERT INTO ackline_outbox "

TestSuite(sql, .init = stage_open, .fini = stage_close);

Test(sql, rows_and_leases_outlive_the_store)
{
    add("a", "k");
    add("b", "k");
    set_state("a", ACKLINE_ROW_FAILED, 0);
    fetched();
    ackline_store_destroy(store);
    store = fixture_open(engine);
    ASSERT_TEXT(all_rows(), "a:failed b:behind");
    cr_assert_eq(heartbeat(&(instance){.name = "rival"}, NOW, LEASE_NS, NULL), 0);
}

Test(sql, a_plain_insert_is_given_an_id_and_a_partition)
{
    fixture_sql(INSERT "(destination, topic, body) VALUES ('main', 'orders', 'hello')");
    bool any = false;
    ASSERT_OK(CALL(deliverable, DESTINATION, NOW, &any));
    cr_assert(any);

    char id[37];
    cr_assert_eq(snprintf(id, sizeof id, "%s", fetched()), 36);
    cr_assert_eq(id[14], '7');
    ASSERT_TEXT(fetched(), id);
    ackline_row row = find(id);
    cr_assert(bytes_are(row.topic, "orders") && bytes_are(row.body, "hello") && !row.key.size);
    cr_assert_eq(row.partition, ackline_store_partition(row.key, row.id));
    cr_assert_gt(row.created_unix_ns, UINT64_C(1700000000) * SECOND_NS);
}

/* The table in docs/outbox-tables.md. */
Test(sql, keys_of_plain_inserts_hash_to_the_documented_partitions)
{
    fixture_sql(INSERT "(destination, topic, body, id, key) VALUES ('main', 't', '', '1', 'a'),"
                       "('main', 't', '', '2', 'abc'), ('main', 't', '', '3', 'customer-42'),"
                       "('main', 't', '', 'abc', NULL)");
    ASSERT_TEXT(fetched(), "1 2 3 abc");
    cr_assert_eq(find("1").partition, 0x5b);
    cr_assert_eq(find("2").partition, 0x99);
    cr_assert_eq(find("3").partition, 0xf);
    cr_assert_eq(find("abc").partition, 0x99);
}

static void insert_due_later(const char *id, const char *key)
{
    char statement[256];
    snprintf(statement, sizeof statement,
             INSERT
             "(destination, topic, body, id, key, due_at) VALUES ('main', 't', '', '%s', '%s', %s)",
             id, key, fixture_time_2000);
    fixture_sql(statement);
}

Test(sql, a_plain_insert_with_only_a_due_time_waits_for_it_unless_it_is_made_due)
{
    insert_due_later("timed", "k");
    add("after", "k");
    insert_due_later("hurried", "");
    cr_assert_eq(amend(ACKLINE_AMEND_MAKE_DUE, ACKLINE_ROW_READY, "hurried"), 1);
    ASSERT_TEXT(fetched(), "hurried");
    ASSERT_TEXT(all_rows(), "timed:waiting after:behind hurried:ready");
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.now_unix_ns = LATER}), "timed hurried");
}

Test(sql, a_plain_insert_is_compared_like_any_other_row)
{
    fixture_sql(INSERT "(destination, topic, body, id) VALUES ('main', 'topic', 'a', 'a')");
    ASSERT_STATUS(try_add(row_with("a", NULL)), ACKLINE_DUPLICATE);
    ackline_row keyed = row_with("a", "k");
    ASSERT_STATUS(CALL(append, &(const ackline_row *){&keyed}, 1, &(bool){false}, NULL),
                  ACKLINE_CONFLICT);
}

Test(sql, a_conflict_leaves_the_callers_transaction_as_it_was)
{
    ackline_row given[] = {row_with("a", NULL), row_with("a", NULL), row_with("a", "changed")};
    given[1].destination = "other";
    const ackline_row *batch[] = {&given[0], &given[1], &given[2]};
    bool differs[2] = {0};
    fixture_sql("BEGIN");
    ASSERT_OK(CALL(append, batch, 1, differs, fixture_connection()));
    ASSERT_STATUS(CALL(append, batch + 1, 2, differs, fixture_connection()), ACKLINE_CONFLICT);
    cr_assert(!differs[0] && differs[1]);
    fixture_sql("COMMIT");
    ASSERT_TEXT(all_rows(), "a:ready");
}

Test(sql, a_key_is_released_only_if_its_blocker_has_gone)
{
    const char *ids[] = {"a1", "a2", "a3", "b1", "b2", "c1", "c2", "d1", "d2"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        add(ids[i], (char[]){ids[i][0], '\0'});
        if (ids[i][1] != '1')
            cr_assert(
                write_one(&owner.fence, update_behind(ids[i], (char[]){ids[i][0], '1', '\0'})));
    }
    set_state("c1", ACKLINE_ROW_FAILED, 0);
    fixture_sql("DELETE FROM ackline_outbox WHERE id = 'a1';"
                "UPDATE ackline_outbox SET state = 6 WHERE id = 'd1'");
    uint64_t changed;
    ASSERT_OK(CALL(release_keys, &owner.fence, 10, &changed));
    cr_assert_eq(changed, 2);
    ASSERT_TEXT(all_rows(),
                "a2:ready a3:behind b1:ready b2:behind c1:failed c2:behind d1:completed d2:ready");
}

Test(sql, a_fetch_that_has_time_reaches_the_rows_after_long_runs_of_blocked_ones)
{
    for (unsigned i = 0; i < 40; i++) {
        char id[16];
        snprintf(id, sizeof id, "%u", i);
        add(id, i < 20 ? "first" : "second");
    }
    add("free", "firs");
    add("keyless", NULL);
    add("next", "firs");
    set_state("0", ACKLINE_ROW_FAILED, 0);
    set_state("20", ACKLINE_ROW_FAILED, 0);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 4}), "");
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.limit = 4, .may_look_ahead = 1}),
                "free keyless next");
}

Test(sql, no_row_passes_an_earlier_plain_insert)
{
    fixture_sql(INSERT "(destination, topic, body, id, key) VALUES ('main', 't', '', 'a', 'k'),"
                       "('main', 't', '', 'b', 'k'), ('main', 't', '', 'c', 'k')");
    add("d", "k");
    ackline_fetch request = {.limit = 1};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "a");
    uint64_t skip[] = {find("a").sequence, find("b").sequence};
    request = (ackline_fetch){.limit = 1, .skip = skip, .skip_count = 2};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "");
    cr_assert(request.more);
    ASSERT_TEXT(fetched(), "a b c d");
}

Test(sql, a_plain_insert_shares_ids_and_keys_with_scheduled_rows)
{
    add("a", "k");
    set_state("a", ACKLINE_ROW_FAILED, 0);
    cr_assert_not(
        fixture_try_sql(INSERT "(destination, topic, body, id) VALUES ('main', 't', '', 'a')"));
    fixture_sql(INSERT "(destination, topic, body, id, key) VALUES ('main', 't', '', 'a', 'k'),"
                       "('main', 't', '', 'b', 'k') ON CONFLICT DO NOTHING");
    ASSERT_TEXT(fetched(), "");
    ASSERT_TEXT(all_rows(), "a:failed b:behind");
}

Test(sql, a_plain_insert_may_name_a_not_before_time)
{
    char statement[256];
    snprintf(statement, sizeof statement,
             INSERT "(destination, topic, body, id, state, due_at)"
                    " VALUES ('main', 't', '', 'a', 1, %s)",
             fixture_time_2000);
    fixture_sql(statement);
    ackline_fetch request = {0};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "");
    cr_assert_eq(request.next_due_unix_ns, LATER);
    request.now_unix_ns = LATER;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "a");
}

static void note_destination(const char *destination, void *user)
{
    (void)user;
    words_add("%s", destination);
}

Test(sql, a_plain_insert_for_a_destination_that_nobody_serves_is_noticed)
{
    fixture_sql(INSERT "(destination, topic, body) VALUES ('misspelt', 't', '')");
    words_clear();
    ASSERT_OK(CALL(unserved, NOW, NOW, note_destination, NULL));
    ASSERT_TEXT(words(), "misspelt");
}

static bool inserts(const char *column, int size)
{
    char statement[2048];
    snprintf(statement, sizeof statement,
             INSERT "(destination, topic, body, %s) VALUES ('main', 't', '', '%*s')", column, size,
             "");
    return fixture_try_sql(statement);
}

Test(sql, the_table_refuses_rows_that_no_relay_could_handle)
{
    cr_assert(inserts("id", 255) && inserts("key", 1024));
    cr_assert(!inserts("id", 0) && !inserts("id", 256) && !inserts("key", 1025));
    const char *refused[] = {
        INSERT "(destination, topic, body) VALUES ('', 't', '')",
        INSERT "(destination, topic, body) VALUES ('main', '', '')",
        INSERT "(destination, topic) VALUES ('main', 't')",
        INSERT "(destination, topic, body, state) VALUES ('main', 't', '', 7)",
        INSERT "(destination, topic, body, due_at) VALUES ('main', 't', '', 'soon')",
        INSERT "(destination, topic, body, partition) VALUES ('main', 't', '', 1)",
        INSERT "(destination, topic, body, id, partition) VALUES ('main', 't', '', 'a', 256)",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        cr_assert_not(fixture_try_sql(refused[i]), "%s", refused[i]);
}

/* The table refuses its second row. */
static ackline_status append_bad_batch(void *transaction)
{
    ackline_row given[] = {row_with("good", NULL), row_with("bad", NULL)};
    given[1].topic.size = 0;
    return CALL(append, ((const ackline_row *[]){&given[0], &given[1]}), 2, (bool[2]){0},
                transaction);
}

Test(sql, a_batch_that_fails_halfway_stores_nothing)
{
    ASSERT_STATUS(append_bad_batch(NULL), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "topic_is_1_to_255_bytes");
    fixture_sql("BEGIN");
    ASSERT_STATUS(append_bad_batch(fixture_connection()), ACKLINE_STORE);
    fixture_sql("COMMIT");
    add("next", NULL);
    ASSERT_TEXT(all_rows(), "next:ready");
}

Test(sql, a_newer_schema_is_used_until_it_says_that_this_version_is_too_old)
{
    fixture_sql("UPDATE ackline_schema SET version = 3;"
                "ALTER TABLE ackline_outbox ADD COLUMN priority integer");
    ackline_store_destroy(store);
    store = fixture_open(engine);
    add("a", NULL);
    ASSERT_TEXT(fetched(), "a");

    fixture_sql("UPDATE ackline_schema SET oldest_usable_version = 2");
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = DESTINATION,
                           .instance = owner.name,
                           .duration_ns = LEASE_NS,
                           .epochs = owner.epochs};
    ASSERT_STATUS(CALL(lease, &lease), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "knows version 2 or later");

    ackline_store *refused;
    ASSERT_STATUS(fixture_try_open(engine, &refused), ACKLINE_STORE);
    ASSERT_CONTAINS(ackline_last_error(), "schema version 3");
    ASSERT_CONTAINS(ackline_last_error(), ackline_version());
}

#ifndef __SANITIZE_THREAD__ /* it does not follow a threaded process into a fork */
Test(sql, a_forked_child_that_destroys_the_store_leaves_the_parents_alone)
{
    add("before", NULL);
    int64_t live = allocations.live;
    pid_t child = fork();
    if (child == 0) {
        ackline_store_destroy(store);
        _exit(allocations.live == live ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    cr_assert_eq(status, 0, "the child closed a connection");
    add("after", NULL);
    ASSERT_TEXT(fetched(), "before after");
}
#endif

static void open_and_close(uint32_t index, void *user)
{
    (void)index;
    (void)user;
    ackline_store *opened;
    REQUIRE(fixture_try_open(engine, &opened) == ACKLINE_OK);
    ackline_store_destroy(opened);
}

Test(sql_opening, programs_that_start_together_make_the_tables_once, .init = stage_engine,
     .fini = stage_close)
{
    fixture_address();
    run_together(4, open_and_close, NULL);
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_schema"), 1);
}

typedef struct listener {
    int cancel_fd;
    latch hints;
    pthread_t thread;
} listener;

static void *listen_for_commits(void *argument)
{
    listener *self = argument;
    while (CALL(await_commit, self->cancel_fd))
        latch_arrive(&self->hints);
    return NULL;
}

Test(sql_hints, every_listener_hears_of_each_commit_and_of_no_idle_sweep, .fini = stage_close)
{
    fixture_isolate();
    stage_open();
    listener listeners[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        listeners[i].cancel_fd = eventfd(0, EFD_CLOEXEC);
        listeners[i].thread = thread_start(listen_for_commits, &listeners[i]);
        latch_await(&listeners[i].hints, 1); /* for what it may have missed before it began */
    }
    for (uint32_t commits = 1; commits <= 3; commits++) {
        fetched();
        ASSERT_OK(CALL(purge, NOW, 10, &(uint64_t){0}));
        add((char[]){(char)('a' + commits), '\0'}, NULL);
        for (size_t i = 0; i < 2; i++)
            latch_await(&listeners[i].hints, 1 + commits);
    }
    for (size_t i = 0; i < 2; i++) {
        eventfd_write(listeners[i].cancel_fd, 1);
        thread_join(listeners[i].thread);
        close(listeners[i].cancel_fd);
        cr_assert_eq(latch_count(&listeners[i].hints), 4);
    }
}

Test(sql, the_documented_update_frees_rows_whose_blocker_was_deleted)
{
    const char *ids[] = {"deleted", "a", "b", "failed", "blocked"};
    for (size_t i = 0; i < COUNT_OF(ids); i++)
        add(ids[i], i < 3 ? "k" : "another key");
    set_state("deleted", ACKLINE_ROW_FAILED, 0);
    set_state("failed", ACKLINE_ROW_FAILED, 0);
    ASSERT_TEXT(fetched(), "");
    fixture_sql("DELETE FROM ackline_outbox WHERE id = 'deleted'");
    ASSERT_TEXT(fetched(), "");

    fixture_sql("UPDATE ackline_outbox SET state = 0 WHERE state = 4");
    ASSERT_TEXT(fetched(), "a b");
    ASSERT_TEXT(all_rows(), "a:ready b:ready failed:failed blocked:behind");
}

/* A relay that predates attributes must find these headers unreadable, and so hold the row. */
Test(sql, attributes_lead_the_headers_both_ways)
{
    ackline_row row = row_with("written", NULL);
    row.headers = ackline_text("1:a,1:b,");
    row.message_flags = ACKLINE_MESSAGE_TOMBSTONE | ACKLINE_MESSAGE_PARTITION;
    row.message_partition = 3;
    row.timestamp_unix_ns = 17;
    add_row(row);
    cr_assert_eq(fixture_number("SELECT count(*) FROM ackline_outbox "
                                "WHERE headers = 'tombstone;partition=3;timestamp_ns=17;1:a,1:b,'"),
                 1);

    row = row_with("routed", NULL);
    row.headers = ackline_text("13:amqp.exchange,1:x,");
    add_row(row);
    cr_assert_eq(
        fixture_number(
            "SELECT count(*) FROM ackline_outbox WHERE headers = 'amqp;13:amqp.exchange,1:x,'"),
        1);
    cr_assert(bytes_are(find("routed").headers, "13:amqp.exchange,1:x,"));

    fixture_sql(INSERT "(destination, id, topic, body, headers) "
                       "VALUES ('main', 'inserted', 'orders', '', 'tombstone;timestamp_ns=5;')");
    row = find("inserted");
    cr_assert(row.message_flags == ACKLINE_MESSAGE_TOMBSTONE && row.timestamp_unix_ns == 5 &&
              !row.headers.size);
}

#define WITH_HEADERS INSERT "(destination, topic, body, key, headers) VALUES "

Test(sql, the_id_header_of_a_plain_insert_fills_its_id)
{
    fixture_sql(WITH_HEADERS "('main', 't', '', NULL, 'tombstone;1:a,1:b,9:MessageId,3:abc,'),"
                             "('other', 't', '', NULL, '9:MessageId,3:abc,');" INSERT
                             "(destination, topic, body, id, headers)"
                             " VALUES ('main', 't', '', 'own', '9:MessageId,1:x,')");
    ASSERT_TEXT(fetched(), "abc own");
    cr_assert_eq(find("abc").partition, 0x99);
}

static ackline_offer note_id(ackline_producer *self, const ackline_message *message,
                             ackline_delivery delivery, void *state)
{
    const ackline_settlement ack = ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED);

    (void)state;
    if (message->id.size == 36)
        words_add("uuid");
    else
        words_add("%.*s", (int)message->id.size, (const char *)message->id.data);
    ackline_transport_settle(self, delivery, &ack);
    return ACKLINE_OFFER_TAKEN;
}

Test(sql_relay, plain_inserts_go_out_with_their_id_headers_even_if_those_repeat,
     .init = stage_engine, .fini = stage_close)
{
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.system = "test", .send = note_id, .id_header = "ce_id");
    ackline_destination destination = ACKLINE_DESTINATION(.id = DESTINATION);
    ackline_outbox *outbox;
    char too_long[512];

    store = fixture_open(engine);
    add("stored", "k");
    fixture_sql(WITH_HEADERS "('main', 't', '', 'k', '9:MessageId,6:stored,'),"
                             "('main', 't', '', 'k', '9:MessageId,5:twice,'),"
                             "('main', 't', '', 'k', '9:MessageId,5:twice,11:traceparent,3:bad,'),"
                             "('main', 't', '', 'k', '5:ce_id,5:event,')");
    snprintf(too_long, sizeof too_long,
             WITH_HEADERS "('main', 't', '', 'k', '9:MessageId,256:%256s,')", "");
    fixture_sql(too_long);
    words_clear();

    ASSERT_OK(ackline_producer_create(engine, NULL, &transport, NULL, &destination.producer));
    ASSERT_OK(ackline_outbox_create(engine, store, NULL, &outbox));
    ASSERT_OK(ackline_outbox_add(outbox, &destination));
    ASSERT_OK(ackline_outbox_drain(outbox, GUARD_NS));
    ackline_outbox_destroy(outbox);
    ASSERT_TEXT(words(), "stored stored twice twice event uuid");
}

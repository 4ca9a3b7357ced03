/* Every store: adding rows, and what an operator does with them. */
#include "stage.h"

#include <stdio.h>
#include <stdlib.h>

TestSuite(rows, .init = stage_open, .fini = stage_close);

static bool same_bytes(ackline_bytes a, ackline_bytes b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

Test(rows, every_field_keeps_any_bytes)
{
    unsigned char all[1024];
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (unsigned char)i;
    const char *id = "'); DROP TABLE ackline_outbox; --\\x41\xff";
    ackline_row given = row_with(id, NULL);
    given.destination = "it's \"odd\" $1 %s";
    given.topic = (ackline_bytes){all + 1, 255};
    given.key = (ackline_bytes){all, ACKLINE_OUTBOX_MAX_KEY_BYTES};
    given.type = ackline_text("007");
    given.body = (ackline_bytes){all, 700};
    given.headers = (ackline_bytes){all, 300};
    given.context = (ackline_bytes){all + 200, 100};
    given.state = ACKLINE_ROW_WAITING;
    given.partition = 255;
    given.created_unix_ns = UINT64_C(1700000000123456000);
    given.due_unix_ns = UINT64_C(9223372036854775000);
    add_row(given);

    ackline_row row = find(id);
    ASSERT_TEXT(row.destination, given.destination);
    cr_assert(same_bytes(row.id, given.id) && same_bytes(row.topic, given.topic) &&
              same_bytes(row.key, given.key) && same_bytes(row.type, given.type) &&
              same_bytes(row.body, given.body) && same_bytes(row.headers, given.headers) &&
              same_bytes(row.context, given.context));
    cr_assert(row.state == given.state && row.partition == given.partition &&
              row.created_unix_ns == given.created_unix_ns && row.due_unix_ns == given.due_unix_ns);
    cr_assert(!row.attempts && !row.crashes && !row.claim && !row.reason.size && !row.unreadable);
}

Test(rows, a_body_may_be_empty)
{
    ackline_row given = row_with("a", NULL);
    given.body = (ackline_bytes){0};
    add_row(given);
    cr_assert_eq(find("a").body.size, 0);
}

Test(rows, an_id_is_stored_once_for_each_destination)
{
    add("old", NULL);
    ackline_row given[] = {row_with("new", "first"), row_with("old", NULL),
                           row_with("new", "first"), row_with("old", NULL), row_with("last", NULL)};
    given[2].headers = ackline_text("3:try,1:2,");
    given[3].destination = "other";
    const ackline_row *batch[] = {&given[0], &given[1], &given[2], &given[3], &given[4]};
    bool duplicate[5] = {0};
    ASSERT_OK(CALL(append, batch, 5, duplicate, NULL));

    cr_assert(memcmp(duplicate, (bool[]){false, true, true, false, false}, 5) == 0);
    ASSERT_TEXT(all_rows(), "old:ready new:ready old:ready last:ready");
    cr_assert(bytes_are(find("new").key, "first") && !find("new").headers.size);
}

Test(rows, another_message_with_a_stored_id_is_a_conflict_and_nothing_of_the_call_is_stored)
{
    add("old", NULL);
    for (size_t field = 0; field < 4; field++) {
        ackline_row given[] = {row_with("old", NULL), row_with("new", NULL), row_with("old", NULL),
                               row_with("new", NULL), row_with("old", NULL)};
        for (ackline_row *row = &given[2]; row <= &given[3]; row++)
            *(ackline_bytes *[]){&row->topic, &row->key, &row->type, &row->body}[field] =
                (ackline_bytes){"old\0", 4};
        const ackline_row *batch[] = {&given[0], &given[1], &given[2], &given[3], &given[4]};
        bool differs[5] = {0};
        ASSERT_STATUS(CALL(append, batch, 5, differs, NULL), ACKLINE_CONFLICT);
        cr_assert(memcmp(differs, (bool[]){false, false, true, true, false}, 5) == 0);
        ASSERT_TEXT(all_rows(), "old:ready");
    }
}

Test(rows, a_deleted_row_frees_its_id_but_not_its_sequence)
{
    add("a", NULL);
    uint64_t first = find("a").sequence;
    complete("a");
    add("a", NULL);
    cr_assert_gt(find("a").sequence, first);
}

Test(rows, a_kept_row_still_holds_its_id)
{
    add("a", NULL);
    set_state("a", ACKLINE_ROW_COMPLETED, NOW);
    ASSERT_STATUS(try_add(row_with("a", NULL)), ACKLINE_DUPLICATE);
    ASSERT_TEXT(fetched(), "");
}

Test(rows, a_write_records_the_attempt_and_an_empty_reason_keeps_the_last)
{
    add("a", NULL);
    ackline_row_update update = update_of("a", ACKLINE_ROW_READY, 0);
    update.reason = ackline_text("it's \xff broken");
    update.claim = UINT32_MAX;
    cr_assert(write_one(&owner.fence, update));
    cr_assert_eq(find("a").claim, UINT32_MAX);

    update = update_of("a", ACKLINE_ROW_WAITING, LATER);
    update.attempts = 3;
    update.crashes = 2;
    cr_assert(write_one(&owner.fence, update));
    ackline_row row = find("a");
    cr_assert(row.state == ACKLINE_ROW_WAITING && row.due_unix_ns == LATER && row.attempts == 3 &&
              row.crashes == 2 && row.claim == 0);
    cr_assert(bytes_are(row.reason, "it's \xff broken"));
}

Test(rows, a_write_says_which_updates_found_a_ready_row)
{
    const char *ids[] = {"gone", "done", "failed", "retried", "elsewhere"};
    ackline_row_update updates[5];
    for (size_t i = 0; i < 5; i++) {
        ackline_row row = row_with(ids[i], NULL);
        row.destination = i == 4 ? "other" : DESTINATION;
        add_row(row);
        updates[i] = update_of(ids[i], ACKLINE_ROW_COMPLETED, 0);
    }
    updates[2].state = updates[3].state = ACKLINE_ROW_WAITING;
    complete("gone");
    set_state("failed", ACKLINE_ROW_FAILED, 0);

    const ackline_row_update *batch[] = {&updates[3], &updates[0], &updates[2], &updates[1],
                                         &updates[4]};
    bool applied[5] = {0};
    ASSERT_OK(CALL(write, &owner.fence, batch, 5, applied));
    cr_assert(memcmp(applied, (bool[]){true, false, false, true, false}, 5) == 0);
    ASSERT_TEXT(all_rows(), "failed:failed retried:waiting elsewhere:ready");
}

Test(rows, a_filter_selects_by_every_field_it_sets)
{
    add("a", NULL);
    add("b", NULL);
    add("c", NULL);
    ackline_row other = row_with("b", NULL);
    other.destination = "another";
    add_row(other);
    set_state("b", ACKLINE_ROW_FAILED, 0);
    ackline_bytes b = ackline_text("b");

    ASSERT_TEXT(listed((ackline_row_filter){.states = ACKLINE_ROWS_PENDING}),
                "a:ready c:ready b:ready");
    ASSERT_TEXT(listed((ackline_row_filter){.destination = "another"}), "b:ready");
    ASSERT_TEXT(listed((ackline_row_filter){.destination = "nowhere"}), "");
    ASSERT_TEXT(listed((ackline_row_filter){.id = b}), "b:failed b:ready");
    ASSERT_TEXT(listed((ackline_row_filter){.id = b, .destination = DESTINATION}), "b:failed");
    ASSERT_TEXT(listed((ackline_row_filter){.id = b, .after_sequence = find("b").sequence}),
                "b:ready");
    ASSERT_TEXT(listed((ackline_row_filter){.after_sequence = find("a").sequence, .limit = 2}),
                "b:failed c:ready");
}

#define MANY 700 /* more than two pages of a SQL store */

static void add_many_failed(void)
{
    static char ids[MANY][8];
    static ackline_row given[MANY];
    const ackline_row *batch[MANY];
    for (size_t i = 0; i < MANY; i++) {
        snprintf(ids[i], sizeof ids[i], "%zu", i);
        given[i] = row_with(ids[i], ids[i]);
        given[i].state = ACKLINE_ROW_FAILED;
        batch[i] = &given[i];
    }
    ASSERT_OK(CALL(append, batch, MANY, (bool[MANY]){0}, NULL));
}

static bool count_in_order(const ackline_row *row, void *user)
{
    size_t *count = user;
    char expected[24];
    snprintf(expected, sizeof expected, "%zu", (*count)++);
    REQUIRE(bytes_are(row->id, expected) && bytes_are(row->body, expected));
    return true;
}

Test(rows, long_lists_and_amendments_miss_nothing)
{
    add_many_failed();
    size_t count = 0;
    ackline_row_filter filter = ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_FAILED));
    ASSERT_OK(CALL(list, &filter, count_in_order, &count));
    cr_assert_eq(count, MANY);

    uint64_t changed = 0;
    filter.limit = MANY - 2;
    ASSERT_OK(CALL(amend, ACKLINE_AMEND_DISCARD, &filter, &changed));
    cr_assert_eq(changed, MANY - 2);
    ASSERT_TEXT(all_rows(), "698:failed 699:failed");
}

Test(rows, requeue_starts_afresh_and_clear_changes_only_the_state)
{
    const char *ids[] = {"failed", "waiting"};
    for (size_t i = 0; i < 2; i++) {
        add(ids[i], NULL);
        ackline_row_update update =
            update_of(ids[i], i ? ACKLINE_ROW_WAITING : ACKLINE_ROW_FAILED, LATER);
        update.attempts = update.crashes = update.claim = 2;
        cr_assert(write_one(&owner.fence, update));
    }
    cr_assert_eq(amend(ACKLINE_AMEND_REQUEUE, ACKLINE_ROW_FAILED, "waiting"), 0);
    cr_assert_eq(amend(ACKLINE_AMEND_REQUEUE, ACKLINE_ROW_FAILED, NULL), 1);
    cr_assert_eq(amend(ACKLINE_AMEND_MAKE_DUE, ACKLINE_ROW_WAITING, "waiting"), 1);

    ASSERT_TEXT(fetched(), "failed waiting");
    ackline_row row = find("failed");
    cr_assert(!row.attempts && !row.crashes && !row.claim && !row.due_unix_ns);
    row = find("waiting");
    cr_assert(row.attempts == 2 && row.crashes == 2 && row.claim == 2 && row.due_unix_ns == LATER);
}

Test(rows, purge_takes_only_old_completed_rows_and_keeps_to_its_limit)
{
    const char *ids[] = {"a", "b", "c", "recent", "waiting"};
    for (size_t i = 0; i < 5; i++) {
        add(ids[i], NULL);
        set_state(ids[i], i == 4 ? ACKLINE_ROW_WAITING : ACKLINE_ROW_COMPLETED,
                  i == 3 ? NOW + 1000 : NOW);
    }
    for (uint64_t expected = 2, changed = 9; changed; expected--) {
        ASSERT_OK(CALL(purge, NOW, 2, &changed));
        cr_assert_eq(changed, expected);
    }
    ASSERT_TEXT(all_rows(), "recent:completed waiting:waiting");
}

static void note_backlog(const ackline_backlog *backlog, void *user)
{
    (void)user;
    words_add("%s:%d,%d,%d,%d,%d,%d", backlog->destination, (int)backlog->pending,
              (int)backlog->held, (int)backlog->failed, (int)backlog->completed,
              (int)backlog->pending_bytes, (int)(backlog->oldest_pending_unix_ns / SECOND_NS));
}

Test(rows, the_backlog_counts_each_kind)
{
    for (unsigned state = 0; state <= ACKLINE_ROW_COMPLETED; state++) {
        ackline_row row = row_with(ackline_row_state_text(state), NULL);
        row.body = ackline_text("\xc3\xa9"
                                "1");
        row.created_unix_ns = (100 - state) * SECOND_NS;
        row.state = state;
        add_row(row);
    }
    ackline_row other = row_with("a", NULL);
    other.destination = "other";
    other.state = ACKLINE_ROW_FAILED;
    add_row(other);

    words_clear();
    ASSERT_OK(CALL(backlog, note_backlog, NULL));
    ASSERT_TEXT(words(), "main:5,1,1,1,15,96 other:0,0,1,0,0,0");
}

Test(rows, a_batch_that_runs_out_of_memory_stores_all_or_nothing)
{
    ackline_row given[] = {row_with("a", NULL), row_with("b", NULL)};
    given[1].destination = "other";
    const ackline_row *batch[] = {&given[0], &given[1]};
    for (uint64_t allowed = 0;; allowed++) {
        allocations.fail_from = allocations.calls + allowed + 1;
        ackline_status status = CALL(append, batch, 2, (bool[2]){0}, NULL);
        allocations.fail_from = 0;
        if (status == ACKLINE_OK)
            break;
        ASSERT_STATUS(status, ACKLINE_STORE);
        ASSERT_CONTAINS(ackline_last_error(), "memory");
        ASSERT_TEXT(all_rows(), "");
    }
    ASSERT_TEXT(all_rows(), "a:ready b:ready");
}

Test(rows, a_destinations_purge_leaves_the_history_of_the_others)
{
    instance other = {.name = "other"};
    ackline_row row = row_with("theirs", NULL);
    row.destination = "other";
    add_row(row);
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = "other",
                           .instance = other.name,
                           .clock_unix_ns = NOW,
                           .duration_ns = LEASE_NS,
                           .epochs = other.epochs};
    ASSERT_OK(CALL(lease, &lease));
    other.fence =
        (ackline_fence){sizeof other.fence, .destination = "other", .epochs = other.epochs};
    cr_assert(write_one(&other.fence, update_of("theirs", ACKLINE_ROW_COMPLETED, SECOND_NS)));
    const char *ids[] = {"a", "b", "c", "young"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        add(ids[i], NULL);
        set_state(ids[i], ACKLINE_ROW_COMPLETED, i < 3 ? NOW : LATER);
    }

    uint64_t from = 0, changed;
    ASSERT_OK(CALL(purge_destination, DESTINATION, &from, NOW, 2, &changed));
    cr_assert_eq(changed, 2);
    ASSERT_OK(CALL(purge_destination, DESTINATION, &from, NOW, 2, &changed));
    cr_assert_eq(changed, 1);
    ASSERT_TEXT(all_rows(), "theirs:completed young:completed");
}

#define MEBIBYTE (1 << 20)

/* A listed row is one block of memory. */
static bool write_while_listed(const ackline_row *row, void *user)
{
    int64_t *most_blocks = user;
    if (allocations.live > *most_blocks)
        *most_blocks = allocations.live;
    cr_assert_eq(row->body.size, MEBIBYTE);
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, NULL), ACKLINE_OUTBOX_PARTITIONS);
    words_add("%.*s", (int)row->id.size, (const char *)row->id.data);
    return true;
}

Test(rows, a_list_holds_a_few_large_rows_at_a_time_and_no_lock_around_its_visitor)
{
    static const char body[MEBIBYTE];
    for (char id[] = "a"; id[0] <= 'p'; id[0]++) {
        ackline_row row = row_with(id, NULL);
        row.body = (ackline_bytes){body, sizeof body};
        add_row(row);
    }
    const int64_t blocks_before = allocations.live;
    int64_t most_blocks = 0;
    words_clear();
    ASSERT_OK(
        CALL(list, &(ackline_row_filter)ACKLINE_ROW_FILTER(), write_while_listed, &most_blocks));
    ASSERT_TEXT(words(), "a b c d e f g h i j k l m n o p");
    cr_assert_leq(most_blocks - blocks_before, 5);
}

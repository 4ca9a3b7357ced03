/* Every store: which rows a fetch shows, and how a key's rows wait for each other. */
#include "stage.h"

TestSuite(sweeps, .init = stage_open, .fini = stage_close);

Test(sweeps, a_fetch_shows_the_oldest_and_changes_nothing)
{
    add("a", "k");
    add("b", NULL);
    add("c", "k");
    ackline_row other = row_with("d", "k");
    other.destination = "other";
    add_row(other);

    ackline_fetch request = {.limit = 2};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "a b");
    cr_assert(request.more);
    request.limit = 4;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "a b c");
    cr_assert(!request.more && !request.next_due_unix_ns);
}

Test(sweeps, rows_in_flight_do_not_count_towards_the_limit)
{
    add("a", "k");
    add("b", "k");
    add("c", "k");
    add("d", "k");
    uint64_t skip[] = {find("a").sequence, find("c").sequence, UINT64_C(1) << 40};
    ASSERT_TEXT(
        fetch_with(&owner.fence, &(ackline_fetch){.limit = 2, .skip = skip, .skip_count = 3}),
        "b d");
}

Test(sweeps, a_fetch_stops_after_the_body_that_reaches_the_byte_limit)
{
    add("aaaa", NULL);
    add("bbbb", NULL);
    add("cccc", NULL);
    ackline_fetch request = {.limit_bytes = 1};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "aaaa");
    request.limit_bytes = 8;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "aaaa bbbb");
    cr_assert(request.more);
    request.limit_bytes = 9;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "aaaa bbbb cccc");
}

Test(sweeps, a_row_wakes_at_its_due_time_and_not_before)
{
    add("waiting", NULL);
    add("held", NULL);
    set_state("waiting", ACKLINE_ROW_WAITING, LATER);
    set_state("held", ACKLINE_ROW_HELD, LATER + 1000);

    ackline_fetch request = {.now_unix_ns = LATER - 1000};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "");
    cr_assert(request.next_due_unix_ns == LATER && !request.more);
    request.now_unix_ns = LATER;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "waiting");
    cr_assert_eq(request.next_due_unix_ns, LATER + 1000);
    request.now_unix_ns = LATER + 1000;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "waiting held");
    cr_assert_eq(request.next_due_unix_ns, 0);
}

Test(sweeps, due_rows_wake_earliest_first_and_leave_room_for_new_ones)
{
    const char *ids[] = {"a", "b", "c", "d"};
    for (size_t i = 0; i < 4; i++) {
        add(ids[i], NULL);
        set_state(ids[i], i % 2 ? ACKLINE_ROW_HELD : ACKLINE_ROW_WAITING, NOW - i * SECOND_NS);
    }
    add("new", NULL);
    ackline_fetch request = {.limit = 4};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "c d new");
    cr_assert(request.more);
}

static void expect_blocking(ackline_row_state state, bool blocks)
{
    const char *key = ackline_row_state_text(state);
    add("earlier", key);
    add("blocker", key);
    add("later", key);
    add("free", "another key");
    if (state == ACKLINE_ROW_BEHIND)
        cr_assert(write_one(&owner.fence, update_behind("blocker", "earlier")));
    else
        set_state("blocker", state, LATER);
    ASSERT_TEXT(fetched(), blocks ? "earlier free" : "earlier later free");
    cr_assert_eq(find("later").state, blocks ? ACKLINE_ROW_BEHIND : ACKLINE_ROW_READY);

    ackline_row_filter everything = ACKLINE_ROW_FILTER(.states = UINT32_MAX, .limit = 10);
    ASSERT_OK(CALL(amend, ACKLINE_AMEND_DISCARD, &everything, &(uint64_t){0}));
}

Test(sweeps, a_row_that_cannot_go_blocks_only_the_later_rows_of_its_key)
{
    for (ackline_row_state state = ACKLINE_ROW_WAITING; state <= ACKLINE_ROW_COMPLETED; state++)
        expect_blocking(state, state != ACKLINE_ROW_COMPLETED);
}

Test(sweeps, with_let_pass_waiting_and_failed_rows_block_nothing)
{
    owner.fence.flags = ACKLINE_DESTINATION_LET_PASS;
    expect_blocking(ACKLINE_ROW_WAITING, false);
    expect_blocking(ACKLINE_ROW_FAILED, false);
    expect_blocking(ACKLINE_ROW_HELD, true);
    expect_blocking(ACKLINE_ROW_TRIPPED, true);
    expect_blocking(ACKLINE_ROW_BEHIND, true);
}

Test(sweeps, keyless_rows_and_other_destinations_block_nothing)
{
    add("failed", NULL);
    set_state("failed", ACKLINE_ROW_FAILED, 0);
    ackline_row other = row_with("other", "k");
    other.destination = "other";
    other.state = ACKLINE_ROW_WAITING;
    add_row(other);
    add("keyless", NULL);
    add("keyed", "k");
    ASSERT_TEXT(fetched(), "keyless keyed");
}

static void block_two_behind(ackline_row_state state)
{
    add("a", "k");
    add("b", "k");
    add("c", "k");
    set_state("a", state, LATER);
    ASSERT_TEXT(fetched(), "");
}

Test(sweeps, a_key_moves_on_one_row_at_a_time_and_newcomers_join_the_end)
{
    block_two_behind(ACKLINE_ROW_WAITING);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.now_unix_ns = LATER}), "a");
    complete("a");
    add("d", "k");
    ASSERT_TEXT(fetched(), "b");
    ASSERT_TEXT(all_rows(), "b:ready c:behind d:behind");
    set_state("b", ACKLINE_ROW_COMPLETED, NOW);
    ASSERT_TEXT(fetched(), "c");
    set_state("c", ACKLINE_ROW_FAILED, 0);
    ASSERT_TEXT(all_rows(), "b:completed c:failed d:behind");
}

Test(sweeps, with_let_pass_a_row_that_steps_aside_advances_its_key)
{
    owner.fence.flags = ACKLINE_DESTINATION_LET_PASS;
    block_two_behind(ACKLINE_ROW_HELD);
    ASSERT_TEXT(fetch_with(&owner.fence, &(ackline_fetch){.now_unix_ns = LATER}), "a");
    set_state("a", ACKLINE_ROW_WAITING, LATER);
    ASSERT_TEXT(fetched(), "b");
    set_state("b", ACKLINE_ROW_FAILED, 0);
    ASSERT_TEXT(fetched(), "c");
}

Test(sweeps, discarding_a_failed_row_lets_its_key_go_on)
{
    block_two_behind(ACKLINE_ROW_FAILED);
    cr_assert_eq(amend(ACKLINE_AMEND_DISCARD, ACKLINE_ROW_FAILED, "a"), 1);
    ASSERT_TEXT(all_rows(), "b:ready c:behind");
}

Test(sweeps, discarding_a_row_that_is_behind_advances_the_next)
{
    block_two_behind(ACKLINE_ROW_FAILED);
    cr_assert_eq(amend(ACKLINE_AMEND_DISCARD, ACKLINE_ROW_BEHIND, "b"), 1);
    ASSERT_TEXT(all_rows(), "a:failed c:ready");
}

/* A write that the outbox saw fail can land between its next fetch and its next write. */
Test(sweeps, no_row_is_put_behind_one_that_has_gone)
{
    add("a", "k");
    add("b", "k");
    ackline_row_update late = update_behind("b", "a");
    complete("a");
    bool applied = write_one(&owner.fence, late);
    ASSERT_TEXT(fetched(), "b");
    cr_assert_not(applied);
}

static bool goes_behind(ackline_row_state state)
{
    add("a", "k");
    add("b", "k");
    set_state("a", state, LATER);
    bool applied = write_one(&owner.fence, update_behind("b", "a"));
    cr_assert_eq(find("b").state, applied ? ACKLINE_ROW_BEHIND : ACKLINE_ROW_READY);
    amend(ACKLINE_AMEND_DISCARD, find("b").state, "b");
    amend(ACKLINE_AMEND_DISCARD, state, "a");
    return applied;
}

Test(sweeps, a_row_goes_only_behind_one_that_has_yet_to_advance_its_key)
{
    for (int lets_pass = 0; lets_pass < 2; lets_pass++) {
        owner.fence.flags = lets_pass ? ACKLINE_DESTINATION_LET_PASS : 0;
        cr_assert(goes_behind(ACKLINE_ROW_READY));
        cr_assert(goes_behind(ACKLINE_ROW_HELD));
        cr_assert(goes_behind(ACKLINE_ROW_TRIPPED));
        cr_assert_eq(goes_behind(ACKLINE_ROW_WAITING), !lets_pass);
        cr_assert_eq(goes_behind(ACKLINE_ROW_FAILED), !lets_pass);
        cr_assert_not(goes_behind(ACKLINE_ROW_COMPLETED));
    }
}

Test(sweeps, a_row_goes_only_behind_an_earlier_one_of_its_key)
{
    ackline_row elsewhere = row_with("elsewhere", "k");
    elsewhere.destination = "other";
    add_row(elsewhere);
    add("stranger", "another key");
    add("keyless", NULL);
    add("keyless too", NULL);
    add("row", "k");
    add("later", "k");
    const char *blockers[] = {"elsewhere", "stranger", "keyless", "row", "later"};
    for (size_t i = 0; i < COUNT_OF(blockers); i++)
        cr_assert_not(write_one(&owner.fence, update_behind("row", blockers[i])), "%s",
                      blockers[i]);
    cr_assert_not(write_one(&owner.fence, update_behind("keyless too", "keyless")));
    cr_assert_not(write_one(&owner.fence, update_of("later", ACKLINE_ROW_BEHIND, 0)));
}

Test(sweeps, one_write_can_complete_a_row_and_put_others_behind_it)
{
    add("a", "k");
    add("b", "k");
    add("c", "k");
    ackline_row_update a = update_of("a", ACKLINE_ROW_COMPLETED, 0);
    ackline_row_update b = update_behind("b", "a"), c = update_behind("c", "a");
    bool applied[3] = {0};
    ASSERT_OK(CALL(write, &owner.fence, ((const ackline_row_update *[]){&a, &b, &c}), 3, applied));
    cr_assert(applied[0] && applied[1] && applied[2]);
    ASSERT_TEXT(all_rows(), "b:ready c:behind");
}

Test(sweeps, a_cleared_row_keeps_its_place_in_its_key)
{
    block_two_behind(ACKLINE_ROW_FAILED);
    cr_assert_eq(amend(ACKLINE_AMEND_MAKE_DUE, ACKLINE_ROW_BEHIND, "c"), 1);
    ASSERT_TEXT(fetched(), "");
}

Test(sweeps, blocked_rows_are_met_once_and_then_hide_nothing)
{
    add("failed", "k");
    set_state("failed", ACKLINE_ROW_FAILED, 0);
    add("a", "k");
    add("b", "k");
    add("healthy", NULL);
    ackline_fetch request = {.limit = 2};
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "");
    cr_assert(request.more);
    request.limit = 1;
    ASSERT_TEXT(fetch_with(&owner.fence, &request), "healthy");
}

static void add_tripped(const char *id, const char *topic)
{
    ackline_row row = row_with(id, NULL);
    row.topic = ackline_text(topic);
    add_row(row);
    set_state(id, ACKLINE_ROW_TRIPPED, 0);
}

static uint64_t resume(const char *topic, uint32_t limit)
{
    uint64_t changed = 0;
    ackline_bytes bytes = ackline_text(topic);
    ASSERT_OK(CALL(resume, &owner.fence, topic ? &bytes : NULL, limit, &changed));
    return changed;
}

Test(sweeps, resume_frees_one_topics_oldest_rows_or_the_held_ones)
{
    add_tripped("a", "dead");
    add_tripped("b", "deader");
    add_tripped("c", "dead");
    add("held", NULL);
    add("waiting", NULL);
    set_state("held", ACKLINE_ROW_HELD, LATER);
    set_state("waiting", ACKLINE_ROW_WAITING, LATER);

    cr_assert_eq(resume("dead", 1), 1);
    ASSERT_TEXT(fetched(), "a");
    cr_assert_eq(resume("dead", 9), 1);
    cr_assert_eq(resume(NULL, 9), 1);
    ASSERT_TEXT(fetched(), "a c held");
}

static void note_topic(ackline_bytes topic, void *user)
{
    (void)user;
    words_add("%.*s", (int)topic.size, (const char *)topic.data);
}

static const char *tripped_after(const char *after, uint32_t limit)
{
    words_clear();
    ASSERT_OK(CALL(tripped_topics, DESTINATION, ackline_text(after), limit, note_topic, NULL));
    return words();
}

Test(sweeps, tripped_topics_come_once_each_in_byte_order)
{
    const char *topics[] = {"b", "\xc3\xa9", "B", "b", "bb"};
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        add_tripped((char[]){(char)('0' + i), '\0'}, topics[i]);
    add("ready", NULL);
    ASSERT_TEXT(tripped_after(NULL, 9), "B b bb \xc3\xa9");
    ASSERT_TEXT(tripped_after("B", 2), "b bb");
}

static bool is_deliverable(uint64_t now_unix_ns)
{
    bool any = false;
    ASSERT_OK(CALL(deliverable, DESTINATION, now_unix_ns, &any));
    return any;
}

Test(sweeps, deliverable_means_ready_tripped_due_or_being_retried)
{
    cr_assert_not(is_deliverable(NOW));
    const ackline_row_state stuck[] = {ACKLINE_ROW_HELD, ACKLINE_ROW_FAILED, ACKLINE_ROW_COMPLETED,
                                       ACKLINE_ROW_WAITING};
    for (size_t i = 0; i < COUNT_OF(stuck); i++) {
        const char *id = ackline_row_state_text(stuck[i]);
        add(id, NULL);
        cr_assert(is_deliverable(NOW));
        set_state(id, stuck[i], stuck[i] == ACKLINE_ROW_WAITING ? LATER : NOW);
        cr_assert_not(is_deliverable(NOW), "%s", id);
    }
    cr_assert(is_deliverable(LATER));

    add("blocker", "k");
    add("behind", "k");
    cr_assert(write_one(&owner.fence, update_behind("behind", "blocker")));
    set_state("blocker", ACKLINE_ROW_FAILED, 0);
    cr_assert_not(is_deliverable(NOW));

    add_tripped("a", "dead");
    cr_assert(is_deliverable(NOW));
    resume("dead", 1);
    ackline_row_update retry = update_of("a", ACKLINE_ROW_WAITING, LATER);
    retry.attempts = 1;
    cr_assert(write_one(&owner.fence, retry));
    cr_assert(is_deliverable(NOW));
}

Test(sweeps, only_retries_that_are_due_too_late_are_resumed)
{
    const char *ids[] = {"not-before", "soon", "late"};
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        add(ids[i], NULL);
        ackline_row_update update = update_of(ids[i], ACKLINE_ROW_WAITING, i == 1 ? NOW : LATER);
        update.attempts = i > 0;
        cr_assert(write_one(&owner.fence, update));
    }
    uint64_t changed;
    ASSERT_OK(CALL(resume_retries, &owner.fence, NOW, 10, &changed));
    cr_assert_eq(changed, 1);
    ASSERT_TEXT(all_rows(), "not-before:waiting soon:waiting late:ready");
}

/* Every store: sharing partitions, and fencing off those who have lost them. */
#include "stage.h"

#include <time.h>

#define EXPIRY (NOW + LEASE_NS)

TestSuite(leases, .init = stage_open, .fini = stage_close);

static instance rival = {.name = "rival"};

static void add_in_partition(const char *id, const char *key, uint32_t partition)
{
    ackline_row row = row_with(id, key);
    row.partition = partition;
    add_row(row);
}

/* The owner keeps the lower half. */
static void share_with_rival(void)
{
    bool upper[ACKLINE_OUTBOX_PARTITIONS] = {0};
    memset(upper + 128, true, 128);
    cr_assert_eq(heartbeat(&rival, NOW, LEASE_NS, NULL), 0);
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, upper), 128);
    cr_assert_eq(heartbeat(&rival, NOW, LEASE_NS, NULL), 128);
}

Test(leases, a_newcomer_gets_only_what_is_released)
{
    uint64_t first_epoch = owner.epochs[200];
    share_with_rival();
    cr_assert(owner.share == 128 && rival.share == 128);
    for (size_t i = 0; i < ACKLINE_OUTBOX_PARTITIONS; i++)
        cr_assert((owner.epochs[i] != 0) == (i < 128) && (rival.epochs[i] != 0) == (i >= 128));
    cr_assert_gt(rival.epochs[200], first_epoch);

    instance third = {.name = "third"};
    cr_assert_eq(heartbeat(&third, NOW, LEASE_NS, NULL), 0);
    cr_assert_eq(third.share, 86);
}

Test(leases, a_released_partition_is_not_taken_back_by_the_same_call)
{
    bool release[ACKLINE_OUTBOX_PARTITIONS] = {[7] = true};
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, release), 255);
    cr_assert_eq(heartbeat(&owner, NOW, LEASE_NS, NULL), 256);
}

Test(leases, partitions_pass_on_at_expiry_and_not_before)
{
    cr_assert_eq(heartbeat(&rival, EXPIRY - 1000, LEASE_NS, NULL), 0);
    cr_assert_eq(heartbeat(&rival, EXPIRY, LEASE_NS, NULL), 256);
    cr_assert_gt(rival.epochs[0], owner.epochs[0]);
    cr_assert_eq(heartbeat(&owner, EXPIRY, LEASE_NS, NULL), 0);
}

Test(leases, an_expired_lease_that_nobody_took_is_renewed_with_its_epoch)
{
    uint64_t epoch = owner.epochs[0];
    cr_assert_eq(heartbeat(&owner, LATER, LEASE_NS, NULL), 256);
    cr_assert_eq(owner.epochs[0], epoch);
    cr_assert_eq(heartbeat(&rival, LATER, LEASE_NS, NULL), 0);
}

Test(leases, leaving_frees_everything_and_fences_the_leaver)
{
    add("a", NULL);
    instance before = owner;
    before.fence.epochs = before.epochs;
    cr_assert_eq(heartbeat(&owner, NOW, 0, NULL), 0);
    cr_assert_not(write_one(&before.fence, update_of("a", ACKLINE_ROW_COMPLETED, 0)));
    cr_assert_eq(heartbeat(&rival, NOW, LEASE_NS, NULL), 256);
}

Test(leases, an_old_epoch_changes_nothing)
{
    add("ready", NULL);
    add("tripped", NULL);
    add("due", "k");
    add("blocked", "k");
    set_state("tripped", ACKLINE_ROW_TRIPPED, 0);
    set_state("due", ACKLINE_ROW_HELD, LATER);
    heartbeat(&rival, EXPIRY, LEASE_NS, NULL);

    cr_assert_not(write_one(&owner.fence, update_of("ready", ACKLINE_ROW_COMPLETED, 0)));
    cr_assert_not(write_one(&owner.fence, update_of("ready", ACKLINE_ROW_FAILED, 0)));
    ackline_bytes topic = ackline_text("topic");
    ASSERT_OK(CALL(resume, &owner.fence, &topic, 9, &(uint64_t){0}));
    ASSERT_OK(CALL(resume, &owner.fence, NULL, 9, &(uint64_t){0}));
    fetched();
    fetch_with(&owner.fence, &(ackline_fetch){.now_unix_ns = LATER});
    ASSERT_TEXT(all_rows(), "ready:ready tripped:tripped due:held blocked:ready");
    cr_assert(write_one(&rival.fence, update_of("ready", ACKLINE_ROW_COMPLETED, 0)));
}

Test(leases, each_instance_sees_and_wakes_only_its_own_partitions)
{
    add_in_partition("low", NULL, 127);
    add_in_partition("high", NULL, 128);
    add_in_partition("high-due", NULL, 255);
    set_state("high-due", ACKLINE_ROW_WAITING, NOW);
    share_with_rival();

    ASSERT_TEXT(fetched(), "low");
    cr_assert_eq(find("high-due").state, ACKLINE_ROW_WAITING);
    cr_assert_not(write_one(&owner.fence, update_of("high", ACKLINE_ROW_COMPLETED, 0)));
    ASSERT_TEXT(fetch_with(&rival.fence, &(ackline_fetch){0}), "high high-due");
}

Test(leases, a_fence_without_epochs_covers_the_partitions_that_have_no_live_lease)
{
    add("a", NULL);
    ackline_fence unleased = {
        .struct_size = sizeof unleased, .destination = DESTINATION, .clock_unix_ns = NOW};
    ASSERT_TEXT(fetch_with(&unleased, &(ackline_fetch){0}), "");
    cr_assert_not(write_one(&unleased, update_of("a", ACKLINE_ROW_HELD, LATER)));
    unleased.clock_unix_ns = EXPIRY;
    ASSERT_TEXT(fetch_with(&unleased, &(ackline_fetch){0}), "a");
    cr_assert(write_one(&unleased, update_of("a", ACKLINE_ROW_HELD, LATER)));

    ackline_row never_leased = row_with("b", NULL);
    never_leased.destination = unleased.destination = "other";
    add_row(never_leased);
    ASSERT_TEXT(fetch_with(&unleased, &(ackline_fetch){0}), "b");
}

static void note_destination(const char *destination, void *user)
{
    (void)user;
    words_add("%s", destination);
}

static bool is_unserved(const char *destination, uint64_t now_unix_ns, uint64_t clock_unix_ns)
{
    words_clear();
    ASSERT_OK(CALL(unserved, now_unix_ns, clock_unix_ns, note_destination, NULL));
    return strstr(words(), destination);
}

Test(leases, a_destination_is_unserved_if_it_has_work_and_no_live_instance)
{
    add("a", NULL);
    ackline_row row = row_with("b", NULL);
    row.destination = "orphan";
    add_row(row);
    row.destination = "postponed";
    row.state = ACKLINE_ROW_WAITING;
    row.due_unix_ns = LATER;
    add_row(row);

    cr_assert(is_unserved("orphan", NOW, NOW));
    ASSERT_TEXT(words(), "orphan");
    cr_assert(is_unserved("postponed", LATER, NOW));
    cr_assert(is_unserved(DESTINATION, NOW, EXPIRY));
}

typedef struct owner_tally {
    uint32_t count;
    uint64_t expires_unix_ns;
} owner_tally;

static void check_owner(const ackline_owner *listed_owner, void *user)
{
    owner_tally *tally = user;
    const instance *holder = owner.epochs[listed_owner->partition] ? &owner : &rival;
    REQUIRE(listed_owner->partition == tally->count++);
    REQUIRE(strcmp(listed_owner->destination, DESTINATION) == 0);
    REQUIRE(strcmp(listed_owner->instance, holder->name) == 0);
    REQUIRE(listed_owner->epoch == holder->epochs[listed_owner->partition]);
    tally->expires_unix_ns = listed_owner->expires_unix_ns;
}

static owner_tally owners_at(uint64_t clock_unix_ns)
{
    owner_tally tally = {0};
    ASSERT_OK(CALL(owners, clock_unix_ns, check_owner, &tally));
    return tally;
}

Test(leases, only_live_leases_are_listed)
{
    share_with_rival();
    cr_assert_eq(owners_at(NOW).count, 256);
    heartbeat(&owner, NOW, 2 * LEASE_NS, NULL);
    owner_tally tally = owners_at(EXPIRY);
    cr_assert(tally.count == 128 && tally.expires_unix_ns == EXPIRY + LEASE_NS);
}

Test(leases, a_clock_of_zero_is_the_stores_own)
{
    const uint64_t hour_ns = 3600 * SECOND_NS;
    cr_assert_eq(owners_at(0).count, 0);
    uint64_t before = (uint64_t)time(NULL) * SECOND_NS;
    heartbeat(&owner, 0, hour_ns, NULL);
    owner_tally tally = owners_at(0);
    cr_assert_eq(tally.count, 256);
    cr_assert(tally.expires_unix_ns >= before + hour_ns &&
              tally.expires_unix_ns < before + hour_ns + 10 * GUARD_NS);
}

Test(leases, after_the_clock_is_set_back_a_dead_instance_lasts_for_its_own_lease_time)
{
    instance dead = {.name = "dead/60000ms"}, next = {.name = "next/10000ms"};
    const uint64_t then = NOW + 3600 * SECOND_NS;

    heartbeat(&owner, NOW, 0, NULL);
    cr_assert_eq(heartbeat(&dead, then, 60 * SECOND_NS, NULL), ACKLINE_OUTBOX_PARTITIONS);
    cr_assert_eq(heartbeat(&next, NOW, LEASE_NS, NULL), 0);
    cr_assert_eq(heartbeat(&next, NOW + 59 * SECOND_NS, LEASE_NS, NULL), 0);
    cr_assert_eq(heartbeat(&next, NOW + 60 * SECOND_NS, LEASE_NS, NULL), ACKLINE_OUTBOX_PARTITIONS);
}

Test(leases, a_name_that_ends_in_no_lease_time_sets_no_limit)
{
    const char *names[] = {"",
                           "5ms",
                           "a/",
                           "a/ms",
                           "a/0ms",
                           "a/-5ms",
                           "a/5ms/123456789012",
                           "a/99999999999999999999ms"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_assert_eq(ackline_lease_latest_expiry(names[i], NOW), INT64_MAX, "%s", names[i]);
}

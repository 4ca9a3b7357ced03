/* Every store: calls that overlap. */
#include "stage.h"

#include <stdio.h>

TestSuite(races, .init = stage_open, .fini = stage_close);

#define THREADS 4
#define ROUNDS 12

static void append_same_ids(uint32_t index, void *user)
{
    (void)index;
    for (int i = 0; i < ROUNDS; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", i);
        ackline_status status = try_add(row_with(id, NULL));
        REQUIRE(status == ACKLINE_OK || status == ACKLINE_DUPLICATE);
        if (status == ACKLINE_OK)
            latch_arrive(user);
    }
}

Test(races, one_of_several_appends_of_an_id_wins)
{
    latch stored = {0};
    run_together(THREADS, append_same_ids, &stored);
    cr_assert_eq(latch_count(&stored), ROUNDS);
}

static void contend(uint32_t index, void *user)
{
    uint64_t(*epochs)[ACKLINE_OUTBOX_PARTITIONS] = user;
    ackline_lease lease = {.struct_size = sizeof lease,
                           .destination = DESTINATION,
                           .instance = (char[]){(char)('a' + index), '\0'},
                           .clock_unix_ns = LATER,
                           .duration_ns = LEASE_NS,
                           .epochs = epochs[index]};
    REQUIRE(CALL(lease, &lease) == ACKLINE_OK);
}

Test(races, instances_that_start_together_never_share_a_partition)
{
    uint64_t epochs[THREADS][ACKLINE_OUTBOX_PARTITIONS];
    run_together(THREADS, contend, epochs);
    for (size_t partition = 0; partition < ACKLINE_OUTBOX_PARTITIONS; partition++) {
        int holders = 0;
        for (size_t i = 0; i < THREADS; i++)
            holders += epochs[i][partition] != 0;
        cr_assert_eq(holders, 1);
    }
}

static void ignore_row(const ackline_row *row, void *user)
{
    (void)row;
    (void)user;
}

static void sweep_or_discard(uint32_t index, void *user)
{
    (void)user;
    ackline_fetch request = {.struct_size = sizeof request,
                             .limit = 10,
                             .limit_bytes = UINT64_MAX,
                             .now_unix_ns = NOW,
                             .visit = ignore_row};
    ackline_row_filter failed =
        ACKLINE_ROW_FILTER(.states = ACKLINE_ROWS(ACKLINE_ROW_FAILED), .limit = 10);
    REQUIRE((index ? CALL(fetch, &owner.fence, &request)
                   : CALL(amend, ACKLINE_AMEND_DISCARD, &failed, &(uint64_t){0})) == ACKLINE_OK);
}

Test(races, a_row_is_never_left_behind_one_that_is_discarded)
{
    for (int round = 0; round < ROUNDS; round++) {
        add("failed", "k");
        add("next", "k");
        set_state("failed", ACKLINE_ROW_FAILED, 0);
        run_together(2, sweep_or_discard, NULL);
        ASSERT_TEXT(fetched(), "next");
        complete("next");
    }
}

/* What a host sees: each destination's confirmations, a handler's slip, and destroy's status. */
#include "stage.h"

OUTBOX_SUITE(hosting);

static void note_as_destination(const ackline_confirmation *confirmation, void *user)
{
    note_call("destination ", ackline_text(user));
    REQUIRE(confirmation->flags & ACKLINE_CONFIRMATION_FROM_OUTBOX);
}

static void note_as_producer(const ackline_confirmation *confirmation, void *user)
{
    (void)confirmation;
    note_call("producer ", ackline_text(user));
}

Test(hosting, a_destinations_on_confirm_replaces_its_producers)
{
    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.on_confirm = note_as_producer, .user = "p");
    ackline_producer *producer;

    ASSERT_OK(ackline_memory_producer_create(engine, &options, NULL, &producer));
    SERVE(.producer = producer, .on_confirm = note_as_destination, .user = "d");
    schedule("a", NULL);
    drain();
    SERVE(.producer = producer, .on_confirm = note_as_destination);
    schedule("b", NULL);
    drain();
    SERVE(.producer = producer, .user = "d");
    schedule("c", NULL);
    drain();
    ASSERT_CALLS("destination d destination p producer p ");
}

static ackline_verdict return_ok(const ackline_record *record, char reason[ACKLINE_REASON_SIZE],
                                 void *user)
{
    (void)record, (void)reason, (void)user;
    return (ackline_verdict)ACKLINE_OK;
}

Test(hosting, a_handler_that_returns_ok_is_told_why_it_is_retried)
{
    SERVE(.handler = return_ok);
    schedule("a", NULL);
    AWAIT_STATE("a", ACKLINE_ROW_WAITING);
    ASSERT_CONTAINS(row_of("a").reason, "return ACKLINE_HANDLED");
    cr_assert(warning_with("ACKLINE_OK"));
}

Test(hosting, a_bounded_destroy_frees_nothing_until_it_succeeds)
{
    ackline_outbox_stats stats = ACKLINE_OUTBOX_STATS();

    SERVE(.handler = scripted_handler);
    schedule("slow", NULL);
    AWAIT(call_count() == 1);
    ASSERT_STATUS(ackline_outbox_try_destroy(outbox, MILLISECOND_NS), ACKLINE_TIMEOUT);
    ASSERT_OK(ackline_outbox_read_stats(outbox, &stats));
    cr_assert_eq(stats.in_flight, 1);

    gate_open(&slow_gate);
    ASSERT_OK(ackline_outbox_try_destroy(outbox, GUARD_NS));
    outbox = NULL;
    ASSERT_OK(ackline_outbox_try_destroy(NULL, 0));
    cr_assert_not(row_of("slow").exists);
}

static ackline_verdict destroy_own_outbox(const ackline_record *record,
                                          char reason[ACKLINE_REASON_SIZE], void *user)
{
    (void)record, (void)reason, (void)user;
    REQUIRE(ackline_outbox_try_destroy(outbox, 0) == ACKLINE_INVALID);
    note_call("", ackline_text(ackline_last_error()));
    return ACKLINE_HANDLED;
}

Test(hosting, a_refused_destroy_says_so)
{
    const ackline_destination destination =
        ACKLINE_DESTINATION(.id = "main", .handler = destroy_own_outbox);

    ASSERT_OK(ackline_outbox_create(engine, real_store, NULL, &outbox));
    add_to(outbox, destination);
    schedule("a", NULL);
    drain();
    ASSERT_CONTAINS(calls(), "cannot destroy an outbox inside");
    ASSERT_STATUS(ackline_store_try_destroy(real_store), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "first destroy the outbox");
}

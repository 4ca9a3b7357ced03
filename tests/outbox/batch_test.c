/* ackline_outbox_submit_batch: all or none, with a receipt for each message. */
#include <stdio.h>

#include "stage.h"

OUTBOX_SUITE(batch);

#define MOST ACKLINE_OUTBOX_MAX_BATCH_RECORDS
#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Notes the status and the count of duplicates or conflicts before the id. */
static void note_receipt(const ackline_receipt *receipt, void *user)
{
    char prefix[32];

    (void)user;
    snprintf(prefix, sizeof prefix, "%s/%u:",
             receipt->status == ACKLINE_OK          ? "ok"
             : receipt->status == ACKLINE_DUPLICATE ? "duplicate"
             : receipt->status == ACKLINE_CONFLICT  ? "conflict"
                                                    : "store",
             receipt->duplicates + (unsigned)receipt->conflicts);
    note_call(prefix, (ackline_bytes){receipt->id, receipt->id_size});
}

#define OPEN(...) (outbox = NEW_OUTBOX(.on_stored = note_receipt, __VA_ARGS__), ADD(outbox))

static ackline_message order(const char *id)
{
    return message_of(id, NULL, "orders");
}

static ackline_message refund(const char *id)
{
    return message_of(id, NULL, "refunds");
}

#define SUBMIT(...)                                                                                \
    do {                                                                                           \
        const ackline_message all[] = {__VA_ARGS__};                                               \
        ASSERT_OK(ackline_outbox_submit_batch(outbox, all, COUNT(all), NULL, NULL));               \
    } while (0)

static void flush(void)
{
    ASSERT_OK(ackline_outbox_flush(outbox, GUARD_NS));
}

Test(batch, each_message_gets_a_receipt_and_a_repeat_stops_nothing)
{
    OPEN();
    schedule("b", NULL);
    SUBMIT(order("a"), order("b"), order("c"), order("a"));
    ASSERT_OK(ackline_outbox_submit_batch(outbox, NULL, 0, NULL, NULL));
    flush();
    ASSERT_CALLS("ok/0:a duplicate/1:b ok/0:c duplicate/1:a ");
    cr_assert_lt(row_of("a").sequence, row_of("c").sequence);
}

Test(batch, a_conflict_refuses_its_batch_and_no_neighbour_in_the_commit)
{
    static gate commit_gate;

    OPEN();
    faults.appends_gate = &commit_gate;
    SUBMIT(order("taken"));
    AWAIT(faults.appends == 1);
    SUBMIT(order("before"));
    SUBMIT(order("a"), refund("taken"), order("b"));
    SUBMIT(refund("a"), order("after")); /* differs only from a message that is not stored */
    SUBMIT(order("twice"), refund("twice"));
    gate_open(&commit_gate);
    flush();
    ASSERT_CALLS("ok/0:taken ok/0:before conflict/0:a conflict/1:taken conflict/0:b ok/0:a "
                 "ok/0:after conflict/0:twice conflict/1:twice ");
    cr_assert_eq(rows_in(0), 4);
}

Test(batch, a_failed_commit_fails_every_receipt)
{
    OPEN();
    faults.refuses_appends = true;
    SUBMIT(order("a"), order("b"));
    flush();
    ASSERT_CALLS("store/0:a store/0:b ");
}

Test(batch, a_refusal_names_its_message_and_keeps_nothing)
{
    ackline_message messages[] = {order("a"), message_of("b", NULL, NULL), order("c")};
    size_t refused;

    OPEN(.max_pending_rows = 2);
    cr_assert_eq(ackline_outbox_submit_batch(outbox, messages, 3, NULL, &refused), ACKLINE_INVALID);
    cr_assert_eq(refused, 1);
    cr_assert(strstr(ackline_last_error(), "needs a topic"));
    messages[1] = order("b");
    cr_assert_eq(ackline_outbox_submit_batch(outbox, messages, 3, NULL, &refused), ACKLINE_FULL);
    cr_assert_eq(refused, 3);
    cr_assert_eq(ackline_outbox_submit_batch(outbox, NULL, 2, NULL, NULL), ACKLINE_INVALID);

    SUBMIT(order("d"), order("e"));
    flush();
    ASSERT_CALLS("ok/0:d ok/0:e ");
}

Test(batch, the_largest_goes_in_one_commit_and_a_larger_is_refused)
{
    static ackline_message messages[MOST + 1];

    OPEN();
    for (size_t i = 0; i <= MOST; i++)
        messages[i] = order(NULL);
    cr_assert_eq(ackline_outbox_submit_batch(outbox, messages, MOST + 1, NULL, NULL),
                 ACKLINE_TOO_LARGE);
    ASSERT_OK(ackline_outbox_submit_batch(outbox, messages, MOST, NULL, NULL));
    flush();
    cr_assert_eq(faults.appends, 1);
    cr_assert_eq(call_count(), MOST);
    cr_assert_eq(rows_in(0), MOST);
}

Test(batch, one_that_could_never_fit_the_queue_is_too_large)
{
    const ackline_message messages[] = {order("a"), order("b")};

    OPEN(.max_queued_bytes = 100);
    cr_assert_eq(ackline_outbox_submit_batch(outbox, messages, 2, NULL, NULL), ACKLINE_TOO_LARGE);
    cr_assert(strstr(ackline_last_error(), "max_queued_bytes"));
}

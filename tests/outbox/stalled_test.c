/* Topics whose sends the broker takes and does not answer. */
#include <ackline/transport.h>

#include "stage.h"

OUTBOX_SUITE(stalled);

#define WINDOW 16
#define CROWD 100

/* The pump's alone. */
static ackline_delivery taken[2 * CROWD];
static size_t taken_count;

/* Answers only the topic "orders", until a record called "mend" has it ack everything. */
static ackline_offer answer_orders(ackline_producer *producer, const ackline_message *message,
                                   ackline_delivery delivery, void *state)
{
    const ackline_settlement ack = ACKLINE_SETTLEMENT(.outcome = ACKLINE_ACKED);

    (void)state;
    note_call("", message->id);
    if (bytes_are(message->id, "mend"))
        is_mended = true;
    while (is_mended && taken_count)
        ackline_transport_settle(producer, taken[--taken_count], &ack);
    if (is_mended || bytes_are(message->topic, "orders"))
        return ACKLINE_OFFER_ACKED;
    taken[taken_count++] = delivery;
    return ACKLINE_OFFER_TAKEN;
}

static void serve_without_answers(void)
{
    const ackline_transport transport = ACKLINE_TRANSPORT(.system = "test", .send = answer_orders);
    ackline_producer *producer;

    ASSERT_OK(ackline_producer_create(engine, NULL, &transport, NULL, &producer));
    SERVE(.producer = producer, .window = WINDOW);
}

Test(stalled, stalled_topics_give_way_after_a_second_and_lose_nothing)
{
    SERVE();
    schedule_many("a", CROWD, CROWD, "first", NULL);
    schedule_many("b", CROWD, 0, "second", NULL);
    schedule("healthy", "k");
    serve_without_answers();
    AWAIT(call_count() == WINDOW);
    test_clock_advance(SECOND_NS);
    AWAIT(call_count() == WINDOW + WINDOW / 2);
    cr_assert(row_of("healthy").exists);
    test_clock_advance(SECOND_NS);
    AWAIT(!row_of("healthy").exists);

    await_sweeps();
    cr_assert_eq(call_count(), WINDOW + WINDOW / 2 + 1);
    cr_assert_eq(row_of("a99").state, ACKLINE_ROW_TRIPPED);
    cr_assert_eq(row_of("a99").attempts, 0);

    schedule("mend", NULL);
    drain();
    cr_assert_eq(rows_in(0), 0);
    cr_assert_eq(call_count(), 2 * CROWD + 2, "each record is sent once");
}

Test(stalled, a_slow_answer_that_is_in_no_ones_way_stops_nothing)
{
    serve_without_answers();
    schedule_many("a", 1, 0, "first", NULL);
    AWAIT(call_count() == 1);
    test_clock_advance(60 * SECOND_NS);
    await_sweeps();
    schedule_many("b", 1, 0, "first", NULL);
    AWAIT(call_count() == 2);

    schedule("mend", NULL);
    drain();
    ASSERT_CALLS("a0 b0 mend ");
}

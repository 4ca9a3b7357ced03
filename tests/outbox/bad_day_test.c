/* A relay before a broker that is slow, or that refuses single messages. */
#include <ackline/transport.h>

#include "stage.h"

OUTBOX_SUITE(bad_day);

#define WINDOW 16
#define RECORDS 60

static ackline_producer *producer;
static _Atomic uint32_t allowed, answered;
static _Atomic bool refuses;

/* The pump's alone. */
static ackline_delivery taken[RECORDS];
static uint32_t taken_count;

static const ackline_settlement isolated =
    ACKLINE_SETTLEMENT(.flags = ACKLINE_CONFIRMATION_ISOLATED, .outcome = ACKLINE_FAILED);

static ackline_offer take(ackline_producer *self, const ackline_message *message,
                          ackline_delivery delivery, void *state)
{
    (void)self, (void)state;
    REQUIRE(!message->timeout_ns && !message->confirm_timeout_ns);
    REQUIRE(taken_count < RECORDS);
    taken[taken_count++] = delivery;
    note_call("", message->id);
    return ACKLINE_OFFER_TAKEN;
}

static void answer_allowed(ackline_producer *self, ackline_watch *watch, void *state)
{
    (void)watch, (void)state;
    for (; answered < allowed && answered < taken_count; answered++)
        ackline_transport_settle(self, taken[answered], refuses && !answered ? &isolated : NULL);
}

static void allow(uint32_t count)
{
    allowed = count;
    ackline_transport_wake(producer);
}

static void serve_backlog(uint32_t keys)
{
    const ackline_transport transport =
        ACKLINE_TRANSPORT(.system = "test", .send = take, .poll = answer_allowed);

    SERVE();
    schedule_many("a", RECORDS, keys, "orders", NULL);
    ASSERT_OK(ackline_producer_create(engine, NULL, &transport, NULL, &producer));
    SERVE(.producer = producer, .window = WINDOW);
}

Test(bad_day, a_broker_that_takes_minutes_gets_each_record_once)
{
    serve_backlog(RECORDS / 2);
    for (uint32_t count = 4; count <= RECORDS; count += 4) {
        test_clock_advance(20 * SECOND_NS);
        ackline_outbox_wake(outbox);
        allow(count);
        AWAIT(STATS.attempts_completed == count);
    }
    drain();
    cr_assert_eq(call_count(), RECORDS);
    cr_assert_eq(STATS.attempts_completed, RECORDS);
    cr_assert_eq(STATS.attempts_retry_scheduled + STATS.attempts_error, 0);
}

/* The engine's clock stands still, so a circuit that opened would never close. */
Test(bad_day, an_isolated_failure_holds_back_no_other_record)
{
    refuses = true;
    serve_backlog(0);
    allow(1);
    AWAIT_STATE("a0", ACKLINE_ROW_FAILED);
    allow(RECORDS);
    drain();
    cr_assert_eq(STATS.attempts_completed, RECORDS - 1);
    cr_assert_eq(rows_in(0), 1);
}

Test(bad_day, an_isolated_failure_ends_a_stall)
{
    refuses = true;
    serve_backlog(0);
    AWAIT(call_count() == WINDOW);
    test_clock_advance(SECOND_NS);
    AWAIT_STATE("a59", ACKLINE_ROW_TRIPPED);
    allow(1);
    AWAIT(call_count() > WINDOW);
    allow(RECORDS);
    drain();
}

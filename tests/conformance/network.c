/* What every transport with a broker promises when that broker is not there. */
#include "stage.h"

#include <sys/socket.h>

TestSuite(network, .init = stage_begin, .fini = stage_end);

typedef enum dead_broker {
    REFUSES_CONNECTIONS,
    NEVER_ANSWERS
} dead_broker;

/* The socket stays open until the test ends, so nothing else can take the port. */
static ackline_producer *open_at_dead_broker(dead_broker kind, uint64_t delivery_timeout_ns)
{
    uint16_t port;
    const int holder = bind_loopback(&port);
    REQUIRE(kind == REFUSES_CONNECTIONS || listen(holder, 64) == 0);

    const ackline_producer_options options =
        ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 4096, .max_in_flight = 16);
    ackline_producer *producer;
    ASSERT_OK(fixture.open_at(engine, &options, port, delivery_timeout_ns, &producer));
    return producer;
}

static void expect_failure_at_the_delivery_deadline(dead_broker kind)
{
    ackline_producer *producer = open_at_dead_broker(kind, 200 * MILLISECOND_NS);
    for (uint32_t i = 0; i < 40; i++)
        ASSERT_OK(send_numbered(producer, "orders", i, GUARD_NS));
    ASSERT_OK(ackline_engine_flush(engine, GUARD_NS));

    for (uint32_t i = 0; i < 40; i++) {
        const recorded_confirmation *confirmation = confirmation_of_numbered("orders", i);
        cr_assert(confirmation->outcome == ACKLINE_FAILED &&
                      (confirmation->flags & ACKLINE_CONFIRMATION_RETRIABLE),
                  "%s", confirmation->reason);
        REQUIRE(confirmation->cause == ACKLINE_CAUSE_TIMED_OUT ||
                confirmation->cause == ACKLINE_CAUSE_DISCONNECTED);
    }
    cr_expect_eq(ackline_breaker_trips(ackline_producer_breaker(producer), ackline_text("orders")),
                 40);
}

Test(network, messages_fail_at_their_deadline_when_connections_are_refused)
{
    expect_failure_at_the_delivery_deadline(REFUSES_CONNECTIONS);
}

Test(network, messages_fail_at_their_deadline_when_the_broker_never_answers)
{
    expect_failure_at_the_delivery_deadline(NEVER_ANSWERS);
}

Test(network, a_dead_broker_fills_only_its_own_producer_and_close_accounts_for_everything)
{
    ackline_producer *dead = open_at_dead_broker(NEVER_ANSWERS, 10 * GUARD_NS);
    uint32_t accepted = 0;
    while (accepted < 1000 && send_numbered(dead, "orders", accepted, BRIEF_NS) == ACKLINE_OK)
        accepted++;
    cr_assert(accepted > 0 && accepted < 1000);

    const char *topic = fixture.accepting_topic();
    const ackline_producer_options options = ACKLINE_PRODUCER_OPTIONS(.name = "healthy");
    ackline_producer *healthy;
    ASSERT_OK(fixture.open(engine, &options, &healthy));
    ASSERT_OK(send_numbered(healthy, topic, accepted, 0));
    await_confirmations(1);
    cr_assert_eq(confirmation_of_numbered(topic, accepted)->outcome, ACKLINE_ACKED);

    ASSERT_STATUS(ackline_producer_close(dead, BRIEF_NS), ACKLINE_TIMEOUT);
    ackline_producer_destroy(dead);
    cr_assert_eq(outcome_count(ACKLINE_FAILED), accepted);
    for (uint32_t i = 0; i < accepted; i++)
        REQUIRE(confirmation_of_numbered("orders", i)->cause == ACKLINE_CAUSE_CLOSED);
}

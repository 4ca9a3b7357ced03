/* Three real nodes. Run it under `tests/servers/rabbitmq cluster`. */
#include "traffic.h"

#include <stdlib.h>

TestSuite(cluster, .init = stage_begin, .fini = stage_end);

static const char *port_of(int node)
{
    const char *ports = broker_setting("PORTS");
    while (node--)
        ports = strchr(ports, ',') + 1;
    return formatted("%.*s", (int)strcspn(ports, ","), ports);
}

/* The first node has the producer's connection, and leads the queues, which were declared there. */
Test(cluster, killing_the_node_in_use_loses_no_acked_message_and_the_producer_moves_on)
{
    broker_command("ctl", "await_online_nodes", "3");
    traffic stream = {.queues = {make_queue(QUORUM), make_queue(QUORUM)}};
    broker_disconnect();
    const ackline_producer_options small = ACKLINE_PRODUCER_OPTIONS(.ring_bytes = 256 * 1024);
    const ackline_rabbitmq_options options = with_test_defaults(
        RABBITMQ(.url = formatted("amqp://127.0.0.1:%s,127.0.0.1:%s,127.0.0.1:%s", port_of(0),
                                  port_of(1), port_of(2))));
    ASSERT_OK(ackline_rabbitmq_producer_create(engine, &small, &options, &stream.producer));

    const pthread_t sender = thread_start(keep_sending, &stream);
    await_confirmations(3000);
    broker_command("kill");
    AWAIT(outcome_count(ACKLINE_UNKNOWN) > 0);
    const uint32_t acked = outcome_count(ACKLINE_ACKED);
    AWAIT(outcome_count(ACKLINE_ACKED) > acked + 3000);
    stream.should_stop = true;
    thread_join(sender);
    flush();
    cr_assert_eq(confirmation_count(), stream.sent);
    cr_expect_eq(health_state(stream.producer), ACKLINE_HEALTH_READY);

    REQUIRE(setenv("TEST_RABBITMQ_PORT", port_of(1), true) == 0);
    expect_outcomes_match_queues(&stream, stream.sent);
}

/* Closing, destroying and forking. */
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

TestSuite(lifetime, .init = set_up_plain, .fini = tear_down);

Test(lifetime, a_closed_bus_drains_and_takes_no_more)
{
    deliver("t", 0);
    ASSERT_OK(ackline_bus_close(bus));
    const recorded_confirmation *late = deliver("t", 0);
    cr_expect_eq(late->outcome, ACKLINE_FAILED);
    cr_expect_eq(late->cause, ACKLINE_CAUSE_CLOSED);
    cr_expect_not(late->flags & ACKLINE_CONFIRMATION_RETRIABLE);

    cr_expect_eq(next_token("t", 0), 1);
    const ackline_message *message;
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text("t"), ACKLINE_FOREVER, &message),
                  ACKLINE_CLOSED);
}

Test(lifetime, the_bus_may_be_destroyed_before_its_producer)
{
    deliver("unread", 0);
    ackline_bus_destroy(bus);
    bus = NULL;
    cr_expect_str_eq(deliver("t", 0)->reason, "the bus is closed");
    ackline_producer_destroy(producer);
    cr_expect_eq(bus_memory.live, 0);
}

Test(lifetime, messages_outlast_their_engine_and_another_may_write_behind_them)
{
    send_to("t", 1);
    ackline_engine_destroy(engine);

    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.bus = bus);
    ASSERT_OK(ackline_engine_create(NULL, &engine));
    ASSERT_OK(ackline_memory_producer_create(engine, NULL, &memory, &producer));
    send_to("t", 2);
    cr_expect_eq(next_token("t", GUARD_NS), 1);
    cr_expect_eq(next_token("t", GUARD_NS), 2);
}

static void use_inherited_bus(void)
{
    const ackline_message *message;
    REQUIRE(ackline_bus_receive(bus, ackline_text("t"), GUARD_NS, &message) == ACKLINE_FORKED);
    REQUIRE(ackline_bus_close(bus) == ACKLINE_FORKED);

    const ackline_memory_options memory = ACKLINE_MEMORY_OPTIONS(.bus = bus);
    REQUIRE(ackline_engine_create(NULL, &engine) == ACKLINE_OK);
    REQUIRE(ackline_memory_producer_create(engine, NULL, &memory, &producer) == ACKLINE_FORKED);
    ackline_bus_destroy(bus);

    REQUIRE(ackline_bus_create(NULL, &bus) == ACKLINE_OK);
    REQUIRE(ackline_bus_receive(bus, ackline_text("t"), 0, &message) == ACKLINE_TIMEOUT);
}

Test(lifetime, a_forked_child_is_refused_the_bus_and_can_make_its_own)
{
    const pid_t child = fork();
    if (child == 0) {
        use_inherited_bus();
        _exit(0);
    }
    int status = -1;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);

    send_to("t", 1);
    cr_expect_eq(next_token("t", GUARD_NS), 1);
}

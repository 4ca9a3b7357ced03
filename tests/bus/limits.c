/* The bus's bounds, and what it refuses. */
#include <stdio.h>

#include "fixture.h"

TestSuite(limits, .fini = tear_down);

static void expect_retriable(const recorded_confirmation *confirmation, const char *reason)
{
    cr_expect_eq(confirmation->outcome, ACKLINE_FAILED);
    cr_expect(confirmation->flags & ACKLINE_CONFIRMATION_RETRIABLE);
    cr_expect_str_eq(confirmation->reason, reason);
}

static void count_message(const ackline_message *message, void *seen)
{
    (void)message;
    latch_arrive(seen);
}

Test(limits, a_full_topic_fails_as_retriable_and_delivers_nowhere)
{
    static latch seen;
    set_up((ackline_bus_options){.max_topic_messages = 2},
           (ackline_memory_options){.on_message = count_message, .user = &seen});
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_ACKED);
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_ACKED);
    expect_retriable(deliver("t", 0), "the bus topic is full");
    cr_expect_eq(latch_count(&seen), 2);
    cr_expect_eq(deliver("other", 0)->outcome, ACKLINE_ACKED);

    cr_expect_eq(next_token("t", 0), 1);
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_ACKED);
    cr_expect_eq(next_token("t", 0), 2);
    cr_expect_eq(next_token("t", 0), 5);
}

Test(limits, bytes_are_bounded_for_a_topic_and_for_the_bus)
{
    set_up((ackline_bus_options){.max_topic_bytes = 5000, .max_bytes = 8000},
           (ackline_memory_options){0});
    cr_expect_eq(deliver("a", 3000)->outcome, ACKLINE_ACKED);
    expect_retriable(deliver("a", 3000), "the bus topic is full");
    cr_expect_eq(deliver("b", 3000)->outcome, ACKLINE_ACKED);
    expect_retriable(deliver("c", 3000), "the bus is full");

    cr_expect_eq(next_token("a", 0), 1);
    cr_expect_eq(deliver("c", 3000)->outcome, ACKLINE_ACKED);
}

Test(limits, what_could_never_fit_is_refused_at_the_send)
{
    static const char body[1000];
    set_up((ackline_bus_options){.max_bytes = sizeof body}, (ackline_memory_options){0});
    const ackline_message message =
        ACKLINE_MESSAGE(.topic = ackline_text("t"), .body = {body, sizeof body});
    ASSERT_STATUS(ackline_send(producer, &message), ACKLINE_TOO_LARGE);
    ASSERT_CONTAINS(ackline_last_error(), "a topic holds 1000");
    cr_expect_eq(deliver("t", 750)->outcome, ACKLINE_ACKED);
}

Test(limits, topics_that_were_read_take_no_memory)
{
    set_up((ackline_bus_options){0}, (ackline_memory_options){.flags = ACKLINE_MEMORY_INLINE});
    for (unsigned i = 1; i <= 5000; i++) {
        char topic[16];
        snprintf(topic, sizeof topic, "reply%u", i);
        send_to(topic, i);
        REQUIRE(next_token(topic, 0) == i);
    }
    cr_expect_lt(bus_memory.live, 100);
}

Test(limits, running_out_of_memory_fails_the_message_and_nothing_else)
{
    set_up_plain();
    /* First the message's copy, then its topic's queue. */
    for (uint64_t call = 1; call <= 2; call++) {
        bus_memory.fail_from = bus_memory.calls + call;
        expect_retriable(deliver("t", 0), "the bus is out of memory");
    }
    const ackline_message *message;
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text("t"), 1, &message), ACKLINE_NO_MEMORY);
    const ackline_bus_options options =
        ACKLINE_BUS_OPTIONS(.allocator = counting_allocator(&bus_memory));
    ackline_bus *another = bus;
    ASSERT_STATUS(ackline_bus_create(&options, &another), ACKLINE_NO_MEMORY);
    cr_expect_null(another);

    bus_memory.fail_from = 0;
    cr_expect_eq(deliver("t", 0)->outcome, ACKLINE_ACKED);
    cr_expect_eq(next_token("t", 0), 3);
}

Test(limits, bad_arguments_are_named)
{
    ackline_bus_options options = {0};
    ASSERT_STATUS(ackline_bus_create(&options, &bus), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "ackline_bus_options");
    options.struct_size = sizeof options;
    options.allocator.allocate = counting_allocator(&bus_memory).allocate;
    ASSERT_STATUS(ackline_bus_create(&options, &bus), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "both allocate and release");
    ASSERT_STATUS(ackline_bus_create(NULL, NULL), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_bus_close(NULL), ACKLINE_INVALID);
    ackline_bus_release(NULL);

    ASSERT_OK(ackline_bus_create(NULL, &bus));
    static const char too_long[ACKLINE_MAX_TOPIC_BYTES + 1];
    const ackline_message *got;
    ASSERT_STATUS(ackline_bus_receive(NULL, ackline_text("t"), 0, &got), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text("t"), 0, NULL), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_bus_receive(bus, (ackline_bytes){NULL, 1}, 0, &got), ACKLINE_INVALID);
    ASSERT_STATUS(ackline_bus_receive(bus, (ackline_bytes){"t", 2}, 0, &got), ACKLINE_INVALID);
    ASSERT_CONTAINS(ackline_last_error(), "NUL byte");
    ASSERT_STATUS(ackline_bus_receive(bus, (ackline_bytes){too_long, sizeof too_long}, 0, &got),
                  ACKLINE_TOO_LARGE);
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text(NULL), 1, &got), ACKLINE_TIMEOUT);
}

/* Waiting, and competing. */
#include "fixture.h"

TestSuite(readers, .init = set_up_plain, .fini = tear_down);

Test(readers, an_empty_topic_times_out_no_sooner_than_asked)
{
    const ackline_message *message = &(ackline_message){0};
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text("t"), 0, &message), ACKLINE_TIMEOUT);
    cr_expect_null(message);

    const uint64_t began = real_clock_now();
    ASSERT_STATUS(ackline_bus_receive(bus, ackline_text("t"), BRIEF_NS, &message), ACKLINE_TIMEOUT);
    cr_expect_geq(real_clock_now() - began, BRIEF_NS);
}

typedef struct waiter {
    const char *topic;
    uint64_t token;
    pthread_t thread;
    latch returned;
} waiter;

static void *wait_for_one(void *argument)
{
    waiter *self = argument;
    self->token = next_token(self->topic, ACKLINE_FOREVER);
    latch_arrive(&self->returned);
    return NULL;
}

static void start_waiting(waiter *self)
{
    /* A reader makes its topic's queue under the lock that it then gives up to wait. */
    const uint64_t calls = bus_memory.calls;
    self->thread = thread_start(wait_for_one, self);
    AWAIT(bus_memory.calls > calls);
}

static uint64_t finish_waiting(waiter *self)
{
    latch_await(&self->returned, 1);
    thread_join(self->thread);
    return self->token;
}

Test(readers, a_message_wakes_its_own_topic_and_close_wakes_the_rest)
{
    waiter first = {.topic = "first"}, second = {.topic = "second"};
    start_waiting(&first);
    start_waiting(&second);

    send_to("first", 1);
    cr_expect_eq(finish_waiting(&first), 1);
    cr_expect_eq(latch_count(&second.returned), 0);

    ASSERT_OK(ackline_bus_close(bus));
    cr_expect_eq(finish_waiting(&second), 0);
}

Test(readers, one_that_gives_up_leaves_the_other_waiting)
{
    waiter patient = {.topic = "t"};
    start_waiting(&patient);
    cr_expect_eq(next_token("t", 1), 0);
    send_to("t", 1);
    cr_expect_eq(finish_waiting(&patient), 1);
}

enum {
    READERS = 4,
    MESSAGES = 10000
};

static void write_or_read(uint32_t index, void *user)
{
    _Atomic unsigned *times_read = user;
    if (index == READERS) {
        for (uint64_t token = 1; token <= MESSAGES; token++)
            send_to("work", token);
        REQUIRE(ackline_engine_flush(engine, GUARD_NS) == ACKLINE_OK);
        REQUIRE(ackline_bus_close(bus) == ACKLINE_OK);
        return;
    }
    for (uint64_t last = 0, token; (token = next_token("work", GUARD_NS)); last = token) {
        REQUIRE(token > last);
        times_read[token - 1]++;
    }
}

Test(readers, competitors_share_every_message_once_and_in_order)
{
    static _Atomic unsigned times_read[MESSAGES];
    run_together(READERS + 1, write_or_read, times_read);
    unsigned read_once = 0;
    for (size_t i = 0; i < MESSAGES; i++)
        read_once += times_read[i] == 1;
    cr_expect_eq(read_once, MESSAGES);
}

/* One producer among several: its own callback, its own close, and a destroy that answers. */
#include "manual_transport.h"

#include <sys/wait.h>
#include <unistd.h>

CORE_SUITE(tenants);

static void count_once(const ackline_confirmation *confirmation, void *counted)
{
    REQUIRE(ackline_producer_user(confirmation->producer) == counted);
    latch_arrive(counted);
}

static void count_twice(const ackline_confirmation *confirmation, void *counted)
{
    count_once(confirmation, counted);
    count_once(confirmation, counted);
}

/* An ack and a failure take different paths, and so does an inline send. */
static void send_by_each_path(void)
{
    for (uint32_t flags = 0; flags <= ACKLINE_MEMORY_INLINE; flags++) {
        memory_options.flags = flags;
        open_memory();
        ASSERT_OK(send_to("a", "pass", 0));
        ASSERT_OK(send_to("a", "fail", 1));
    }
    flush();
}

Test(tenants, on_confirm_and_user_each_replace_the_engines)
{
    static latch engines, own;

    engine_options.on_confirm = count_once;
    engine_options.user = &engines;
    send_by_each_path();
    REQUIRE_EQ(latch_count(&engines), 4);

    producer_options.on_confirm = count_twice;
    send_by_each_path();
    REQUIRE_EQ(latch_count(&engines), 4 + 8);

    producer_options.user = &own;
    send_by_each_path();
    REQUIRE_EQ(latch_count(&own), 8);

    producer_options.on_confirm = NULL;
    send_by_each_path();
    REQUIRE_EQ(latch_count(&own), 8 + 4);
    REQUIRE_EQ(latch_count(&engines), 4 + 8);
}

Test(tenants, a_close_that_is_begun_waits_for_nothing_and_spares_the_others)
{
    open_memory();
    ackline_producer *other = producer;
    open_manual();
    ASSERT_OK(send_token(0));
    latch_await(&manual.taken, 1);
    cr_assert_not(ackline_producer_is_closed(producer));

    ASSERT_OK(ackline_producer_close_begin(producer, ACKLINE_FOREVER));
    ASSERT_STATUS(send_token(2), ACKLINE_CLOSED);
    const ackline_message message = numbered(1);
    ASSERT_OK(ackline_send(other, &message));
    cr_assert_not(ackline_producer_is_closed(producer));

    settle_as(0, ACKLINE_ACKED);
    AWAIT(ackline_producer_is_closed(producer));
    REQUIRE_OUTCOME(0, ACKED, NONE);
    REQUIRE_EQ(latch_count(&manual.stopped), 1);
    cr_assert_not(ackline_producer_is_closed(other));
}

Test(tenants, a_loop_is_woken_until_the_close_is_over_and_its_deadline_holds)
{
    use_poll_mode();
    open_manual();
    ASSERT_OK(send_token(0));
    latch_await(&manual.taken, 1);

    ASSERT_OK(ackline_producer_close_begin(producer, 0));
    while (!ackline_producer_is_closed(producer)) {
        cr_assert(engine_fd_ready(30000));
        poll_engine(0);
    }
    REQUIRE_OUTCOME(0, UNKNOWN, CLOSED);
    ASSERT_OK(ackline_producer_try_destroy(producer));
    REQUIRE_EQ(latch_count(&manual.destroyed), 1);
}

static void end_from_inside(const ackline_confirmation *confirmation, void *user)
{
    REQUIRE_ERROR(ackline_producer_try_destroy(confirmation->producer), ACKLINE_INVALID,
                  "inside a callback");
    REQUIRE_ERROR(ackline_engine_try_destroy(engine), ACKLINE_INVALID, "inside a callback");
    REQUIRE_EQ(ackline_producer_close_begin(confirmation->producer, ACKLINE_FOREVER), ACKLINE_OK);
    REQUIRE(!ackline_producer_is_closed(confirmation->producer));
    record_confirmation(confirmation, user);
}

Test(tenants, a_callback_may_begin_a_close_and_is_told_that_it_cannot_destroy)
{
    producer_options.on_confirm = end_from_inside;
    open_memory();
    ASSERT_OK(send_token(0));
    AWAIT(ackline_producer_is_closed(producer));
    require_each_confirmed_once(1);
}

static void log_and_set_an_error(const ackline_log_entry *entry, void *user)
{
    record_log(entry, user);
    ackline_set_error(ACKLINE_INVALID, "something else");
}

Test(tenants, a_destroy_under_an_outbox_is_refused_with_the_cause)
{
    ackline_store *store;
    ackline_outbox *outbox;

    engine_options.on_log = log_and_set_an_error;
    open_memory();
    const ackline_destination destination = ACKLINE_DESTINATION(.id = "d", .producer = producer);
    ASSERT_OK(ackline_memory_store_create(engine, &store));
    ASSERT_OK(ackline_outbox_create(engine, store, NULL, &outbox));
    ASSERT_OK(ackline_outbox_add(outbox, &destination));

    REQUIRE_ERROR(ackline_producer_try_destroy(producer), ACKLINE_INVALID, "destroy the outbox");
    REQUIRE_ERROR(ackline_store_try_destroy(store), ACKLINE_INVALID, "destroy the outbox");
    REQUIRE_ERROR(ackline_engine_try_destroy(engine), ACKLINE_INVALID, "destroy the outbox");
    ASSERT_OK(send_token(0));

    ackline_outbox_destroy(outbox);
    ASSERT_OK(ackline_store_try_destroy(store));
    ASSERT_OK(ackline_producer_try_destroy(producer));
    require_each_confirmed_once(1);
    ASSERT_OK(ackline_engine_try_destroy(engine));
    engine = NULL;
}

Test(tenants, null_and_inherited_handles_get_their_usual_answers)
{
    ASSERT_OK(ackline_engine_try_destroy(NULL));
    ASSERT_OK(ackline_producer_try_destroy(NULL));
    ASSERT_OK(ackline_store_try_destroy(NULL));
    ASSERT_STATUS(ackline_producer_close_begin(NULL, 0), ACKLINE_INVALID);

    open_memory();
    const pid_t child = fork();
    if (child == 0)
        _exit(ackline_producer_close_begin(producer, 0) != ACKLINE_FORKED ||
              ackline_producer_try_destroy(producer) != ACKLINE_FORKED ||
              ackline_engine_try_destroy(engine) != ACKLINE_FORKED);
    int status = -1;
    REQUIRE_EQ(waitpid(child, &status, 0), child);
    REQUIRE_EQ(status, 0);
}

Test(tenants, statistics_have_initialisers)
{
    ackline_producer_stats of_producer = ACKLINE_PRODUCER_STATS();
    ackline_engine_stats of_engine = ACKLINE_ENGINE_STATS();

    open_memory();
    ASSERT_OK(send_token(0));
    ASSERT_OK(ackline_producer_read_stats(producer, &of_producer));
    ASSERT_OK(ackline_engine_read_stats(engine, &of_engine));
    REQUIRE_EQ(of_producer.accepted, 1);
    REQUIRE_EQ(of_engine.producers, 1);
}

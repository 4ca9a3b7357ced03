/* Confirmations that run on the host's own loop. */
#include <sys/epoll.h>
#include <unistd.h>

#include "manual_transport.h"
#include "process.h"

#define GUARD_MS ((int)(GUARD_NS / MILLISECOND_NS))

static void begin_in_poll_mode(void)
{
    fixture_begin();
    use_poll_mode();
}

TestSuite(poll_mode, .init = begin_in_poll_mode, .fini = fixture_end);

/* Returns once all of them wait to be served. */
static void queue_confirmations(uint32_t first, uint32_t count)
{
    uint32_t delivered = delivered_count();
    send_run(first, count);
    AWAIT(delivered_count() == delivered + count);
    await_parked("ackline", 1);
}

static void require_all_confirmed_here(uint32_t count)
{
    require_each_confirmed_once(count);
    for (uint32_t i = 0; i < count; i++)
        REQUIRE(pthread_equal(confirmation_at(i)->thread, pthread_self()));
}

Test(poll_mode, no_step_of_a_confirmation_runs_outside_poll)
{
    open_memory();
    observe(span_recorder());
    ASSERT_OK(send_to("orders", "fail", 0));
    REQUIRE(engine_fd_ready(GUARD_MS));
    await_parked("ackline", 1);
    REQUIRE(confirmation_count() == 0 && log_count() == 0 && stats().trips == 0);
    REQUIRE_EQ(operation_count(ACKLINE_OPERATION_SETTLE), 0);

    REQUIRE_EQ(poll_engine(0), 1);
    require_all_confirmed_here(1);
    REQUIRE(log_count() == 1 && stats().trips == 1);
}

Test(poll_mode, the_descriptor_is_readable_exactly_while_there_is_work)
{
    open_memory();
    REQUIRE(!engine_fd_ready(0));
    REQUIRE_EQ(poll_engine(0), 0);
    queue_confirmations(0, 10);
    REQUIRE(engine_fd_ready(0));
    REQUIRE_EQ(poll_engine(3), 3);
    REQUIRE(engine_fd_ready(0));
    REQUIRE_EQ(poll_engine(7), 7);
    REQUIRE(!engine_fd_ready(0));
    ASSERT_OK(ackline_engine_poll(engine, 0, NULL));
    require_all_confirmed_here(10);
}

static void send_another_and_let_it_settle(const ackline_confirmation *confirmation, void *user)
{
    record_confirmation(confirmation, user);
    if (confirmation->token < 5)
        queue_confirmations((uint32_t)confirmation->token + 5, 1);
}

Test(poll_mode, a_limit_of_zero_serves_only_what_was_waiting_at_the_call)
{
    engine_options.on_confirm = send_another_and_let_it_settle;
    open_memory();
    queue_confirmations(0, 5);
    REQUIRE_EQ(poll_engine(0), 5);
    REQUIRE(engine_fd_ready(0));
    REQUIRE_EQ(poll_engine(0), 5);
}

static ackline_producer *pair[2];

static void send_to_the_other_producer(const ackline_confirmation *confirmation, void *user)
{
    record_confirmation(confirmation, user);
    if (confirmation->token >= 2)
        return;
    producer = pair[1 - confirmation->token];
    uint32_t delivered = delivered_count();
    REQUIRE_EQ(send_token(2), ACKLINE_OK);
    AWAIT(delivered_count() > delivered);
    await_parked("ackline", 2);
}

Test(poll_mode, a_limit_of_zero_counts_from_the_call_for_every_producer)
{
    engine_options.on_confirm = send_to_the_other_producer;
    for (uint32_t i = 0; i < 2; i++) {
        open_memory();
        pair[i] = producer;
        ASSERT_OK(send_token(i));
    }
    AWAIT(delivered_count() == 2);
    await_parked("ackline", 2);
    REQUIRE_EQ(poll_engine(0), 2);
    REQUIRE_EQ(poll_engine(0), 2);
}

static int watch_edges(void)
{
    int loop = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    REQUIRE(epoll_ctl(loop, EPOLL_CTL_ADD, ackline_engine_fd(engine), &event) == 0);
    return loop;
}

static void await_edge(int loop)
{
    struct epoll_event event;
    REQUIRE_EQ(epoll_wait(loop, &event, 1, GUARD_MS), 1);
}

Test(poll_mode, a_poll_that_leaves_work_makes_a_new_edge)
{
    open_memory();
    int loop = watch_edges();
    queue_confirmations(0, 20);
    for (int i = 0; i < 20; i++) {
        await_edge(loop);
        REQUIRE_EQ(poll_engine(1), 1);
    }
    close(loop);
}

Test(poll_mode, an_epoll_loop_fills_the_ring_waits_for_on_writable_and_closes_without_spinning)
{
    enum {
        TOTAL = 3000
    };
    producer_options.ring_bytes = 4096;
    producer_options.max_in_flight = 32;
    open_memory();
    int loop = watch_edges();

    uint32_t sent = 0, refusals = 0, turns = 0;
    for (ackline_status status = ACKLINE_OK; status == ACKLINE_OK; turns++) {
        while (sent < TOTAL && latch_count(&writable) >= refusals) {
            if (send_token(sent) != ACKLINE_OK)
                refusals = latch_count(&writable) + 1;
            else if (++sent == TOTAL)
                ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
        }
        await_edge(loop);
        status = ackline_engine_poll(engine, 0, NULL);
        REQUIRE(status == ACKLINE_OK || status == ACKLINE_CLOSED);
    }
    close(loop);
    require_all_confirmed_here(TOTAL);
    REQUIRE(refusals > 0);
    /* Each piece of work may signal once more just after a poll has taken it. */
    REQUIRE(turns <= 2 * (TOTAL + refusals + 1));
}

Test(poll_mode, on_writable_runs_only_inside_poll)
{
    producer_options.ring_bytes = 4096;
    open_memory();
    stall_pump(0);
    uint32_t accepted = fill_ring(1);
    gate_open(&pump_gate);
    AWAIT(delivered_count() == accepted);
    await_parked("ackline", 1);
    REQUIRE_EQ(latch_count(&writable), 0);
    REQUIRE_EQ(poll_engine(1), 1);
    REQUIRE_EQ(latch_count(&writable), 1);
}

Test(poll_mode, send_wait_flush_close_and_destroy_serve_confirmations_on_the_caller)
{
    producer_options.ring_bytes = 1024;
    producer_options.max_in_flight = 4;
    open_memory();
    send_run(0, 200);
    REQUIRE(confirmation_count() > 150);
    flush();
    require_all_confirmed_here(200);

    send_run(200, 5);
    ASSERT_OK(ackline_producer_close(producer, GUARD_NS));
    require_all_confirmed_here(205);

    open_memory();
    send_run(205, 5);
    ackline_producer_destroy(producer);
    require_all_confirmed_here(210);

    open_memory();
    send_run(210, 5);
    destroy_engine();
    require_all_confirmed_here(215);
}

static void outlast_the_deadline(const ackline_confirmation *confirmation, void *user)
{
    record_confirmation(confirmation, user);
    uint64_t began_ns = real_clock_now();
    AWAIT(real_clock_now() - began_ns > BRIEF_NS);
}

Test(poll_mode, flush_and_close_check_the_deadline_between_callbacks)
{
    engine_options.on_confirm = outlast_the_deadline;
    open_memory();
    queue_confirmations(0, 4);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE(confirmation_count() <= 1);
    ASSERT_STATUS(ackline_engine_close(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE(confirmation_count() <= 2);
    REQUIRE(engine_fd_ready(0));
    ASSERT_OK(ackline_engine_close(engine, GUARD_NS));
    REQUIRE_EQ(outcome_count(ACKLINE_ACKED), 4);
}

static void serve_until_closed(void)
{
    do
        REQUIRE(engine_fd_ready(GUARD_MS));
    while (ackline_engine_poll(engine, 0, NULL) == ACKLINE_OK);
    ASSERT_STATUS(ackline_engine_poll(engine, 0, NULL), ACKLINE_CLOSED);
}

Test(poll_mode, the_loop_hears_that_an_idle_engine_has_closed)
{
    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
    serve_until_closed();
}

Test(poll_mode, the_loop_hears_that_an_engine_that_never_started_has_closed)
{
    open_memory();
    ASSERT_OK(ackline_engine_close_begin(engine, GUARD_NS));
    serve_until_closed();
}

Test(poll_mode, the_loop_hears_of_a_close_that_reaches_its_deadline)
{
    producer_options.max_in_flight = 2;
    open_manual();
    send_run(0, 50);
    latch_await(&manual.taken, 2);
    ASSERT_OK(ackline_engine_close_begin(engine, BRIEF_NS));
    serve_until_closed();
    REQUIRE(outcome_count(ACKLINE_UNKNOWN) == 2 && outcome_count(ACKLINE_FAILED) == 48);
}

static void *close_and_serve(void *unused)
{
    REQUIRE_EQ(ackline_engine_close(engine, GUARD_NS), ACKLINE_OK);
    return unused;
}

Test(poll_mode, the_loop_hears_of_a_close_whose_last_confirmation_ran_on_another_thread)
{
    open_memory();
    ASSERT_OK(send_held(0));
    pthread_t closer = thread_start(close_and_serve, NULL);
    gate_await_reached(&confirm_gate, 1);
    AWAIT(threads_named("ackline").count == 0);
    REQUIRE_EQ(poll_engine(0), 0);

    gate_open(&confirm_gate);
    thread_join(closer);
    REQUIRE(engine_fd_ready(0));
    ASSERT_STATUS(ackline_engine_poll(engine, 0, NULL), ACKLINE_CLOSED);
}

Test(poll_mode, a_busy_producer_does_not_starve_another_under_a_limit)
{
    open_memory();
    send_run(1, 100);
    open_memory();
    send_run(0, 1);
    open_memory();
    send_run(101, 100);
    AWAIT(delivered_count() == 201);
    await_parked("ackline", 3);
    for (int i = 0; i < 6; i++)
        REQUIRE_EQ(poll_engine(1), 1);
    REQUIRE_OUTCOME(0, ACKED, NONE);
}

static void send_and_serve(uint32_t index, void *user)
{
    (void)user;
    for (uint32_t i = 0; i < 10; i++) {
        send_run(index * 1000 + i * 100, 100);
        poll_engine(7);
        flush();
    }
}

Test(poll_mode, threads_that_wait_and_serve_at_once_lose_no_wake_up)
{
    producer_options.ring_bytes = 2048;
    producer_options.max_in_flight = 8;
    engine_options.idle_spin_ns = 1;
    open_memory();
    run_together(4, send_and_serve, NULL);
    require_each_confirmed_once(4000);
}

Test(poll_mode, an_engine_with_a_pool_has_no_descriptor_and_refuses_poll)
{
    engine_options.flags = 0;
    open_memory();
    REQUIRE_EQ(ackline_engine_fd(engine), -1);
    size_t served = 1;
    REQUIRE_ERROR(ackline_engine_poll(engine, 0, &served), ACKLINE_INVALID, "poll");
    REQUIRE_EQ(served, 0);
}

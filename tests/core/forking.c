/* Handles that a forked child inherits, and engines that it makes. */
#include <sys/wait.h>
#include <unistd.h>

#include "manual_transport.h"

CORE_SUITE(forking);

static void in_child(void (*body)(void))
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        alarm((unsigned)(GUARD_NS / SECOND_NS));
        body();
        _exit(0);
    }
    int status;
    REQUIRE_EQ(waitpid(child, &status, 0), child);
    REQUIRE_EQ(status, 0);
}

#define NO_THREADS_IN_CHILD "a sanitizer cannot start threads in a threaded process's child"

static bool visit_nothing(const ackline_tripped_topic *topic, void *user)
{
    (void)topic, (void)user;
    abort_test("no visit", __FILE__, __LINE__);
}

static void use_inherited_handles(void)
{
    const ackline_message message = numbered(99);
    const ackline_observer observer = span_recorder();
    ackline_engine_stats engine_figures = {.struct_size = sizeof engine_figures};
    ackline_producer_stats figures = {.struct_size = sizeof figures};
    ackline_producer *added;
    size_t count;
    ackline_breaker_trip(breaker, ackline_text("in the child"));
    ackline_transport_wake(producer);
    const ackline_status answers[] = {
        ackline_send(producer, &message),
        ackline_send_wait(producer, &message, ACKLINE_FOREVER),
        ackline_send_batch(producer, &message, 1, &count),
        ackline_send_after(producer, &message, 1, NULL),
        ackline_send_cancel(producer, 1),
        ackline_producer_close(producer, ACKLINE_FOREVER),
        ackline_producer_read_stats(producer, &figures),
        ackline_memory_producer_create(engine, NULL, NULL, &added),
        ackline_transport_settle(producer, 1, NULL),
        ackline_breaker_list(breaker, visit_nothing, NULL),
        ackline_engine_start(engine),
        ackline_engine_observe(engine, &observer),
        ackline_engine_sample(engine, 1, 0),
        ackline_engine_poll(engine, 0, NULL),
        ackline_engine_flush(engine, ACKLINE_FOREVER),
        ackline_engine_close_begin(engine, 0),
        ackline_engine_close(engine, ACKLINE_FOREVER),
        ackline_engine_read_stats(engine, &engine_figures),
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        REQUIRE_EQ(answers[i] == ACKLINE_FORKED ? COUNT_OF(answers) : i, COUNT_OF(answers));
    REQUIRE_EQ(ackline_engine_fd(engine), -1);

    ackline_producer_destroy(producer);
    ackline_engine_destroy(engine);
    REQUIRE(latch_count(&manual.stopped) == 0 && latch_count(&manual.destroyed) == 0);
    REQUIRE_EQ(confirmation_count(), 0);
}

Test(forking, a_child_is_refused_promptly_and_the_parents_messages_are_unharmed)
{
    open_manual();
    ASSERT_OK(send_token(0));
    latch_await(&manual.taken, 1);
    in_child(use_inherited_handles);
    ASSERT_OK(send_token(1));
    settle_as(0, ACKLINE_ACKED);
    settle_as(1, ACKLINE_ACKED);
    flush();
    require_each_confirmed_once(2);
}

Test(forking, a_child_does_not_take_the_parents_wake_up_in_poll_mode)
{
    use_poll_mode();
    open_manual();
    ASSERT_OK(send_token(0));
    settle_as(0, ACKLINE_ACKED);
    AWAIT(engine_fd_ready(1));
    in_child(use_inherited_handles);
    REQUIRE(engine_fd_ready(0));
    REQUIRE_EQ(poll_engine(0), 1);
}

Test(forking, an_engine_that_never_started_is_refused_too)
{
    open_manual();
    in_child(use_inherited_handles);
}

static void use_a_new_engine(void)
{
    engine_options = (ackline_engine_options)ACKLINE_ENGINE_OPTIONS(.log_level = ACKLINE_LOG_ERROR);
    producer_options.breaker_max_topics = 1;
    open_engine();
    open_memory();
    for (uint32_t token = 0; token < 200; token++)
        REQUIRE_EQ(send_to(token % 2 ? "odd" : "even", "fail", token), ACKLINE_OK);
    flush();
    REQUIRE_EQ(stats().trips, 200);
    ackline_engine_destroy(engine);
}

static atomic_bool forks_done;

static void *read_the_breaker(void *unused)
{
    while (!forks_done)
        REQUIRE_EQ(ackline_breaker_trips(breaker, ackline_text("orders")), 1);
    return unused;
}

Test(forking, a_new_engine_works_in_a_child_forked_while_another_thread_reads_the_breaker)
{
    skip_if_sanitized(NO_THREADS_IN_CHILD);
    open_memory();
    ASSERT_OK(send_to("orders", "fail", 0));
    flush();
    pthread_t reader = thread_start(read_the_breaker, NULL);
    for (int i = 0; i < 5; i++)
        in_child(use_a_new_engine);
    forks_done = true;
    thread_join(reader);
}

static int results[2];

static void report_a_new_context(void)
{
    forget_records();
    open_memory();
    observe(span_recorder());
    REQUIRE_EQ(send_token(0), ACKLINE_OK);
    destroy_engine();
    const ackline_span_context context = confirmation_of(0)->publish_context;
    REQUIRE_EQ(write(results[1], &context, sizeof context), sizeof context);
}

Test(forking, parent_and_child_do_not_repeat_each_others_trace_ids)
{
    skip_if_sanitized(NO_THREADS_IN_CHILD);
    REQUIRE(pipe(results) == 0);
    report_a_new_context();
    in_child(report_a_new_context);
    report_a_new_context();
    ackline_span_context contexts[3];
    REQUIRE_EQ(read(results[0], contexts, sizeof contexts), sizeof contexts);
    cr_expect_arr_neq(contexts[1].trace_id, contexts[2].trace_id, 16);
}

/*
 * One scenario, run again and again with each allocation, thread or descriptor refused in turn.
 * Every call either works or answers ACKLINE_NO_MEMORY, nothing leaks, and whatever was accepted is
 * confirmed once.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

#include "manual_transport.h"
#include "process.h"

CORE_SUITE(exhaustion);

static _Atomic uint32_t threads_asked, refuse_thread;

/* Stands in front of the C library's, for the whole of this program. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    if (++threads_asked == refuse_thread)
        return EAGAIN;
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    *(void **)&create = dlsym(RTLD_NEXT, "pthread_create");
    return create(thread, attributes, run, argument);
}

static uint32_t refusals, accepted;

static bool worked(ackline_status status)
{
    if (status == ACKLINE_OK)
        return true;
    REQUIRE_ERROR(status, ACKLINE_NO_MEMORY, " ");
    refusals++;
    return false;
}

static bool keep_listing(const ackline_tripped_topic *topic, void *user)
{
    (void)user;
    return topic->trips > 0;
}

static void use_producer(void)
{
    static const char *const topics[] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        accepted += worked(send_to(topics[i], "fail", accepted));
        accepted += worked(send_token(accepted));
    }
    /* Enough to make the timer queue grow. Half are due, and half are left to close. */
    for (uint32_t i = 0; i < 20; i++) {
        const ackline_message message = numbered(accepted);
        accepted += worked(ackline_send_after(producer, &message, i % 2 * GUARD_NS, NULL));
    }
    worked(ackline_engine_flush(engine, GUARD_NS));
    worked(ackline_breaker_list(ackline_producer_breaker(producer), keep_listing, NULL));
}

static void run_scenario(void)
{
    producer_options.ring_bytes = 16384;
    producer_options.max_in_flight = 16;
    producer_options.breaker_max_topics = 2;
    accepted = 0;
    if (!worked(ackline_engine_create(&engine_options, &engine))) {
        REQUIRE(engine == NULL && allocations.live == 0);
        return;
    }
    const ackline_observer observer = span_recorder();
    worked(ackline_engine_observe(engine, &observer));

    const uint32_t destroyed = latch_count(&manual.destroyed);
    const bool has_manual = worked(
        ackline_producer_create(engine, &producer_options, &manual.callbacks, &manual, &producer));
    /* The second joins an engine that is running. */
    for (int i = 0; i < 2; i++) {
        if (worked(ackline_memory_producer_create(engine, &producer_options, &memory_options,
                                                  &producer)))
            use_producer();
        else
            REQUIRE(producer == NULL);
    }
    destroy_engine();

    require_each_confirmed_once(accepted);
    REQUIRE(logs_with(ACKLINE_LOG_WARNING, "") >= outcome_count(ACKLINE_FAILED));
    REQUIRE_EQ(latch_count(&manual.destroyed), destroyed + has_manual);
    REQUIRE_EQ(latch_count(&manual.started), latch_count(&manual.stopped));
    forget_records();
}

static void require_nothing_left_open(uint32_t descriptors)
{
    REQUIRE_EQ(open_descriptors().count, descriptors);
    AWAIT(threads_named("ackline").count == 0);
}

static void refuse_each_allocation(_Atomic uint64_t *setting)
{
    const uint32_t descriptors = open_descriptors().count;
    do {
        allocations.calls = 0;
        ++*setting;
        run_scenario();
        require_nothing_left_open(descriptors);
    } while (allocations.calls >= *setting);
    REQUIRE(refusals >= 40 && accepted == 52);
}

Test(exhaustion, each_allocation_may_fail)
{
    refuse_each_allocation(&allocations.fail_only);
}

Test(exhaustion, each_allocation_may_fail_in_poll_mode)
{
    use_poll_mode();
    refuse_each_allocation(&allocations.fail_only);
}

Test(exhaustion, memory_may_run_out_for_good_at_any_point)
{
    refuse_each_allocation(&allocations.fail_from);
}

Test(exhaustion, each_thread_may_fail_to_start_and_the_next_send_tries_again)
{
    const uint32_t descriptors = open_descriptors().count;
    for (refuse_thread = 1; refuse_thread <= 5; refuse_thread++) {
        threads_asked = refusals = 0;
        run_scenario();
        require_nothing_left_open(descriptors);
        REQUIRE_EQ(refusals, 1);
        REQUIRE_EQ(accepted, refuse_thread < 5 ? 51 : 26);
    }
    refuse_thread = 0;
}

Test(exhaustion, descriptors_may_run_out_at_any_point)
{
    use_poll_mode();
    const uint32_t descriptors = open_descriptors().count;
    struct rlimit original;
    REQUIRE(getrlimit(RLIMIT_NOFILE, &original) == 0);
    const int first_free = dup(STDERR_FILENO);
    close(first_free);

    struct rlimit limit = {(rlim_t)first_free, original.rlim_max};
    for (refusals = 1; refusals; limit.rlim_cur++) {
        refusals = 0;
        REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
        run_scenario();
        REQUIRE(setrlimit(RLIMIT_NOFILE, &original) == 0);
        require_nothing_left_open(descriptors);
    }
    REQUIRE(limit.rlim_cur >= (rlim_t)first_free + 3 && accepted == 52);
}

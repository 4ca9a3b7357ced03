/* What the library leaves alone in its host's process. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "manual_transport.h"
#include "process.h"

CORE_SUITE(guest);

static void use_every_path(void)
{
    const ackline_message message = numbered(1);
    REQUIRE_EQ(send_to("orders", "fail", 0), ACKLINE_OK);
    REQUIRE_EQ(ackline_send_after(producer, &message, 0, NULL), ACKLINE_OK);
    send_run(2, 100);
    flush();
}

Test(guest, its_threads_block_signals_and_the_hosts_mask_and_handlers_stay_as_they_were)
{
    struct sigaction before[32], after;
    for (int number = 1; number < 32; number++)
        REQUIRE(sigaction(number, NULL, &before[number]) == 0);
    const uint64_t mask = thread_figure(gettid(), "SigBlk", 16);
    open_memory();
    use_every_path();

    REQUIRE_EQ(thread_figure(gettid(), "SigBlk", 16), mask);
    for (int number = 1; number < 32; number++)
        REQUIRE(!sigaction(number, NULL, &after) && after.sa_handler == before[number].sa_handler);
    static const int blocked[] = {SIGHUP, SIGINT, SIGPIPE, SIGALRM, SIGTERM, SIGCHLD, SIGUSR1};
    const id_list threads = await_parked("ackline", 3);
    for (uint32_t i = 0; i < threads.count; i++) {
        for (size_t j = 0; j < COUNT_OF(blocked); j++)
            REQUIRE(thread_figure(threads.ids[i], "SigBlk", 16) >> (blocked[j] - 1) & 1);
    }
}

static latch interruptions, flushed;

static void count_interruption(int number)
{
    (void)number;
    interruptions.count++;
}

static void flush_and_tell(void)
{
    flush();
    latch_arrive(&flushed);
}

Test(guest, a_signal_does_not_end_a_wait_early)
{
    REQUIRE(!sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_interruption}, NULL));
    open_manual();
    ASSERT_OK(send_token(0));
    pthread_t flusher = start_blocked(flush_and_tell);
    REQUIRE(pthread_kill(flusher, SIGUSR1) == 0);
    ASSERT_STATUS(ackline_engine_flush(engine, BRIEF_NS), ACKLINE_TIMEOUT);
    REQUIRE_EQ(latch_count(&flushed), 0);
    settle_as(0, ACKLINE_ACKED);
    thread_join(flusher);
    REQUIRE_EQ(latch_count(&interruptions), 1);
}

Test(guest, its_descriptors_are_close_on_exec_and_destroy_closes_them)
{
    const id_list before = open_descriptors();
    use_poll_mode();
    open_manual();
    open_memory();
    use_every_path();
    const id_list during = open_descriptors();
    REQUIRE(during.count > before.count);
    for (uint32_t i = 0; i < during.count; i++)
        REQUIRE(list_holds(&before, during.ids[i]) || fcntl(during.ids[i], F_GETFD) == FD_CLOEXEC);
    destroy_engine();
    REQUIRE_EQ(open_descriptors().count, before.count);
}

Test(guest, it_does_not_touch_the_hosts_random_numbers)
{
    char state[64] = {0}, copy[sizeof state];
    char *original = initstate(1, state, sizeof state); /* rand shares this state in glibc */
    memcpy(copy, state, sizeof state);
    open_memory();
    observe(span_recorder());
    use_every_path();
    cr_expect_arr_eq(state, copy, sizeof state);
    setstate(original);
}

Test(guest, its_threads_carry_the_chosen_name)
{
    engine_options.thread_name = "gateway";
    engine_options.confirm_threads = 3;
    open_memory();
    ASSERT_OK(ackline_engine_start(engine));
    await_parked("gateway", 4);
}

static cpu_set_t cpus_of(pid_t thread)
{
    cpu_set_t cpus;
    REQUIRE(sched_getaffinity(thread, sizeof cpus, &cpus) == 0);
    return cpus;
}

static void find_two_cpus(uint32_t numbers[2])
{
    const cpu_set_t allowed = cpus_of(0);
    if (CPU_COUNT(&allowed) < 2)
        cr_skip_test("needs two CPUs");
    for (uint32_t cpu = 0, found = 0; found < 2; cpu++) {
        if (CPU_ISSET(cpu, &allowed))
            numbers[found++] = cpu;
    }
}

static uint32_t threads_on(const cpu_set_t *cpus)
{
    const id_list threads = await_parked("ackline", 3);
    uint32_t count = 0;
    for (uint32_t i = 0; i < threads.count; i++) {
        const cpu_set_t actual = cpus_of(threads.ids[i]);
        count += CPU_EQUAL(&actual, cpus);
    }
    return count;
}

static cpu_set_t only(uint32_t cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    return cpus;
}

Test(guest, its_threads_run_where_the_creator_may_and_not_where_the_first_sender_is_pinned)
{
    uint32_t numbers[2];
    find_two_cpus(numbers);
    const cpu_set_t creators = cpus_of(0), pinned = only(numbers[0]);
    open_memory();
    REQUIRE(sched_setaffinity(0, sizeof pinned, &pinned) == 0);
    ASSERT_OK(send_token(0));
    REQUIRE_EQ(threads_on(&creators), 3);
}

Test(guest, the_pool_and_the_pump_can_each_be_pinned)
{
    uint32_t numbers[2];
    find_two_cpus(numbers);
    engine_options.cpus = (ackline_cpus){&numbers[0], 1};
    producer_options.cpus = (ackline_cpus){&numbers[1], 1};
    open_memory();
    ASSERT_OK(send_token(0));
    const cpu_set_t pool = only(numbers[0]), pump = only(numbers[1]);
    REQUIRE(threads_on(&pool) == 2 && threads_on(&pump) == 1);
}

Test(guest, nothing_is_allocated_for_a_message)
{
    engine_options.on_confirm = NULL;
    engine_options.on_log = NULL;
    engine_options.log_level = ACKLINE_LOG_ERROR;
    producer_options.max_in_flight = 256; /* the texts of so many are set aside from the start */
    open_memory();
    observe((ackline_observer)ACKLINE_OBSERVER());
    use_every_path();

    const uint64_t calls = allocations.calls;
    char text[256] = {0};
    const ackline_bytes longest = {memset(text, 'x', 255), 255};
    const ackline_header header = {longest, longest};
    for (uint32_t i = 0; i < 20000; i++) {
        ackline_message message = ACKLINE_MESSAGE(.id = {text, i % 256}, .topic = longest,
                                                  .headers = &header, .header_count = i % 2);
        if (i % 5 == 0) {
            message.topic = ackline_text("orders");
            message.body = ackline_text("fail");
        }
        REQUIRE_EQ(ackline_send_wait(producer, &message, GUARD_NS), ACKLINE_OK);
    }
    flush();
    REQUIRE_EQ(allocations.calls, calls);
}

static atomic_bool is_filtered;
static _Atomic uint32_t sent_while_filtered;

/* The kernel ends this thread at its first system call, which should be its exit. */
static void *send_with_system_calls_forbidden(void *unused)
{
    struct sock_filter end_thread = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD);
    REQUIRE_EQ(send_token(0), ACKLINE_OK);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &end_thread}))
        return unused;
    is_filtered = true;
    for (uint32_t token = 1; token <= 500; token++)
        sent_while_filtered +=
            send_to(token % 2 ? "orders" : "tripped", "body", token) == ACKLINE_OK;
    return unused;
}

Test(guest, a_send_to_a_pump_that_is_awake_makes_no_system_call)
{
    skip_if_sanitized("a sanitizer makes system calls of its own");
    engine_options.now_ns = test_clock_now;
    open_memory();
    stall_pump(1000);
    ackline_breaker_trip(breaker, ackline_text("tripped"));
    thread_join(thread_start(send_with_system_calls_forbidden, NULL));
    if (!is_filtered)
        cr_skip_test("needs seccomp");
    REQUIRE_EQ(sent_while_filtered, 500);
}

static uint64_t times_scheduled(const id_list *threads)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < threads->count; i++)
        total += thread_figure(threads->ids[i], "voluntary_ctxt_switches", 10);
    return total;
}

/* Absence takes time to see. A thread may still be settling, so one quiet stretch is enough. */
static bool stays_asleep(const id_list *threads)
{
    const uint64_t before = times_scheduled(threads), began_ns = real_clock_now();
    AWAIT(real_clock_now() - began_ns > 11 * SECOND_NS / 10);
    return times_scheduled(threads) == before;
}

Test(guest, an_idle_engine_makes_no_wake_ups_even_with_a_tripped_topic)
{
    producer_options.breaker_cooldown_ns = BRIEF_NS;
    open_manual();
    open_memory();
    use_every_path();
    const id_list threads = await_parked("ackline", 4);
    AWAIT(stays_asleep(&threads));
    await_parked("ackline", 4);
}

#include "bench/harness/pace.h"
#include "bench/harness/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Sleeps overshoot, so the last stretch before a send is spent reading the clock. */
#define SPIN_NS 200000

#define THREAD_START_NS 10000000

#define CPU_METRIC "CPU µs/message"

struct bench_pace {
    bench_run *run;
    uint64_t per_second;
    size_t count, senders;
    void (*send)(uint64_t number, void *user);
    void *user;
    uint64_t start_ns, start_cpu_ns;
    _Atomic uint64_t senders_cpu_ns; /* relaxed: read after they are joined */
    uint64_t *send_ns;
    uint64_t *confirmed_at_ns;   /* zero until then */
    _Atomic uint64_t unexpected; /* relaxed: read after the caller's flush */
};

bench_pace *bench_pace_create(bench_run *run, uint64_t per_second)
{
    bench_pace *pace = bench_allocate(sizeof *pace);
    uint64_t count = bench_duration_ns(run) * per_second / BENCH_NS_PER_SECOND;
    pace->run = run;
    pace->per_second = per_second;
    pace->count = count ? count : 1;
    pace->send_ns = bench_allocate(pace->count * sizeof *pace->send_ns);
    pace->confirmed_at_ns = bench_allocate(pace->count * sizeof *pace->confirmed_at_ns);
    return pace;
}

uint64_t bench_pace_count(const bench_pace *pace)
{
    return pace->count;
}

static uint64_t due_ns(const bench_pace *pace, uint64_t number)
{
    return pace->start_ns +
           (number / pace->senders + 1) * pace->senders * BENCH_NS_PER_SECOND / pace->per_second;
}

/* Returns the time at which the wait ended. */
static uint64_t wait_until(uint64_t until_ns)
{
    uint64_t now_ns = bench_now_ns();
    if (now_ns + SPIN_NS < until_ns)
        bench_sleep_until(until_ns - SPIN_NS);
    while (now_ns < until_ns)
        now_ns = bench_now_ns();
    return now_ns;
}

static void send_share(size_t sender, uint64_t deadline_ns, void *argument)
{
    bench_pace *pace = argument;
    const uint64_t cpu_ns = bench_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    (void)deadline_ns;
    for (uint64_t number = sender; number < pace->count; number += pace->senders) {
        uint64_t began_ns = wait_until(due_ns(pace, number));
        pace->send(number, pace->user);
        pace->send_ns[number] = bench_now_ns() - began_ns;
    }
    atomic_fetch_add_explicit(&pace->senders_cpu_ns,
                              bench_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns,
                              memory_order_relaxed);
}

void bench_pace_send_together(bench_pace *pace, size_t senders,
                              void (*send)(uint64_t number, void *user), void *user)
{
    pace->senders = senders;
    pace->send = send;
    pace->user = user;
    pace->start_cpu_ns = bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    pace->start_ns = bench_now_ns() + (senders > 1 ? THREAD_START_NS : 0);
    if (senders > 1)
        bench_run_threads(senders, 0, send_share, pace);
    else
        send_share(0, 0, pace);
}

void bench_pace_send(bench_pace *pace, void (*send)(uint64_t number, void *user), void *user)
{
    bench_pace_send_together(pace, 1, send, user);
}

void bench_pace_confirmed(bench_pace *pace, uint64_t number)
{
    uint64_t now_ns = bench_now_ns();
    if (number < pace->count && pace->confirmed_at_ns[number] == 0)
        pace->confirmed_at_ns[number] = now_ns;
    else
        atomic_fetch_add_explicit(&pace->unexpected, 1, memory_order_relaxed);
}

uint64_t bench_pace_finish(bench_pace *pace)
{
    /* The senders' own time is mostly spent keeping the pace, so only their sends count. */
    double cpu_ns = (double)(bench_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - pace->start_cpu_ns) -
                    (double)atomic_load_explicit(&pace->senders_cpu_ns, memory_order_relaxed);
    uint64_t sent = pace->count;
    uint64_t confirmed = 0;
    uint64_t *confirm_ns = pace->confirmed_at_ns;
    for (uint64_t number = 0; number < sent; number++) {
        cpu_ns += (double)pace->send_ns[number];
        confirmed += confirm_ns[number] != 0;
        confirm_ns[number] -= due_ns(pace, number);
    }
    bench_expect_total(pace->run, "messages confirmed", confirmed, sent);
    bench_expect_total(pace->run, "repeated or unknown confirmations",
                       atomic_load_explicit(&pace->unexpected, memory_order_relaxed), 0);
    bench_report_percentiles(pace->run, "send", pace->send_ns, sent);
    bench_report_percentiles(pace->run, "confirm", confirm_ns, sent);
    bench_report(pace->run, CPU_METRIC, cpu_ns / 1e3 / (double)sent);
    free(pace->send_ns);
    free(pace->confirmed_at_ns);
    free(pace);
    return sent;
}

static const struct {
    const char *name;
    size_t one_above_in;
} percentiles[] = {{"p50", 2}, {"p99", 100}, {"p99.9", 1000}, {"p99.99", 10000}};

static const char *percentile_metric(const char *name, const char *percentile)
{
    return bench_text("%s %s µs", name, percentile);
}

static void add_table(const char *job, const char *title, const char *name)
{
    bench_table table = {.job = job, .title = title, .compared = percentile_metric(name, "p99")};
    for (size_t i = 0; i < BENCH_COUNT(percentiles); i++)
        table.metrics[i] = percentile_metric(name, percentiles[i].name);
    table.metrics[BENCH_COUNT(percentiles)] = CPU_METRIC;
    bench_add_table(&table);
}

void bench_pace_add_tables(const char *job, const char *title)
{
    add_table(job, bench_text("%s: time inside the send", title), "send");
    add_table(job, bench_text("%s: from the intended send time to confirmation", title), "confirm");
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void bench_report_percentiles(bench_run *run, const char *name, uint64_t *samples_ns, size_t count)
{
    qsort(samples_ns, count, sizeof *samples_ns, ascending);
    for (size_t i = 0; i < BENCH_COUNT(percentiles); i++) {
        size_t above = count / percentiles[i].one_above_in;
        if (above > 0)
            bench_report(run, percentile_metric(name, percentiles[i].name),
                         (double)samples_ns[count - above - 1] / 1e3);
    }
}

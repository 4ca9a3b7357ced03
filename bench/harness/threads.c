#include "bench/harness/threads.h"
#include "bench/harness/harness.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct team {
    pthread_barrier_t barrier;
    uint64_t deadline_ns;
    void (*work)(size_t index, uint64_t deadline_ns, void *user);
    void *user;
} team;

typedef struct member {
    pthread_t thread;
    size_t index;
    team *team;
} member;

uint64_t bench_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * BENCH_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t bench_now_ns(void)
{
    return bench_clock_ns(CLOCK_MONOTONIC);
}

void bench_sleep_until(uint64_t due_ns)
{
    struct timespec due = {(time_t)(due_ns / BENCH_NS_PER_SECOND),
                           (long)(due_ns % BENCH_NS_PER_SECOND)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
}

static void *run_member(void *argument)
{
    member *self = argument;
    pthread_barrier_wait(&self->team->barrier); /* everyone exists */
    pthread_barrier_wait(&self->team->barrier); /* the deadline is set */
    self->team->work(self->index, self->team->deadline_ns, self->team->user);
    return NULL;
}

uint64_t bench_run_threads(size_t count, uint64_t duration_ns,
                           void (*work)(size_t index, uint64_t deadline_ns, void *user), void *user)
{
    team shared = {.work = work, .user = user};
    member *members = bench_allocate(count * sizeof *members);
    pthread_barrier_init(&shared.barrier, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){.index = i, .team = &shared};
        bench_require(pthread_create(&members[i].thread, NULL, run_member, &members[i]) == 0,
                      "start a thread");
    }
    pthread_barrier_wait(&shared.barrier);
    uint64_t start_ns = bench_now_ns();
    shared.deadline_ns = start_ns + duration_ns;
    pthread_barrier_wait(&shared.barrier);
    for (size_t i = 0; i < count; i++)
        pthread_join(members[i].thread, NULL);
    pthread_barrier_destroy(&shared.barrier);
    free(members);
    return start_ns;
}

double bench_millions_per_second(uint64_t count, uint64_t elapsed_ns)
{
    return 1e3 * (double)count / (double)elapsed_ns;
}

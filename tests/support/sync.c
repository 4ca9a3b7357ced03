#include "sync.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_THREADS = 64
};

void abort_test(const char *what, const char *file, int line)
{
    (void)fprintf(stderr, "%s:%d: required: %s\n", file, line, what);
    abort();
}

void await_pause(uint64_t began_ns, const char *what, const char *file, int line)
{
    require(real_clock_now() - began_ns < GUARD_NS, what, file, line);
    nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

uint32_t latch_arrive(latch *self)
{
    uint32_t count = atomic_fetch_add(&self->count, 1) + 1;
    syscall(SYS_futex, &self->count, FUTEX_WAKE_PRIVATE, INT_MAX);
    return count;
}

uint32_t latch_count(latch *self)
{
    return atomic_load(&self->count);
}

void latch_await(latch *self, uint32_t count)
{
    uint64_t began_ns = real_clock_now();
    for (uint32_t seen = latch_count(self); seen < count; seen = latch_count(self)) {
        if (real_clock_now() - began_ns > GUARD_NS) {
            (void)fprintf(stderr, "a latch stopped at %u of %u\n", seen, count);
            abort();
        }
        syscall(SYS_futex, &self->count, FUTEX_WAIT_PRIVATE, seen, &(struct timespec){.tv_sec = 1});
    }
}

void latch_meet(latch *self, uint32_t parties)
{
    uint32_t group = (latch_arrive(self) - 1) / parties;
    latch_await(self, (group + 1) * parties);
}

void gate_pass(gate *self)
{
    latch_arrive(&self->reached);
    latch_await(&self->opened, 1);
}

void gate_await_reached(gate *self, uint32_t threads)
{
    latch_await(&self->reached, threads);
}

void gate_open(gate *self)
{
    latch_arrive(&self->opened);
}

pthread_t thread_start(void *(*run)(void *argument), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void thread_join(pthread_t thread)
{
    REQUIRE(pthread_join(thread, NULL) == 0);
}

typedef struct team {
    uint32_t size;
    void (*body)(uint32_t index, void *user);
    void *user;
    latch ready;
} team;

static void *run_member(void *argument)
{
    team *self = argument;
    uint32_t index = latch_arrive(&self->ready) - 1;
    latch_await(&self->ready, self->size);
    self->body(index, self->user);
    return NULL;
}

void run_together(uint32_t threads, void (*body)(uint32_t index, void *user), void *user)
{
    REQUIRE(threads <= MAX_THREADS);
    team members = {.size = threads, .body = body, .user = user};
    pthread_t started[MAX_THREADS];
    for (uint32_t i = 0; i < threads; i++)
        started[i] = thread_start(run_member, &members);
    for (uint32_t i = 0; i < threads; i++)
        thread_join(started[i]);
}

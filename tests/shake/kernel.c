/* What the core asks of the C library and the kernel, done on the scheduler's threads and clock. */
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "tests/shake/memory.h"
#include "tests/shake/scheduler.h"

#define NS_PER_SECOND UINT64_C(1000000000)
#define JIFFY_NS 4000000
#define DESCRIPTORS 8

typedef struct watch_list {
    struct pollfd *items;
    nfds_t count;
} watch_list;

static struct {
    bool is_open;
    eventfd_t count;
} descriptors[DESCRIPTORS];

static const uint32_t *futex_awaited[SHAKE_MAX_THREADS];

static void enter_call(const char *name)
{
    shake_step(name, 0);
    shake_drain_stores();
}

static uint64_t deadline_after(const struct timespec *timeout)
{
    return timeout ? shake_now_ns() + (uint64_t)timeout->tv_sec * NS_PER_SECOND +
                         (uint64_t)timeout->tv_nsec
                   : SHAKE_NEVER;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    shake_step("clock_gettime", 0);
    const uint64_t ns =
        shake_now_ns() - (clock == CLOCK_MONOTONIC_COARSE ? shake_now_ns() % JIFFY_NS : 0);
    *now = (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
    return 0;
}

int __wrap_sched_getcpu(void)
{
    return (int)shake_self();
}

pid_t __wrap_gettid(void)
{
    return (pid_t)shake_self() + 1;
}

pthread_t __wrap_pthread_self(void)
{
    return shake_self() + 1;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *left)
{
    (void)left;
    shake_sleep(deadline_after(duration) - shake_now_ns());
    return 0;
}

int __wrap_sched_yield(void)
{
    shake_sleep(500);
    return 0;
}

ssize_t __wrap_getrandom(unsigned char *out, size_t size, unsigned flags)
{
    (void)flags;
    for (size_t i = 0; i < size; i++)
        out[i] = (unsigned char)shake_random(256);
    return (ssize_t)size;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    (void)attributes;
    *thread = shake_spawn(run, argument);
    return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    SHAKE_CHECK(!result);
    shake_join((unsigned)thread);
    return 0;
}

int __wrap_pthread_setname_np(pthread_t thread, const char *name)
{
    (void)thread;
    (void)name;
    return 0;
}

/* A mutex or a semaphore keeps its state in its first int, which starts as zero in a mutex. */
static bool is_zero(const void *state)
{
    return *(const int *)state == 0;
}

static bool is_positive(const void *state)
{
    return *(const int *)state > 0;
}

int __wrap_pthread_mutex_lock(int *is_held)
{
    enter_call("pthread_mutex_lock");
    if (*is_held)
        shake_wait("a mutex", is_zero, is_held, SHAKE_NEVER);
    *is_held = 1;
    return 0;
}

int __wrap_pthread_mutex_unlock(int *is_held)
{
    enter_call("pthread_mutex_unlock");
    SHAKE_CHECK(*is_held == 1);
    *is_held = 0;
    return 0;
}

int __wrap_sem_init(int *count, int is_shared, unsigned value)
{
    (void)is_shared;
    *count = (int)value;
    return 0;
}

int __wrap_sem_post(int *count)
{
    enter_call("sem_post");
    ++*count;
    return 0;
}

int __wrap_sem_wait(int *count)
{
    enter_call("sem_wait");
    shake_wait("a semaphore", is_positive, count, SHAKE_NEVER);
    --*count;
    return 0;
}

static bool is_woken(const void *awaited)
{
    return !*(const uint32_t *const *)awaited;
}

static void wait_on_futex(const uint32_t *word, uint32_t expected, const struct timespec *timeout)
{
    const uint32_t **awaited = &futex_awaited[shake_self()];

    /* A signal may end the wait early. */
    if (*word != expected || shake_one_in(32))
        return;
    *awaited = word;
    shake_wait("a futex", is_woken, (const void *)awaited, deadline_after(timeout));
    *awaited = NULL;
}

static void wake_futex(const uint32_t *word, uint32_t most)
{
    for (unsigned i = 0; most && i < SHAKE_MAX_THREADS; i++)
        if (futex_awaited[i] == word) {
            futex_awaited[i] = NULL;
            most--;
        }
}

long __wrap_syscall(long number, ...)
{
    va_list arguments;

    SHAKE_CHECK(number == SYS_futex);
    va_start(arguments, number);
    const uint32_t *word = va_arg(arguments, uint32_t *);
    const int operation = va_arg(arguments, int);
    const uint32_t value = va_arg(arguments, uint32_t);
    const struct timespec *timeout = va_arg(arguments, struct timespec *);
    va_end(arguments);

    enter_call("futex");
    SHAKE_CHECK(operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAKE_PRIVATE);
    if (operation == FUTEX_WAIT_PRIVATE)
        wait_on_futex(word, value, timeout);
    else
        wake_futex(word, value);
    return 0;
}

static eventfd_t *count_of(int fd)
{
    SHAKE_CHECK(fd >= 0 && fd < DESCRIPTORS && descriptors[fd].is_open);
    return &descriptors[fd].count;
}

int __wrap_eventfd(unsigned count, int flags)
{
    int fd = 0;

    while (fd < DESCRIPTORS && descriptors[fd].is_open)
        fd++;
    SHAKE_CHECK(fd < DESCRIPTORS && (flags & EFD_NONBLOCK));
    descriptors[fd].is_open = true;
    descriptors[fd].count = count;
    return fd;
}

int __wrap_close(int fd)
{
    *count_of(fd) = 0;
    descriptors[fd].is_open = false;
    return 0;
}

int __wrap_eventfd_write(int fd, eventfd_t value)
{
    enter_call("eventfd_write");
    *count_of(fd) += value;
    return 0;
}

int __wrap_eventfd_read(int fd, eventfd_t *value)
{
    enter_call("eventfd_read");
    *value = *count_of(fd);
    *count_of(fd) = 0;
    errno = EAGAIN;
    return *value ? 0 : -1;
}

static int mark_readable(const watch_list *list)
{
    int readable = 0;

    for (struct pollfd *item = list->items; item < list->items + list->count; item++) {
        item->revents = item->fd >= 0 && *count_of(item->fd) ? POLLIN : 0;
        readable += item->revents != 0;
    }
    return readable;
}

static bool any_is_readable(const void *list)
{
    return mark_readable(list) > 0;
}

int __wrap_ppoll(struct pollfd *items, nfds_t count, const struct timespec *timeout,
                 const sigset_t *signals)
{
    const watch_list list = {items, count};

    (void)signals;
    enter_call("poll");
    shake_wait("a descriptor", any_is_readable, &list, deadline_after(timeout));
    return mark_readable(&list);
}

int __wrap_poll(struct pollfd *items, nfds_t count, int timeout_ms)
{
    const struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    return __wrap_ppoll(items, count, timeout_ms < 0 ? NULL : &timeout, NULL);
}

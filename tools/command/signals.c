#include "command/signals.h"

#include "command/command.h"
#include "engine/base/deadline.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Wrappers such as timeout(1) pass one request on twice: to the process, and to its group. */
#define REPEAT_WINDOW_NS (250 * AKL_NS_PER_MS)
#define GIVE_UP_SECONDS 5
#define MAX_WATCHED 3

/* Relaxed: they guard no other data. */
static _Atomic uint64_t first_request_ns;
static atomic_bool give_up;

static int wake_fd = -1;

/* For what no library call can cancel, such as a write to a pipe that nobody reads. */
static void end_now(int number)
{
    static const char text[] = "ackline: still not stopped; ending now\n";
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    (void)number;
    if (poll(&errors, 1, 0) == 1)
        (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(AKL_EXIT_FAILED);
}

static void note_request(int number)
{
    (void)number;
    int saved_errno = errno;
    uint64_t now_ns = akl_monotonic_ns();
    uint64_t first_ns = 0;
    if (!atomic_compare_exchange_strong_explicit(&first_request_ns, &first_ns, now_ns,
                                                 memory_order_relaxed, memory_order_relaxed) &&
        now_ns > first_ns + REPEAT_WINDOW_NS &&
        !atomic_exchange_explicit(&give_up, true, memory_order_relaxed))
        alarm(GIVE_UP_SECONDS);
    eventfd_write(wake_fd, 1);
    errno = saved_errno;
}

void akl_signals_catch(void)
{
    wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    /* Restarting keeps a signal from cutting a line of output short. */
    const struct sigaction action = {.sa_handler = note_request, .sa_flags = SA_RESTART};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_now}, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool akl_stop_is_requested(void)
{
    return atomic_load_explicit(&first_request_ns, memory_order_relaxed) != 0;
}

bool akl_give_up_is_requested(void)
{
    return atomic_load_explicit(&give_up, memory_order_relaxed);
}

void akl_signals_poll(struct pollfd *watched, size_t count, int timeout_ms)
{
    assert(count <= MAX_WATCHED);
    struct pollfd all[MAX_WATCHED + 1] = {{.fd = wake_fd, .events = POLLIN}};
    for (size_t i = 0; i < count; i++)
        all[i + 1] = (struct pollfd){.fd = watched[i].fd, .events = watched[i].events};
    poll(all, count + 1, timeout_ms);
    for (size_t i = 0; i < count; i++)
        watched[i].revents = all[i + 1].revents;

    eventfd_t ignored = 0;
    if (all[0].revents)
        eventfd_read(wake_fd, &ignored);
}

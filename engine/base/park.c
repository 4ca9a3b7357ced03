#include "engine/base/park.h"

#include <sys/eventfd.h>

#include "engine/base/futex.h"

enum {
    PARKER_AWAKE,
    PARKER_UNPARKED,
    PARKER_ASLEEP
};

void akl_nap(uint64_t ns)
{
    const struct timespec duration = akl_timespec(ns);
    nanosleep(&duration, NULL);
}

bool akl_parker_init(akl_parker *parker, bool watches_descriptors)
{
    atomic_init(&parker->state, PARKER_AWAKE);
    parker->event_fd = watches_descriptors ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    return !watches_descriptors || parker->event_fd >= 0;
}

void akl_parker_destroy(akl_parker *parker)
{
    if (parker->event_fd >= 0)
        close(parker->event_fd);
}

static void poll_descriptors(int event_fd, uint64_t deadline_ns, const struct pollfd *also)
{
    struct pollfd watched[2] = {{.fd = event_fd, .events = POLLIN}, {.fd = -1}};
    struct timespec left;
    eventfd_t count;

    if (also)
        watched[1] = *also;
    if (ppoll(watched, 2, akl_time_until(deadline_ns, &left), NULL) > 0 && watched[0].revents)
        eventfd_read(event_fd, &count);
}

void akl_park(akl_parker *parker, uint64_t deadline_ns, const struct pollfd *also)
{
    uint32_t awake = PARKER_AWAKE;
    /* Relaxed: both sides swap one word, so one of them sees the other. */
    if (atomic_compare_exchange_strong_explicit(&parker->state, &awake, PARKER_ASLEEP,
                                                memory_order_relaxed, memory_order_relaxed)) {
        if (parker->event_fd >= 0)
            poll_descriptors(parker->event_fd, deadline_ns, also);
        else
            akl_futex_wait(&parker->state, PARKER_ASLEEP, deadline_ns);
    }
    /* [unpark] acquire: see what each waker did before the unpark that this uses up. */
    atomic_exchange_explicit(&parker->state, PARKER_AWAKE, memory_order_acquire);
}

void akl_unpark(akl_parker *parker)
{
    /* [unpark] release. */
    if (atomic_exchange_explicit(&parker->state, PARKER_UNPARKED, memory_order_release) !=
        PARKER_ASLEEP)
        return;
    if (parker->event_fd >= 0)
        eventfd_write(parker->event_fd, 1);
    else
        akl_futex_wake_all(&parker->state);
}

bool akl_parker_was_unparked_approx(const akl_parker *parker)
{
    /* Relaxed: a hint to stop spinning. akl_park then takes the permit properly. */
    return atomic_load_explicit(&parker->state, memory_order_relaxed) == PARKER_UNPARKED;
}

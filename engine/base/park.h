/* Sleeping and waking. A waker makes a system call only if someone is asleep. */
#ifndef ACKLINE_ENGINE_BASE_PARK_H
#define ACKLINE_ENGINE_BASE_PARK_H

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

#include "engine/base/deadline.h"
#include "ring/cpu.h"

void akl_nap(uint64_t ns);

/* One thread's place to sleep. An unpark that comes first ends the next park at once. */
typedef struct akl_parker {
    _Atomic uint32_t state;
    int event_fd; /* -1 for a parker that watches no descriptor, and sleeps on a futex */
} akl_parker;

/* False, with errno set, if it needs a descriptor and gets none. */
bool akl_parker_init(akl_parker *parker, bool watches_descriptors);
void akl_parker_destroy(akl_parker *parker);

/* May return early. `also` may be NULL, and must be unless the parker watches descriptors. */
void akl_park(akl_parker *parker, uint64_t deadline_ns, const struct pollfd *also);
void akl_unpark(akl_parker *parker);
bool akl_parker_was_unparked_approx(const akl_parker *parker);

#endif

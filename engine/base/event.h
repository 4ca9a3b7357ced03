/*
 * Many threads' place to wait for a condition; starts as zero. A waiter takes a key, tests the
 * condition, then waits with the key. A notifier changes the condition, fences, then notifies.
 *
 * It is Concurrency Kit's event count behind a flag. Raising the count writes to a shared line, and
 * every confirmation notifies, so the count is raised only if someone has taken a key since the
 * last time.
 */
#ifndef ACKLINE_ENGINE_BASE_EVENT_H
#define ACKLINE_ENGINE_BASE_EVENT_H

#include <ck_ec.h>
#include <stdbool.h>
#include <stdint.h>

#include "ring/cpu.h"

typedef struct akl_event {
    _Atomic bool is_awaited;
    struct ck_ec32 count;
} akl_event;

uint32_t akl_event_key(akl_event *event);
void akl_event_wait(akl_event *event, uint32_t key, uint64_t deadline_ns);
void akl_event_wake(akl_event *event);

AKL_INLINE void akl_event_notify_fenced(akl_event *event)
{
    /* [event] relaxed: the caller's fence and the one in akl_event_key order it. */
    if (AKL_UNLIKELY(atomic_load_explicit(&event->is_awaited, memory_order_relaxed)))
        akl_event_wake(event);
}

static inline void akl_event_notify(akl_event *event)
{
    akl_fence(); /* [event] */
    akl_event_notify_fenced(event);
}

#endif

#include "engine/base/event.h"

#include "engine/base/futex.h"

static int read_clock(const struct ck_ec_ops *ops, struct timespec *out)
{
    (void)ops;
    return clock_gettime(CLOCK_MONOTONIC, out);
}

/* `soon` would have an idle thread wake for a second, for the sake of a mode that is not used. */
static void wait_on_futex(const struct ck_ec_wait_state *state, const uint32_t *word,
                          uint32_t expected, const struct timespec *soon)
{
    (void)soon;
    akl_futex_wait(word, expected, *(const uint64_t *)state->data);
}

static void wake_futex(const struct ck_ec_ops *ops, const uint32_t *word)
{
    (void)ops;
    akl_futex_wake_all(word);
}

static const struct ck_ec_ops operations = {
    .gettime = read_clock, .wait32 = wait_on_futex, .wake32 = wake_futex, .busy_loop_iter = 1};
static const struct ck_ec_mode mode = {.ops = &operations};

uint32_t akl_event_key(akl_event *event)
{
    const uint32_t key = ck_ec32_value(&event->count);

    /* [event-key] release: whoever clears the flag raises the count after the key was read. */
    atomic_exchange_explicit(&event->is_awaited, true, memory_order_release);
    /* [event] Either the waiter's test sees the change, or the notifier sees the flag. */
    akl_fence_after_rmw();
    return key;
}

void akl_event_wait(akl_event *event, uint32_t key, uint64_t deadline_ns)
{
    const struct timespec deadline = akl_timespec(deadline_ns);

    ck_ec32_wait_pred(&event->count, &mode, key, NULL, &deadline_ns,
                      deadline_ns == AKL_NEVER ? NULL : &deadline);
}

void akl_event_wake(akl_event *event)
{
    /* [event-key] acquire. If the flag is clear, another notifier is waking everyone. */
    if (atomic_exchange_explicit(&event->is_awaited, false, memory_order_acquire))
        ck_ec32_inc(&event->count, &mode);
}

#include "engine/dispatch/confirm/cursor.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

bool akl_runs_are_possible(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

bool akl_cursor_begin_run(akl_cursor *cursor, uint64_t next)
{
    bool has_begun = false;

    pthread_mutex_lock(&cursor->mutex);
    if (!cursor->run_has_owner) {
        /* Relaxed: the swap publishes them. */
        atomic_store_explicit(&cursor->run_next, next, memory_order_relaxed);
        atomic_store_explicit(&cursor->run_is_cut, false, memory_order_relaxed);
        /* [run-begin] release. [lane-cursor] acquire. */
        has_begun = cursor->run_has_owner =
            atomic_compare_exchange_strong_explicit(&cursor->word, &next, next | AKL_CURSOR_IN_RUN,
                                                    memory_order_acq_rel, memory_order_relaxed);
    }
    pthread_mutex_unlock(&cursor->mutex);
    akl_fence_after_rmw(); /* [run-waiter] */
    return has_begun;
}

static void share_again(akl_cursor *cursor)
{
    /* [lane-cursor] acquire, then release. */
    cursor->run_end = atomic_load_explicit(&cursor->run_next, memory_order_acquire);
    atomic_store_explicit(&cursor->word, cursor->run_end, memory_order_release);
}

uint64_t akl_cursor_end_run(akl_cursor *cursor)
{
    pthread_mutex_lock(&cursor->mutex);
    if (akl_cursor_word_approx(cursor) & AKL_CURSOR_IN_RUN)
        share_again(cursor);
    const uint64_t end = cursor->run_end;
    cursor->run_has_owner = false;
    pthread_mutex_unlock(&cursor->mutex);
    return end;
}

bool akl_cursor_cut_run(akl_cursor *cursor)
{
    bool is_shared = true;

    pthread_mutex_lock(&cursor->mutex);
    if (akl_cursor_word_approx(cursor) & AKL_CURSOR_IN_RUN) {
        /* [run-cut] Relaxed: the system call is a full fence on both sides. */
        atomic_store_explicit(&cursor->run_is_cut, true, memory_order_relaxed);
        is_shared = syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
        if (is_shared)
            share_again(cursor);
    }
    pthread_mutex_unlock(&cursor->mutex);
    return is_shared;
}

/*
 * The cursor from which a lane's consumers take its entries, one at a time.
 *
 * Taking an entry is a compare-and-swap, and that is most of the cost of a short callback. So a
 * worker whose callbacks have been short may begin a run: it flags the cursor, and then takes each
 * entry by storing its progress and checking that the run still stands, with no fence in between.
 *
 * A run reserves nothing. Any other consumer may cut it, and must if it has stalled: it raises a
 * flag, has the kernel put a fence in every running thread (membarrier), and reads the progress.
 * That lands either after the owner's store, so the entry is the owner's, or before the owner's
 * check, which then fails, and the owner asks under the mutex whose it is. The cutter waits for no
 * callback. No new run begins until the owner has ended the old, so a late store harms nothing.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_CURSOR_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_CURSOR_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "ring/cpu.h"

#define AKL_CURSOR_IN_RUN (UINT64_C(1) << 63)

typedef struct akl_cursor {
    _Atomic uint64_t word; /* the next entry, unless flagged as in a run */
    _Atomic uint64_t run_next;
    _Atomic bool run_is_cut;

    /* Under the mutex, which is never held around a callback. */
    bool run_has_owner;
    uint64_t run_end;
    pthread_mutex_t mutex;
} akl_cursor;

/* Whether this kernel, and this process's sandbox, let a run be cut. */
bool akl_runs_are_possible(void);

/* False if `next` is stale, or there is a run or an owner already. */
bool akl_cursor_begin_run(akl_cursor *cursor, uint64_t next);

/* The owner. Returns the first entry that the run did not take. */
uint64_t akl_cursor_end_run(akl_cursor *cursor);

/* Any other consumer. False if the kernel refused; the run then ends at its next entry. */
bool akl_cursor_cut_run(akl_cursor *cursor);

/* Relaxed: taking an entry checks it. */
AKL_INLINE uint64_t akl_cursor_word_approx(const akl_cursor *cursor)
{
    return atomic_load_explicit(&cursor->word, memory_order_relaxed);
}

static inline uint64_t akl_cursor_next_approx(const akl_cursor *cursor)
{
    /* [run-begin] acquire: the progress is this run's, or a later one's. */
    const uint64_t word = atomic_load_explicit(&cursor->word, memory_order_acquire);
    return word & AKL_CURSOR_IN_RUN ? atomic_load_explicit(&cursor->run_next, memory_order_relaxed)
                                    : word;
}

/* Takes entry `*next`, or puts the cursor's word there. */
AKL_INLINE bool akl_cursor_take(akl_cursor *cursor, uint64_t *next)
{
    /* [lane-cursor] release: the taker read the entry first. Acquire passes that on to the pump,
     * which reuses an entry only after [slot-free] from its taker or a later one. */
    return atomic_compare_exchange_strong_explicit(&cursor->word, next, *next + 1,
                                                   memory_order_acq_rel, memory_order_relaxed);
}

/* After false, only akl_cursor_end_run can tell whether the entry was taken. */
AKL_INLINE bool akl_cursor_take_in_run(akl_cursor *cursor, uint64_t next)
{
    /* [lane-cursor] release. */
    atomic_store_explicit(&cursor->run_next, next + 1, memory_order_release);
    /* [run-cut] The cutter's membarrier turns this into a fence when one is needed. */
    atomic_signal_fence(memory_order_seq_cst);
    return !atomic_load_explicit(&cursor->run_is_cut, memory_order_relaxed);
}

#endif

/* The ring's calls that are off the path of a claim. ring.h explains the algorithm. */
#include "ring/ring.h"

#include <ck_backoff.h>

/* In turns of an empty loop, of about a cycle each. */
#define SHORT_BACKOFF 16
#define LONG_BACKOFF 16384

size_t akl_ring_memory_size(uint32_t capacity, uint32_t max_record_lines)
{
    return ((size_t)capacity + max_record_lines - 1) * AKL_LINE;
}

void akl_ring_init(akl_ring *ring, void *memory, uint32_t capacity, uint32_t max_record_lines,
                   uint64_t first_position)
{
    /* Clears stray marks, and takes the page faults now so that no writer does. */
    memset(memory, 0, akl_ring_memory_size(capacity, max_record_lines));
    ring->lines = memory;
    ring->overhang = ring->lines + (size_t)capacity * AKL_LINE;
    ring->mask = capacity - 1;
    atomic_init(&ring->tail, (first_position & AKL_TAIL_POSITION_MASK) << AKL_TAIL_POSITION_SHIFT |
                                 AKL_TAIL_GATED);
    atomic_init(&ring->limit, first_position + capacity);
    atomic_init(&ring->head, first_position);
    atomic_init(&ring->records_read, 0);
}

void akl_ring_open_gate(akl_ring *ring)
{
    /* [ring-tail] release: a writer that gets through sees all that start-up did. */
    atomic_fetch_and_explicit(&ring->tail, ~AKL_TAIL_GATED, memory_order_release);
}

void akl_ring_close(akl_ring *ring)
{
    /* [ring-tail] acquire and release: every claim is before this swap, or refused. */
    atomic_fetch_or_explicit(&ring->tail, AKL_TAIL_CLOSED, memory_order_acq_rel);
}

static uint64_t read_tail(const akl_ring *ring)
{
    /* [ring-tail] acquire. */
    return atomic_load_explicit(&ring->tail, memory_order_acquire);
}

uint64_t akl_ring_flags(const akl_ring *ring)
{
    return read_tail(ring) & (AKL_TAIL_CLOSED | AKL_TAIL_GATED | AKL_TAIL_SLEEPING);
}

uint64_t akl_ring_claimed_position(const akl_ring *ring)
{
    const uint64_t head = akl_ring_head(ring);
    return head + ((akl_tail_position(read_tail(ring)) - head) & AKL_TAIL_POSITION_MASK);
}

uint64_t akl_ring_claimed_records(const akl_ring *ring)
{
    const uint64_t count_mask = UINT64_MAX >> AKL_TAIL_RECORDS_SHIFT;
    /* [ring-records] acquire: the tail read next counts at least these. */
    const uint64_t read = atomic_load_explicit(&ring->records_read, memory_order_acquire);
    return read + (((read_tail(ring) >> AKL_TAIL_RECORDS_SHIFT) - read) & count_mask);
}

uint64_t akl_ring_refresh_limit(akl_ring *ring, uint64_t stale_limit)
{
    const uint64_t limit = akl_ring_head(ring) + ring->mask + 1;
    /* Only ever raised: a limit behind the tail would read as a vast amount of room.
     * [ring-limit] release: passes [ring-space] on. Acquire, to use another writer's instead. */
    while (stale_limit < limit)
        if (atomic_compare_exchange_weak_explicit(&ring->limit, &stale_limit, limit,
                                                  memory_order_acq_rel, memory_order_acquire))
            return limit;
    return stale_limit;
}

unsigned akl_ring_back_off(const akl_ring *ring, uint64_t position, unsigned backoff)
{
    /* Writers that met by chance should be on their way. Behind a backlog they are sending flat
     * out, and standing back lets the winner keep the tail's line for a run of claims. */
    const uint64_t backlog = (position - akl_ring_head(ring)) & AKL_TAIL_POSITION_MASK;
    const bool is_burst = backlog > ring->mask / 8 && backlog <= ring->mask;
    ck_backoff_t turns = is_burst || backoff > LONG_BACKOFF ? LONG_BACKOFF
                         : backoff                          ? backoff
                                                            : SHORT_BACKOFF;

    ck_backoff_eb(&turns);
    return turns;
}

bool akl_ring_begin_sleep(akl_ring *ring, uint64_t head)
{
    /* Relaxed: the flag and the claims are in one word, so either this swap sees a claim or that
     * claim sees the flag. Neither side needs a fence. */
    uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    while (akl_tail_position(tail) == (head & AKL_TAIL_POSITION_MASK))
        if (atomic_compare_exchange_weak_explicit(&ring->tail, &tail, tail | AKL_TAIL_SLEEPING,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    return false;
}

void akl_ring_end_sleep(akl_ring *ring)
{
    /* Relaxed: a flag left set costs one needless wake-up. */
    if (atomic_load_explicit(&ring->tail, memory_order_relaxed) & AKL_TAIL_SLEEPING)
        atomic_fetch_and_explicit(&ring->tail, ~AKL_TAIL_SLEEPING, memory_order_relaxed);
}

void akl_ring_wipe_marks(const akl_ring *ring, const void *record, uint32_t lines)
{
    const uint64_t position = (uint64_t)((const unsigned char *)record - ring->lines) / AKL_LINE;

    for (uint32_t i = 1; i < lines; i++) {
        void *line = akl_ring_at(ring, position + i);
        uint64_t word;
        memcpy(&word, line, sizeof word);
        if ((word & 0xFE) == AKL_MARK)
            memset(line, 0, sizeof word);
    }
}

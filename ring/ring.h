/*
 * A ring of variable-length records, with many writers and one reader.
 *
 * The ring is an array of cache lines, and a position counts lines from its birth. A writer claims
 * lines with one compare-and-swap of the tail, fills them, and commits each record by storing its
 * first word, whose low byte is a mark. The order of the swaps is the order of the records. The
 * reader finds a record by the word under its head, not by the tail, so the two sides share little
 * but the records themselves.
 *
 * No writer waits for another. One that is descheduled between claim and commit holds up the
 * reader alone; the others go on until the ring is full.
 *
 * The mark alternates from lap to lap, so the last lap's cannot pass for a commit. A payload could,
 * so the reader wipes any word that looks marked from the other lines of each record it leaves. It
 * otherwise writes nothing there, and the lines return to the writers clean.
 *
 * A record never wraps. One that starts near the end runs on into an overhang, and the lines it
 * claimed at the start of the array lie idle for that lap.
 *
 * The tail also holds three flags, so that a claim tests them for free and cannot slip past one.
 */
#ifndef ACKLINE_RING_RING_H
#define ACKLINE_RING_RING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "ring/cpu.h"

#define AKL_RING_MAX_LINES (UINT32_C(1) << 24)

/* The tail word, from the top: records claimed (25 bits), position (36), flags (3). */
#define AKL_TAIL_CLOSED UINT64_C(1)   /* claims are refused for ever */
#define AKL_TAIL_GATED UINT64_C(2)    /* claims are refused until there is a reader */
#define AKL_TAIL_SLEEPING UINT64_C(4) /* the next claim must wake the reader */
#define AKL_TAIL_POSITION_SHIFT 3
#define AKL_TAIL_POSITION_MASK ((UINT64_C(1) << 36) - 1)
#define AKL_TAIL_RECORDS_SHIFT 39

/* This and the next value, which UTF-8 never uses, so text is never wiped. */
#define AKL_MARK 0xF8u

/* How far ahead each side fetches lines: about what it gets through during one cache miss. */
#define AKL_RING_LOOKAHEAD 48

typedef _Atomic uint64_t akl_stamp;

typedef struct akl_ring {
    unsigned char *lines, *overhang;
    uint64_t mask;

    /* Written by the writers. The limit is a recent head plus the capacity: it spares them the
     * reader's line, and supplies the high bits that the tail has no room for. */
    AKL_APART _Atomic uint64_t tail;
    _Atomic uint64_t limit;

    /* Written by the reader. */
    AKL_APART _Atomic uint64_t head;
    _Atomic uint64_t records_read;
} akl_ring;

_Static_assert(offsetof(akl_ring, head) - offsetof(akl_ring, tail) >= 2 * AKL_LINE,
               "the two sides must not share a line");

typedef enum akl_claim_result {
    AKL_CLAIMED,
    AKL_CLAIM_FULL,
    AKL_CLAIM_CLOSED,
    AKL_CLAIM_GATED,
} akl_claim_result;

typedef struct akl_claim {
    uint64_t position;
    uint32_t room;  /* after AKL_CLAIM_FULL, the lines that were free */
    bool must_wake; /* the reader sleeps, and this writer wakes it after committing */
} akl_claim;

size_t akl_ring_memory_size(uint32_t capacity, uint32_t max_record_lines);

/* `capacity` is a power of two, and `memory` is aligned to a line. The ring starts gated. */
void akl_ring_init(akl_ring *ring, void *memory, uint32_t capacity, uint32_t max_record_lines,
                   uint64_t first_position);

/* Any thread. */
void akl_ring_open_gate(akl_ring *ring);
void akl_ring_close(akl_ring *ring);
uint64_t akl_ring_flags(const akl_ring *ring);
uint64_t akl_ring_claimed_position(const akl_ring *ring);
uint64_t akl_ring_claimed_records(const akl_ring *ring);
uint64_t akl_ring_refresh_limit(akl_ring *ring, uint64_t stale_limit);

/* A writer that lost the swap at `position`. Takes zero, and after that its own last result. */
unsigned akl_ring_back_off(const akl_ring *ring, uint64_t position, unsigned backoff);

/* The reader. False if anything is claimed beyond `head`, committed or not. */
bool akl_ring_begin_sleep(akl_ring *ring, uint64_t head);
void akl_ring_end_sleep(akl_ring *ring);

AKL_INLINE uint64_t akl_tail_position(uint64_t tail)
{
    return (tail >> AKL_TAIL_POSITION_SHIFT) & AKL_TAIL_POSITION_MASK;
}

AKL_INLINE uint8_t akl_ring_mark(const akl_ring *ring, uint64_t position)
{
    return (uint8_t)(AKL_MARK | ((position & (ring->mask + 1)) != 0));
}

/* All but the record's first word is the writer's to fill, until the commit. */
AKL_INLINE void *akl_ring_at(const akl_ring *ring, uint64_t position)
{
    return ring->lines + (position & ring->mask) * AKL_LINE;
}

AKL_INLINE uint64_t akl_ring_head(const akl_ring *ring)
{
    /* [ring-space] acquire: the reader has finished with everything before the head. */
    return atomic_load_explicit(&ring->head, memory_order_acquire);
}

/* Claims `lines` in a row for `records` records, each of which must then be committed. */
AKL_INLINE akl_claim_result akl_ring_claim(akl_ring *ring, uint32_t lines, uint32_t records,
                                           akl_claim *claim)
{
    for (unsigned backoff = 0;;) {
        /* [ring-tail] acquire: the limit read below is no older than the one behind this tail. */
        uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        if (AKL_UNLIKELY(tail & (AKL_TAIL_CLOSED | AKL_TAIL_GATED)))
            return tail & AKL_TAIL_CLOSED ? AKL_CLAIM_CLOSED : AKL_CLAIM_GATED;

        const uint64_t position = akl_tail_position(tail);
        /* [ring-limit] acquire: carries [ring-space] from the writer that read the head. */
        uint64_t limit = atomic_load_explicit(&ring->limit, memory_order_acquire);
        uint64_t room = (limit - position) & AKL_TAIL_POSITION_MASK;
        if (AKL_UNLIKELY(room < lines)) {
            limit = akl_ring_refresh_limit(ring, limit);
            room = (limit - position) & AKL_TAIL_POSITION_MASK;
            if (room < lines) {
                claim->room = (uint32_t)room;
                return AKL_CLAIM_FULL;
            }
        }

        const uint64_t next =
            ((tail >> AKL_TAIL_RECORDS_SHIFT) + records) << AKL_TAIL_RECORDS_SHIFT |
            ((position + lines) & AKL_TAIL_POSITION_MASK) << AKL_TAIL_POSITION_SHIFT;
        /* [ring-tail] release: passes on the limit that this claim relied on. */
        if (AKL_LIKELY(atomic_compare_exchange_strong_explicit(
                &ring->tail, &tail, next, memory_order_acq_rel, memory_order_relaxed))) {
            claim->position = limit - room;
            claim->must_wake = tail & AKL_TAIL_SLEEPING;
            return AKL_CLAIMED;
        }
        backoff = akl_ring_back_off(ring, position, backoff);
    }
}

AKL_INLINE void akl_ring_prefetch_line(const void *record, size_t line, bool to_write)
{
    if (to_write)
        akl_prefetch_to_write(record, (AKL_RING_LOOKAHEAD + line) * AKL_LINE);
    else
        akl_prefetch(record, (AKL_RING_LOOKAHEAD + line) * AKL_LINE);
}

/*
 * Fetches about as many lines as the record has, from further on. A writer's next claim has to wait
 * for all its earlier stores, so without this every record would cost it a cache miss. The reader
 * must keep to lines that are long since claimed, or it takes a writer's away.
 */
AKL_INLINE void akl_ring_prefetch(const void *record, uint32_t lines, bool to_write)
{
    akl_ring_prefetch_line(record, 0, to_write);
    akl_ring_prefetch_line(record, 1, to_write);
    /* A line too many costs less than counting them. */
    for (size_t first = 2; first < lines && first < AKL_RING_LOOKAHEAD; first += 6) {
#pragma GCC unroll 6
        for (size_t i = 0; i < 6; i++)
            akl_ring_prefetch_line(record, first + i, to_write);
    }
}

/* The low byte of `first_word` is akl_ring_mark of the record's position. The rest is data. */
AKL_INLINE void akl_ring_commit(void *record, uint64_t first_word)
{
    /* [ring-commit] release: the reader must not see the mark before the record. */
    atomic_store_explicit((akl_stamp *)record, first_word, memory_order_release);
}

/* The reader. NULL if the record at `position` is unclaimed, or its writer is still at work. */
AKL_INLINE void *akl_ring_peek(const akl_ring *ring, uint64_t position)
{
    akl_stamp *stamp = akl_ring_at(ring, position);
    /* [ring-commit] acquire: this lap's mark makes the record visible. */
    const uint64_t word = atomic_load_explicit(stamp, memory_order_acquire);
    return (uint8_t)word == akl_ring_mark(ring, position) ? stamp : NULL;
}

void akl_ring_wipe_marks(const akl_ring *ring, const void *record, uint32_t lines);

/* The reader, once it has finished with a record. Lines that lay idle lose their old marks too. */
AKL_INLINE void akl_ring_scrub(const akl_ring *ring, const void *record, uint32_t lines)
{
    const unsigned char *line = record;
    const unsigned char *last = line + (size_t)(lines - 1) * AKL_LINE;

    if (AKL_UNLIKELY(last >= ring->overhang)) {
        akl_ring_wipe_marks(ring, record, lines);
        return;
    }
    while (line != last) {
        uint64_t word;
        memcpy(&word, line += AKL_LINE, sizeof word);
        if (AKL_UNLIKELY((uint8_t)word >= AKL_MARK)) {
            akl_ring_wipe_marks(ring, record, lines);
            return;
        }
    }
}

/* The reader gives back everything before `head`, which was `records` more records. */
AKL_INLINE void akl_ring_release(akl_ring *ring, uint64_t head, uint32_t records)
{
    /* Relaxed: the reader is the only writer. */
    const uint64_t before = atomic_load_explicit(&ring->records_read, memory_order_relaxed);
    /* [ring-records] release: whoever sees this count sees a tail that includes it. */
    atomic_store_explicit(&ring->records_read, before + records, memory_order_release);
    /* [ring-space] release: writers must not reuse lines that are still being read. */
    atomic_store_explicit(&ring->head, head, memory_order_release);
}

#endif

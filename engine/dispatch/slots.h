/*
 * A slot holds what a message's confirmation needs, from when it leaves the ring until its
 * callbacks have returned. That is how a slow broker or a blocked callback pins no ring space.
 *
 * The occupants are also the count of what is owed. The pump marks a slot before it hands the
 * message to anyone or moves the ring's head past it, so at every moment an accepted message shows
 * in the ring, the timer queue or a slot, and flush and close look in that order.
 *
 * The arrays are split by who uses them and how often, so that only the slot itself and its
 * occupant have to cross between cores, and pages that are never needed are never made.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_SLOTS_H
#define ACKLINE_ENGINE_DISPATCH_SLOTS_H

#include <ackline/transport.h>

#include "engine/base/environment.h"
#include "engine/dispatch/record.h"

#define AKL_MAX_SLOTS (UINT32_C(1) << 24)
/* Beyond the limit, so that a message can expire in the ring while the transport has the rest. */
#define AKL_SPARE_SLOTS 256
#define AKL_SLOT_INDEX_BITS 25

/* An occupant is zero when free; else its ring position plus one, or this bit and its due time. */
#define AKL_OCCUPANT_DELAYED (UINT64_C(1) << 63)

/* Set in every delivery that a transport is given. */
#define AKL_DELIVERY_UNSETTLED (UINT64_C(1) << 63)

/* Beside the record's own flags. */
#define AKL_SLOT_LONG_NAMES 0x10u
#define AKL_SLOT_RESULT 0x20u /* it has an akl_result; without one it was simply acked */
#define AKL_SLOT_EXTRAS 0x40u /* it has an akl_slot_extras */

/* A copy of the start of a record. */
typedef union akl_slot {
    struct {
        akl_record record;
        const unsigned char *long_id, *long_topic; /* in place of names that do not fit */
    };
    unsigned char lines[2][AKL_LINE];
} akl_slot;

#define AKL_SLOT_NAMES_BYTES (sizeof(akl_slot) - AKL_RECORD_FIXED_BYTES)

/* Written by the pump alone. */
typedef struct akl_offered {
    ackline_delivery delivery; /* loses AKL_DELIVERY_UNSETTLED when it is settled */
    uint64_t accepted_ns;
    uint64_t deadline_ns; /* for its confirmation, or AKL_NEVER */
} akl_offered;

/* For a probe, or a client's message. */
typedef struct akl_slot_extras {
    uint64_t probe;
    struct akl_completion *completion;
} akl_slot_extras;

typedef struct akl_result {
    uint8_t outcome, cause, flags;
    const char *reason;
    int64_t transport_code, partition, offset;
} akl_result;

typedef struct akl_slots {
    uint32_t limit, capacity; /* without the spare slots, and with them */
    uint32_t ready_mask;
    akl_slot *all;
    _Atomic uint64_t *occupants;
    akl_offered *offered;
    _Atomic uint32_t *ready; /* the lane's queue of settled slots */
    akl_slot_extras *extras;
    akl_result *results;
} akl_slots;

/* The pump's place in the slots. It keeps to a window that follows the need, to stay in cache. */
typedef struct akl_slot_cursor {
    uint32_t next, window;
    uint32_t passed_over; /* occupied slots met in this lap */
} akl_slot_cursor;

bool akl_slots_init(akl_slots *slots, const akl_environment *environment, uint32_t limit);
void akl_slots_destroy(akl_slots *slots, const akl_environment *environment);

/* Moves the cursor to a free slot. False if there is none. */
bool akl_slots_seek(const akl_slots *slots, akl_slot_cursor *cursor, uint64_t known_occupied);

/*
 * The first index, from `from` on, whose message was in the ring before `position` or was due by
 * `due_ns`; or the capacity, if there is none.
 */
uint32_t akl_slots_find_owed(const akl_slots *slots, uint32_t from, uint64_t position,
                             uint64_t due_ns);

uint32_t akl_slots_count_occupied_approx(const akl_slots *slots);

/* The serial number keeps a late settlement from landing on the slot's next message. */
AKL_INLINE ackline_delivery akl_delivery_for(uint64_t serial, uint32_t index)
{
    return AKL_DELIVERY_UNSETTLED | serial << AKL_SLOT_INDEX_BITS | index;
}

AKL_INLINE uint32_t akl_slot_of(ackline_delivery delivery)
{
    return (uint32_t)delivery & ((UINT32_C(1) << AKL_SLOT_INDEX_BITS) - 1);
}

AKL_INLINE bool akl_slot_is_unsettled(const akl_slots *slots, uint32_t index)
{
    return slots->offered[index].delivery & AKL_DELIVERY_UNSETTLED;
}

AKL_INLINE uint64_t akl_slot_occupant(const akl_slots *slots, uint32_t index)
{
    /* [slot-free] acquire: a free slot's last confirmation is wholly over. */
    return atomic_load_explicit(&slots->occupants[index], memory_order_acquire);
}

/* The pump, for a free slot and the record at `position`. */
AKL_INLINE void akl_slot_occupy(const akl_slots *slots, uint32_t index, uint64_t position)
{
    /* [slot-free] release: a flush that finds the new occupant, and never the zero before it,
     * must still see all that the last one's callbacks did. */
    atomic_store_explicit(&slots->occupants[index], position + 1, memory_order_release);
}

AKL_INLINE bool akl_slot_try_take(const akl_slots *slots, uint32_t index, uint64_t occupant)
{
    uint64_t nobody = 0;
    /* [slot-free] acquire. */
    return atomic_compare_exchange_strong_explicit(&slots->occupants[index], &nobody, occupant,
                                                   memory_order_acquire, memory_order_relaxed);
}

AKL_INLINE void akl_slot_free(const akl_slots *slots, uint32_t index)
{
    /* [slot-free] release. */
    atomic_store_explicit(&slots->occupants[index], 0, memory_order_release);
}

#endif

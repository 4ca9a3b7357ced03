/*
 * A slot holds what a message's confirmation needs, from when it leaves the ring until its
 * callbacks have returned. That is how a slow broker or a blocked callback pins no ring space.
 *
 * The occupants are also the count of what is owed. The pump marks a slot before it hands the
 * message to anyone or moves the ring's head past it, so at every moment an accepted message shows
 * in the ring, the timer queue or a slot, and flush and close look in that order.
 *
 * The arrays are split by how often they are used, so that an acked message with short names
 * touches one line, and pages that are never needed are never made.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_SLOTS_H
#define ACKLINE_ENGINE_DISPATCH_SLOTS_H

#include <ackline/transport.h>

#include "engine/dispatch/record.h"

#define AKL_SLOT_INDEX_BITS 24
#define AKL_MAX_SLOTS (UINT32_C(1) << AKL_SLOT_INDEX_BITS)
#define AKL_MAX_REASON_BYTES 255
#define AKL_NO_ANSWER_REASON "the transport gave no proper answer"

/* An occupant is zero when free; else its ring position plus one, or this bit and its due time. */
#define AKL_OCCUPANT_DELAYED (UINT64_C(1) << 63)

/* A slot is a copy of its record's first line, with these in place of the record's flags. */
#define AKL_SLOT_EXTRAS 1u /* its akl_extras are set */
#define AKL_SLOT_RESULT 2u /* it has an akl_result; without one it was simply acked */

typedef akl_record akl_slot;

/* For an id and a topic that are too long for the slot itself, as a UUID is. */
typedef struct akl_slot_names {
    unsigned char bytes[AKL_LINE];
} akl_slot_names;

typedef struct akl_result {
    uint8_t outcome, cause, flags;
    int64_t transport_code, partition, offset;
} akl_result;

typedef struct akl_slot_texts {
    char reason[AKL_MAX_REASON_BYTES + 1];
    unsigned char long_names[512];
} akl_slot_texts;

typedef struct akl_slots {
    uint32_t capacity;
    uint32_t ready_mask;
    akl_slot *hot;
    _Atomic uint64_t *occupants;
    ackline_delivery *deliveries; /* zero once settled; only the slot's taker touches it */
    _Atomic uint32_t *ready;      /* the lane's queue of settled slots */
    akl_slot_names *names;
    akl_extras *extras;
    akl_result *results;
    akl_slot_texts *texts;
} akl_slots;

/* The pump's place in the slots. It keeps to a window that follows the need, to stay in cache. */
typedef struct akl_slot_cursor {
    uint32_t next, window;
    uint32_t passed_over; /* occupied slots met in this lap */
} akl_slot_cursor;

bool akl_slots_init(akl_slots *slots, const ackline_engine *engine, uint32_t capacity);
void akl_slots_destroy(akl_slots *slots, ackline_engine *engine);

/* Moves the cursor to a free slot. False if there is none. */
bool akl_slots_seek(const akl_slots *slots, akl_slot_cursor *cursor, uint64_t known_occupied);

/*
 * The first index, from `from` on, whose message was in the ring before `position` or was due by
 * `due_ns`; or the capacity, if there is none.
 */
uint32_t akl_slots_find_owed(const akl_slots *slots, uint32_t from, uint64_t position,
                             uint64_t due_ns);

uint32_t akl_slots_count_occupied_approx(const akl_slots *slots);

/* Copies a settlement that is known to be well formed. */
void akl_slot_set_result(const akl_slots *slots, uint32_t index,
                         const ackline_settlement *settlement);

/* The serial number keeps a late settlement from landing on the slot's next message. */
AKL_INLINE ackline_delivery akl_delivery_for(uint64_t serial, uint32_t index)
{
    return UINT64_C(1) << 63 | serial << AKL_SLOT_INDEX_BITS | index;
}

AKL_INLINE uint32_t akl_slot_of(ackline_delivery delivery)
{
    return (uint32_t)delivery & (AKL_MAX_SLOTS - 1);
}

AKL_INLINE uint64_t akl_slot_occupant(const akl_slots *slots, uint32_t index)
{
    /* [slot-free] acquire: a free slot's last confirmation is wholly over. */
    return atomic_load_explicit(&slots->occupants[index], memory_order_acquire);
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

/* Where the id, and then the topic, lie. */
AKL_INLINE unsigned char *akl_slot_names_at(const akl_slots *slots, uint32_t index, size_t size)
{
    return size <= sizeof slots->hot->bytes     ? slots->hot[index].bytes
           : size <= sizeof slots->names->bytes ? slots->names[index].bytes
                                                : slots->texts[index].long_names;
}

AKL_INLINE void akl_slot_set_extras(const akl_slots *slots, uint32_t index,
                                    const akl_extras *extras)
{
    slots->hot[index].flags = AKL_SLOT_EXTRAS;
    slots->extras[index] = *extras;
}

AKL_INLINE const akl_extras *akl_slot_extras(const akl_slots *slots, uint32_t index)
{
    static const akl_extras none;
    return slots->hot[index].flags & AKL_SLOT_EXTRAS ? &slots->extras[index] : &none;
}

#endif

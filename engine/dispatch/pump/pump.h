/* The pump: the one thread that reads a producer's ring and drives its transport. */
#ifndef ACKLINE_ENGINE_DISPATCH_PUMP_PUMP_H
#define ACKLINE_ENGINE_DISPATCH_PUMP_PUMP_H

#include "engine/base/spin.h"
#include "engine/base/thread.h"
#include "engine/dispatch/pump/texts.h"

/* Why a run of offers ended. */
typedef enum akl_pump_halt {
    AKL_HALT_NONE,    /* it could have gone on */
    AKL_HALT_EMPTY,   /* nothing more is committed */
    AKL_HALT_BUSY,    /* the transport took no more, or there is no memory for long names */
    AKL_HALT_NO_SLOT, /* the in-flight limit */
} akl_pump_halt;

#define AKL_EXPIRY_SEGMENTS 128

typedef struct akl_segment {
    uint64_t first; /* the position of a record */
    uint64_t earliest_ns;
} akl_segment;

/* What expiry.c knows. Times are the engine's, but for the tick. */
typedef struct akl_expiry {
    uint64_t in_slots_ns, in_ring_ns; /* no deadline there is earlier */
    uint64_t searched;                /* the ring position up to which `in_ring_ns` holds */
    uint64_t claimed_at_tick, next_tick_ns;
    akl_segment segments[AKL_EXPIRY_SEGMENTS];
} akl_expiry;

/* Only the pump's own thread touches this. */
typedef struct akl_pump {
    uint64_t head;
    akl_slot_cursor cursor;
    uint32_t next_spare;
    akl_texts texts;
    uint64_t offers;    /* numbers the deliveries */
    uint32_t unsettled; /* with the transport */
    uint32_t batch_limit;
    uint64_t settled, published; /* the lane's count with, and without, the batch in hand */
    uint64_t not_acked;          /* of that batch; the acks are counted as it is published */
    bool has_given_up;

    /* The marked delayed sends go when the head reaches the barrier: the tail as it then was. */
    bool has_barrier;
    uint64_t barrier;
    uint64_t timer_ns;   /* by the engine's clock, when a message next comes due or times out */
    uint64_t recheck_ns; /* by real time, when to look again unprompted */

    akl_spin spin;
    bool is_steady; /* its last wait for a record was short */
    akl_frame frame;
    ackline_message message;
    ackline_header headers[ACKLINE_MAX_HEADERS];
    akl_expiry expiry;
} akl_pump;

/* A thread's start routine; the argument is the producer. */
void *akl_pump_run(void *argument);

/* Offers up to a batch of the ring's records, and hands over what is settled. */
akl_pump_halt akl_pump_offer_ring(ackline_producer *producer);

/* The same for the timer queue. */
akl_pump_halt akl_pump_offer_delayed(ackline_producer *producer);

/* Confirms the messages whose time is up, and sets the timers for the rest. */
void akl_pump_expire(ackline_producer *producer, akl_pump_halt halt);

/* Finds a free slot, or else a spare one, for a message that will not be sent. */
bool akl_pump_find_any_slot(ackline_producer *producer, uint32_t *slot);

/*
 * Fills an occupied slot and offers the record; or, with a `refusal`, which needs a record that has
 * extras, fails it for that cause. False, with the slot free again, if the record has to wait.
 */
bool akl_pump_offer(ackline_producer *producer, uint32_t slot, const akl_record *record,
                    ackline_cause refusal);

/* Hands over what is settled, and tells those who wait. */
void akl_pump_end_batch(ackline_producer *producer);

/* Publishes what has been settled since the last call. */
void akl_pump_hand_over(ackline_producer *producer);

/* Settles as unknown whatever the stopped transport still holds. */
void akl_pump_settle_abandoned(ackline_producer *producer);

#endif

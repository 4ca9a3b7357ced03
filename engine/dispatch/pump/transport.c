/* The calls that a transport makes back into its producer. */
#include "engine/dispatch/pump/settle.h"
#include "engine/dispatch/send/send.h"

/* The delivery that an inline send on this thread is offering to this producer, or NULL. */
static akl_inline_delivery *find_inline_delivery(const ackline_producer *producer)
{
    const akl_frame *frame = akl_this_thread.frame;
    akl_inline_delivery *pending = frame ? frame->delivery : NULL;

    return pending && pending->producer == producer ? pending : NULL;
}

AKL_INLINE bool is_pump_of(const ackline_producer *producer)
{
    /* Relaxed: only the pump can find itself there. */
    return atomic_load_explicit(&producer->pump_thread, memory_order_relaxed) == pthread_self();
}

/* On the pump. */
AKL_INLINE bool is_unsettled(const akl_slots *slots, ackline_delivery delivery)
{
    return (delivery & AKL_DELIVERY_UNSETTLED) && akl_slot_of(delivery) < slots->limit &&
           slots->offered[akl_slot_of(delivery)].delivery == delivery;
}

/*
 * ACKLINE_OK if the caller is this producer's transport, and the delivery is still unsettled.
 * `*pending` is set only inside an inline send.
 */
AKL_INLINE ackline_status check_delivery(const ackline_producer *producer,
                                         ackline_delivery delivery, akl_inline_delivery **pending)
{
    const ackline_status status = akl_check_producer(producer);

    if (status != ACKLINE_OK)
        return status;
    if (producer->is_inline && (*pending = find_inline_delivery(producer)))
        return delivery && (*pending)->delivery == delivery ? ACKLINE_OK : ACKLINE_NOT_FOUND;
    if (!is_pump_of(producer))
        return ackline_set_error(ACKLINE_INVALID,
                                 "only the producer's own send, poll or stop may name a delivery");
    return is_unsettled(&producer->slots, delivery) ? ACKLINE_OK : ACKLINE_NOT_FOUND;
}

static ackline_status read_settlement(ackline_settlement *ours, const ackline_settlement *theirs)
{
    const uint32_t known = ACKLINE_CONFIRMATION_RETRIABLE | ACKLINE_CONFIRMATION_OFFSET |
                           ACKLINE_CONFIRMATION_ISOLATED;

    if (theirs->struct_size == sizeof *ours)
        *ours = *theirs;
    else if (akl_read_struct(ours, sizeof *ours, theirs, "ackline_settlement") != ACKLINE_OK)
        return ACKLINE_INVALID;
    if (ours->outcome < ACKLINE_ACKED || ours->outcome > ACKLINE_UNKNOWN)
        return ackline_set_error(ACKLINE_INVALID, "ackline_settlement has an unknown outcome, %d",
                                 (int)ours->outcome);
    if ((unsigned)ours->cause > ACKLINE_CAUSE_TRIPPED)
        return ackline_set_error(ACKLINE_INVALID, "ackline_settlement has an unknown cause, %d",
                                 (int)ours->cause);
    return akl_check_flags(ours->flags, known, "ackline_settlement");
}

__attribute__((noinline)) static ackline_status settle_as(ackline_producer *producer, uint32_t slot,
                                                          akl_inline_delivery *pending,
                                                          const ackline_settlement *settlement)
{
    ackline_settlement ours;

    if (settlement && read_settlement(&ours, settlement) != ACKLINE_OK)
        return ACKLINE_INVALID;
    if (pending)
        akl_settle_inline(pending, settlement ? &ours : NULL);
    else
        akl_pump_settle(producer, slot, settlement ? &ours : NULL);
    return ACKLINE_OK;
}

ackline_status ackline_transport_settle(ackline_producer *producer, ackline_delivery delivery,
                                        const ackline_settlement *settlement)
{
    akl_inline_delivery *pending = NULL;
    const ackline_status status = check_delivery(producer, delivery, &pending);

    if (AKL_UNLIKELY(status != ACKLINE_OK))
        return status;
    if (settlement || pending)
        return settle_as(producer, akl_slot_of(delivery), pending, settlement);
    akl_pump_settle(producer, akl_slot_of(delivery), NULL);
    return ACKLINE_OK;
}

uint64_t ackline_transport_age_ns(ackline_producer *producer, ackline_delivery delivery)
{
    akl_inline_delivery *pending = NULL;

    if (check_delivery(producer, delivery, &pending) != ACKLINE_OK || !producer->is_timed)
        return 0;

    const uint64_t accepted_ns =
        pending ? pending->accepted_ns : producer->slots.offered[akl_slot_of(delivery)].accepted_ns;
    const uint64_t now = akl_now(&producer->engine->environment);
    /* The coarse clock may be ahead, and zero would say that the delivery is settled. */
    return now > accepted_ns ? now - accepted_ns : 1;
}

bool ackline_transport_precedes(ackline_delivery first, ackline_delivery second)
{
    /* The serial numbers wrap below the top bit, so the next is the sign of their difference. */
    return (first - second) & UINT64_C(1) << 62;
}

void ackline_transport_wake(ackline_producer *producer)
{
    if (akl_check_producer(producer) == ACKLINE_OK)
        akl_unpark(&producer->parker);
}

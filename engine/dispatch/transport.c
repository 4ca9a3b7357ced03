/* The calls that a transport makes back into its producer. */
#include "engine/dispatch/producer.h"

/* ACKLINE_OK if the caller is this producer's transport, and the delivery is still unsettled. */
static ackline_status check_delivery(const ackline_producer *producer, ackline_delivery delivery)
{
    const ackline_status status = akl_check_producer(producer);
    const akl_frame *frame = akl_this_thread.frame;

    if (status != ACKLINE_OK)
        return status;
    if (!frame || frame->driving != producer)
        return ackline_set_error(ACKLINE_INVALID,
                                 "only the producer's own send, poll or stop may name a delivery");
    if (frame->inline_delivery && frame->inline_delivery != delivery)
        return ACKLINE_NOT_FOUND;
    return delivery && akl_slot_of(delivery) < producer->slots.capacity &&
                   producer->slots.deliveries[akl_slot_of(delivery)] == delivery
               ? ACKLINE_OK
               : ACKLINE_NOT_FOUND;
}

static ackline_status read_settlement(ackline_settlement *ours, const ackline_settlement *theirs)
{
    const uint32_t known = ACKLINE_CONFIRMATION_RETRIABLE | ACKLINE_CONFIRMATION_OFFSET;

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

ackline_status ackline_transport_settle(ackline_producer *producer, ackline_delivery delivery,
                                        const ackline_settlement *settlement)
{
    ackline_settlement ours;
    ackline_status status = check_delivery(producer, delivery);

    if (status == ACKLINE_OK && settlement)
        status = read_settlement(&ours, settlement);
    if (status != ACKLINE_OK)
        return status;

    if (!akl_this_thread.frame->inline_delivery) {
        akl_pump_settle(producer, akl_slot_of(delivery), settlement ? &ours : NULL);
        return ACKLINE_OK;
    }
    producer->slots.deliveries[akl_slot_of(delivery)] = 0;
    if (settlement)
        akl_slot_set_result(&producer->slots, akl_slot_of(delivery), &ours);
    return ACKLINE_OK;
}

uint64_t ackline_transport_age_ns(ackline_producer *producer, ackline_delivery delivery)
{
    if (check_delivery(producer, delivery) != ACKLINE_OK || !producer->is_timed)
        return 0;

    const uint64_t accepted_ns =
        akl_slot_extras(&producer->slots, akl_slot_of(delivery))->accepted_ns;
    const uint64_t now = akl_now(producer->engine);
    return now > accepted_ns ? now - accepted_ns : 0;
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

/*
 * Confirming messages whose time is up, wherever they wait.
 *
 * Most deadlines are never reached, so nothing is sorted. The pump knows only the earliest among
 * the slots and the earliest in the ring, and when one passes it searches there, expires what is
 * due and finds the next. A record that expires behind the head is given one of the spare slots,
 * and is marked so that the head will pass over it.
 *
 * Senders do not wake a pump that is held up. So while there is a backlog, on a producer that has
 * ever had a timeout, the pump looks at new records once a tick. It leaves those of the last tick
 * alone, and so reads nothing twice while it keeps up.
 */
#include "engine/dispatch/pump/settle.h"

#define TICK_NS AKL_NS_PER_MS
/* While more are due than there are slots for. */
#define SHORT_TICK_NS 50000
/* The pump rests this many times as long as it searched, so that a vast ring cannot hog it. */
#define REST_PER_SEARCH 3

static void expire_in_slots(ackline_producer *producer, uint64_t now_ns)
{
    const akl_slots *slots = &producer->slots;
    uint64_t earliest_ns = AKL_NEVER;

    for (uint32_t slot = 0, left = producer->pump.unsettled; left; slot++) {
        if (!akl_slot_is_unsettled(slots, slot))
            continue;
        left--;
        if (slots->offered[slot].deadline_ns > now_ns)
            earliest_ns = akl_least(earliest_ns, slots->offered[slot].deadline_ns);
        else
            akl_pump_fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_TIMED_OUT,
                          "not confirmed within confirm_timeout_ns");
    }
    producer->pump.expiry.in_slots_ns = earliest_ns;
}

/* False if it has to wait for a slot. */
static bool expire_record(ackline_producer *producer, akl_record *record, uint64_t position)
{
    const akl_slots *slots = &producer->slots;
    akl_expiry *expiry = &producer->pump.expiry;
    const uint32_t slot = akl_pump_has_slot(producer)
                              ? producer->pump.cursor.next
                              : slots->limit + expiry->next_spare % AKL_SPARE_SLOTS;

    if (slot >= slots->limit) {
        expiry->next_spare++;
        if (akl_slot_occupant(slots, slot))
            return false;
    }
    akl_slot_occupy(slots, slot, position);
    if (!akl_pump_offer(producer, slot, record, ACKLINE_CAUSE_EXPIRED))
        return false;
    record->flags |= AKL_RECORD_EXPIRED;
    return true;
}

/* False if it ran out of slots. */
static bool expire_in_ring(ackline_producer *producer, uint64_t now_ns)
{
    akl_expiry *expiry = &producer->pump.expiry;
    const uint64_t end = expiry->claimed_at_tick;

    expiry->claimed_at_tick = akl_ring_claimed_position(&producer->ring);
    if (now_ns >= expiry->in_ring_ns || expiry->searched <= producer->pump.head) {
        expiry->in_ring_ns = AKL_NEVER;
        expiry->searched = producer->pump.head;
    }
    for (akl_record *record;
         expiry->searched < end && (record = akl_ring_peek(&producer->ring, expiry->searched));
         expiry->searched += akl_record_lines(record)) {
        const uint64_t expiry_ns = akl_record_expiry_ns(record);
        if (expiry_ns > now_ns)
            expiry->in_ring_ns = akl_least(expiry->in_ring_ns, expiry_ns);
        else if (!expire_record(producer, record, expiry->searched))
            return false;
    }
    return true;
}

static void tick(ackline_producer *producer, uint64_t began_ns)
{
    akl_pump *pump = &producer->pump;
    const uint64_t now_ns = akl_now(&producer->engine->environment), offers = pump->offers;

    if (now_ns >= pump->expiry.in_slots_ns)
        expire_in_slots(producer, now_ns);
    const bool has_more = !expire_in_ring(producer, now_ns) && pump->offers != offers;
    akl_pump_end_batch(producer);
    pump->expiry.next_tick_ns = akl_deadline_after(akl_greatest(
        has_more ? SHORT_TICK_NS : TICK_NS, (akl_monotonic_ns() - began_ns) * REST_PER_SEARCH));
}

void akl_pump_expire(ackline_producer *producer, akl_pump_halt halt)
{
    akl_pump *pump = &producer->pump;
    akl_expiry *expiry = &pump->expiry;
    const uint64_t real_ns = akl_monotonic_ns();

    if (real_ns >= expiry->next_tick_ns)
        tick(producer, real_ns);
    if (!pump->unsettled)
        expiry->in_slots_ns = AKL_NEVER;
    const bool is_overdue = expiry->in_slots_ns != AKL_NEVER &&
                            akl_now(&producer->engine->environment) >= expiry->in_slots_ns;
    if (is_overdue || halt != AKL_HALT_EMPTY ||
        pump->head != akl_ring_claimed_position(&producer->ring))
        pump->recheck_ns = akl_least(pump->recheck_ns, expiry->next_tick_ns);
    if (!is_overdue)
        pump->timer_ns = akl_least(pump->timer_ns, expiry->in_slots_ns);
}

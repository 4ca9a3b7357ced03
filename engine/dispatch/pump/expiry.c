/*
 * Confirming messages whose time is up, wherever they wait.
 *
 * Most deadlines are never reached, so nothing is sorted. The pump knows only the earliest among
 * the slots and the earliest in each segment of the ring, and when one passes it searches there,
 * expires what is due and finds the next. A record that expires behind the head is given a slot out
 * of turn, and is marked so that the head will pass over it.
 *
 * While there is a backlog, the pump looks at new records once a tick. It leaves those of the last
 * tick alone, and so reads nothing twice while it keeps up. Senders do not wake a pump that is held
 * up, except for this: once it has seen every record it stops ticking, and the next sender of a
 * message with a timeout starts it again.
 */
#include "engine/dispatch/pump/settle.h"

#define TICK_NS AKL_NS_PER_MS
/* While more are due than there are slots for. */
#define SHORT_TICK_NS 50000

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
    uint32_t slot;

    if (!akl_pump_find_any_slot(producer, &slot))
        return false;
    akl_slot_occupy(&producer->slots, slot, position);
    if (!akl_pump_offer(producer, slot, record, ACKLINE_CAUSE_EXPIRED))
        return false;
    record->flags |= AKL_RECORD_EXPIRED;
    return true;
}

/* Half of the segments cover the ring, so the two ends of a backlog never share an entry. */
static uint64_t segment_of(const akl_ring *ring, uint64_t position)
{
    const int shift = __builtin_ctzll(ring->mask + 1) - __builtin_ctz(AKL_EXPIRY_SEGMENTS / 2);

    return shift > 0 ? position >> shift : position;
}

static void note_new_records(ackline_producer *producer)
{
    const akl_ring *ring = &producer->ring;
    akl_expiry *expiry = &producer->pump.expiry;
    uint64_t position = akl_greatest(expiry->searched, producer->pump.head);

    for (akl_record *record;
         position < expiry->claimed_at_tick && (record = akl_ring_peek(ring, position));
         position += akl_record_lines(record)) {
        const uint64_t number = segment_of(ring, position);
        akl_segment *segment = &expiry->segments[number % AKL_EXPIRY_SEGMENTS];
        if (segment_of(ring, segment->first) != number)
            *segment = (akl_segment){position, AKL_NEVER};
        segment->earliest_ns = akl_least(segment->earliest_ns, akl_record_expiry_ns(record));
    }
    expiry->searched = position;
    expiry->claimed_at_tick = akl_ring_claimed_position(ring);
}

/* False if it ran out of slots. */
static bool expire_in_segment(ackline_producer *producer, akl_segment *segment, uint64_t now_ns)
{
    const akl_ring *ring = &producer->ring;
    const uint64_t number = segment_of(ring, segment->first);
    uint64_t position = akl_greatest(segment->first, producer->pump.head), earliest_ns = AKL_NEVER;

    while (position < producer->pump.expiry.searched && segment_of(ring, position) == number) {
        akl_record *record = akl_ring_at(ring, position);
        const uint64_t expiry_ns = akl_record_expiry_ns(record);
        if (expiry_ns > now_ns)
            earliest_ns = akl_least(earliest_ns, expiry_ns);
        else if (!expire_record(producer, record, position))
            return false;
        position += akl_record_lines(record);
    }
    segment->earliest_ns = earliest_ns;
    return true;
}

static void tick(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    akl_expiry *expiry = &pump->expiry;
    const uint64_t now_ns = akl_now(&producer->engine->environment), offers = pump->offers;
    bool has_slots = true;

    if (now_ns >= expiry->in_slots_ns)
        expire_in_slots(producer, now_ns);
    note_new_records(producer);
    expiry->in_ring_ns = AKL_NEVER;
    for (akl_segment *segment = expiry->segments; segment < expiry->segments + AKL_EXPIRY_SEGMENTS;
         segment++) {
        if (has_slots && now_ns >= segment->earliest_ns)
            has_slots = expire_in_segment(producer, segment, now_ns);
        expiry->in_ring_ns = akl_least(expiry->in_ring_ns, segment->earliest_ns);
    }
    expiry->next_tick_ns =
        akl_deadline_after(!has_slots && pump->offers != offers ? SHORT_TICK_NS : TICK_NS);
    akl_pump_end_batch(producer);
}

static bool has_unseen_records(const ackline_producer *producer)
{
    return akl_greatest(producer->pump.expiry.searched, producer->pump.head) !=
           akl_ring_claimed_position(&producer->ring);
}

/* Whether the pump has to keep ticking. If not, the next message with a timeout will wake it. */
static bool keeps_watching(ackline_producer *producer, akl_pump_halt halt)
{
    /* [timeouts] relaxed. */
    if (!atomic_load_explicit(&producer->has_new_timeouts, memory_order_relaxed))
        return false;
    if (has_unseen_records(producer))
        return true;
    /* Any sender wakes a pump that has run out of records. */
    if (halt == AKL_HALT_EMPTY || halt == AKL_HALT_NONE)
        return false;
    /* [timeouts] Either this sees a sender's claim, or that sender sees the flag clear. */
    atomic_store_explicit(&producer->has_new_timeouts, false, memory_order_relaxed);
    akl_fence();
    if (!has_unseen_records(producer))
        return false;
    atomic_store_explicit(&producer->has_new_timeouts, true, memory_order_relaxed);
    return true;
}

void akl_pump_expire(ackline_producer *producer, akl_pump_halt halt)
{
    akl_pump *pump = &producer->pump;
    akl_expiry *expiry = &pump->expiry;

    /* [timeouts] relaxed: a sender that sets it then unparks the pump. */
    if (!atomic_load_explicit(&producer->has_new_timeouts, memory_order_relaxed) &&
        akl_least(expiry->in_slots_ns, expiry->in_ring_ns) == AKL_NEVER)
        return;
    if (akl_deadline_passed(expiry->next_tick_ns))
        tick(producer);
    if (!pump->unsettled)
        expiry->in_slots_ns = AKL_NEVER;
    if (pump->head >= expiry->searched)
        expiry->in_ring_ns = AKL_NEVER;

    const uint64_t earliest_ns = akl_least(expiry->in_slots_ns, expiry->in_ring_ns);
    const bool is_overdue =
        earliest_ns != AKL_NEVER && akl_now(&producer->engine->environment) >= earliest_ns;
    if (is_overdue || keeps_watching(producer, halt))
        pump->recheck_ns = akl_least(pump->recheck_ns, expiry->next_tick_ns);
    if (!is_overdue)
        pump->timer_ns = akl_least(pump->timer_ns, earliest_ns);
}

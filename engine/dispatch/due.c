/* The pump's work on delayed sends that have come due, or been dropped. */
#include "engine/dispatch/producer.h"
#include "engine/observation/messaging.h"

/* What ackline_send does for other messages, done when a delayed one comes due. */
static ackline_cause admit_delayed(ackline_producer *producer, akl_delayed *entry)
{
    akl_pump *pump = &producer->pump;
    akl_record *record = entry->record;
    akl_extras *extras = &akl_record_extension(record)->extras;
    ackline_cause dropped = entry->dropped;

    if (entry->is_published)
        return ACKLINE_CAUSE_NONE;
    akl_record_read(record, producer->topic, &pump->message, pump->headers);
    extras->accepted_ns = akl_now(producer->engine);
    if (!dropped && !akl_breaker_admit(&producer->breaker, pump->message.topic,
                                       producer->is_fail_fast, &extras->probe))
        dropped = ACKLINE_CAUSE_TRIPPED;
    if (producer->engine->tracing.count) {
        ackline_span_context published = {0};
        if (!dropped)
            akl_trace_publish(producer, &pump->message, &published);
        akl_record_replace_context(record, &published);
    }
    entry->is_published = true;
    return dropped;
}

static const char *reason_for_dropping(ackline_cause cause)
{
    return cause == ACKLINE_CAUSE_CANCELLED ? "cancelled before it was due"
           : cause == ACKLINE_CAUSE_CLOSED  ? "closed before it was due"
                                            : "the topic's circuit was open when it came due";
}

static akl_pump_halt offer_delayed(ackline_producer *producer, akl_delayed *entry)
{
    const uint64_t occupant = AKL_OCCUPANT_DELAYED | (entry->dropped ? 0 : entry->due_ns);

    /* A swap, since an inline producer's senders take slots too. */
    do {
        if (!akl_pump_has_slot(producer))
            return AKL_HALT_NO_SLOT;
    } while (!akl_slot_try_take(&producer->slots, producer->pump.cursor.next, occupant));

    const ackline_cause dropped = admit_delayed(producer, entry);
    if (dropped)
        akl_pump_fail(producer, akl_pump_fill_slot(producer, entry->record), ACKLINE_FAILED,
                      dropped, reason_for_dropping(dropped));
    else if (!akl_pump_offer(producer, entry->record))
        return AKL_HALT_BUSY;

    if (akl_delays_finish(&producer->delays, producer->engine, entry))
        akl_lane_signal_writable(producer->lane);
    return AKL_HALT_NONE;
}

akl_pump_halt akl_pump_offer_delayed(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    akl_pump_halt halt = AKL_HALT_NONE;

    if (!pump->has_barrier) {
        const uint64_t now = akl_now(producer->engine);
        const uint64_t due = akl_delays_mark_due(&producer->delays, now);
        if (due > now) {
            pump->timer_ns = due;
            return AKL_HALT_EMPTY;
        }
        pump->has_barrier = true;
        pump->barrier = akl_ring_claimed_position(&producer->ring);
    }

    const bool is_at_barrier = pump->head >= pump->barrier;
    pump->frame.context = &pump->message.parent;
    for (uint32_t i = 0; i < pump->batch_limit && !halt && !akl_must_stop_offering(producer); i++) {
        akl_delayed *entry = akl_delays_peek(&producer->delays, is_at_barrier);
        if (!entry && is_at_barrier) {
            pump->has_barrier = false;
            break;
        }
        halt = entry ? offer_delayed(producer, entry) : AKL_HALT_EMPTY;
    }
    akl_pump_end_batch(producer);
    return halt;
}

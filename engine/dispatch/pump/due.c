/* The pump's work on delayed sends that have come due, or been dropped. */
#include "engine/dispatch/producer.h"
#include "engine/dispatch/spans.h"

/* What ackline_send does for other messages, done when a delayed one comes due. */
static void admit_delayed(ackline_producer *producer, akl_delayed *entry)
{
    ackline_message *message = &producer->pump.message;
    akl_record *record = entry->record;
    akl_admission admission = {
        .accepted_ns = akl_least(entry->due_ns, akl_now(&producer->engine->environment))};

    akl_record_read(record, &producer->topic, message, producer->pump.headers);
    entry->is_admitted = true;
    entry->refused = entry->dropped;
    if (!entry->refused &&
        (akl_refuses_all(producer) || !akl_breaker_admit(&producer->breaker, message->topic,
                                                         producer->is_fail_fast, &admission.probe)))
        entry->refused = ACKLINE_CAUSE_TRIPPED;
    akl_record_write_admission((unsigned char *)record + akl_record_admission_offset(record),
                               record->flags, message, &admission);
    if (producer->engine->tracing.count) {
        ackline_span_context published = {0};
        if (!entry->refused)
            akl_trace_publish(producer, akl_prepared_thread(), message, &published);
        akl_record_write_context(record, &published);
    }
    akl_message_reset(message, producer->pump.headers);
}

static akl_pump_halt offer_delayed(ackline_producer *producer, akl_delayed *entry)
{
    const uint64_t occupant = AKL_OCCUPANT_DELAYED | (entry->dropped ? 0 : entry->due_ns);
    uint32_t slot;

    /* A swap, since an inline producer's senders take slots too. */
    do {
        if (!akl_pump_find_any_slot(producer, &slot) ||
            (slot >= producer->slots.limit && !entry->dropped))
            return AKL_HALT_NO_SLOT;
    } while (!akl_slot_try_take(&producer->slots, slot, occupant));

    if (!entry->is_admitted)
        admit_delayed(producer, entry);
    if (!akl_pump_offer(producer, slot, entry->record, entry->refused))
        return AKL_HALT_BUSY;

    if (akl_delays_finish(&producer->delays, producer->engine, entry))
        akl_lane_signal_writable(producer->lane);
    return AKL_HALT_NONE;
}

akl_pump_halt akl_pump_offer_delayed(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    const uint64_t now = akl_now(&producer->engine->environment);
    akl_pump_halt halt = AKL_HALT_NONE;

    pump->timer_ns = akl_delays_expire(&producer->delays, now);
    if (!pump->has_barrier) {
        const uint64_t due = akl_delays_mark_due(&producer->delays, now);
        if (due > now) {
            pump->timer_ns = akl_least(pump->timer_ns, due);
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

/* The pump's work on each message: move it to a slot, and offer it to the transport. */
#include "engine/dispatch/confirm/confirm.h"
#include "engine/dispatch/pump/settle.h"

#define SLOT_LOOKAHEAD 16
#define LARGEST_BATCH 512
/* A batch's confirmations wait for its end, so a slow transport gets smaller batches. */
#define LONGEST_BATCH_NS 100000

/* Without memory for long names, the pump tries again this soon. */
#define NO_MEMORY_RETRY_NS AKL_NS_PER_MS

__attribute__((noinline)) static bool seek_slot(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    const uint64_t known_occupied = pump->unsettled + (pump->settled - pump->published) +
                                    akl_lane_backlog_approx(producer->lane);

    return known_occupied < producer->slots.limit &&
           akl_slots_seek(&producer->slots, &pump->cursor, known_occupied);
}

AKL_INLINE bool has_slot(ackline_producer *producer)
{
    const akl_slot_cursor *cursor = &producer->pump.cursor;
    return AKL_LIKELY(cursor->next < cursor->window &&
                      !akl_slot_occupant(&producer->slots, cursor->next)) ||
           seek_slot(producer);
}

bool akl_pump_find_any_slot(ackline_producer *producer, uint32_t *slot)
{
    if (has_slot(producer)) {
        *slot = producer->pump.cursor.next;
        return true;
    }
    for (uint32_t i = 0; i < AKL_SPARE_SLOTS; i++) {
        *slot = producer->slots.limit + producer->pump.next_spare++ % AKL_SPARE_SLOTS;
        if (!akl_slot_occupant(&producer->slots, *slot))
            return true;
    }
    return false;
}

/* False if there is no memory. */
static bool copy_long_names(ackline_producer *producer, uint32_t index, const akl_record *record)
{
    akl_slot *slot = &producer->slots.all[index];
    akl_texts *texts = &producer->pump.texts;
    const size_t id_size = akl_record_id_size(record), topic_size = akl_record_topic_size(record);
    unsigned char *id = akl_texts_take(texts, index);

    if (!id)
        return false;
    unsigned char *topic =
        id_size + topic_size <= AKL_TEXT_BYTES ? id + id_size : akl_texts_take(texts, index);
    if (!topic)
        return false;
    akl_texts_prefetch(id, true);
    slot->record.flags |= AKL_SLOT_LONG_NAMES;
    slot->long_id = id;
    slot->long_topic = topic;
    akl_copy(id, akl_record_names(record), id_size);
    akl_copy(topic, akl_record_names(record) + id_size, topic_size);
    return true;
}

/* False if there is no memory. */
AKL_INLINE bool fill_slot(ackline_producer *producer, uint32_t index, const akl_record *record)
{
    const akl_slots *slots = &producer->slots;
    const size_t names_size = akl_record_names_size(record);
    akl_slot *slot = &slots->all[index];

    /* A consumer touched these last. */
    akl_prefetch_to_write(slot, SLOT_LOOKAHEAD * sizeof *slot);
    akl_prefetch_to_write(&slots->occupants[index], 4 * AKL_LINE);
    memcpy(slot->lines[0], record, AKL_LINE);
    if (names_size <= AKL_LINE - AKL_RECORD_FIXED_BYTES)
        return true;
    if (AKL_UNLIKELY(names_size > AKL_SLOT_NAMES_BYTES))
        return copy_long_names(producer, index, record);
    akl_prefetch_to_write(slot, SLOT_LOOKAHEAD * sizeof *slot + AKL_LINE);
    memcpy(slot->lines[1], (const char *)record + AKL_LINE, AKL_LINE);
    return true;
}

static const char *reason_for_refusal(ackline_cause refusal)
{
    return refusal == ACKLINE_CAUSE_EXPIRED     ? "expired before it was sent"
           : refusal == ACKLINE_CAUSE_CANCELLED ? "cancelled before it was due"
           : refusal == ACKLINE_CAUSE_CLOSED
               ? "closed before it was due"
               : "the producer was down, or the topic's circuit open, when it came due";
}

/* Fails a message that is not to be sent, or else starts to watch its deadline and returns true. */
__attribute__((noinline)) static bool may_send(ackline_producer *producer, uint32_t slot,
                                               const akl_record *record, ackline_cause refusal)
{
    akl_pump *pump = &producer->pump;
    akl_offered *offered = &producer->slots.offered[slot];

    if (!refusal && pump->has_given_up) {
        akl_pump_fail(producer, slot, ACKLINE_FAILED, ACKLINE_CAUSE_CLOSED,
                      "closed before it was sent");
        return false;
    }
    if (!refusal && akl_has_timeout(&pump->message) &&
        akl_time_has_come(&producer->engine->environment, akl_record_expiry_ns(record)))
        refusal = ACKLINE_CAUSE_EXPIRED;
    if (refusal) {
        akl_pump_fail(producer, slot, ACKLINE_FAILED, refusal, reason_for_refusal(refusal));
        return false;
    }
    offered->deadline_ns =
        akl_end_of_timeout(offered->accepted_ns, pump->message.confirm_timeout_ns);
    pump->expiry.in_slots_ns = akl_least(pump->expiry.in_slots_ns, offered->deadline_ns);
    return true;
}

AKL_COLD static void take_back(ackline_producer *producer, uint32_t slot)
{
    akl_pump *pump = &producer->pump;

    producer->slots.offered[slot].delivery = 0;
    akl_slot_free(&producer->slots, slot);
    if (slot < producer->slots.limit)
        pump->cursor.next = slot;
    pump->unsettled--;
}

/* For an unsettled delivery that was neither acked nor rightly taken. False if it has to wait. */
AKL_COLD static bool act_on_refusal(ackline_producer *producer, uint32_t slot,
                                    const akl_record *record, ackline_offer answer)
{
    akl_pump *pump = &producer->pump;

    if (answer != ACKLINE_OFFER_BUSY) {
        akl_pump_fail(producer, slot, ACKLINE_UNKNOWN, ACKLINE_CAUSE_REJECTED,
                      AKL_NO_ANSWER_REASON);
        return true;
    }
    pump->timer_ns = akl_least(pump->timer_ns, akl_record_expiry_ns(record));
    take_back(producer, slot);
    return false;
}

AKL_COLD static bool wait_for_memory(ackline_producer *producer, uint32_t slot)
{
    take_back(producer, slot);
    producer->pump.recheck_ns = akl_deadline_after(NO_MEMORY_RETRY_NS);
    return false;
}

AKL_INLINE bool call_transport(ackline_producer *producer, uint32_t slot, const akl_record *record,
                               const akl_offered *offered)
{
    const ackline_offer answer = producer->transport.send(producer, &producer->pump.message,
                                                          offered->delivery, producer->state);

    if ((answer == ACKLINE_OFFER_TAKEN && !producer->is_inline) ||
        !(offered->delivery & AKL_DELIVERY_UNSETTLED))
        return true;
    if (AKL_UNLIKELY(answer != ACKLINE_OFFER_ACKED))
        return act_on_refusal(producer, slot, record, answer);
    akl_pump_settle(producer, slot, NULL);
    return true;
}

AKL_INLINE bool offer(ackline_producer *producer, uint32_t slot, const akl_record *record,
                      ackline_cause refusal)
{
    akl_pump *pump = &producer->pump;
    akl_offered *offered = &producer->slots.offered[slot];

    offered->delivery = akl_delivery_for(++pump->offers, slot);
    offered->deadline_ns = AKL_NEVER;
    pump->unsettled++;
    if (AKL_UNLIKELY(!fill_slot(producer, slot, record)))
        return wait_for_memory(producer, slot);

    const akl_admission admission =
        akl_record_read(record, &producer->topic, &pump->message, pump->headers);
    offered->accepted_ns = admission.accepted_ns;
    if (!(record->flags & AKL_RECORD_EXTRAS) && AKL_LIKELY(!pump->has_given_up))
        return call_transport(producer, slot, record, offered);

    if (admission.probe || admission.completion) {
        producer->slots.all[slot].record.flags |= AKL_SLOT_EXTRAS;
        producer->slots.extras[slot] = (akl_slot_extras){admission.probe, admission.completion};
    }
    const bool is_done = !may_send(producer, slot, record, refusal) ||
                         call_transport(producer, slot, record, offered);
    akl_message_reset(&pump->message, pump->headers);
    return is_done;
}

bool akl_pump_offer(ackline_producer *producer, uint32_t slot, const akl_record *record,
                    ackline_cause refusal)
{
    if (slot < producer->slots.limit)
        producer->pump.cursor.next = slot + 1;
    return offer(producer, slot, record, refusal);
}

void akl_pump_end_batch(ackline_producer *producer)
{
    producer->pump.frame.context = NULL;
    akl_pump_hand_over(producer);
    akl_event_notify(&producer->engine->progress);
}

/* Offers up to `*count` records, and leaves there how many went. */
static akl_pump_halt offer_records(ackline_producer *producer, uint32_t *count)
{
    const akl_ring *ring = &producer->ring;
    const uint32_t limit = *count;
    /* A short batch is not worth taking the tail's line from the senders. */
    const uint64_t claimed = limit > 16 ? akl_ring_claimed_position(ring) : 0;
    uint64_t head = producer->pump.head;
    akl_pump_halt halt = AKL_HALT_NONE;
    uint32_t offered = 0;

    for (; offered != limit && !akl_must_stop_offering(producer); offered++) {
        const akl_record *record = akl_ring_peek(ring, head);
        if (AKL_UNLIKELY(!record)) {
            halt = AKL_HALT_EMPTY;
            break;
        }
        const uint32_t lines = akl_record_lines(record);
        if (head + 2 * AKL_RING_LOOKAHEAD < claimed)
            akl_ring_prefetch(record, lines, false);
        if (AKL_LIKELY(!(record->flags & AKL_RECORD_EXPIRED))) {
            if (AKL_UNLIKELY(!has_slot(producer))) {
                halt = AKL_HALT_NO_SLOT;
                break;
            }
            const uint32_t slot = producer->pump.cursor.next++;
            akl_slot_occupy(&producer->slots, slot, head);
            if (AKL_UNLIKELY(!offer(producer, slot, record, ACKLINE_CAUSE_NONE))) {
                halt = AKL_HALT_BUSY;
                break;
            }
        }
        akl_ring_scrub(ring, record, lines);
        head += lines;
    }
    producer->pump.head = head;
    *count = offered;
    return halt;
}

akl_pump_halt akl_pump_offer_ring(ackline_producer *producer)
{
    akl_pump *pump = &producer->pump;
    uint32_t count = pump->batch_limit;

    if (!akl_ring_peek(&producer->ring, pump->head))
        return AKL_HALT_EMPTY;
    const uint64_t began_ns = akl_monotonic_ns();
    pump->frame.context = &pump->message.parent;
    const akl_pump_halt halt = offer_records(producer, &count);
    akl_ring_release(&producer->ring, pump->head, count);
    akl_pump_end_batch(producer);

    if (akl_monotonic_ns() - began_ns > LONGEST_BATCH_NS)
        pump->batch_limit = count > 4 ? count / 4 : 1;
    else if (count == pump->batch_limit)
        pump->batch_limit = (uint32_t)akl_least(2 * count, LARGEST_BATCH);
    return halt;
}

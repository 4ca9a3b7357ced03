/* Consuming a lane: running its on_writable and its confirmations. */
#include "engine/dispatch/confirm/confirm.h"
#include "engine/dispatch/producer.h"

#define LOOKAHEAD 24
#define EVERY_ACK 0x100u
/* With callbacks shorter than this, a second consumer costs more in traffic than it adds. */
#define QUICK_NS 200

static void run_on_writable(akl_lane *lane, ackline_producer *producer, akl_consumer *consumer)
{
    ackline_engine *engine = lane->engine;
    uint32_t writable = atomic_load_explicit(&lane->writable, memory_order_relaxed);

    /* [writable] acquire. It turns from due to under way in one step, so close never misses it. */
    if (!(writable & AKL_WRITABLE_DUE) ||
        !atomic_compare_exchange_strong_explicit(&lane->writable, &writable,
                                                 writable - AKL_WRITABLE_DUE + AKL_WRITABLE_CALL,
                                                 memory_order_acquire, memory_order_relaxed))
        return;
    if (consumer->is_searching)
        akl_pool_end_search(engine, consumer);
    engine->options.on_writable(producer, engine->options.user);
    /* [writable-done] release: once close has returned, the callback is wholly over. */
    atomic_fetch_sub_explicit(&lane->writable, AKL_WRITABLE_CALL, memory_order_release);
    akl_event_notify(&engine->progress);
}

/* Relaxed: the caller has done the acquire of [lane-publish]. */
AKL_INLINE uint32_t read_entry(const akl_slots *slots, uint64_t position)
{
    return atomic_load_explicit(&slots->ready[position & slots->ready_mask], memory_order_relaxed);
}

AKL_INLINE void describe_message(ackline_confirmation *confirmation, const akl_slot *slot,
                                 const ackline_bytes *default_topic)
{
    const akl_record *record = &slot->record;
    const size_t id_size = akl_record_id_size(record), topic_size = akl_record_topic_size(record);
    const unsigned char *id = akl_record_names(record), *topic = id + id_size;

    if (AKL_UNLIKELY(record->flags & AKL_SLOT_LONG_NAMES)) {
        id = slot->long_id;
        topic = slot->long_topic;
        akl_texts_prefetch(id, false);
    }
    akl_record_read_context(record, &confirmation->publish_context);
    confirmation->token = record->token;
    confirmation->id = (ackline_bytes){id, id_size};
    confirmation->topic = topic_size ? (ackline_bytes){topic, topic_size} : *default_topic;
}

/* What a run of confirmations shares. */
typedef struct shared_by_run {
    ackline_confirmation confirmation; /* an ack, between messages */
    ackline_span_context unsampled;    /* the settle span's, if no observer will see that */
    uint32_t reported; /* trace flags for which an ack needs all the steps, or EVERY_ACK */
} shared_by_run;

AKL_INLINE void confirm_slot(ackline_producer *producer, uint32_t index, shared_by_run *run,
                             akl_ack_run *acks, akl_frame *frame)
{
    static const akl_result acked = {.outcome = ACKLINE_ACKED, .reason = ""};
    const akl_slots *slots = &producer->slots;
    const akl_record *record = &slots->all[index].record;
    const bool has_more = record->flags & (AKL_SLOT_EXTRAS | AKL_SLOT_RESULT);
    ackline_confirmation *confirmation = &run->confirmation;
    bool needs_all_steps = (record->trace_flags | EVERY_ACK) & run->reported;
    uint64_t probe = 0;

    describe_message(confirmation, &slots->all[index], &producer->topic);
    if (has_more) {
        if (record->flags & AKL_SLOT_RESULT)
            akl_set_result(confirmation, &slots->results[index]);
        probe = record->flags & AKL_SLOT_EXTRAS ? slots->extras[index].probe : 0;
        needs_all_steps |= probe || confirmation->outcome != ACKLINE_ACKED;
    }
    run->unsampled.flags = AKL_CONTEXT_UNMADE;
    if (AKL_UNLIKELY(needs_all_steps)) {
        akl_confirm(confirmation, slots->offered[index].accepted_ns, probe, frame);
    } else {
        akl_ack_run_add(&producer->breaker.histories, acks, confirmation->topic);
        if (producer->on_confirm)
            producer->on_confirm(confirmation, producer->user);
    }
    if (has_more)
        akl_set_result(confirmation, &acked);
    akl_slot_free(slots, index);
}

AKL_INLINE uint64_t read_cursor(const akl_lane *lane)
{
    /* Relaxed: taking an entry checks it. */
    return atomic_load_explicit(&lane->cursor, memory_order_relaxed);
}

AKL_INLINE bool take_entry(akl_lane *lane, uint64_t position)
{
    /* [lane-cursor] release: the taker read the entry first. Acquire passes that on to the pump,
     * which reuses an entry only after [slot-free] from its taker or a later one. */
    return atomic_compare_exchange_strong_explicit(&lane->cursor, &position, position + 1,
                                                   memory_order_acq_rel, memory_order_relaxed);
}

/* Confirms entries from `first` to `end`, until another consumer takes one. Returns how many. */
__attribute__((flatten)) static size_t confirm_run(ackline_producer *producer, uint64_t first,
                                                   uint64_t end, akl_consumer *consumer,
                                                   akl_frame *frame)
{
    ackline_engine *engine = producer->engine;
    const akl_slots *slots = &producer->slots;
    const bool is_traced = engine->tracing.count;
    shared_by_run run = {.confirmation = akl_blank_confirmation(producer),
                         .reported = akl_reports_every_ack(engine) ? EVERY_ACK
                                     : is_traced                   ? ACKLINE_TRACE_SAMPLED
                                                                   : 0};
    uint64_t next = first;
    akl_ack_run acks;

    akl_ack_run_begin(&acks, akl_coarse_now(&engine->environment));
    frame->context = is_traced ? NULL : &run.confirmation.publish_context;
    frame->unsampled = is_traced ? &run.unsampled : NULL;
    for (; next < end; next++) {
        /* Read before it is taken: from then on the pump may reuse the entry. */
        const uint32_t slot = read_entry(slots, next);
        if (next + LOOKAHEAD < end) {
            const uint32_t later = read_entry(slots, next + LOOKAHEAD);
            akl_prefetch(&slots->all[later], 0);
            akl_prefetch_to_write(&slots->occupants[later], 0);
            /* Its names are likely to be as long as the last ones. */
            if (run.confirmation.id.size + run.confirmation.topic.size >
                AKL_LINE - AKL_RECORD_FIXED_BYTES)
                akl_prefetch(&slots->all[later], AKL_LINE);
        }
        if (AKL_UNLIKELY(!take_entry(producer->lane, next)))
            break;
        /* The slot freed last is announced only now, so that taking can serve as the fence. */
        akl_fence_after_rmw(); /* [event] [needs-slot] */
        akl_announce_free_slots(producer);
        if (AKL_UNLIKELY(consumer->is_searching))
            akl_pool_end_search(engine, consumer);
        confirm_slot(producer, slot, &run, &acks, frame);
    }
    frame->context = frame->unsampled = NULL;
    return next - first;
}

AKL_COLD static bool is_being_consumed_quickly(const akl_lane *lane)
{
    enum {
        SAMPLE_PAUSES = 48
    };
    const uint64_t began_ns = akl_monotonic_ns(), before = read_cursor(lane);

    for (int i = 0; i < SAMPLE_PAUSES; i++)
        akl_pause();
    const uint64_t taken = read_cursor(lane) - before;
    return taken > 1 && akl_monotonic_ns() - began_ns < taken * QUICK_NS;
}

static size_t confirm_entries(ackline_producer *producer, uint64_t end, size_t limit,
                              akl_consumer *consumer, akl_frame *frame)
{
    akl_lane *lane = producer->lane;
    size_t count = 0;

    /* [lane-publish] acquire. */
    end = akl_least(end, atomic_load_explicit(&lane->published, memory_order_acquire));
    for (uint64_t runs = 0, next; count < limit && (next = read_cursor(lane)) < end; runs++) {
        /* A second run means that another consumer cut the first short. */
        if (runs == 1 && consumer->is_worker) {
            consumer->stood_aside = is_being_consumed_quickly(lane);
            if (consumer->stood_aside)
                break;
        } else {
            count += confirm_run(producer, next, next + akl_least(end - next, limit - count),
                                 consumer, frame);
        }
    }
    if (count) {
        akl_fence(); /* [event] [needs-slot] */
        akl_announce_free_slots(producer);
    }
    return count;
}

size_t akl_lane_consume(akl_lane *lane, uint64_t end, size_t limit, akl_consumer *consumer)
{
    ackline_producer *producer = akl_lane_pin(lane);
    akl_frame frame;

    if (!producer)
        return 0;
    akl_frame_enter(&frame, &lane->engine->environment, NULL);
    run_on_writable(lane, producer, consumer);
    const size_t count = confirm_entries(producer, end, limit, consumer, &frame);
    akl_frame_leave(&frame);
    akl_lane_unpin(lane);
    return count;
}

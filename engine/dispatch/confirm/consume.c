/* Serving a lane: running its on_writable and its confirmations. */
#include "engine/dispatch/confirm/confirm.h"
#include "engine/dispatch/producer.h"

#define LOOKAHEAD 24
/* With callbacks shorter than this, a second consumer costs more in traffic than it adds in work.
 */
#define QUICK_NS 200
/* Fewer entries than this are not worth a run, nor the clock reads that decide on the next. */
#define SHORTEST_RUN 16

/* One consumer's turn at a lane. */
typedef struct turn {
    ackline_producer *producer;
    akl_consumer *consumer;
    akl_frame *frame;
    uint64_t next, end;
    size_t served, limit;
    bool is_in_run;
} turn;

static void serve_writable(akl_lane *lane, ackline_producer *producer, akl_consumer *consumer)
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
    }
    akl_record_read_context(record, &confirmation->publish_context);
    confirmation->token = record->token;
    confirmation->id = (ackline_bytes){id, id_size};
    confirmation->topic = topic_size ? (ackline_bytes){topic, topic_size} : *default_topic;
}

/* What a run of confirmations shares. */
typedef struct confirmer {
    ackline_confirmation confirmation; /* an ack, between messages */
    ackline_span_context unsampled;    /* the settle span's, if no observer will see that */
    uint64_t coarse_ns;
    bool reports_every_ack;
    uint8_t wanted_trace_flags;
} confirmer;

AKL_INLINE void confirm_slot(ackline_producer *producer, uint32_t index, confirmer *run,
                             akl_frame *frame)
{
    static const akl_result acked = {.outcome = ACKLINE_ACKED, .reason = ""};
    const ackline_engine_options *options = &producer->engine->options;
    const akl_slots *slots = &producer->slots;
    const akl_record *record = &slots->all[index].record;
    const uint8_t flags = record->flags;
    const uint64_t probe = flags & AKL_RECORD_EXTRAS ? slots->extras[index].probe : 0;
    ackline_confirmation *confirmation = &run->confirmation;

    describe_message(confirmation, &slots->all[index], &producer->topic);
    if (flags & AKL_SLOT_RESULT)
        akl_set_result(confirmation, &slots->results[index]);
    run->unsampled.flags = AKL_CONTEXT_UNMADE;
    if (AKL_UNLIKELY(run->reports_every_ack || (record->trace_flags & run->wanted_trace_flags) ||
                     probe || confirmation->outcome != ACKLINE_ACKED)) {
        akl_confirm(confirmation, slots->offered[index].accepted_ns, probe, frame);
    } else {
        akl_history_add_ack(&producer->breaker.histories, confirmation->topic, run->coarse_ns);
        if (options->on_confirm)
            options->on_confirm(confirmation, options->user);
    }
    if (flags & AKL_SLOT_RESULT)
        akl_set_result(confirmation, &acked);
    akl_slot_free(slots, index);
}

/* Takes and confirms entries until the turn is over, or a take fails and so ends any run. */
AKL_INLINE void serve_entries(turn *self, const bool in_run)
{
    ackline_producer *producer = self->producer;
    ackline_engine *engine = producer->engine;
    akl_cursor *cursor = &producer->lane->cursor;
    const akl_slots *slots = &producer->slots;
    const bool is_traced = engine->tracing.count;
    const uint64_t first = self->next, allowed = self->limit - self->served;
    const uint64_t end = self->end - first > allowed ? first + allowed : self->end;
    confirmer run = {.confirmation = akl_blank_confirmation(producer),
                     .coarse_ns = akl_coarse_now(&engine->environment),
                     .reports_every_ack = akl_reports_every_ack(engine),
                     .wanted_trace_flags = is_traced ? ACKLINE_TRACE_SAMPLED : 0};
    uint64_t next = first;

    self->frame->context = is_traced ? NULL : &run.confirmation.publish_context;
    self->frame->unsampled = is_traced ? &run.unsampled : NULL;
    for (; next < end && (!in_run || self->is_in_run); next++) {
        /* Read before it is taken: from then on the pump may reuse the entry. */
        const uint32_t slot = read_entry(slots, next);
        if (next + LOOKAHEAD < end) {
            const uint32_t later = read_entry(slots, next + LOOKAHEAD);
            akl_prefetch(&slots->all[later], 0);
            akl_prefetch(&slots->all[later], AKL_LINE);
            akl_prefetch_to_write(&slots->occupants[later], 0);
        }

        if (!in_run) {
            if (AKL_UNLIKELY(!akl_cursor_take(cursor, &(uint64_t){next})))
                break;
            akl_fence_after_rmw(); /* [event] [needs-slot] */
        } else if (AKL_UNLIKELY(!akl_cursor_take_in_run(cursor, next))) {
            self->is_in_run = false;
            if (akl_cursor_end_run(cursor) == next)
                break;
            akl_fence(); /* [event] [needs-slot] */
        }
        /* The slot freed last is announced only now, so that taking can serve as the fence. */
        akl_announce_free_slots(producer);
        if (AKL_UNLIKELY(self->consumer->is_searching))
            akl_pool_end_search(engine, self->consumer);

        confirm_slot(producer, slot, &run, self->frame);
    }
    self->frame->context = self->frame->unsampled = NULL;
    self->served += next - first;
}

static void serve_in_run(turn *self)
{
    self->is_in_run = true;
    serve_entries(self, true);
    if (self->is_in_run)
        akl_cursor_end_run(&self->producer->lane->cursor);
}

AKL_COLD static bool is_being_served_quickly(const akl_cursor *cursor)
{
    enum {
        SAMPLE_PAUSES = 48
    };
    const uint64_t began_ns = akl_monotonic_ns(), before = akl_cursor_next_approx(cursor);

    for (int i = 0; i < SAMPLE_PAUSES; i++)
        akl_pause();
    const uint64_t after = akl_cursor_next_approx(cursor);
    return after > before + 1 && akl_monotonic_ns() - began_ns < (after - before) * QUICK_NS;
}

static void take_turn(turn *self)
{
    akl_cursor *cursor = &self->producer->lane->cursor;
    akl_consumer *consumer = self->consumer;
    bool may_stand_aside = consumer->is_worker;

    for (bool has_company = false; self->served < self->limit; has_company = true) {
        if (akl_cursor_next_approx(cursor) >= self->end)
            return;
        self->next = akl_cursor_word_approx(cursor);
        if (may_stand_aside && (has_company || (self->next & AKL_CURSOR_IN_RUN))) {
            may_stand_aside = false;
            consumer->stood_aside = is_being_served_quickly(cursor);
            if (consumer->stood_aside)
                return;
        } else if (self->next & AKL_CURSOR_IN_RUN) {
            if (!akl_cursor_cut_run(cursor)) {
                consumer->may_run = false;
                consumer->stood_aside = true;
                return;
            }
        } else if (consumer->may_run && consumer->is_quick &&
                   self->next + SHORTEST_RUN <= self->end &&
                   akl_cursor_begin_run(cursor, self->next)) {
            serve_in_run(self);
        } else if (self->next < self->end) {
            serve_entries(self, false);
        }
    }
}

static size_t serve_confirmations(akl_lane *lane, ackline_producer *producer, uint64_t end,
                                  size_t limit, akl_consumer *consumer, akl_frame *frame)
{
    /* [lane-publish] acquire. */
    const uint64_t published = atomic_load_explicit(&lane->published, memory_order_acquire);
    const bool is_timed = consumer->may_run && akl_lane_backlog_approx(lane) >= SHORTEST_RUN;
    const uint64_t began_ns = is_timed ? akl_monotonic_ns() : 0;
    turn self = {.producer = producer,
                 .consumer = consumer,
                 .frame = frame,
                 .end = end < published ? end : published,
                 .limit = limit};

    take_turn(&self);
    if (!self.served)
        return 0;
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    if (is_timed)
        consumer->is_quick = akl_monotonic_ns() - began_ns < self.served * QUICK_NS;
    return self.served;
}

size_t akl_lane_consume(akl_lane *lane, uint64_t end, size_t limit, akl_consumer *consumer)
{
    ackline_producer *producer = akl_lane_pin(lane);
    akl_frame frame;

    if (!producer)
        return 0;
    akl_frame_enter(&frame, &lane->engine->environment, NULL);
    serve_writable(lane, producer, consumer);
    const size_t served = serve_confirmations(lane, producer, end, limit, consumer, &frame);
    akl_frame_leave(&frame);
    akl_lane_unpin(lane);
    return served;
}

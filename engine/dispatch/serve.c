/* Serving a lane: running its on_writable and its confirmations. */
#include "engine/dispatch/confirm.h"
#include "engine/dispatch/producer.h"

#define LOOKAHEAD 24
/* With callbacks shorter than this, a second server costs more in traffic than it adds in work. */
#define QUICK_NS 200
/* Fewer entries than this are not worth a run, nor the clock reads that decide on the next. */
#define SHORTEST_RUN 16

/* One server's turn at a lane. */
typedef struct turn {
    ackline_producer *producer;
    akl_server *server;
    akl_frame *frame;
    uint64_t next, end;
    size_t served, limit;
    bool is_in_run;
} turn;

static void serve_writable(akl_lane *lane, ackline_producer *producer, akl_server *server)
{
    ackline_engine *engine = lane->engine;
    uint32_t writable = atomic_load_explicit(&lane->writable, memory_order_relaxed);

    /* [writable] acquire. It turns from due to under way in one step, so close never misses it. */
    if (!(writable & AKL_WRITABLE_DUE) ||
        !atomic_compare_exchange_strong_explicit(&lane->writable, &writable,
                                                 writable - AKL_WRITABLE_DUE + AKL_WRITABLE_CALL,
                                                 memory_order_acquire, memory_order_relaxed))
        return;
    if (server->is_searching)
        akl_pool_end_search(engine, server);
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

/* No observer will see this settle span, so it gets a context only if the callback asks. */
AKL_INLINE void call_in_unsampled_span(const ackline_engine *engine,
                                       const ackline_confirmation *confirmation, akl_frame *frame)
{
    ackline_span_context unmade = {0};

    frame->unsampled = &unmade;
    akl_call_on_confirm(engine, confirmation, NULL, frame);
    frame->unsampled = NULL;
}

/* Takes and confirms entries until the turn is over, or a take fails and so ends any run. */
AKL_INLINE void serve_entries(turn *self, const bool in_run)
{
    ackline_producer *producer = self->producer;
    ackline_engine *engine = producer->engine;
    akl_cursor *cursor = &producer->lane->cursor;
    const akl_slots *slots = &producer->slots;
    const bool is_simple = akl_confirms_simply(engine), is_traced = engine->tracing.count;
    const uint64_t first = self->next, allowed = self->limit - self->served;
    const uint64_t end = self->end - first > allowed ? first + allowed : self->end;
    ackline_confirmation acked = akl_blank_confirmation(producer);
    uint64_t next = first;

    for (; next < end && (!in_run || self->is_in_run); next++) {
        /* Read before it is taken: from then on the pump may reuse the entry. */
        const uint32_t slot = read_entry(slots, next);
        if (next + LOOKAHEAD < end) {
            const uint32_t later = read_entry(slots, next + LOOKAHEAD);
            akl_prefetch(&slots->hot[later], 0);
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
        if (AKL_UNLIKELY(self->server->is_searching))
            akl_pool_end_search(engine, self->server);

        const akl_slot *held = &slots->hot[slot];
        if (AKL_LIKELY(is_simple && !held->flags && !(is_traced && akl_record_is_sampled(held)))) {
            akl_describe_message(&acked, slots, slot, producer->topic);
            if (is_traced)
                call_in_unsampled_span(engine, &acked, self->frame);
            else
                akl_call_on_confirm(engine, &acked, &acked.publish_context, self->frame);
            akl_slot_free(slots, slot);
        } else {
            akl_confirm(producer, slot, self->frame);
        }
    }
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
    akl_server *server = self->server;
    bool may_stand_aside = server->is_worker;

    for (bool has_company = false; self->served < self->limit; has_company = true) {
        if (akl_cursor_next_approx(cursor) >= self->end)
            return;
        self->next = akl_cursor_word_approx(cursor);
        if (may_stand_aside && (has_company || (self->next & AKL_CURSOR_IN_RUN))) {
            may_stand_aside = false;
            server->stood_aside = is_being_served_quickly(cursor);
            if (server->stood_aside)
                return;
        } else if (self->next & AKL_CURSOR_IN_RUN) {
            if (!akl_cursor_cut_run(cursor)) {
                server->may_run = false;
                server->stood_aside = true;
                return;
            }
        } else if (server->may_run && server->is_quick && self->next + SHORTEST_RUN <= self->end &&
                   akl_cursor_begin_run(cursor, self->next)) {
            serve_in_run(self);
        } else if (self->next < self->end) {
            serve_entries(self, false);
        }
    }
}

static size_t serve_confirmations(akl_lane *lane, ackline_producer *producer, uint64_t end,
                                  size_t limit, akl_server *server, akl_frame *frame)
{
    /* [lane-publish] acquire. */
    const uint64_t published = atomic_load_explicit(&lane->published, memory_order_acquire);
    const bool is_timed = server->may_run && akl_lane_backlog_approx(lane) >= SHORTEST_RUN;
    const uint64_t began_ns = is_timed ? akl_monotonic_ns() : 0;
    turn self = {.producer = producer,
                 .server = server,
                 .frame = frame,
                 .end = end < published ? end : published,
                 .limit = limit};

    take_turn(&self);
    if (!self.served)
        return 0;
    akl_fence(); /* [event] [needs-slot] */
    akl_announce_free_slots(producer);
    if (is_timed)
        server->is_quick = akl_monotonic_ns() - began_ns < self.served * QUICK_NS;
    return self.served;
}

size_t akl_lane_serve(akl_lane *lane, uint64_t end, size_t limit, akl_server *server)
{
    ackline_producer *producer = akl_lane_visit(lane);
    akl_frame frame;

    if (!producer)
        return 0;
    akl_frame_enter(&frame, lane->engine, NULL);
    serve_writable(lane, producer, server);
    const size_t served = serve_confirmations(lane, producer, end, limit, server, &frame);
    akl_frame_leave(&frame);
    akl_lane_leave(lane);
    return served;
}

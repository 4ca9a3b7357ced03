#include "engine/dispatch/lane.h"

#include "engine/dispatch/confirm.h"
#include "engine/dispatch/producer.h"

#define WRITABLE_DUE 1u
#define WRITABLE_CALL 2u
#define LOOKAHEAD 12

ackline_producer *akl_lane_visit(akl_lane *lane)
{
    /* [visit] seq_cst: either vacating sees this visitor, or this visitor sees no producer. */
    atomic_fetch_add_explicit(&lane->visitors, 1, memory_order_seq_cst);
    ackline_producer *producer = atomic_load_explicit(&lane->producer, memory_order_seq_cst);
    if (!producer)
        akl_lane_leave(lane);
    return producer;
}

void akl_lane_leave(akl_lane *lane)
{
    /* [visit] seq_cst: also releases all that the visitor did, before the producer is freed. */
    atomic_fetch_sub_explicit(&lane->visitors, 1, memory_order_seq_cst);
    if (!atomic_load_explicit(&lane->producer, memory_order_seq_cst))
        akl_event_notify(&lane->engine->progress);
}

void akl_lane_vacate(akl_lane *lane)
{
    ackline_engine *engine = lane->engine;

    pthread_mutex_lock(&engine->control);
    atomic_store_explicit(&lane->producer, NULL, memory_order_seq_cst); /* [visit] */
    pthread_mutex_unlock(&engine->control);
    for (;;) {
        const uint32_t key = akl_event_key(&engine->progress);
        if (!atomic_load_explicit(&lane->visitors, memory_order_seq_cst)) /* [visit] */
            break;
        akl_event_wait(&engine->progress, key, AKL_NEVER);
    }
    pthread_mutex_lock(&engine->control);
    lane->in_use = false;
    pthread_mutex_unlock(&engine->control);
}

static void wake_a_server(ackline_engine *engine)
{
    akl_fence(); /* [pool-idle] [poll-signal] [event] */
    if (akl_is_polled(engine))
        akl_poll_signal_fenced(engine);
    else
        akl_pool_wake_fenced(&engine->pool);
}

void akl_lane_publish(akl_lane *lane, uint64_t published)
{
    /* [lane-publish] release: a server must not see the count before the slots. */
    atomic_store_explicit(&lane->published, published, memory_order_release);
    wake_a_server(lane->engine);
}

void akl_lane_signal_writable(akl_lane *lane)
{
    if (!lane->engine->options.on_writable)
        return;
    /* [writable] release: a send from the callback finds the room. */
    atomic_fetch_or_explicit(&lane->writable, WRITABLE_DUE, memory_order_release);
    wake_a_server(lane->engine);
}

static void serve_writable(akl_lane *lane, ackline_producer *producer, akl_server *server)
{
    ackline_engine *engine = lane->engine;
    uint32_t writable = atomic_load_explicit(&lane->writable, memory_order_relaxed);

    /* [writable] acquire. It turns from due to under way in one step, so close never misses it. */
    if (!(writable & WRITABLE_DUE) ||
        !atomic_compare_exchange_strong_explicit(&lane->writable, &writable,
                                                 writable - WRITABLE_DUE + WRITABLE_CALL,
                                                 memory_order_acquire, memory_order_relaxed))
        return;
    if (server->is_searching)
        akl_pool_end_search(engine, server);
    engine->options.on_writable(producer, engine->options.user);
    /* [writable-done] release: once close has returned, the callback is wholly over. */
    atomic_fetch_sub_explicit(&lane->writable, WRITABLE_CALL, memory_order_release);
    akl_event_notify(&engine->progress);
}

AKL_INLINE void prefetch_entry(const akl_slots *slots, uint64_t position)
{
    /* Relaxed: a stale entry only wastes a fetch. */
    const uint32_t slot =
        atomic_load_explicit(&slots->ready[position & slots->ready_mask], memory_order_relaxed);
    akl_prefetch(&slots->hot[slot], 0);
    akl_prefetch_to_write(&slots->occupants[slot], 0);
}

/* With callbacks this short, a second server costs more in traffic than it adds in work. */
AKL_COLD static bool is_being_served_quickly(const akl_lane *lane)
{
    enum {
        SAMPLE_NS = 1000,
        QUICK_COUNT = 5
    };
    /* Relaxed: a sample. */
    const uint64_t before = atomic_load_explicit(&lane->cursor, memory_order_relaxed);

    for (const uint64_t end_ns = akl_deadline_after(SAMPLE_NS); !akl_deadline_passed(end_ns);)
        akl_pause();
    return atomic_load_explicit(&lane->cursor, memory_order_relaxed) - before >= QUICK_COUNT;
}

static size_t serve_confirmations(akl_lane *lane, ackline_producer *producer, uint64_t end,
                                  size_t limit, akl_server *server, akl_frame *frame)
{
    const akl_slots slots = producer->slots;
    const bool is_simple = akl_confirms_simply(producer->engine);
    /* [lane-publish] acquire. */
    const uint64_t published = atomic_load_explicit(&lane->published, memory_order_acquire);
    uint64_t cursor = atomic_load_explicit(&lane->cursor, memory_order_relaxed);
    ackline_confirmation acked = akl_blank_confirmation(producer);
    bool may_stand_aside = server->is_worker;
    size_t served = 0;

    end = end < published ? end : published;
    while (cursor < end && served < limit) {
        /* Read before the swap: once the cursor has passed an entry, the pump may reuse it. */
        const uint32_t slot =
            atomic_load_explicit(&slots.ready[cursor & slots.ready_mask], memory_order_relaxed);
        if (cursor + LOOKAHEAD < end)
            prefetch_entry(&slots, cursor + LOOKAHEAD);
        /* [lane-cursor] release keeps that read before the swap. Acquire passes it on to the pump,
         * which reuses the entry only after [slot-free] from this server or a later one. */
        const bool is_mine = atomic_compare_exchange_strong_explicit(
            &lane->cursor, &cursor, cursor + 1, memory_order_acq_rel, memory_order_relaxed);
        if (AKL_UNLIKELY(!is_mine)) {
            if (may_stand_aside && (server->stood_aside = is_being_served_quickly(lane)))
                break;
            may_stand_aside = false;
            continue;
        }
        cursor++;
        /* The slot freed last is announced now, since this callback may block, and since the swap
         * serves as the fence. [event] [needs-slot] */
        akl_fence_after_rmw();
        if (served++)
            akl_announce_free_slots(producer);
        else if (server->is_searching)
            akl_pool_end_search(lane->engine, server);

        if (AKL_LIKELY(is_simple && !slots.hot[slot].flags)) {
            akl_describe_message(&acked, &slots, slot, producer->topic);
            akl_call_on_confirm(producer->engine, &acked, &acked.publish_context, frame);
            akl_slot_free(&slots, slot);
        } else {
            akl_confirm(producer, slot, frame);
        }
    }
    if (served) {
        akl_fence(); /* [event] [needs-slot] */
        akl_announce_free_slots(producer);
    }
    return served;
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

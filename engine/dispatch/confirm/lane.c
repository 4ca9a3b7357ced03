#include "engine/dispatch/confirm/lane.h"

#include "engine/dispatch/producer.h"

ackline_producer *akl_lane_pin(akl_lane *lane)
{
    /* [lane-pin] seq_cst: either vacating sees this pin, or this thread sees no producer. */
    atomic_fetch_add_explicit(&lane->pins, 1, memory_order_seq_cst);
    ackline_producer *producer = atomic_load_explicit(&lane->producer, memory_order_seq_cst);
    if (!producer)
        akl_lane_unpin(lane);
    return producer;
}

void akl_lane_unpin(akl_lane *lane)
{
    /* [lane-pin] seq_cst: also releases all that this thread did, before the producer is freed. */
    atomic_fetch_sub_explicit(&lane->pins, 1, memory_order_seq_cst);
    if (!atomic_load_explicit(&lane->producer, memory_order_seq_cst))
        akl_event_notify(&lane->engine->progress);
}

void akl_lane_vacate(akl_lane *lane)
{
    ackline_engine *engine = lane->engine;

    pthread_mutex_lock(&engine->control);
    atomic_store_explicit(&lane->producer, NULL, memory_order_seq_cst); /* [lane-pin] */
    pthread_mutex_unlock(&engine->control);
    for (;;) {
        const uint32_t key = akl_event_key(&engine->progress);
        if (!atomic_load_explicit(&lane->pins, memory_order_seq_cst)) /* [lane-pin] */
            break;
        akl_event_wait(&engine->progress, key, AKL_NEVER);
    }
    pthread_mutex_lock(&engine->control);
    lane->in_use = false;
    pthread_mutex_unlock(&engine->control);
}

static void wake_a_consumer(ackline_engine *engine)
{
    akl_fence(); /* [pool-idle] [poll-signal] [event] */
    if (akl_is_polled(engine))
        akl_poll_signal_fenced(engine);
    else
        akl_pool_wake_fenced(&engine->pool);
}

void akl_lane_publish(akl_lane *lane, uint64_t published)
{
    /* [lane-publish] release: a consumer must not see the count before the slots. */
    atomic_store_explicit(&lane->published, published, memory_order_release);
    wake_a_consumer(lane->engine);
}

void akl_lane_signal_writable(akl_lane *lane)
{
    if (!lane->engine->options.on_writable)
        return;
    /* [writable] release: a send from the callback finds the room. */
    atomic_fetch_or_explicit(&lane->writable, AKL_WRITABLE_DUE, memory_order_release);
    wake_a_consumer(lane->engine);
}

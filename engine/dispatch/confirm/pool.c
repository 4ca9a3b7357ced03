#include "engine/dispatch/confirm/pool.h"

#include <stdio.h>

#include "engine/dispatch/engine.h"

#define SEARCHER (UINT32_C(1) << 16)
#define SLEEPER UINT32_C(1)

/* How many confirmations a worker runs for one producer before it turns to the next. */
#define TURN 1024
#define ASIDE_NS 200000

/*
 * [pool-idle] Every change to `idle` is relaxed. One side publishes work, fences and reads `idle`;
 * the other leaves the searchers, fences and looks for work. So one of them sees the other.
 */
void akl_pool_wake_fenced(akl_pool *pool)
{
    uint32_t idle = atomic_load_explicit(&pool->idle, memory_order_relaxed);
    /* The sleeper counts as a searcher from here, so that no one wakes a second for this work. */
    while (idle && idle < SEARCHER)
        if (atomic_compare_exchange_weak_explicit(&pool->idle, &idle, idle - SLEEPER + SEARCHER,
                                                  memory_order_relaxed, memory_order_relaxed)) {
            sem_post(&pool->wake_ups);
            return;
        }
}

static void leave_searchers(ackline_engine *engine, uint32_t joining)
{
    atomic_fetch_add_explicit(&engine->pool.idle, joining - SEARCHER, memory_order_relaxed);
    akl_fence_after_rmw(); /* [pool-idle] */
    if (akl_engine_has_work_approx(engine))
        akl_pool_wake_fenced(&engine->pool);
}

void akl_pool_end_search(ackline_engine *engine, akl_consumer *consumer)
{
    consumer->is_searching = false;
    leave_searchers(engine, 0);
}

/* Returns as a searcher again. If it sees work on its last look, it may be the one it wakes. */
static void sleep_until_needed(ackline_engine *engine)
{
    leave_searchers(engine, SLEEPER);
    while (sem_wait(&engine->pool.wake_ups))
        continue;
}

/*
 * It still counts as searching, which spares the pumps from waking it, and it is back in time to
 * relieve a worker that has blocked. Meanwhile the others stay awake in its stead. Relaxed: if one
 * does not, work waits out the nap.
 */
static void stand_aside(akl_pool *pool)
{
    atomic_fetch_add_explicit(&pool->aside, 1, memory_order_relaxed);
    akl_nap(ASIDE_NS);
    atomic_fetch_sub_explicit(&pool->aside, 1, memory_order_relaxed);
}

static bool consume_each_lane(ackline_engine *engine, akl_consumer *consumer, akl_spin *spin)
{
    const uint32_t count = akl_lane_count(engine);
    bool found_work = false;

    consumer->stood_aside = false;
    for (uint32_t i = 0; i < count; i++)
        if (akl_lane_has_work_approx(engine->lanes[i])) {
            akl_lane_consume(engine->lanes[i], UINT64_MAX, TURN, consumer);
            akl_spin_reset(spin);
            found_work = true;
        }
    return found_work;
}

static void *work(void *argument)
{
    ackline_engine *engine = argument;
    akl_pool *pool = &engine->pool;
    akl_consumer consumer = {.is_worker = true};
    akl_spin spin = akl_engine_spin(engine);

    /* Relaxed: nothing is owed by then, and the join orders the rest. */
    while (!atomic_load_explicit(&pool->stopping, memory_order_relaxed)) {
        const bool found_work = consume_each_lane(engine, &consumer, &spin);
        if (found_work && !consumer.stood_aside)
            continue;
        if (!consumer.is_searching) {
            atomic_fetch_add_explicit(&pool->idle, SEARCHER, memory_order_relaxed);
            consumer.is_searching = true;
        }
        if (found_work) {
            stand_aside(pool);
        } else if (akl_spin_again(&spin)) {
            continue;
        } else if (atomic_load_explicit(&pool->aside, memory_order_relaxed)) {
            sched_yield();
        } else {
            sleep_until_needed(engine);
            akl_spin_reset(&spin);
        }
    }
    return NULL;
}

void akl_pool_init(akl_pool *pool)
{
    sem_init(&pool->wake_ups, 0, 0);
}

ackline_status akl_pool_start(ackline_engine *engine)
{
    akl_pool *pool = &engine->pool;

    for (; pool->started < engine->options.confirm_threads; pool->started++) {
        char role[16];
        snprintf(role, sizeof role, "pool%u", pool->started);
        const ackline_status status = akl_thread_start(
            &pool->threads[pool->started], &engine->environment, role, NULL, work, engine);
        if (status != ACKLINE_OK)
            return status;
    }
    return ACKLINE_OK;
}

void akl_pool_destroy(akl_pool *pool)
{
    atomic_store_explicit(&pool->stopping, true, memory_order_relaxed);
    for (uint32_t i = 0; i < pool->started; i++)
        sem_post(&pool->wake_ups);
    for (uint32_t i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    sem_destroy(&pool->wake_ups);
}

/*
 * The workers that serve the lanes.
 *
 * A worker is serving, searching or asleep. The rule is: while there is work and a worker is
 * asleep, some worker is searching. So a pump wakes one only if none is searching; a searcher that
 * finds work wakes the next if it leaves any, before it runs a callback that might block; and one
 * that gives up looks once more after saying so.
 */
#ifndef ACKLINE_ENGINE_DISPATCH_CONFIRM_POOL_H
#define ACKLINE_ENGINE_DISPATCH_CONFIRM_POOL_H

#include <pthread.h>
#include <semaphore.h>

#include "engine/dispatch/confirm/lane.h"

#define AKL_MAX_WORKERS 256

typedef struct akl_pool {
    AKL_APART _Atomic uint32_t idle; /* searchers in the high half, sleepers in the low */
    _Atomic uint32_t aside;          /* searchers that are standing aside for a moment */
    _Atomic bool stopping;
    sem_t wake_ups;
    uint32_t started; /* under the engine's control mutex */
    pthread_t threads[AKL_MAX_WORKERS];
} akl_pool;

void akl_pool_init(akl_pool *pool);

/* Under the control mutex. After a failure, another call starts the workers still missing. */
ackline_status akl_pool_start(ackline_engine *engine);

/* Once nothing is owed. */
void akl_pool_destroy(akl_pool *pool);

/* After publishing work and a fence. */
void akl_pool_wake_fenced(akl_pool *pool);

/* A searcher has taken work, and is about to run it. */
void akl_pool_end_search(ackline_engine *engine, akl_consumer *consumer);

#endif

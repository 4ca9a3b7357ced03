/* Reading the counters. */
#include "engine/dispatch/producer.h"

static uint64_t read_count(const _Atomic uint64_t *count)
{
    /* Relaxed: each figure stands alone. */
    return atomic_load_explicit(count, memory_order_relaxed);
}

ackline_status ackline_engine_read_stats(ackline_engine *engine, ackline_engine_stats *stats)
{
    const ackline_status status = ackline_engine_check(engine);
    if (status != ACKLINE_OK)
        return status;

    ackline_engine_stats ours = {.log_entries_left_out = read_count(&engine->log.left_out)};
    for (uint32_t i = 0; i < AKL_MAX_OBSERVERS; i++)
        ours.observer_errors += read_count(&engine->tracing.errors[i]);
    pthread_mutex_lock(&engine->control);
    for (uint32_t i = 0; i < akl_lane_count(engine); i++)
        ours.producers += akl_lane_producer_locked(engine->lanes[i]) != NULL;
    pthread_mutex_unlock(&engine->control);
    return akl_write_struct(stats, &ours, sizeof ours, "ackline_engine_stats");
}

ackline_status ackline_producer_read_stats(ackline_producer *producer,
                                           ackline_producer_stats *stats)
{
    const ackline_status status = akl_check_producer(producer);
    if (status != ACKLINE_OK)
        return status;

    const akl_ring *ring = &producer->ring;
    const uint64_t head = akl_ring_head(ring), used = akl_ring_claimed_position(ring) - head;
    const uint64_t capacity = producer->is_inline ? 0 : ring->mask + 1;
    ackline_producer_stats ours = {
        .topics_not_closed =
            atomic_load_explicit(&producer->breaker.not_closed, memory_order_relaxed),
        .refused_full = read_count(&producer->refused[ACKLINE_FULL]),
        .refused_closed = read_count(&producer->refused[ACKLINE_CLOSED]),
        .refused_tripped = read_count(&producer->refused[ACKLINE_TRIPPED]),
        .refused_too_large = read_count(&producer->refused[ACKLINE_TOO_LARGE]),
        .refused_invalid = read_count(&producer->refused[ACKLINE_INVALID]),
        .acked = read_count(&producer->outcomes[ACKLINE_ACKED]),
        .failed = read_count(&producer->outcomes[ACKLINE_FAILED]),
        .unknown = read_count(&producer->outcomes[ACKLINE_UNKNOWN]),
        .trips = akl_topics_total_trips(&producer->breaker.table),
        .ring_bytes = capacity * AKL_LINE,
        .ring_used_bytes = (used < capacity ? used : capacity) * AKL_LINE,
        .in_flight = akl_slots_count_occupied_approx(&producer->slots),
        .delayed = akl_delays_count(&producer->delays),
    };
    pthread_mutex_lock(&producer->delays.mutex);
    ours.accepted = producer->delays.accepted;
    pthread_mutex_unlock(&producer->delays.mutex);
    ours.accepted += akl_ring_claimed_records(ring) + read_count(&producer->inline_accepted);
    return akl_write_struct(stats, &ours, sizeof ours, "ackline_producer_stats");
}
